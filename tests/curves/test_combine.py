import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import gammainc

from skinterp import SurvivalCurves
from skinterp.curves._combine import combine_causes, join_rows, mix
from skinterp.curves._sources import ProportionalHazards
from tests.curves._examples import corners_of, integrate, random_curves

TIMES = np.linspace(0, 9, 19)
QUESTIONS = [
    lambda c: c(TIMES),
    lambda c: c.incidence(TIMES, "b"),
    lambda c: c.time_lost([1, 8], "c"),
    lambda c: c.restricted_mean([1, 8]),
]


@pytest.fixture
def parts():
    shapes = [("kaplan_meier", "exponential"), ("step_fwd", "hold"), ("spline", "to_zero")]
    return [random_curves(seed, *shape) for seed, shape in enumerate(shapes, start=3)]


def test_joined_rows_keep_their_own_curves(parts):
    order = np.random.default_rng(0).permutation(24)
    joined = pickle.loads(pickle.dumps(join_rows(parts, order)))
    assert_array_equal(joined.times, np.unique(np.concatenate([part.times for part in parts])))
    assert (joined.method, joined.causes) == ("mixed", ("a", "b", "c"))
    for ask in (*QUESTIONS, lambda c: c.median(), lambda c: c.with_method("kaplan_meier")(TIMES)):
        expected = np.concatenate([ask(part) for part in parts])
        assert_array_equal(ask(joined)[order], expected)
        assert_array_equal(ask(joined[order[[20, 3, 20]]]), expected[[20, 3, 20]])
    assert_array_equal([row(2.0) for row in joined], joined.at(2.0))
    assert joined[[]](TIMES).shape == (0, 19)


def test_a_mix_is_the_weighted_mean_at_every_time(parts):
    mixed = mix(parts, [2, 1, 1])
    for ask in QUESTIONS:
        assert_allclose(ask(mixed), np.average([ask(p) for p in parts], 0, [2, 1, 1]), atol=1e-14)
    assert_allclose(mixed.with_method("linear").values, mixed.values)
    later = mixed.conditional(1.0)
    assert_allclose(later(TIMES[2:]), mixed(TIMES[2:]) / mixed([1.0]))
    assert_allclose(later(TIMES) + sum(later.incidence(TIMES, cause) for cause in "abc"), 1)
    literal = integrate(later.incidence, [1, *corners_of(*parts)], 3)
    assert_allclose(later.time_lost(3), literal, atol=1e-6)


def test_quantiles_and_hazards_of_a_mix():
    steps = SurvivalCurves([1, 3], [[0.6, 0.2]])
    line = SurvivalCurves([4], [[0.2]], method="linear")
    quantiles = mix([steps, line], [1, 1]).quantile([0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.9, 1])
    assert_allclose(quantiles, [[0, 0.5, 1, 2, 3, 4, np.inf, np.inf]], rtol=1e-10)
    assert quantiles[0, 2] == 1
    assert_allclose(mix([steps.with_method("linear"), line], [1, 1]).hazard([2]), 0.2 / 0.5)


def test_unlike_causes_are_not_combined():
    plain = SurvivalCurves([1], [0.5])
    with pytest.raises(ValueError, match="FineGray"):
        mix([plain._as_partial("a"), plain._with_causes(("a",))], [1, 1])
    assert join_rows([plain._as_partial("a")] * 2, [1, 0])._partial_cause == "a"


def test_constant_hazards_give_the_textbook_incidences():
    first = SurvivalCurves([1, 4], np.exp(-0.3 * np.array([1, 4])), method="pwe")
    second = SurvivalCurves([2.5, 4], np.exp(-0.1 * np.array([2.5, 4])), method="pwe")
    curves, times = combine_causes({"a": first, "none": None, "b": second}), TIMES[:9]
    assert_allclose(curves.incidence(times, "b")[0], 0.25 * -np.expm1(-0.4 * times))
    assert not curves.incidence(times, "none").any()
    for batch in (curves, mix([curves, curves], [1, 1]), join_rows([curves], [0])):
        assert_allclose(batch._cause_hazard(times, "b")[0], 0.1 * times, atol=1e-15)


def test_infinite_jumps_share_what_is_left():
    values = {"a": [0.5, 0], "b": [1, 0], "c": [1, 0.1]}
    curves = combine_causes({name: SurvivalCurves([1, 2], v) for name, v in values.items()})
    assert_allclose([curves.incidence([2], name)[0, 0] for name in "abc"], [0.75, 0.25, 0])


def test_proportional_members_answer_like_their_matrices():
    rng = np.random.default_rng(0)
    lazy = {}
    for name in "abc":
        times = np.unique(rng.integers(0, 9, 6)).astype(float)
        source = ProportionalHazards(
            np.log(rng.random(len(times)).cumsum() / 4), rng.normal(size=5)
        )
        lazy[name] = SurvivalCurves._from_source(times, source, end=9)
    dense = {
        name: SurvivalCurves(c.times, c.values, extrapolation="hold") for name, c in lazy.items()
    }
    strata = {name: join_rows([c[3:], c[:3]], [3, 4, 0, 1, 2]) for name, c in lazy.items()}
    for ask in (*QUESTIONS, lambda c: c._cause_hazard(TIMES, "b")):
        assert_allclose(ask(combine_causes(lazy)), ask(combine_causes(dense)), atol=1e-13)
        assert_allclose(ask(combine_causes(strata)), ask(combine_causes(dense)), atol=1e-13)


def weibull(scales, times):
    return np.exp(-np.sqrt(times / scales[:, None]))


def test_a_formula_is_read_at_any_time():
    scales = np.array([1.0, 5.0, 20.0])
    curves = SurvivalCurves._from_function(np.array([1.0, 2.0]), weibull, scales)
    assert_array_equal(curves(TIMES[::-1]), weibull(scales, TIMES[::-1]))
    assert_allclose(
        curves[1:].conditional(3).at([9, 30]), np.exp(np.sqrt([0.6, 0.15]) - np.sqrt([1.8, 1.5]))
    )
    assert_allclose(curves.median(), scales * np.log(2) ** 2, rtol=1e-6)
    assert_allclose(curves.hazard([4])[:, 0], 0.25 / np.sqrt(scales), rtol=1e-8)
    assert_allclose(
        curves.restricted_mean(9), 2 * scales * gammainc(2, np.sqrt(9 / scales)), rtol=1e-6
    )
    assert_array_equal(curves.with_method("linear")([1, 2]), weibull(scales, np.array([1, 2])))
