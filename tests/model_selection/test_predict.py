import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
)
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.svm import FastSurvivalSVM

from skinterp import InterpolatedSurvival, RidgeCox, predict_survival_function, tabular_pipeline
from skinterp.model_selection import SurvivalKFold, cross_val_predict_survival
from tests._cohorts import simulate

TIMES = [20.5, 0, 7, 50, 7]


@pytest.mark.parametrize(
    "model",
    [
        tabular_pipeline(RidgeCox(1)),
        CoxPHSurvivalAnalysis(),
        InterpolatedSurvival(RidgeCox(1), n_anchors=4, method="pwe"),
    ],
)
def test_each_row_is_predicted_by_the_model_that_did_not_see_it(cohort, model):
    X, y = cohort
    expected = np.empty((len(y), len(TIMES)))
    for train, test in SurvivalKFold(3).split(X, y):
        fitted = clone(model).fit(X[train], y[train])
        expected[test] = predict_survival_function(fitted, X[test], times=TIMES)
    assert_allclose(cross_val_predict_survival(model, X, y, cv=3, times=TIMES), expected)
    assert_allclose(cross_val_predict_survival(model, X, pd.DataFrame(y), cv=3)(TIMES), expected)


def test_weights_and_groups_are_used(cohort):
    X, y = cohort
    weight, groups = np.random.default_rng(0).random(120), np.arange(120) // 60
    found = cross_val_predict_survival(
        RidgeCox(1), X, y, times=9, cv=2, groups=groups, sample_weight=weight
    )
    fitted = RidgeCox(1).fit(X[60:], y[60:], weight[60:])
    assert_allclose(found[:60], fitted.predict_survival_function(X[:60], times=9))


def test_a_stratified_splitter_is_given_the_event(cohort):
    splits = list(StratifiedKFold(3).split(cohort[0], cohort[1]["event"]))
    found, expected = (
        cross_val_predict_survival(RidgeCox(1), *cohort, cv=cv, times=9)
        for cv in (StratifiedKFold(3), splits)
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("inner", [KFold(3), StratifiedKFold(3), ShuffleSplit(2, random_state=0)])
@pytest.mark.parametrize("model", [RidgeCox(), CoxPHSurvivalAnalysis()])
def test_an_inner_splitter_that_knows_no_groups_keeps_them_whole(cohort, inner, model):
    X, y = cohort
    X, seen = np.column_stack([np.arange(120) // 2, X]), []

    def scoring(model, X, y):
        seen.append(np.unique(X[:, 0], return_counts=True)[1])
        return 0.0

    search = GridSearchCV(model, {"alpha": [1]}, cv=inner, scoring=scoring)
    cross_val_predict_survival(search, X, y, cv=2, groups=X[:, 0], times=9)
    assert set(np.concatenate(seen)) == {2}


def test_common_times_are_capped_and_an_undefined_tail_stays_undefined():
    X, y = simulate(1500)
    y["time"] += np.random.default_rng(0).random(1500)
    curves = cross_val_predict_survival(
        InterpolatedSurvival(RidgeCox(1), extrapolation="nan"), X, y, cv=2
    )
    assert len(curves.times) == 1000
    assert np.isnan(curves(1e4)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": ShuffleSplit(3, random_state=0)}, "every row exactly once"),
        ({"cv": 1}, "cv must be an integer"),
        ({"cv": [(np.arange(120), np.arange(120))]}, "same row"),
        ({"cv": list(KFold(2).split(range(120))), "groups": np.arange(120) % 7}, "same group"),
        ({"estimator": FastSurvivalSVM()}, "cannot give survival curves"),
    ],
)
def test_bad_input_is_refused(cohort, options, message):
    with pytest.raises(ValueError, match=message):
        cross_val_predict_survival(
            **{"estimator": RidgeCox(1), "X": cohort[0], "y": cohort[1]} | options
        )
