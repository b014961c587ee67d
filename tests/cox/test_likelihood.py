from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp import make_target
from skinterp._checks import check_outcome
from skinterp._cox import log_baseline_hazard
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._outcome._cohort import merge_rows
from tests.cox import _oracles

pytestmark = pytest.mark.parametrize("ties", ["breslow", "efron"])


def likelihood_of(y, weight, ties):
    return PartialLikelihood(check_outcome(y), weight, (weight > 0).astype(int), ties)


@pytest.fixture(params=[0, 900], ids=["ordinary", "extreme"])
def case(request):
    """A sorted outcome, weights and log-risks. Extreme ones underflow under any one shift."""
    X, y, weight = _oracles.tied_cohort()
    y = np.sort(y, order="time")
    return y, weight, X[:, 0] - request.param * (y["time"] // 3)


def test_three_tied_events_in_any_order(ties):
    likelihood = likelihood_of(make_target([2, 2, 2], [1, 1, 1]), np.ones(3), ties)
    for log_risk in permutations([0.0, 1.0, 2.0]):
        loss = likelihood.at(np.array([log_risk])).loss
        assert_allclose(loss, 4.22282 if ties == "breslow" else 2.71874, atol=5e-6)


def test_each_problem_of_a_batch_has_its_literal_loss(case, ties):
    y, weight, log_risk = case
    kept = [np.arange(len(y)) % 3 > 0, y["time"] < 4, y["time"] > 2, ~y["event"], y["time"] < 0]
    weights = weight * np.array(kept)
    predictors = log_risk * np.linspace(1, 2, len(kept))[:, None]
    expected = [_oracles.loss(y, w, r, ties) for w, r in zip(weights, predictors, strict=True)]
    assert_allclose(likelihood_of(y, weights, ties).at(predictors).loss, expected, rtol=1e-10)


def test_derivatives_match_differences(case, ties):
    y, weight, log_risk = case
    at = likelihood_of(y, weight, ties).at
    point, nudges = at(log_risk[None]), 1e-3 * np.eye(len(y))
    ups, downs = ([at(row[None]) for row in log_risk + sign * nudges] for sign in (1, -1))
    pairs = list(zip(ups, downs, strict=True))
    gradient = np.array([(up.loss - down.loss)[0] for up, down in pairs]) / 2e-3
    hessian = np.array([(up.gradient() - down.gradient())[0] for up, down in pairs]) / 2e-3
    assert_allclose(point.gradient()[0], gradient, atol=1e-5)
    assert_allclose(point.hessian_dot(np.eye(len(y))), hessian, atol=1e-5)
    assert_allclose(point.curvature(weight[None]), weight @ hessian @ weight, rtol=1e-5)


def test_likelihood_agrees_with_coxdev_under_weights_and_heavy_ties(ties):
    coxdev = pytest.importorskip("coxdev")
    X, y, weight = _oracles.tied_cohort(500)
    y = np.sort(y, order="time")
    theirs = coxdev.CoxDeviance(event=y["time"], status=y["event"].astype(int), tie_breaking=ties)(
        X[:, 1], weight
    )
    ours = likelihood_of(y, weight, ties).at(X[None, :, 1])
    assert_allclose(ours.loss, theirs.deviance / 2 - theirs.loglik_sat, rtol=1e-12)
    assert_allclose(ours.gradient()[0], theirs.gradient / 2, atol=1e-11)


def test_a_merged_row_counts_as_its_subjects(case, ties):
    y, weight, log_risk = case
    count = np.arange(len(y)) % 3 + 1
    merged = PartialLikelihood(check_outcome(y), weight * count, count, ties).at(log_risk[None])
    repeated = (np.repeat(values, count) for values in case)
    assert_allclose(merged.loss, _oracles.loss(*repeated, ties), rtol=1e-10)


def test_baseline_is_the_literal_one_in_any_row_order(case, ties):
    order = np.random.default_rng(0).permutation(len(case[0]))
    y, weight, log_risk = (values[order] for values in case)
    y["event"] &= y["time"] > 0
    cohort = merge_rows(log_risk[:, None], check_outcome(y), weight)
    times, found = log_baseline_hazard(cohort, cohort.X[:, 0], ties)
    assert_allclose(times, np.unique(y["time"]))
    assert found[0] == -np.inf
    assert_allclose(found, _oracles.log_cumulative_hazard(y, weight, log_risk, ties), rtol=1e-10)
