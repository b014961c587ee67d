"""The default parametric model against unpenalised Cox, out of fold, on the tuning cohorts."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from benchmarks.accuracy.cohorts import TUNING, load
from benchmarks.harness import save
from skinterp import ParametricSurvival, RidgeCox, tabular_pipeline
from skinterp.metrics import integrated_brier_score
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival

EVENTS_PER_TERM = 10


def one_cohort(name: str) -> dict:
    X, y = load(name)
    n_terms = len(tabular_pipeline(RidgeCox(), as_is=list(X))[0].fit(X, y).terms())
    row = {"cohort": name, "rows": len(y), "events": y["event"].sum(), "terms": n_terms}
    if row["events"] < EVENTS_PER_TERM * n_terms:
        return row
    times = np.linspace(*np.percentile(y["time"][y["event"]], [10, 90]), 50)
    folds = SurvivalKFold(5, shuffle=True, random_state=0)
    for label, model in {"cox": RidgeCox(0), "parametric": ParametricSurvival()}.items():
        pipeline = tabular_pipeline(model, as_is=list(X))
        with warnings.catch_warnings(record=True, action="always") as raised:
            pipeline.fit(X, y)
        row[f"{label}_converged"] = not any(one.category is ConvergenceWarning for one in raised)
        survival = cross_val_predict_survival(pipeline, X, y, cv=folds, times=times)
        row[label] = 100 * integrated_brier_score(y, survival, times)
    return row | {"knots": len(pipeline[-1].knots_) - 2}


def main() -> None:
    warnings.simplefilter("ignore")
    save(pd.DataFrame(map(one_cohort, TUNING)), "parametric_accuracy")


if __name__ == "__main__":
    main()
