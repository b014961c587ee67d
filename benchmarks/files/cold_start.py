"""A new process loads a saved network and predicts one row, today and in the first release."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import save, time_side_by_side

FIRST_RELEASE = "c2d05a2"
ROOT = Path(__file__).parents[2]
TRAIN = """
import os, sys, skinterp
from sksurv.datasets import load_gbsg2
assert os.path.samefile(os.path.dirname(skinterp.__file__), "skinterp")
X, y = load_gbsg2()
network = skinterp.NeuralDiscreteSurvival(max_epochs=5, random_state=0)
skinterp.save(skinterp.tabular_pipeline(network).fit(X, y), sys.argv[1])
"""
SERVE = """
import sys, pandas, skinterp
row = dict(age=60, estrec=30, horTh="yes", menostat="Post", pnodes=3, progrec=20, tgrade="II")
row = pandas.DataFrame([row | {"tsize": 25}])
print(skinterp.load(sys.argv[1]).predict_survival_function(row, times=[1825]).item())
"""


def run(code: str, package: Path, file: Path) -> str:
    """Run code on one thread, in a process that finds skinterp in the folder `package`."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    cached = {"PYTHONDONTWRITEBYTECODE": ""}  # or every import would be compiled anew
    command = [sys.executable, "-W", "ignore", "-c", code, str(file)]
    return subprocess.check_output(
        command, cwd=package, env=os.environ | threads | cached, text=True
    )


def main() -> None:
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "skinterp"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as name, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        first = Path(name)
        tar.extractall(first, filter="data")
        old, new = first / "old.skops", first / "new.skops"
        run(TRAIN, first, old)
        run(TRAIN, ROOT, new)
        work = {
            "The first release, its own file": partial(run, SERVE, first, old),
            "Today, today's file": partial(run, SERVE, ROOT, new),
            "Today, the first release's file": partial(run, SERVE, ROOT, old),
            "Importing pandas and `sklearn.pipeline` alone": partial(
                run, "import pandas, sklearn.pipeline", ROOT, new
            ),
        }
        seconds = time_side_by_side(work, elapsed=True)
    table = pd.DataFrame({"process": list(seconds), "seconds": list(seconds.values())})
    save(table, "files_cold_start")
    print(table)


if __name__ == "__main__":
    main()
