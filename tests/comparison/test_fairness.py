"""Ways in which a comparison could flatter one model."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold

from skinterp import InterpolatedSurvival, RidgeCox, compare, make_target, tabular_pipeline
from skinterp.exceptions import LeakageWarning
from skinterp.model_selection import cross_val_predict_survival

QUIET = {"cv": 3, "random_state": 0, "verbose": False}


def test_the_baselines_are_calibrated_on_whole_years():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    years = np.ceil(rng.exponential(2 * np.exp(-X[:, 0])))
    scores = compare({}, X, make_target(years.clip(max=5), years <= 5), horizon=2, **QUIET).scores
    assert (
        scores.loc[["Ridge Cox", "Spline Cox"], "observed_over_expected"].between(0.95, 1.05).all()
    )


def test_groups_stay_whole_where_a_model_tunes_itself():
    rng = np.random.default_rng(0)
    patients, patient = rng.normal(size=(150, 60)), np.arange(600) // 4
    X = patients[patient] + 0.1 * rng.normal(size=(600, 60))
    y = make_target(rng.exponential(np.exp(-patients[:, 0]))[patient], np.ones(600, bool))
    models = {
        "own folds": InterpolatedSurvival(tabular_pipeline(RidgeCox())),
        "search": GridSearchCV(RidgeCox(), {"alpha": [0.1, 300]}, cv=GroupKFold(3)),
        "memorises": RidgeCox(0.1),
    }
    ipa = compare(models, X, y, groups=patient, baselines=False, **QUIET).scores["ipa"]
    assert ipa["memorises"] < 0 < ipa[["own folds", "search"]].min()


def test_a_frozen_model_is_scored_with_a_warning(cohort):
    frozen = FrozenEstimator(RidgeCox(1).fit(*cohort))
    with pytest.warns(LeakageWarning, match="Model 'old' is frozen"):
        result = compare({"old": frozen}, *cohort, baselines=False, **QUIET)
    assert "is frozen" in repr(result)
    assert result.scores.loc["old", "auc"] > 0.7
    with pytest.warns(LeakageWarning, match="is frozen"):
        cross_val_predict_survival(InterpolatedSurvival(frozen), *cohort)
