import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import KaplanMeier, RidgeCox, make_target
from skinterp._checks import check_outcome
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._product_limit import censoring_survival, cumulative_incidence
from skinterp.metrics import concordance_index


def test_every_field_survives_the_array_and_indexing():
    y = make_target(
        [2, 5, 4],
        ["none", "b", "a"],
        causes=["a", "b", "c"],
        censored_value="none",
        entry=[0, 2, 1],
        subject=["p", "p", "q"],
    )
    outcome = check_outcome(y)
    assert_array_equal(outcome.to_array(), y)
    assert_array_equal(outcome[1:].to_array(), y[1:])
    assert outcome[:1].causes == ("a", "b", "c")
    assert outcome.units().tolist() == [0, 0, 1]
    focused = check_outcome(outcome.focus("b").to_array())
    assert (focused.event.tolist(), focused.competing.tolist()) == ([0, 1, 0], [0, 0, 1])
    with pytest.raises(ValueError, match=r"cause=1 is no cause of y.*'a', 'b', 'c'"):
        outcome.focus(1)


@pytest.mark.parametrize(
    "fields",
    [
        {"event": [1, 1, 1], "entry": [0, 1, 0]},
        {"event": [1, 2, 1], "causes": [1, 2], "censored_value": []},
    ],
)
def test_rows_that_differ_in_any_field_are_not_merged(fields):
    outcome = check_outcome(make_target([3, 3, 3], **fields))
    cohort = merge_rows(np.zeros((3, 1)), outcome, np.ones(3))
    assert cohort.weight.tolist() == [2, 1]


def test_competing_events_leave_before_censorings():
    y = make_target([1, 2, 2, 2, 3, 4, 5, 6], [1, 1, 2, 0, 2, 1, 0, 0], causes=[1, 2])
    outcome, ones = check_outcome(y).focus(1), np.ones(8)
    assert_allclose(cumulative_incidence(outcome, ones)[1][[1, 3]], [0.25, 0.40625])
    assert censoring_survival(outcome, ones)[1][1] == pytest.approx(4 / 5)


@pytest.mark.parametrize("unit", [1, 365.25, 1e-6])
def test_times_that_differ_by_round_off_are_tied(unit):
    y = make_target(np.array([64.4 - 59.4, 65.1 - 60.1, 10, 10]) * unit, [1, 0, 0, 0])
    clean, X = make_target(np.array([5, 5, 10, 10]) * unit, y["event"]), [[1], [2], [0], [0]]
    model = KaplanMeier().fit(X, y)
    assert model.predict_survival_function(X[:1], times=6 * unit) == pytest.approx(0.75)
    assert concordance_index(y, [1, 2, 0, 0]) == pytest.approx(2 / 3)
    assert_allclose(RidgeCox(1).fit(X, y).coef_, RidgeCox(1).fit(X, clean).coef_)
