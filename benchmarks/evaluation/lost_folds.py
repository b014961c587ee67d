"""Does a search, or `compare`, lose a fold on any real cohort? No score is kept."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from benchmarks.accuracy import cohorts as accuracy
from benchmarks.cohorts import NAMES, load_cohort
from benchmarks.competing.cohorts import COHORTS as COMPETING
from benchmarks.harness import save
from skinterp import CauseSpecific, InterpolatedSurvival, RidgeCox, compare, tabular_pipeline
from skinterp.metrics import make_survival_scorer

SCORERS = ("concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc")


def cohorts():
    for name in dict.fromkeys([*NAMES, *accuracy.TUNING, *accuracy.HELD_OUT]):
        yield name, RidgeCox(10), (load_cohort if name in NAMES else accuracy.load)(name)
    for name, load in COMPETING.items():
        yield f"{name}, with causes", CauseSpecific(RidgeCox(10)), load()


def count_lost(model, X: pd.DataFrame, y: np.ndarray) -> dict:
    """Search in scikit-learn's default folds, which follow the order of the file."""
    scoring = {name: make_survival_scorer(name) for name in SCORERS}
    scoring["score"] = lambda fitted, X, y: fitted.score(X, y)
    interpolated = InterpolatedSurvival(tabular_pipeline(model), n_anchors=10)
    search = GridSearchCV(interpolated, {}, scoring=scoring, refit=False).fit(X, y)
    scores = [value for key, value in search.cv_results_.items() if key.startswith("split")]
    result = compare(
        {"Cox": tabular_pipeline(model)}, X, y, baselines=False, random_state=0, verbose=False
    )
    return {
        "search_scores": len(scores),
        "search_lost": int(np.sum(~np.isfinite(scores))),
        "compare_lost": int(result.horizon_risks.isna().any(axis=None) + len(result.failures)),
        "censoring": result.censoring,
    }


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for name, model, (X, y) in cohorts():
        rows.append({"cohort": name, "rows": len(y), **count_lost(model, X, y)})
        print(rows[-1], flush=True)
    save(pd.DataFrame(rows), "evaluation_lost_folds")


if __name__ == "__main__":
    main()
