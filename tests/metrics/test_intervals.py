"""Intervals, contrasts and pooling against known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

from skinterp.metrics._confidence import Estimate, bounds, estimate_of
from skinterp.metrics._random_effects import pool
from skinterp.metrics._score import Score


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


def with_error(value, error):
    return Estimate(value, np.array([1, -1]) * error / 2)


def test_influences_are_summed_within_units():
    found = estimate_of(Score(1.0, np.array([1.0, 2, -3, 0, 1, -1])), np.array([7, 7, 2, 2, 4, 4]))
    assert_allclose(found.influence, [-3, 0, 3])


def test_intervals_stay_in_the_range_of_their_score():
    wide = mean_of(np.append(np.zeros(19), 1))
    assert bounds("ipa", wide)[0] < 0 == bounds("ici", wide)[0]
    for metric in ("brier", "auc", "concordance_ipcw", "observed_over_expected"):
        assert 0 < bounds(metric, wide)[0] < wide.value < bounds(metric, wide)[1] < 1


@pytest.mark.parametrize(
    ("metric", "back", "slope"),
    [
        ("hazard_slope", lambda x: x, lambda v: 1),
        ("observed_over_expected", np.exp, lambda v: v),
        ("auc", expit, lambda v: v * (1 - v)),
    ],
)
def test_pooling_by_hand(metric, back, slope):
    # Weights 100, 100, 25 give the mean 0.4, Q = 18, and tau2 = 16 / (225 - 20625 / 225) = 0.12.
    effects, errors = np.array([0.1, 0.7, 0.4]), np.array([0.1, 0.1, 0.2])
    estimates = [with_error(v, e * slope(v)) for v, e in zip(back(effects), errors, strict=True)]
    found = pool(metric, [*estimates, with_error(np.nan, np.nan)])
    margin = stats.t.ppf(0.975, 2) / np.sqrt(2 / 0.13 + 1 / 0.16)
    assert_allclose(found[:3], back(np.array([0.4, 0.4 - margin, 0.4 + margin])), rtol=1e-6)
    assert_allclose(found[4:], [0.12, 3])


def test_pooling_of_subgroups_that_agree_or_say_nothing():
    found = pool("auc", [with_error(0.7, 0.02)] * 4 + [with_error(1.0, 0.0)])
    assert_allclose(
        [found.estimate, found.standard_error, found.tau2, found.n_pooled], [0.7, 0.01, 0, 4]
    )
    assert_allclose(logit(found.upper) - logit(0.7), logit(0.7) - logit(found.lower))
    assert pool("auc", [with_error(0.5, 0.0)] * 2).estimate == 0.5
    assert np.isnan(pool("auc", []).estimate)


def test_a_few_unequal_groups_get_the_error_of_leaving_each_out():
    unit = np.repeat([0, 1, 2], [2, 3, 15])
    values = np.random.default_rng(0).normal(size=20)
    found = estimate_of(Score(values.mean(), (values - values.mean()) / 20), unit)
    changes = np.array([values[unit != g].mean() for g in range(3)]) - values.mean()
    assert_allclose(found.standard_error() ** 2, 2 / 3 * changes @ changes)
    assert found.plus(found, 1).df == 1
