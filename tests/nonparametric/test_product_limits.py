import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import AalenJohansen, KaplanMeier, make_target
from skinterp.exceptions import DataError
from tests._reference import EXPECTED, TIMES, design


def curve(model, y, weight=None):
    X = np.zeros((len(y), 1))
    return model.fit(X, y, weight).predict_survival_function(X[:1])


@pytest.mark.parametrize("name", EXPECTED["kaplan_meier"])
def test_kaplan_meier_matches_r(name):
    _, y, weight = design(name)
    expected = EXPECTED["kaplan_meier"][name]["survival"]
    assert_allclose(curve(KaplanMeier(), y, weight)(TIMES)[0], expected, atol=1e-12)
    assert_array_equal(
        curve(AalenJohansen(), y, weight).values, curve(KaplanMeier(), y, weight).values
    )


@pytest.mark.parametrize("name", EXPECTED["aalen_johansen"])
def test_aalen_johansen_matches_r(name):
    found = curve(AalenJohansen(), *design(name, causes=True)[1:])
    rows = np.vstack([found(TIMES), found.incidence(TIMES, 1), found.incidence(TIMES, 2)])
    assert_allclose(rows, EXPECTED["aalen_johansen"][name]["probability"], atol=1e-12)


@pytest.mark.parametrize(
    ("time", "cause", "at", "expected"),
    [
        (
            [1, 2, 2, 2, 3, 4, 5, 6],
            [1, 1, 2, 0, 2, 1, 0, 0],
            [2, 4],
            [[0.25, 0.40625], [0.125, 0.28125]],
        ),
        ([0, 1, 3, 3.5, 5], [1, 2, 0, 1, 0], [0, 2, 4], [[0.2, 0.2, 0.5], [0, 0.2, 0.2]]),
        ([1, 2, 3, 4, 5], [1, 3, 0, 3, 0], [5], [[0.2], [0], [0.5]]),
    ],
)
def test_incidences_by_hand(time, cause, at, expected):
    causes = list(range(1, len(expected) + 1))
    found = curve(AalenJohansen(), make_target(time, cause, causes=causes, censored_value=0))
    assert_allclose([found.incidence(at, code)[0] for code in causes], expected, atol=1e-15)


def test_a_row_that_enters_at_an_event_time_is_not_at_risk_of_it():
    y = make_target([2, 4, 6, 3, 5], [1, 1, 0, 1, 0], entry=[0, 0, 0, 2, 2])
    assert_allclose(curve(KaplanMeier(), y)([2, 3, 4]), [[2 / 3, 1 / 2, 1 / 3]])


@pytest.mark.parametrize("model", [KaplanMeier(), AalenJohansen()])
def test_a_curve_that_collapses_before_the_others_enter_is_read_from_there_on(model):
    y = make_target([1, 5, 6, 7], [1, 1, 0, 1], entry=[0, 2, 2, 3])
    curves = curve(model, y)
    assert curves([0.5]) == 1
    for ask in (curves.median, lambda: curves([5]), lambda: curves.conditional(0.5)([5])):
        with pytest.raises(DataError, match=r"at time 1 on a risk set.*s = 1.0.*conditional"):
            ask()
    assert_allclose(curves.conditional(1)([5]), 2 / 3)
    y = make_target([1, *range(3, 53)], [1] * 51, entry=[0, 0, *[2] * 49])
    with pytest.raises(DataError, match="conditional"):
        curve(model, y).restricted_mean(10)


def test_kaplan_meier_refuses_causes():
    with pytest.raises(ValueError, match="AalenJohansen"):
        curve(KaplanMeier(), design("plain", causes=True)[1])
