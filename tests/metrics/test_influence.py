"""Influences against numerical derivatives, and intervals against known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from skinterp._data._outcome import Outcome
from skinterp.metrics._influence import Evaluation, Prediction
from skinterp.metrics._intervals import Estimate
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


@pytest.mark.parametrize(("seed", "n_folds"), [(0, 1), (1, 2), (2, 3)])
def test_influence_is_the_derivative_by_the_case_weight(seed, n_folds):
    time, event, _, rng = oracle.tied_cohort(seed, n := 36)
    prediction = Prediction(
        rng.choice([0.2, 0.5, 0.6, 0.9], (n, 3)),
        rng.uniform(0.1, 0.9, n),
        rng.integers(0, 5, n) / 1,
    )
    fold = np.arange(n) % n_folds
    found = Evaluation(Outcome(time, event), TIMES, HORIZON).assess(prediction, fold)

    def scores(shift):
        return literal_scores(time, event, 1 + shift, prediction, fold)

    assert_allclose(found.estimate, scores(np.zeros(n)), atol=1e-9)
    for direction in rng.normal(size=(4, n)):
        derivative = (scores(1e-4 * direction) - scores(-1e-4 * direction)) / 2e-4
        assert_allclose(direction @ found.influence, derivative, atol=1e-6)


def mean_of(values, refits=None):
    return Estimate(values.mean(), (values - values.mean()) / len(values), refits)


def test_a_difference_of_means_gets_the_paired_t_test():
    first, second = np.random.default_rng(0).normal(size=(2, 12))
    gap, expected = mean_of(first).plus(mean_of(second), -1), stats.ttest_rel(first, second)
    assert_allclose(gap.pvalue(), expected.pvalue)
    assert_allclose(gap.value + np.array([-1, 1]) * gap.margin(), expected.confidence_interval())


def test_skill_has_the_influence_of_a_ratio():
    rng = np.random.default_rng(0)
    loss, null, direction = rng.random((3, 12))
    shifted = [1 - (loss @ w) / (null @ w) for w in (1 + 1e-5 * direction, 1 - 1e-5 * direction)]
    skill = mean_of(loss).skill(mean_of(null))
    assert_allclose(skill.influence @ direction, (shifted[0] - shifted[1]) / 2e-5, rtol=1e-6)


def test_disagreeing_folds_widen_the_error_up_to_twice_the_variance():
    values = np.random.default_rng(0).normal(size=20)
    plain = mean_of(values).standard_error()
    signs = np.tile([[1.0], [-1.0]], (2, 20))
    assert_allclose(mean_of(values, 0 * signs).standard_error(), plain)
    assert_allclose(
        mean_of(values, 1e-2 * signs).standard_error() ** 2, plain**2 + 4 * 20 * 4e-4 / 3
    )
    for refits in (signs, signs[:1], signs * np.nan):
        assert_allclose(mean_of(values, refits).standard_error(), plain * np.sqrt(2))
