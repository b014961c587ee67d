"""R's glmnet and coxph.fit, in one R process. ``RSCRIPT`` names the program, if not ``Rscript``."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

# Evaluates each line that it is sent, saves its value, and answers with the processor seconds.
SERVER = """
suppressMessages({library(glmnet); library(survival)})
read <- function(name) readBin(name, "double", file.size(name) / 8)
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  seconds <- system.time(value <- eval(parse(text = line), globalenv()))
  writeBin(as.double(as.matrix(value)), "value")
  cat(seconds[[1]] + seconds[[2]], "\\n")
  flush(stdout())
}
"""


class R:
    def __init__(self, process: subprocess.Popen, folder: Path) -> None:
        self.process, self.folder = process, folder

    def run(self, code: str) -> tuple[np.ndarray, float]:
        """Return the numbers of an expression, by column, and the seconds that it took."""
        print(code, file=self.process.stdin, flush=True)
        seconds = float(self.process.stdout.readline())
        return np.fromfile(self.folder / "value"), seconds

    def assign(self, **arrays: np.ndarray) -> None:
        for name, values in arrays.items():
            np.asarray(values, dtype=float).T.tofile(self.folder / name)
            self.run(f"{name} <- drop(matrix(read('{name}'), {len(values)})); 0")

    def use(self, X: np.ndarray, y: np.ndarray) -> None:
        """Define ``x`` and ``y``."""
        self.assign(x=X, time=y["time"], event=y["event"])
        self.run("y <- Surv(time, event); 0")


@contextmanager
def r_session() -> Iterator[R]:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as folder:
        Path(folder, "server.R").write_text(SERVER)
        command = [os.environ.get("RSCRIPT", "Rscript"), "server.R"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=one_thread, **pipes) as process:
            yield R(process, Path(folder))
