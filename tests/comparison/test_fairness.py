"""Ways in which a comparison could flatter one model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import Pipeline

from skinterp import (
    InterpolatedSurvival,
    RandomProjectionCox,
    RidgeCox,
    compare,
    make_target,
    tabular_pipeline,
    validate,
)
from skinterp.exceptions import DataError, LeakageWarning
from tests._cohorts import simulate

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


def test_a_frozen_model_on_its_own_rows_is_refused_and_validate_says_so_first(cohort):
    model, backwards = tabular_pipeline(RidgeCox(1)).fit(*cohort), [one[::-1] for one in cohort]
    for frozen in (FrozenEstimator(model), InterpolatedSurvival(FrozenEstimator(model))):
        with pytest.raises(DataError, match="Model 'old' is frozen"):
            compare({"old": frozen}, *backwards, baselines=False, **QUIET)
    with pytest.warns(LeakageWarning, match="training rows of model 'old'"):
        result = validate({"old": model}, *backwards)
    assert repr(result).startswith("These are training rows of model 'old'")
    assert result.scores.loc["old", "auc"] > 0.7


@pytest.mark.parametrize("cv", [2, 3])
def test_a_frozen_model_has_the_errors_of_one_evaluation(cohort, cv):
    model = RidgeCox(1).fit(*simulate(seed=1))
    frozen = FrozenEstimator(model)
    models = {"Model": frozen, "wrapped": InterpolatedSurvival(frozen, n_anchors=30)}
    result = compare(models, *cohort, times=[10, 30], baselines=False, **QUIET | {"cv": cv})
    once = validate(model, *cohort, times=[10, 30])
    for table in ("intervals", "at_horizon"):
        ours, theirs = (getattr(one, table).loc["Model"] for one in (result, once))
        assert_allclose(ours.drop("ipa"), theirs.drop("ipa"))
    ours, theirs = (one.by(cohort[0][:, 2] > 0).xs("Model", level=1) for one in (result, once))
    assert_frame_equal(ours, theirs)
    # Here the folds differ a little, in the anchors and in the null model.
    errors = result.intervals["standard_error"].unstack()[["ibs", "ipa", "auc"]]
    assert_allclose(
        errors / once.intervals.loc["Model", "standard_error"][errors.columns], 1, atol=0.1
    )


def test_a_frozen_model_in_a_grid_is_refused(cohort):
    grid = {"model": [RidgeCox(1), FrozenEstimator(RidgeCox(1).fit(*cohort))]}
    search = GridSearchCV(Pipeline([("model", RidgeCox())]), grid, cv=2)
    with pytest.raises(DataError, match="Model 'search' is frozen"):
        compare({"search": search}, *cohort, times=[10], baselines=False, **QUIET)


def test_a_seed_reaches_the_models_of_a_grid_and_a_splitter_that_shuffles(cohort):
    grid = {"model": [RandomProjectionCox(5, alpha=1), RandomProjectionCox(6, alpha=1)]}
    models = {
        "grid": GridSearchCV(Pipeline([("model", RidgeCox())]), grid, cv=2),
        "folds": GridSearchCV(RidgeCox(), {"alpha": [1, 30, 900]}, cv=KFold(2, shuffle=True)),
    }
    first, second = (compare(models, *cohort, times=[10], baselines=False, **QUIET) for _ in "12")
    assert first.horizon_risks.equals(second.horizon_risks)
    assert grid["model"][0].random_state is None
