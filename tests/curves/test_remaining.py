"""The expected further time of those who have come some way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp import SurvivalCurves
from skinterp.curves import join_rows, mix
from skinterp.exceptions import DataError
from tests.curves._examples import METHODS, random_curves


def halving(tail):
    return SurvivalCurves([1, 2], [[0.5, 0.25], [0.5, 0]], method="pwe", extrapolation=tail)


def test_all_of_it_needs_a_tail_or_a_curve_at_zero():
    assert_allclose(halving("exponential").remaining([7, 1]), [1 / np.log(2), 0.5])
    assert_allclose(halving("hold").remaining(1), [np.inf, 0.5])
    assert_allclose(halving("nan").remaining(1), [np.nan, 0.5])
    assert_allclose(halving("raise")[1:].remaining(1), [0.5])
    assert_allclose(halving("exponential").restricted_mean([np.inf, 0])[0], [1 / np.log(2), 0])
    for window in (None, 1.5):
        with pytest.raises(DataError, match=r"past the end.*ParametricSurvival"):
            halving("raise").remaining(1, window)


@pytest.mark.parametrize("method", METHODS)
def test_a_window_is_the_area_under_the_conditional_curve(method):
    one, other = random_curves(0, method, "exponential"), random_curves(1, method, "to_zero")
    since, window = np.linspace(0, 2, 8), np.linspace(3, 0, 8)
    for curves in (one, mix([one, other], [1, 2]), join_rows([one[:3], other[3:]], range(8))):
        rows = np.flatnonzero(curves.at(since) > 0)
        expected = [
            curves[[row]].conditional(since[row]).restricted_mean(since[row] + window[row])[0]
            for row in rows
        ]
        found = curves[rows].remaining(since[rows], window[rows])
        assert_allclose(found, expected - since[rows], atol=1e-9)
