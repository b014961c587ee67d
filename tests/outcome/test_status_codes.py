"""The codes of a status column, and the further fields of an outcome."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sksurv.datasets import load_aids

from skinterp import KaplanMeier, make_target
from skinterp.exceptions import DataError
from skinterp.metrics import concordance_index

TIME = [1, 2, 3, 4]
ROWS = np.zeros((4, 1))


@pytest.mark.parametrize(
    "name", ["CNSR", "OS_CNSR", "is_censored", "isCensored", " Censored ", "alive", "event_free"]
)
def test_a_name_that_says_censored_is_not_the_event(name):
    y = pd.DataFrame({"AVAL": TIME, name: [0, 0, 0, 1]})
    records = y.astype({name: bool, "AVAL": float})[[name, "AVAL"]].to_records(index=False)
    for form in (y, records, np.asarray(records)):
        with pytest.raises(
            ValueError, match=rf"make_target\(y\['AVAL'\], y\['{name}'\], event_value=0\)"
        ):
            KaplanMeier().fit(ROWS, form)
    with pytest.raises(ValueError, match="event_value=0"):
        concordance_index(y, TIME)
    with pytest.raises(ValueError, match=f"'{name}'.*event_value=0"):
        make_target(y["AVAL"], y[name])
    for codes in ({"event_value": 0}, {"censored_value": 1}):
        model = KaplanMeier().fit(ROWS, make_target(y["AVAL"], y[name], **codes))
        assert model.predict_survival_function(ROWS, times=3)[0, 0] == pytest.approx(0.25)


@pytest.mark.parametrize("name", ["censor", "censoring_flag", "dead_or_alive", "death_censored"])
def test_a_name_that_is_used_both_ways_is_refused(name):
    with pytest.raises(DataError, match=f"'{name}'.*both ways"):
        make_target(TIME, pd.Series([1, 1, 1, 0], name=name))


@pytest.mark.parametrize("name", ["cens", "uncensored", "not_alive", "delivery", "status", 1])
def test_other_names_are_the_event(name):
    assert make_target(TIME, pd.Series([1, 1, 1, 0], name=name))["event"].sum() == 3


def test_the_censor_field_of_scikit_survival_is_its_event():
    y = load_aids()[1]
    assert concordance_index(y, -y["time"]) > 0.99


@pytest.mark.parametrize("codes", [{}, {"censored_value": "alive"}])
@pytest.mark.parametrize("stray", [" Dead ", "DEAD", "dead.", "Dead\u00a0"])
def test_stray_spellings_give_the_clean_outcome(stray, codes):
    status = ["Dead", stray, "Alive", "ALIVE "] * 10
    y = make_target(TIME * 10, status, event_value="Dead", **codes)
    assert_array_equal(y, make_target(TIME * 10, [1, 1, 0, 0] * 10))
    assert_array_equal(make_target(TIME * 10, status, causes=["Dead"])["cause:Dead"], y["event"])


def test_letters_that_are_each_common_must_each_be_listed():
    status = ["D", "d", "d", "D"] * 10
    with pytest.raises(ValueError, match=r"'D' \(20 rows\) and 'd'.*spelt almost alike"):
        make_target(TIME * 10, status, event_value="D")
    assert make_target(TIME * 10, status, event_value="D", censored_value="d")["event"].sum() == 20


@pytest.mark.parametrize("codes", [{"event_value": "1:DECEASED"}, {"causes": ["1:DECEASED"]}])
def test_leftover_codes_are_counted(codes):
    status = ["1:DECEASED", "DECEASED", "0:LIVING", "0:LIVING"]
    counted = r"'0:LIVING' \(2 rows\) and 'DECEASED' \(1 row\).*censored_value=.*causes="
    with pytest.raises(DataError, match=counted):
        make_target(TIME, status, **codes)
    with pytest.raises(ValueError, match=r"'DECEASED' \(1 row\), which neither"):
        make_target(TIME, status, censored_value="0:LIVING", **codes)
    make_target(TIME, status, censored_value=["0:LIVING", "DECEASED"], **codes)


def test_the_error_lists_the_codes_and_guesses_none():
    with pytest.raises(ValueError, match=r"'Deceased' \(1 row\) and 'Living' \(3 rows\)") as error:
        make_target(TIME, ["Deceased", "Living", "Living", "Living"])
    assert "event_value=...)" in str(error.value)
    assert "event_value='" not in str(error.value)


def test_the_fields_of_a_full_outcome():
    y = make_target(
        TIME,
        [0.0, 3.0, 1.0, 0.0],
        causes={"relapse": 1, "death": [2, 3], 4.0: 4},
        entry=[0, 1, 0, 0],
        subject=["a", "a ", "b", "c"],
    )
    assert {name: y[name].tolist() for name in y.dtype.names} == {
        "event": [False, True, True, False],
        "time": TIME,
        "entry": [0, 1, 0, 0],
        "subject": ["a", "a", "b", "c"],
        "subject_rows": [2, 2, 1, 1],
        "cause:relapse": [False, False, True, False],
        "cause:death": [False, True, False, False],
        "cause:4": [False] * 4,
    }


def test_a_blank_is_a_censoring_only_when_listed():
    status = ["cancer", None, "heart", np.nan]
    with pytest.raises(ValueError, match="2 missing"):
        make_target(TIME, status, causes=["cancer", "heart"])
    y = make_target(TIME, status, causes=["cancer", "heart"], censored_value=np.nan)
    assert y["event"].tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("status", "causes", "message"),
    [
        (["relapse", "death"] * 2, ["relapse", "deth"], r"\['deth'\].*censored: 'death'"),
        ([0, 1, 2, 0], [0, 1, 2], "so no row is censored"),
        ([1, 2, 3, 3], [1, 2, 3], r"no row is censored.*censored_value=\[\]"),
    ],
)
def test_suspect_causes_are_refused(status, causes, message):
    with pytest.raises(DataError, match=message):
        make_target(TIME, status, causes=causes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"causes": [1, 2], "event_value": 1}, "not both"),
        ({"causes": "12"}, "causes must list"),
        ({"causes": {1, 2}}, "causes must list"),
        ({"causes": []}, "causes must list"),
        ({"causes": [[1, 2], 3]}, "several codes"),
        ({"causes": [1, "1"]}, "a name of its own"),
        ({"causes": {"a": 1, "b": []}}, "must have a code"),
        ({"causes": {"a": 1, "b": [1, 2]}}, "1, which another cause lists too"),
        ({"causes": [1, 2], "censored_value": [0, 2]}, "2, which censored_value lists too"),
        ({"causes": [7, 8]}, "does not occur"),
        ({"censored_value": 0}, "leaves the code.*event_value=.*causes="),
        ({"entry": [1, 2, 0, 5]}, "not before time in 3 row"),
        ({"entry": [0, 0, 0.1 + 0.2 + 2.7 - 4e-16, 0]}, "not before time in 1 row"),
        ({"entry": [0, 2, 0, 0]}, "1 of them hold an event.*keep it, add half"),
        ({"entry": [0, 2, 0, 0], "subject": TIME}, "keep it, mark it on the subject's previous"),
        ({"entry": [0, 0, 0]}, "entry has 3"),
        ({"entry": [0, 0, np.nan, 0]}, "entry must be finite"),
        ({"subject": [1, 2, " ", None]}, "2 missing"),
        ({"subject": [1, 2, 3, 1]}, "1 row.* overlap.*subject 1"),
        ({"subject": [1, 2, 2, 3], "entry": [0, 0, 2, 0]}, "follow their subject's event"),
        ({"subject": pd.Series(TIME)[::-1]}, "time and subject.*different orders"),
    ],
)
def test_arguments_that_make_no_outcome(arguments, message):
    if arguments.keys() & {"entry", "subject"}:
        arguments = {**arguments, "event_value": [1, 2]}
    with pytest.raises(ValueError, match=message):
        make_target(pd.Series(TIME), [0, 1, 2, 0], **arguments)


def test_a_named_column_of_times_is_no_outcome():
    polars = pytest.importorskip("polars")
    for y in (pd.Series(TIME, name="os"), pd.DataFrame({"os": TIME}), polars.Series("os", TIME)):
        with pytest.raises(DataError, match="one column 'os'"):
            KaplanMeier().fit(ROWS, y)


def test_a_null_in_an_arrow_dictionary_is_no_status():
    arrow = pytest.importorskip("pyarrow")
    status = arrow.array(["Dead", "Alive", None, "Dead"]).dictionary_encode()
    in_pandas = pd.Series(pd.arrays.ArrowExtensionArray(status))
    for form in (status, arrow.chunked_array([status]), in_pandas):
        with pytest.raises(DataError, match="1 missing"):
            make_target(TIME, form, event_value="Dead")
