"""How benchmarks measure, and how their results are kept."""

import json
import multiprocessing
import os
import platform
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from threadpoolctl import threadpool_limits

RESULTS = Path(__file__).parent / "results"


def save(frame: pd.DataFrame, name: str, *, hardware: str | None = None) -> None:
    """Write a table, without its index, beside the command and hardware that made it."""
    frame.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.6g")
    spec = sys.modules["__main__"].__spec__
    command = ["python", "-m", spec.name.removesuffix(".__main__"), *sys.argv[1:]]
    record = {"command": " ".join(command), "hardware": hardware or _hardware()}
    (RESULTS / f"{name}.json").write_text(json.dumps(record, indent=2) + "\n")


def load(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def provenance(name: str) -> str:
    """Return the sentence that says how a saved table was made."""
    record = json.loads((RESULTS / f"{name}.json").read_text())
    return f"Measured by `{record['command']}` on {record['hardware']}."


def markdown_table(frame: pd.DataFrame) -> str:
    """Lay out the columns of a frame, whose numbers are already rounded or formatted."""
    rows = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy(object, na_value="")]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def time_side_by_side(
    work: Mapping[str, Callable[[], object]],
    *,
    repeats: int = 3,
    threads: int = 1,
    elapsed: bool = False,
) -> dict[str, float]:
    """Return each callable's best time in seconds; they alternate, so noise hits all alike.

    On one thread that is the process's CPU time, to which other programs add little. Work that
    runs in another process or on a GPU needs the `elapsed` time.
    """
    clock = time.perf_counter if elapsed or threads > 1 else time.process_time
    best = dict.fromkeys(work, np.inf)
    with threadpool_limits(threads):
        for _ in range(repeats):
            for label, call in work.items():
                start = clock()
                call()
                best[label] = min(best[label], clock() - start)
    return best


def peak_memory(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Run an importable function in a new process; return its result and peak resident MB."""
    # A child that is spawned directly inherits its parent's high-water mark.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *args).result()


def peak_so_far() -> float:
    """Return the most resident MB that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def paired_interval(differences: ArrayLike) -> tuple[float, float, float]:
    """Return the mean of paired differences and its 95% t interval."""
    values = np.asarray(differences)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return float(values.mean()), float(low), float(high)


def corrected_interval(differences: pd.Series, test_share: float) -> tuple[float, float, float]:
    """Return the same for splits that share training rows, with Nadeau and Bengio's correction."""
    mean, count = differences.mean(), len(differences)
    error = differences.std() * np.sqrt(1 / count + test_share / (1 - test_share))
    return mean, *stats.t.interval(0.95, count - 1, mean, error)


def _with_peak(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    result = function(*args)
    return result, peak_so_far()


def _hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}"
