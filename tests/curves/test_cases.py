"""Values worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicHermiteSpline

from skinterp import SurvivalCurves

TIMES, VALUES = [2, 3, 6, 7, 9], [0.9, 0.5, 0.45, 0.45, 0.1]
# S at 1, 2, 2.5, 4, 6.5 and 8; the area to 9; the time at S = 0.7.
TABLE = {
    "step_fwd": ([1, 0.9, 0.9, 0.5, 0.45, 0.45], 5.75, 3),
    "step_bwd": ([0.9, 0.9, 0.5, 0.45, 0.45, 0.1], 4.3, 2),
    "linear": ([0.95, 0.9, 0.7, 0.4833333, 0.45, 0.275], 5.025, 2.5),
    "pwe": ([0.9486833, 0.9, 0.6708204, 0.4827447, 0.45, 0.2121320], 4.9178481, 2.4275606),
    "spline": ([0.975, 0.9, 0.6875, 0.4648148, 0.45, 0.31875], 5.0708333, 2.4773068),
}


def example(method="linear", tail="hold"):
    return SurvivalCurves(TIMES, [VALUES], method=method, extrapolation=tail)


@pytest.mark.parametrize("tail", ["hold", "exponential", "to_zero", "nan", "raise"])
@pytest.mark.parametrize("method", TABLE)
def test_inside_follow_up_whatever_the_tail(method, tail):
    values, area, time = TABLE[method]
    curves = example(method, tail)
    assert_allclose(curves([1, 2, 2.5, 4, 6.5, 8]), [values], atol=5e-8, rtol=0)
    assert_allclose(curves.restricted_mean(9), [area], atol=5e-8, rtol=0)
    assert_allclose(curves.quantile(0.3), [time], atol=5e-8, rtol=0)


def test_spline_is_the_hermite_cubic_of_the_fritsch_carlson_tangents():
    cubic = CubicHermiteSpline([0, *TIMES], [1, *VALUES], [-0.05, -0.15, -0.05, 0, 0, -0.175])
    grid = np.linspace(0, 9, 91)
    assert_allclose(example("spline")(grid)[0], cubic(grid), atol=1e-14)
    assert_allclose(example("spline").hazard(grid)[0], -cubic(grid, 1) / cubic(grid), atol=1e-13)


def test_tails():
    assert example(tail="hold")(1000) == 0.1
    assert_allclose(example(tail="exponential")(11), [[0.1 * 0.1 / 0.45]])
    assert_allclose(example(tail="to_zero")([18, 90, 200]), [[0.08 / 0.9, 0, 0]])
    assert_array_equal(example(tail="nan")([9, 9.01]), [[0.1, np.nan]])
    assert np.isnan(example(tail="nan").restricted_mean(10)).all()
    with pytest.raises(ValueError, match="past the end of the curves, which is 9"):
        example(tail="raise")([1, 9.01])


@pytest.mark.parametrize(
    ("tail", "time"),
    [
        ("hold", np.inf),
        ("nan", np.inf),
        ("raise", np.inf),
        ("to_zero", 49.5),
        ("exponential", 9 + 2 * np.log(2) / np.log(4.5)),
    ],
)
def test_a_level_beyond_follow_up(tail, time):
    assert_allclose(example(tail=tail).quantile(0.95), [time])


@pytest.mark.parametrize("method", ["step_fwd", "linear", "pwe", "spline"])
def test_a_flat_stretch_is_reached_at_its_start_despite_rounding(method):
    assert 1 - 0.55 < 0.45
    assert example(method).quantile(0.55) == 6


def test_constant_hazard_turns_linear_where_it_ends_at_zero():
    curves = SurvivalCurves([1, 2, 3], [[0.5, 0, 0]], method="pwe", extrapolation="exponential")
    assert_allclose(curves([0.5, 1.5, 2.5, 7]), [[0.5**0.5, 0.25, 0, 0]])
    assert_allclose(curves.hazard([0.5, 1.5, 2.5]), [[np.log(2), 2, np.inf]])
    assert_allclose(curves.quantile([0.75, 1]), [[1.5, 2]])
    assert_allclose(curves.restricted_mean(9), [0.5 / np.log(2) + 0.25])


def test_an_anchor_at_time_zero_replaces_one():
    curves = SurvivalCurves([0, 2], [[0.8, 0.4]], method="linear")
    assert_allclose(curves([0, 1]), [[0.8, 0.6]])
    assert_allclose(curves.quantile([0.1, 0.4]), [[0, 1]])
    assert_allclose(curves.conditional(0)([0, 1]), [[1, 0.75]])


def test_conditional_divides_the_original_curve():
    given = example("spline").conditional(2.5)
    assert_allclose(given([1, 2.5, 8]), [[1, 1, 0.31875 / 0.6875]])
    assert_allclose(given.with_method("linear")(8), [[0.275 / 0.7]])
    assert_allclose(given.conditional(1).values, given.values)
    assert_array_equal(given.hazard([1, 8]), [[0, example("spline").hazard(8).item()]])


def test_conditional_mean_keeps_its_digits_when_survival_is_tiny():
    curves = SurvivalCurves([1, 2, 3], [[1e-30, 1e-30, 0]], method="linear")
    assert_allclose(curves.conditional(1).restricted_mean(3), [2.5])
