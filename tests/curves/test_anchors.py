import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skinterp._outcome._product_limit import kaplan_meier, step_values
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import risk_table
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


def churn(whole_months):
    rng = np.random.default_rng(0)
    time = 5 * rng.weibull(0.6, 5000) * np.exp(0.5 * rng.normal(size=5000))
    time, end = np.ceil(time) if whole_months else time, rng.integers(1, 73, 5000)
    return Outcome(np.minimum(time, end), time <= end)


@pytest.mark.parametrize("whole_months", [True, False])
def test_anchors_follow_a_cohort_whose_events_come_early(whole_months):
    outcome, weight = churn(whole_months), np.ones(5000)
    anchors = choose_anchors(outcome, weight, 20, "quantile")
    assert (len(anchors), anchors[-1]) == (20, outcome.time[outcome.event].max())
    times, survival = kaplan_meier(outcome, weight)
    known = risk_table(outcome, weight).at_risk >= 100
    line = np.interp(times, [0, *anchors], [1, *step_values(times, survival, anchors)])
    assert np.abs(line - survival)[known].max() < (0.007 if whole_months else 0.02)
    in_years = choose_anchors(Outcome(outcome.time / 12, outcome.event), weight, 20, "quantile")
    assert_array_equal(in_years, anchors / 12)


def test_ordinary_cohorts_keep_plain_quantiles(gbsg2):
    time, event = gbsg2[1]["time"], gbsg2[1]["cens"]
    expected = np.quantile(time[event], np.arange(1, 21) / 20, method="inverted_cdf")
    assert_array_equal(anchors_of(time, event, 20, "quantile"), expected)


def test_few_event_times_each_get_an_anchor():
    assert_array_equal(anchors_of([1] * 50 + [2, 3, 4], [1] * 53, 4, "quantile"), [1, 2, 3, 4])
    assert len(anchors_of([0] * 50 + list(range(1, 9)), [1] * 58, 4, "quantile")) == 4


def test_the_earliest_entry_is_the_first_anchor():
    time, event, weight = np.array([60.0, 70, 75, 80]), np.ones(4, bool), np.ones(4)
    late = Outcome(time, event, entry=np.array([50.0, 55, 60, 60]))
    assert_array_equal(choose_anchors(late, weight, 3, "uniform"), [50, 65, 80])
    assert_array_equal(choose_anchors(late, weight, 3, "quantile"), [50, 70, 80])
    assert_array_equal(choose_anchors(late, weight, None, [70, 80]), [50, 70, 80])
    for rule in ("uniform", "quantile"):
        from_zero = choose_anchors(Outcome(time, event, entry=np.zeros(4)), weight, 2, rule)
        assert_array_equal(from_zero, anchors_of(time, event, 2, rule))
