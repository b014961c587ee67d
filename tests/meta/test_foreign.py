"""scikit-survival's models inside ours, and ours inside its tools."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sksurv import metrics
from sksurv.ensemble import (
    ComponentwiseGradientBoostingSurvivalAnalysis,
    ExtraSurvivalTrees,
    GradientBoostingSurvivalAnalysis,
    RandomSurvivalForest,
)
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis
from sksurv.svm import FastSurvivalSVM

from skinterp import InterpolatedSurvival, RidgeCox, make_target, predict_survival_function
from tests._cohorts import simulate
from tests._estimators import WITH_LIFELINES, each_of

X, Y = simulate()
model = each_of(WITH_LIFELINES)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "foreign",
    [
        CoxPHSurvivalAnalysis(),
        CoxnetSurvivalAnalysis(alphas=[0.1, 0.01], fit_baseline_model=True),
        RandomSurvivalForest(5, random_state=0),
        ExtraSurvivalTrees(5, random_state=0),
        GradientBoostingSurvivalAnalysis(n_estimators=5, random_state=0),
        ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=5, random_state=0),
    ],
    ids=lambda foreign: type(foreign).__name__,
)
def test_wrapped_curves_pass_through_the_models_own(foreign, frozen):
    fitted = clone(foreign).fit(X, Y)
    inner = FrozenEstimator(fitted) if frozen else foreign
    wrapped = InterpolatedSurvival(inner, anchors=[0.5, 7.5, 30]).fit(X, Y)
    own = np.array([step([7.5, 30]) for step in fitted.predict_survival_function(X)])
    curves = wrapped.predict_survival_function(X)
    assert_allclose(curves([7.5, 30]), own)
    assert_allclose(curves([0.5, 18.75]), np.column_stack([np.ones(len(X)), own.mean(axis=1)]))


@pytest.mark.parametrize(
    ("foreign", "reason"),
    [
        (FastSurvivalSVM(), "no predict_survival_function"),
        (Ridge(), "no predict_survival_function"),
        (CoxnetSurvivalAnalysis(), "fit_baseline_model"),
        (GradientBoostingSurvivalAnalysis(loss="squared", n_estimators=2), "coxph"),
    ],
)
def test_a_model_without_curves_is_refused_at_fit(foreign, reason):
    with pytest.raises(ValueError, match=f"{type(foreign).__name__} cannot give.*{reason}"):
        InterpolatedSurvival(foreign).fit(X, Y)


def test_weights_are_never_dropped():
    with pytest.raises(ValueError, match=r"CoxPHSurvivalAnalysis\.fit does not take weights"):
        InterpolatedSurvival(CoxPHSurvivalAnalysis()).fit(X, Y, sample_weight=np.ones(len(X)))


def test_many_rows_are_read_in_blocks():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 1))
    y = make_target(rng.exponential(np.exp(rows[:1500, 0])), np.ones(1500))
    cox = CoxPHSurvivalAnalysis().fit(rows[:1500], y)
    expected = [step([0.5, 1]) for step in cox.predict_survival_function(rows[-2:])]
    tracemalloc.start()
    curves = predict_survival_function(cox, rows)
    cox.fit(X[:, :1], Y)
    values = curves([0.5, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(values[-2:], expected)
    assert peak < 20_000 * 1500 * 8 / 2


def test_our_models_in_scikit_survivals_scorers(model):
    times = np.arange(2.5, 40, 5)
    risk = clone(model).fit(X, Y).predict(X)
    survival = clone(model).fit(X, Y).predict_survival_function(X, times=times)
    for wrapper, expected in [
        (
            metrics.as_integrated_brier_score_scorer(model, times),
            -metrics.integrated_brier_score(Y, Y, survival, times),
        ),
        (
            metrics.as_cumulative_dynamic_auc_scorer(model, times),
            metrics.cumulative_dynamic_auc(Y, Y, risk, times)[1],
        ),
        (
            metrics.as_concordance_index_ipcw_scorer(model, tau=40),
            metrics.concordance_index_ipcw(Y, Y, risk, tau=40)[0],
        ),
    ]:
        assert wrapper.fit(X, Y).score(X, Y) == pytest.approx(expected)


def test_curves_come_through_a_search_over_scikit_survivals_wrapper():
    wrapper = metrics.as_concordance_index_ipcw_scorer(RidgeCox(), tau=30)
    search = GridSearchCV(wrapper, {"estimator__alpha": [2.0]}, cv=2).fit(X, Y)
    expected = RidgeCox(2.0).fit(X, Y).predict_survival_function(X, times=[9])
    assert_allclose(predict_survival_function(search, X, times=[9]), expected)
