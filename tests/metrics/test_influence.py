"""Influences against numerical derivatives, and estimates against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from skinterp._outcome._record import Outcome
from skinterp.metrics._evaluation import AT_HORIZON, Evaluation, Prediction
from tests.metrics import _oracles as oracle

TIMES, HORIZON = np.array([1, 2.5, 6]), 4.0


def literal_scores(time, event, weight, prediction, fold):
    source = time, event, weight
    columns = list(zip(prediction.survival.T, TIMES, strict=True))
    brier = [oracle.brier(*source, survival, t, source) for survival, t in columns]
    auc = [oracle.auc(*source, -survival, t, source, fold) for survival, t in columns]
    drops = np.diff([0] + [oracle.km_risk(*source, t) for t in TIMES])
    design = np.column_stack([logit(prediction.horizon_risk), np.eye(fold.max() + 1)[fold]])
    regression = LogisticRegression(
        C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-13
    )
    regression.fit(design, time <= HORIZON, oracle.status_weights(*source, HORIZON))
    return np.array(
        [
            np.trapezoid(brier, TIMES) / np.ptp(TIMES),
            np.average(auc, weights=drops),
            oracle.concordance(*source, prediction.risk, fold=fold),
            regression.coef_[0, 0],
            oracle.km_risk(*source, HORIZON) / np.average(prediction.horizon_risk, weights=weight),
        ]
    )


def random_prediction(rng, n):
    return Prediction(
        rng.choice([0.2, 0.5, 0.6, 0.9], (n, 3)),
        rng.uniform(0.1, 0.9, n),
        rng.integers(0, 5, n) / 1,
    )


@pytest.mark.parametrize(("seed", "n_folds"), [(0, 1), (1, 2), (2, 3)])
def test_influence_is_the_derivative_by_the_case_weight(seed, n_folds):
    time, event, _, rng = oracle.tied_cohort(seed, n := 36)
    prediction, fold = random_prediction(rng, n), np.arange(n) % n_folds
    found = Evaluation(Outcome(time, event), TIMES, HORIZON).assess(prediction, fold).scores
    values, influences, *_ = zip(*found.values(), strict=True)

    def scores(shift):
        return literal_scores(time, event, 1 + shift, prediction, fold)

    assert_allclose(values, scores(np.zeros(n)), atol=1e-9)
    for direction in rng.normal(size=(4, n)):
        derivative = (scores(1e-4 * direction) - scores(-1e-4 * direction)) / 2e-4
        assert_allclose(np.array(influences) @ direction, derivative, atol=1e-6)


@pytest.mark.parametrize("n_folds", [1, 3])
@pytest.mark.parametrize("entry", [False, True])
@pytest.mark.parametrize("causes", [False, True])
@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize("conditional", [False, True])
def test_influence_with_weights_causes_entry_and_a_cut(n_folds, entry, causes, cut, conditional):
    time, event, weight, rng = oracle.tied_cohort(n_folds, n := 90)
    time, times, horizon = time + 1, TIMES, HORIZON
    if cut:
        time, event, horizon = np.minimum(time, 6), event & (time <= 6), 6.0
    start = rng.integers(0, 4, n) / 1 if entry else None
    fields = {"cause": event * rng.integers(1, 3, n), "causes": ("a", "b")} if causes else {}
    outcome = Outcome(time + (start if entry else 0), event, start, **fields)
    prediction, fold = random_prediction(rng, n), np.arange(n) % n_folds
    # Few values, so that the spline's knots stay where they are.
    risk = rng.choice([0.1, 0.3, 0.8], n, p=[0.3, 0.4, 0.3])
    # Quantiles have no derivative, and Fine and Gray's influences take censoring as known.
    names = AT_HORIZON[:6] if causes else AT_HORIZON[:8]
    propensity = rng.choice(2, n, p=[0.4, 0.6]) / 1 if conditional else None

    def scores(shift, influence=False):
        evaluation = Evaluation(outcome, times, horizon, None, weight * np.exp(shift), propensity)
        over_time = evaluation.assess(prediction, fold, influence=influence).scores
        at_horizon = evaluation.assess_horizon(risk, fold, influence=influence, names=names)
        return np.array([score[influence] for score in [*over_time.values(), *at_horizon.values()]])

    direction = rng.normal(size=n)
    derivative = (scores(1e-4 * direction) - scores(-1e-4 * direction)) / 2e-4
    assert np.all(np.abs(derivative) > 1e-5)
    assert_allclose(scores(0, influence=True) @ direction, derivative, atol=2e-6)


def test_conditional_weights_against_literal_pairs():
    time, event, weight, rng = oracle.tied_cohort(1, n := 90)
    risk, stratum = rng.choice([0.1, 0.3, 0.8], n), (np.arange(n) % 5 > 1) / 1
    evaluation = Evaluation(Outcome(time, event), TIMES, HORIZON, None, weight, stratum)

    def chance(row, at):
        own = weight * (stratum == stratum[row])
        steps = np.unique(time[~event & (time <= at)])
        staying = [own[time > u].sum() for u in steps]
        leaving = [own[(time == u) & ~event].sum() for u in steps]
        return np.prod(np.divide(staying, np.add(staying, leaving)))

    case, survivor = event & (time <= HORIZON), time > HORIZON
    before = np.array([[chance(j, min(t, HORIZON) - 0.5) for j in range(n)] for t in time])
    cases = weight * case / np.diag(before)
    controls = weight * survivor / [chance(j, HORIZON) for j in range(n)]
    wins = (1 + np.sign(risk[:, None] - risk)) / 2
    later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    expected = {
        "brier": (cases @ (1 - risk) ** 2 + controls @ risk**2) / weight.sum(),
        "auc": np.average(wins, weights=np.outer(cases, controls)),
        "concordance_ipcw": np.average(wins, weights=np.outer(cases, weight) * later / before),
    }
    found = evaluation.assess_horizon(risk, names=expected)
    assert_allclose([one.value for one in found.values()], list(expected.values()))
