import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skinterp._data._outcome import Outcome
from skinterp.curves._anchors import choose_anchors, nearest_anchors


def anchors_of(time, event, n_anchors, rule, weight=None):
    outcome = Outcome(np.array(time, dtype=float), np.array(event, dtype=bool))
    return choose_anchors(outcome, np.array(weight or [1.0] * len(time)), n_anchors, rule)


def test_quantiles_are_of_event_times_and_uniform_steps_span_follow_up():
    time, event = [1, 2, 3, 8, 20], [1, 1, 1, 1, 0]
    assert_array_equal(anchors_of(time, event, 2, "quantile"), [2, 8])
    assert_array_equal(anchors_of(time, event, 2, "quantile", [1, 1, 3, 1, 9]), [3, 8])
    assert_array_equal(anchors_of(time, event, 4, "uniform"), [5, 10, 15, 20])
    assert_array_equal(anchors_of(time, event, 2, "uniform", [1, 1, 1, 1, 0]), [4, 8])


def test_anchors_are_distinct_and_positive():
    assert_array_equal(anchors_of([1, 1, 2, 2, 3, 3], [1] * 6, 10, "quantile"), [1, 2, 3])
    assert_array_equal(anchors_of([0, 0, 5], [1, 1, 1], 3, "quantile"), [5])
    assert_array_equal(anchors_of([0, 0, 5], [1, 1, 0], 3, "quantile"), [5])
    assert_array_equal(anchors_of([5], [1], None, [4, 0, 2, 4]), [2, 4])


def test_uniform_anchors_land_on_observed_times_in_any_unit():
    years = np.arange(1, 101) / 365.25
    assert_array_equal(anchors_of(years, [1] * 100, 20, "uniform"), years[4::5])


def test_nearest_anchors():
    own = np.array([1.0, 2, 4, 8])
    assert_array_equal(nearest_anchors(own, np.array([0.1, 3.2, 4.1, 99])), [1, 4, 8])


@pytest.mark.parametrize(
    ("n_anchors", "rule", "message"),
    [(0, "uniform", "n_anchors"), (2.5, "uniform", "integer"), (2, 5, "goes in n_anchors")],
)
def test_bad_arguments(n_anchors, rule, message):
    with pytest.raises(ValueError, match=message):
        anchors_of([1], [1], n_anchors, rule)
