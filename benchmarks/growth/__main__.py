"""Run every public operation on n and 10 n rows; fail if one grows too fast or is left out."""

import argparse
import gc
import inspect
import re
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.growth import predictions, workflows
from benchmarks.growth.operation import Operation
from benchmarks.growth.report import MAX_MEMORY, MAX_TIME, too_fast
from benchmarks.growth.study import Study
from benchmarks.harness import save
from tests.test_public_api import public_objects

GROUPS = {
    "outcomes, landmarks and simulators": workflows.data,
    "estimators": predictions.estimators,
    "curves": predictions.curves,
    "metrics and scorers": workflows.metrics,
    "folds and resamples": workflows.resampling,
    "compare and validate": workflows.studies,
    "inference": workflows.inference,
    "inspection": workflows.inspection,
    "displays": workflows.displays,
    "files and exports": workflows.files,
}
# These are given no cohort, or nothing whose size depends on one.
WITHOUT_ROWS = re.compile(
    r"datasets\.fetch_|plot\.(InterpolationGrid|HazardRatio)|.*(GroupMeans|ModelFormula)"
    r"|.*\.([gs]et_params|get_n_splits|sample_size)$"
)
# The displays that the plots of `inference` make and draw.
RETURNED = {"plot.CohortDisplay", "plot.EffectDisplay", "plot.SchoenfeldDisplay"}


def left_out(operations: list[Operation]) -> list[str]:
    """Return the public functions and methods that no operation runs."""
    covered = {operation.name for operation in operations}
    owners = {name.rpartition(".")[0] for name in covered} | RETURNED
    covered |= owners | {f"{owner}.plot" for owner in owners if owner.endswith("Display")}
    names = [
        name.removeprefix("skinterp.")
        for name, value in public_objects()
        if callable(value) and not (inspect.isclass(value) and issubclass(value, Exception))
    ]
    return [name for name in names if name not in covered and not WITHOUT_ROWS.match(name)]


def seconds(operation: Operation, study: Study, calls: int, at_least: float) -> float:
    """Return the best CPU time of up to `calls`, stopping once `at_least` seconds are spent."""
    spent: list[float] = []
    while len(spent) < calls and sum(spent) < at_least:
        work = operation.prepare(study)  # anew, so that no call finds the results of the last
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def megabytes(work: Callable[[], object]) -> float:
    """Return the peak of what Python and NumPy allocate during a call."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def measure(operation: Operation, small: Study, large: Study) -> dict[str, float]:
    operation.prepare(small)()  # imports and caches are not growth
    sizes = {"small": small, "large": large}
    row = {f"mb_{size}": megabytes(operation.prepare(study)) for size, study in sizes.items()}
    # One slow call may be noise, so a high ratio is measured again at more length.
    for effort in ((5, 0.05), (25, 5.0)):
        row |= {f"seconds_{size}": seconds(operation, s, *effort) for size, s in sizes.items()}
        if row["seconds_large"] <= MAX_TIME * row["seconds_small"]:
            break
    # The garbage collector would otherwise visit every object so far, during some later call.
    gc.freeze()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="n")
    parser.add_argument("--only", help="a regular expression for 'name: case'; saves nothing")
    arguments = parser.parse_args()
    chosen = [(group, operation) for group, make in GROUPS.items() for operation in make()]
    if arguments.only:
        chosen = [(g, op) for g, op in chosen if re.search(arguments.only, f"{op.name}: {op.case}")]
    elif missing := left_out([operation for _, operation in chosen]):
        sys.exit(f"No operation runs these public names: {', '.join(missing)}.")
    studies = Study(arguments.rows), Study(10 * arguments.rows)
    rows = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for group, operation in chosen:
            row = measure(operation, *studies)
            figures = (
                f"{row[f'{unit}_small']:.3f} to {row[f'{unit}_large']:.3f} {unit}"
                for unit in ("seconds", "mb")
            )
            print(f"{operation.name}: {operation.case}", *figures, sep=" | ", flush=True)
            rows.append({"group": group, "name": operation.name, "case": operation.case} | row)
    table = pd.DataFrame(rows).assign(rows=arguments.rows)
    if not arguments.only:
        save(table, "growth")
    if len(over := too_fast(table)):
        shown = over[["name", "case", "time", "memory"]].round(1).to_string(index=False)
        sys.exit(f"Over {MAX_TIME} times the time or {MAX_MEMORY} times the memory:\n{shown}")


if __name__ == "__main__":
    main()
