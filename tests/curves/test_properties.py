"""What holds for any anchors, under every method and tail."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import SurvivalCurves
from tests._cohorts import assert_valid_curves

pytestmark = [
    pytest.mark.parametrize("method", ["step_fwd", "step_bwd", "linear", "pwe", "spline"]),
    pytest.mark.parametrize("tail", ["hold", "exponential", "to_zero", "nan", "raise"]),
]
quick = settings(max_examples=12)


@st.composite
def anchors(draw):
    """Uneven times, and rows with flat stretches, cliffs and zeros."""
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    times = np.cumsum(10 ** rng.uniform(-2, 1, draw(st.integers(1, 7))))
    times = np.append(0, times) if draw(st.booleans()) else times
    shape = (12, len(times))
    kept = np.choose(
        rng.choice(4, shape, p=[0.6, 0.25, 0.1, 0.05]), [rng.random(shape), 1, 1e-3, 0]
    )
    return times, np.cumprod(kept, axis=1)


def last_readable(times, tail):
    return times[-1] * (1 if tail in ("nan", "raise") else 12)


def grid_of(times, tail):
    knots = np.unique([0, *times, last_readable(times, tail)])
    return np.unique(np.linspace(knots[:-1], knots[1:], 25))


@quick
@given(anchors())
def test_bounded_never_rising_and_through_the_anchors(method, tail, data):
    times, values = data
    curves = SurvivalCurves(times, values, method=method, extrapolation=tail)
    assert_valid_curves(curves(grid_of(times, tail)))
    assert_array_equal(curves(times), values)
    assert_array_equal(curves(0)[:, 0], values[:, 0] if times[0] == 0 else 1)


@quick
@given(anchors(), st.floats(0.001, 0.999))
def test_quantile_is_the_inverse(method, tail, data, q):
    times, values = data
    curves = SurvivalCurves(times, values, method=method, extrapolation=tail)
    found = curves.quantile(q)
    reached, time = curves[np.isfinite(found)], found[np.isfinite(found)]
    end = last_readable(times, tail)
    assert np.all(curves[np.isinf(found)](end) > 1 - q)
    if len(time):
        after = time * (1 + 1e-9) + 1e-12
        after = np.minimum(after, end) if tail in ("nan", "raise") else after
        assert np.all(reached.at(after) <= 1 - q + 1e-9)
        assert np.all((reached.at(time * (1 - 1e-7)) > 1 - q - 1e-12) | (time == 0))


@quick
@given(anchors(), st.sampled_from([1e-9, 1 / 365.25, 86400.0]))
def test_unchanged_by_the_time_unit(method, tail, data, unit):
    times, values = data
    curves = SurvivalCurves(times, values, method=method, extrapolation=tail)
    scaled = SurvivalCurves(times * unit, values, method=method, extrapolation=tail)
    grid, levels = grid_of(times, tail), [0.1, 0.5, 0.9]
    assert_allclose(scaled(grid / (1 / unit)), curves(grid), atol=1e-10)
    assert_allclose(scaled.quantile(levels), curves.quantile(levels) * unit, rtol=1e-9)
    mean = curves.restricted_mean(grid[-2])
    assert_allclose(scaled.restricted_mean(grid[-2] * unit), mean * unit, rtol=1e-9)


@quick
@given(anchors(), st.floats(0.01, 1), st.floats(0, 0.9))
def test_restricted_mean_is_the_area(method, tail, data, share, known):
    times, values = data
    values = np.maximum(values, 1e-3)
    horizon = share * min(last_readable(times, tail), times[-1] + np.diff([0, *times])[-1])
    survived = known * min(horizon, times[-1])
    plain = SurvivalCurves(times, values, method=method, extrapolation=tail)
    knots = np.unique(np.minimum([0, *times, survived, horizon], horizon))
    nodes, weights = np.polynomial.legendre.leggauss(30)
    half = np.diff(knots)[:, None] / 2
    points, weights = (knots[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()
    for curves in (plain, plain.conditional(survived)):
        assert_allclose(curves.restricted_mean(horizon), curves(points) @ weights, rtol=1e-8)


@quick
@given(anchors())
def test_rows_read_at_their_own_times(method, tail, data):
    times, values = data
    curves = SurvivalCurves(times, values, method=method, extrapolation=tail)
    own = np.random.default_rng(0).choice(grid_of(times, tail), len(values))
    assert_allclose(curves.at(own), np.diag(curves(own)), rtol=1e-14)
