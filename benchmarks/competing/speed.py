"""The time that our network and its two rivals take to fit each cohort."""

import warnings
from functools import partial

import pandas as pd
import torch

from benchmarks.competing.cohorts import COHORTS
from benchmarks.competing.learners import LEARNERS
from benchmarks.harness import save, time_side_by_side
from skinterp import tabular_pipeline

TIMED = ("network", "survivalboost", "deephit")


def measure(cohort: str) -> dict:
    X, y = COHORTS[cohort]()
    rows = tabular_pipeline(None)["prepare"].fit_transform(X)
    fits = {name: partial(LEARNERS[name], rows, y, 0) for name in TIMED}
    return {"cohort": cohort} | time_side_by_side(fits, repeats=1)


def main() -> None:
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        measure("pbc")  # imports and compilation are no part of a fit
        save(pd.DataFrame(map(measure, COHORTS)).round(3), "competing_speed")


if __name__ == "__main__":
    main()
