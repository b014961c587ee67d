"""A fitted model recognises its training rows, and no others."""

import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import InterpolatedSurvival, KaplanMeier, RidgeCox, make_target
from skinterp._checks import check_outcome
from skinterp._nesting import was_fitted_on


def draw(n_rows, steps_per_unit, seed):
    rng = np.random.default_rng(seed)
    time = np.ceil(rng.exponential(size=n_rows) * steps_per_unit)
    return rng.normal(size=(n_rows, 2)), make_target(time, rng.random(n_rows) < 0.6)


@pytest.mark.parametrize("steps_per_unit", [3, 1000, 1e6])
@pytest.mark.parametrize("model", [RidgeCox(1), InterpolatedSurvival(KaplanMeier())])
def test_the_same_rows_are_recognised_in_any_order(model, steps_per_unit):
    X, y = draw(200, steps_per_unit, 0)
    assert was_fitted_on(model.fit(X, y), check_outcome(y[::-1]))


def test_a_part_and_a_larger_cohort_are_recognised(gbsg2):
    y, X = gbsg2[1], np.zeros((686, 1))
    assert was_fitted_on(KaplanMeier().fit(X, y), check_outcome(y[::2]))
    assert was_fitted_on(KaplanMeier().fit(X[:450], y[:450]), check_outcome(y))
    assert not was_fitted_on(KaplanMeier().fit(X[::2], y[::2]), check_outcome(y[1::2]))
    without_half = KaplanMeier().fit(X, y, sample_weight=np.arange(686) % 2)
    assert not was_fitted_on(without_half, check_outcome(y[::2]))


@pytest.mark.parametrize("steps_per_unit", [0.01, 3, 100, 1000, 1e6])
@pytest.mark.parametrize("n_rows", [12, 300, 3000])
def test_other_rows_of_the_same_population_are_not(n_rows, steps_per_unit):
    model = KaplanMeier().fit(*draw(n_rows, steps_per_unit, 0))
    for seed, size in enumerate([n_rows, n_rows, 100, 5000] * 5, start=1):
        assert not was_fitted_on(model, check_outcome(draw(size, steps_per_unit, seed)[1]))


def test_a_model_of_scikit_survival_is_known_by_its_times():
    X, y = draw(100, 1000, 0)
    model = CoxPHSurvivalAnalysis().fit(X, y)
    assert was_fitted_on(model, check_outcome(y))
    assert not was_fitted_on(model, check_outcome(draw(100, 1000, 1)[1]))
