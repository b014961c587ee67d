"""One adapter per learner: from training rows to the survival of test rows at some times."""

from functools import partial

import numpy as np
import pandas as pd
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest

from skinterp import (
    InterpolatedSurvival,
    NeuralDiscreteSurvival,
    RidgeCox,
    StackedSurvival,
    SurvivalForest,
    predict_survival_function,
    tabular_pipeline,
)

LEAF = 15


def _plain(make, X, y, X_test, times, seed, *, splines=False):
    model = tabular_pipeline(make(random_state=seed), splines=splines).fit(X, y)
    return predict_survival_function(model, X_test, times=times)


def _cox(random_state):
    return RidgeCox()


def _their_forest(X, y, X_test, times, seed):
    """Round times up to those that are scored and to 50 quantiles, to bound its cost."""
    quantiles = np.quantile(y["time"], np.arange(1, 51) / 50, method="inverted_cdf")
    grid, rounded = np.union1d(quantiles, times), y.copy()
    rounded["time"] = grid[np.searchsorted(grid, y["time"])]
    make = partial(RandomSurvivalForest, min_samples_leaf=LEAF)
    return _plain(make, X, rounded, X_test, times, seed)


def _survival_boost(X, y, X_test, times, seed, **options):
    from hazardous import SurvivalBoost

    prepare = tabular_pipeline(None)["prepare"].fit(X)
    outcome = pd.DataFrame({"event": y["event"].astype(int), "duration": y["time"]})
    model = SurvivalBoost(show_progressbar=False, random_state=seed, **options)
    model.fit(prepare.transform(X), outcome)
    return model.predict_survival_function(prepare.transform(X_test), times)


LEARNERS = {
    "stack": partial(_plain, StackedSurvival),
    "network": partial(
        _plain, partial(InterpolatedSurvival, NeuralDiscreteSurvival(), method="kaplan_meier")
    ),
    "ridge cox": partial(_plain, _cox),
    "spline cox": partial(_plain, _cox, splines=True),
    "forest": partial(_plain, SurvivalForest),
    "sksurv forest": _their_forest,
    "sksurv boosting": partial(
        _plain, partial(GradientBoostingSurvivalAnalysis, min_samples_leaf=LEAF)
    ),
    "survivalboost": partial(_survival_boost, max_leaf_nodes=6),
}
