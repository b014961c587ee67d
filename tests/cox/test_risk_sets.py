"""Entry, strata and competing events in the likelihood, against a literal one."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp._cox import PartialLikelihood, fit_unpenalised
from skinterp._cox._sums import RunningSums, TreeSums
from skinterp._outcome._product_limit import cumulative_incidence
from skinterp._outcome._record import Outcome
from tests.cox._oracles import literal

FIELDS = ["entry", "stratum", "competing", "entry stratum", "entry stratum competing"]


def cohort(fields, n_rows=90, seed=0):
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 5, n_rows) * (rng.random(n_rows) < 0.6) * 1.0
    status = rng.integers(3, size=n_rows)
    held = {"entry": entry, "stratum": rng.integers(3, size=n_rows), "competing": status == 2}
    time = entry + rng.integers(1, 7, n_rows)
    outcome = Outcome(time, status == 1, **{name: held[name] for name in fields.split()})
    return outcome, rng.uniform(0.2, 3, n_rows), rng.normal(size=n_rows)


def evaluate(outcome, weight, log_risk, ties):
    return PartialLikelihood(outcome, weight, (weight > 0) * 1, ties).at(np.atleast_2d(log_risk))


def assert_literal(outcome, weight, log_risk, ties):
    point = evaluate(outcome, weight, log_risk, ties)
    loss, gradient, hessian = literal(outcome, weight, log_risk, ties)
    assert_allclose(point.loss, loss, rtol=1e-9)
    assert_allclose(point.gradient()[0], gradient, atol=1e-7)
    assert_allclose(point.hessian_dot(np.eye(len(outcome))), hessian, atol=1e-7)
    return point


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("fields", FIELDS)
@pytest.mark.parametrize(("spread", "route"), [(1, RunningSums), (900, TreeSums)])
def test_both_routes_give_the_literal_derivatives(spread, route, fields, ties):
    outcome, weight, log_risk = cohort(fields)
    weight[::11] = 0
    log_risk = log_risk - spread * (outcome.time // 3 + 9 * (outcome.ended & ~outcome.event))
    assert isinstance(assert_literal(outcome, weight, log_risk, ties).sums, route)


@pytest.mark.parametrize("gap", [10, 17, 25, 40, 60, 400])
@pytest.mark.parametrize("sign", [1, -1])
def test_late_entrants_and_other_strata_of_huge_risk_cost_no_digits(gap, sign):
    outcome, weight, log_risk = cohort("entry stratum competing")
    assert_literal(outcome, weight, log_risk + sign * gap * (outcome.entry > 2), "efron")
    assert_literal(outcome, weight, log_risk + sign * gap * (outcome.stratum == 1), "efron")


@pytest.mark.parametrize("spread", [1, 900])
def test_each_problem_of_a_batch_is_evaluated_alone(spread):
    outcome, weight, log_risk = cohort("entry stratum")
    weights = weight * np.array([np.arange(90) % 3 > 0, outcome.stratum != 1, ~outcome.event])
    risks = spread * log_risk * np.array([[1], [-2], [3]])
    point = evaluate(outcome, weights, risks, "efron")
    expected = [literal(outcome, w, r, "efron") for w, r in zip(weights, risks, strict=True)]
    assert_allclose(point.loss, [loss for loss, _, _ in expected], rtol=1e-9)
    assert_allclose(point.gradient(), [gradient for _, gradient, _ in expected], atol=1e-7)


def test_without_covariates_fine_gray_steps_are_those_of_aalen_johansen():
    outcome, weight, _ = cohort("entry competing")
    # Everybody is censored at 12 and a second wave enters, so that the censoring curve is 0.
    time, cut = outcome.time.clip(max=6), outcome.time >= 6
    waves = Outcome(
        np.append(time, outcome.time + 12),
        np.append(outcome.event & ~cut, outcome.event),
        np.append(outcome.entry, outcome.entry + 12),
        competing=np.append(outcome.competing & ~cut, outcome.competing),
    )
    weight = np.tile(weight, 2)
    _, log_hazard = fit_unpenalised(np.zeros((180, 1)), waves, weight, ties="breslow").baseline()
    incidence = 1 - np.cumprod(1 - np.diff(np.exp(log_hazard), prepend=0))
    assert_allclose(incidence, cumulative_incidence(waves, weight)[1], atol=1e-12)


def test_a_lone_competing_event_before_the_others_enter_leaves_them_alone():
    outcome, weight, x = cohort("entry competing")
    outcome = replace(outcome, time=outcome.time + 2, entry=outcome.entry + 2)
    outcome.entry[0], outcome.time[0], outcome.event[0], outcome.competing[0] = 0, 1, False, True
    found = fit_unpenalised(x[:, None], outcome, weight)
    assert_allclose(found.coef, fit_unpenalised(x[1:, None], outcome[1:], weight[1:]).coef)
