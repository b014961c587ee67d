"""The array-level fit and its derivatives, against R."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp._checks import check_outcome
from skinterp._cox import fit_unpenalised
from skinterp._outcome._product_limit import kaplan_meier, step_values
from tests._reference import COLUMNS, EXPECTED, design

pytestmark = pytest.mark.parametrize("ties", ["breslow", "efron"])


def arrays(name, causes=False):
    X, y, weight = design(name, causes=causes)
    outcome = check_outcome(y).focus()
    if "stratum" in X:
        outcome = replace(outcome, stratum=X["stratum"].to_numpy() - 1)
    return X[COLUMNS].to_numpy(float), outcome, weight


def robust_errors(derivatives, outcome, weight):
    parts = derivatives.score_residuals @ np.linalg.inv(derivatives.information())
    parts = parts if weight is None else parts * weight[:, None]
    units = np.arange(len(outcome)) if outcome.subject is None else outcome.units()
    return np.array([np.linalg.norm(np.bincount(units, column)) for column in parts.T])


@pytest.mark.parametrize("name", EXPECTED["cox"])
def test_cox_fit_and_residuals_match_r(name, ties):
    X, outcome, weight = arrays(name)
    expected, fit = EXPECTED["cox"][name][ties], fit_unpenalised(X, outcome, weight, ties=ties)
    found = fit.derivatives
    variance = np.linalg.inv(found.information())
    assert fit.converged
    assert_allclose(fit.coef, expected["coef"], atol=1e-8)
    assert_allclose(fit.derivatives.log_likelihood, expected["loglik"][1], rtol=1e-10)
    assert_allclose(np.sqrt(variance.diagonal()), expected["se"], atol=1e-8)
    assert_allclose(robust_errors(found, outcome, weight), expected["se_robust"], atol=1e-8)
    assert_allclose(found.martingale[:6], expected["martingale"], atol=1e-8)
    assert_allclose(found.schoenfeld[:6], expected["schoenfeld"], atol=1e-7)

    g = 1 - step_values(*kaplan_meier(outcome, np.ones(len(X))), found.times, before=True)
    score, cross = found.score(g), found.information(g)
    statistic = score @ np.linalg.solve(found.information(g**2) - cross @ variance @ cross, score)
    assert_allclose(statistic, expected["zph_chisq"][-1], rtol=1e-6)


@pytest.mark.parametrize("name", ["plain", "entry"])
def test_fine_gray_fit_matches_r(name, ties):
    X, outcome, _ = arrays(name, causes=True)
    expected, fit = EXPECTED["fine_gray"][name][ties], fit_unpenalised(X, outcome, ties=ties)
    assert_allclose(fit.coef, expected["coef"], atol=1e-8)
    assert_allclose(fit.derivatives.log_likelihood, expected["loglik"], rtol=1e-10)
    assert_allclose(robust_errors(fit.derivatives, outcome, None), expected["se_robust"], atol=1e-8)


def test_without_an_event_there_is_no_effect_and_no_hazard(ties):
    X, outcome, _ = arrays("entry")
    fit = fit_unpenalised(X, replace(outcome, event=np.zeros(len(X), bool)), ties=ties)
    assert not fit.coef.any()
    assert (fit.baseline()[1] == -np.inf).all()
