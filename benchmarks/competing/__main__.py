"""The integrated Brier score of each learner, on shared folds."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks.competing.cohorts import COHORTS
from benchmarks.competing.learners import LEARNERS, causes_of
from benchmarks.harness import save
from skinterp import tabular_pipeline
from skinterp.metrics import integrated_brier_score
from skinterp.model_selection import SurvivalKFold

N_FOLDS, N_TIMES = 5, 50


def one_cohort(cohort: str) -> Iterator[dict]:
    """Predict every row out of fold; a score is the mean over the causes, x 100."""
    X, y = COHORTS[cohort]()
    times = np.linspace(*np.percentile(y["time"][y["event"]], [10, 90]), N_TIMES)
    causes = causes_of(y)
    incidence = {name: np.empty((len(causes), len(y), N_TIMES)) for name in LEARNERS}
    folds = SurvivalKFold(N_FOLDS, shuffle=True, random_state=0).split(X, y)
    for seed, (train, test) in enumerate(folds):
        rows = tabular_pipeline(None)["prepare"].fit(X.iloc[train]).transform(X)
        for name, fit in LEARNERS.items():
            incidence[name][:, test] = fit(rows[train], y[train], seed)(rows[test], times)
    for name, found in incidence.items():
        scores = [
            integrated_brier_score(y, 1 - risk, times, cause=cause)
            for cause, risk in zip(causes, found, strict=True)
        ]
        facts = {"cohort": cohort, "rows": len(y), "causes": len(causes), "learner": name}
        yield facts | {"score": 100 * np.mean(scores)}


def main() -> None:
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        table = pd.DataFrame(row for cohort in COHORTS for row in one_cohort(cohort))
    save(table, "competing")


if __name__ == "__main__":
    main()
