"""The integrated Brier score of each learner, on shared folds of cohorts that no tuning saw."""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.accuracy.cohorts import HELD_OUT, load
from benchmarks.accuracy.learners import LEARNERS
from benchmarks.harness import save
from benchmarks.neural.protocol import memory
from skinterp._utils._held_out import scoring_held_out
from skinterp.metrics import integrated_brier_score
from skinterp.model_selection import SurvivalKFold

SMALL, LARGE = 1000, 3000
N_TIMES = 50


def design(n_rows: int) -> tuple[int, int]:
    """Return the folds and their repeats. scikit-survival's boosting is quadratic in the rows."""
    return (5, 2) if n_rows < SMALL else (5, 1) if n_rows < LARGE else (2, 1)


@memory.cache
def score(cohort: str, repeat: int, learner: str) -> float:
    """Predict every row out of fold, and return the whole cohort's score x 100."""
    X, y = load(cohort)
    times = np.linspace(*np.percentile(y["time"][y["event"]], [10, 90]), N_TIMES)
    survival = np.empty((len(y), N_TIMES))
    folds = SurvivalKFold(design(len(y))[0], shuffle=True, random_state=repeat)
    with warnings.catch_warnings(action="ignore"), scoring_held_out():
        for train, test in folds.split(X, y):
            rows = X.iloc[train], y[train], X.iloc[test]
            survival[test] = LEARNERS[learner](*rows, times, repeat)
        return 100 * integrated_brier_score(y, survival, times)


def cases() -> list[dict]:
    outcomes = {cohort: load(cohort)[1] for cohort in HELD_OUT}
    return [
        {"cohort": cohort, "rows": len(y), "events": y["event"].sum(), "repeat": repeat}
        for cohort, y in outcomes.items()
        for repeat in range(design(len(y))[1])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; -1 for all cores")
    parallel = Parallel(parser.parse_args().jobs)
    table = pd.DataFrame(cases()).sort_values(["rows", "repeat"])
    for name in LEARNERS:
        splits = zip(table["cohort"], table["repeat"], strict=True)
        table[name] = parallel(delayed(score)(*split, name) for split in splits)
        save(table.round(4), "accuracy_held_out")


if __name__ == "__main__":
    main()
