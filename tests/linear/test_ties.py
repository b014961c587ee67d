"""The default rule for ties: Efron's, with whole-number weights as counts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skinterp import (
    FineGray,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    make_target,
)
from skinterp._checks import check_outcome
from skinterp._cox import Derivatives
from skinterp._cox._ties import efron_terms
from tests._reference import EXPECTED, TIMES, design
from tests.cox._oracles import tied_cohort


def whole_years(n_rows=3000, seed=0):
    """Return one column of effect 0.8, the years, and the true mean risk in the first."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 1))
    hazard = 0.2 * np.exp(0.8 * x[:, 0])
    return x, np.ceil(rng.exponential(1 / hazard)), -np.expm1(-hazard).mean()


@pytest.mark.parametrize("name", EXPECTED["cox"])
def test_the_default_is_that_of_r(name):
    X, y, weight = design(name)
    model = StratifiedSurvival(RidgeCox(0), by="stratum") if "strata" in name else RidgeCox(0)
    model.fit(X, y, weight)
    cox = model.estimator_ if "strata" in name else model
    assert_allclose(cox.coef_, EXPECTED["cox"][name]["efron"]["coef"], atol=1e-8)


@pytest.mark.parametrize("name", ["plain", "entry"])
def test_the_default_fine_gray_fit_is_that_of_r(name):
    model = FineGray(RidgeCox(0)).fit(*design(name, causes=True))
    assert_allclose(model.estimator_.coef_, EXPECTED["fine_gray"][name]["efron"]["coef"], atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        RidgeCox(),
        RandomProjectionCox(40, random_state=0),
        FineGray(),
        RecalibratedSurvival(RidgeCox(0, ties="breslow")),
    ],
    ids=lambda model: type(model).__name__,
)
def test_whole_years_bias_neither_the_risk_nor_the_effect(model):
    x, years, truth = whole_years()
    model.fit(x, make_target(years.clip(max=5), years <= 5))
    assert 1 - model.predict_survival_function(x, times=[1]).mean() == pytest.approx(
        truth, abs=0.015
    )
    low, high = model.predict_cumulative_hazard_function([[-1], [1]], times=[1])[:, 0]
    assert np.log(high / low) / 2 == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(
    ("model", "name", "causes"),
    [
        (RidgeCox(0), "entry", False),
        (RidgeCox(), "plain", False),
        (RandomProjectionCox(20, alpha=3, random_state=0), "plain", False),
        (FineGray(RidgeCox(0)), "entry", True),
        (StratifiedSurvival(RidgeCox(0), by="stratum"), "strata", False),
        (RecalibratedSurvival(RidgeCox(1)), "plain", False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_whole_weight_is_that_many_rows(model, name, causes):
    X, y, _ = design(name, causes=causes)
    count = np.arange(len(y)) % 7
    rows = np.repeat(np.arange(len(y)), count)
    fits = clone(model).fit(X, y, count), clone(model).fit(X.iloc[rows], y[rows])
    assert_allclose(*(fit.predict_survival_function(X, times=TIMES) for fit in fits), atol=1e-7)


def test_residuals_of_a_counted_row_are_those_of_each_copy():
    X, y, _ = tied_cohort()
    count = np.arange(60) % 9 + 1.0
    rows = np.repeat(np.arange(60), count.astype(int))
    counted = Derivatives(X, check_outcome(y), count, X[:, 0], "auto")
    copied = Derivatives(X[rows], check_outcome(y[rows]), None, X[rows, 0], "efron")
    assert_allclose(counted.information(), copied.information())
    assert_allclose(counted.score_residuals[rows], copied.score_residuals, atol=1e-10)


def test_one_fractional_weight_gives_the_rule_of_r_even_if_merged_rows_hide_it():
    X, y, _ = tied_cohort()
    X, y, weight = np.tile(X, (2, 1)), np.tile(y, 2), np.full(120, 1.5)
    found = RidgeCox(0).fit(X, y, weight).coef_
    assert_allclose(found, RidgeCox(0, ties="efron").fit(X, y, weight).coef_)
    assert np.abs(found - RidgeCox(0).fit(X, y, 2 * weight).coef_).max() > 1e-3


@pytest.mark.parametrize("failing", [1e-12, 0.3, 0.999, 1])
def test_few_terms_give_the_sum_over_any_number_of_tied_events(failing):
    n_tied = np.array([[1, 2, 8, 9, 16, 17, 24, 25, 33, 1000, 10**6], [40] * 11], dtype=float)
    slot, fraction, share = efron_terms(n_tied)
    assert np.bincount(slot).max() < 150
    for summand in (lambda u: np.log1p(-failing * u)), (lambda u: (1 - failing * u) ** -2):
        for counts, u, w in zip(n_tied, fraction, share, strict=True):
            literal = [summand(np.arange(d) / d).mean() for d in counts]
            assert_allclose(np.bincount(slot, w * summand(u)), literal, rtol=1e-9)


def test_huge_counts_approach_their_limit():
    X, y = [[0], [0], [1], [1]], make_target([1, 2, 1, 2], [1, 1, 1, 1])
    table = np.array([18, 82, 33, 67])
    fits = [RidgeCox(0).fit(X, y, table * scale) for scale in (1e6, 1e10, 1e30)]
    assert_allclose([fit.coef_ for fit in fits[1:]], [fits[0].coef_] * 2, rtol=1e-6)
