import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skinterp import KaplanMeier, make_target
from skinterp._checks import check_outcome
from skinterp.exceptions import DataError, UncensoredTargetWarning

TIME, EVENT = [5.0, 0.0, 2.0], [True, False, True]


def polars_frame():
    return pytest.importorskip("polars").DataFrame({"t": TIME, "e": EVENT})


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_target(TIME, EVENT),
        lambda: make_target(pd.to_timedelta(TIME, unit="D"), [1, 0, 1]),
        lambda: make_target(pd.to_timedelta(TIME, unit="D").to_pytimedelta(), EVENT),
        lambda: make_target(pd.array([5, 0, 2]), pd.array(EVENT)),
        lambda: make_target(TIME, [2, 1, 2], event_value=2),
        lambda: make_target(TIME, [0, 1, 0], event_value=0),
        lambda: make_target(TIME, [1, 0, 2], event_value=[1, 2]),
        lambda: make_target(TIME, pd.Categorical(["Dead", "Alive", "Dead"]), event_value="Dead"),
        lambda: np.rec.fromarrays([TIME, EVENT], names=["days", "died"]),
        lambda: np.rec.fromarrays([[1, 0, 1], TIME], names=["status", "futime"]),
        lambda: pd.DataFrame({"e": EVENT, "t": TIME}, index=[9, 3, 5]),
        lambda: pd.DataFrame({"t": pd.to_timedelta(TIME, unit="D"), "e": [1.0, 0.0, 1.0]}),
        lambda: np.column_stack([TIME, EVENT]),
        lambda: list(zip(EVENT, TIME, strict=True)),
        polars_frame,
    ],
)
def test_accepted_forms(make):
    outcome = check_outcome(make())
    assert_array_equal(outcome.time, TIME)
    assert_array_equal(outcome.event, np.array(EVENT), strict=True)


def test_a_boolean_column_is_the_event_even_beside_times_of_zero_and_one():
    outcome = check_outcome(pd.DataFrame({"t": [1, 1], "e": [True, False]}))
    assert_array_equal(outcome.event, [True, False])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.column_stack([[5, 6, 7], [1, 2, 2]]), r"1 \(1 row\) and 2 \(2 rows\); name the"),
        (pd.DataFrame({"e": [0, 1, 2, 0], "t": [4, 5, 6, 7]}), "'e' holds the codes 0.*causes="),
        (pd.DataFrame({"t": [4, 4], "e": ["Alive", "Dead"]}), r"'Dead'.*event_value=\.\.\.\)"),
        (np.array([[0, 1], [1, 1]]), "either could be the event.*make_target"),
        (pd.DataFrame({"t": [4, 5], "e": [1, np.nan]}), "event in y.*missing"),
        (pd.DataFrame({"t": [4, 5], "e": pd.array([True, None])}), "event in y.*missing"),
        (pd.DataFrame({"t": [4, -5], "e": [1, 0]}), "time in y.*negative"),
        (pd.DataFrame({"t": pd.array([4, None]), "e": [1, 0]}), "time in y.*NaN"),
        (pd.DataFrame({"t": pd.to_datetime(["2020", "2021"]), "e": [1, 0]}), "dates"),
        (pd.DataFrame({"t": ["4,5", "3"], "e": [1, 0]}), "text such as '4,5'"),
        (np.rec.fromarrays([EVENT, TIME, TIME], names="event,start,time"), "it has 3"),
        (np.array([1, 0, 1]), "event column alone"),
        (pd.DataFrame({"e": EVENT}), "event column alone"),
    ],
)
def test_outcomes_are_never_guessed(y, message):
    with pytest.raises(ValueError, match=message):
        check_outcome(y)


@pytest.mark.parametrize(
    ("time", "event", "event_value", "message"),
    [
        (TIME, [1, 2, 2], None, r"event holds the codes 1 \(1 row\) and 2.*make_target"),
        (TIME, ["a", "b", "a"], "c", "does not occur"),
        (TIME, ["Dead", np.nan, "Alive"], "Dead", "missing"),
        (TIME, [1, 0], None, "3 values, but event has 2"),
        (EVENT, TIME, None, "time first"),
        ([1, np.inf], [1, 1], None, "infinite"),
        (pd.to_timedelta(["1D", None]), [1, 1], None, "NaN"),
        (pd.Series(TIME), pd.Series(EVENT)[::-1], None, "different orders"),
    ],
)
def test_make_target_refuses(time, event, event_value, message):
    with pytest.raises(ValueError, match=message):
        make_target(time, event, event_value=event_value)


def test_times_alone_are_all_events_and_warn():
    with pytest.warns(UncensoredTargetWarning):
        model = KaplanMeier().fit(np.zeros((4, 1)), [1, 2, 3, 4])
    assert_array_equal(model.survival_, [0.75, 0.5, 0.25, 0])


def test_a_listed_code_that_does_not_occur_is_refused():
    with pytest.raises(DataError, match=r"\['Relapse'\].*censored.*Relapsed"):
        make_target(TIME, ["Dead", "Relapsed", "Alive"], event_value=["Dead", "Relapse"])
