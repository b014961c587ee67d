import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sksurv import datasets
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import KaplanMeier, make_target, tabular_pipeline
from skinterp.exceptions import DataQualityWarning

N = 300


def preparer():
    return tabular_pipeline(None)["prepare"]


@pytest.fixture
def columns():
    return {
        "age": [None, *(40.0 + np.arange(N - 1) % 41)],
        "smoker": ["no", "no", "yes", None, "no"] * 60,
        "diabetic": [True, False, None, False] * 75,
        "site": ["lung"] * 200 + ["colon"] * 96 + ["eye", "eye", "ear", "ear"],
        "empty": [None] * N,
        "constant": [7] * N,
        "ward": ["A"] * N,
    }


def test_numbers_are_scaled_and_levels_encoded(columns):
    table = pd.DataFrame(columns)
    prepare = preparer().set_output(transform="pandas")
    out = prepare.fit_transform(table)
    assert list(out) == [
        *("age", "diabetic", "smoker_(missing)", "smoker_yes", "site_colon", "site_(rare)")
    ]
    age = table["age"].fillna(table["age"].median())
    assert_allclose(out["age"], (age - age.mean()) / age.std(ddof=0))
    assert_array_equal(out["smoker_yes"], table["smoker"] == "yes")
    assert_array_equal(out["smoker_(missing)"], table["smoker"].isna())
    assert_array_equal(out["site_(rare)"], table["site"].isin(["eye", "ear"]))
    assert out["diabetic"][2] == out["diabetic"][1] < out["diabetic"][0]


def as_polars(columns, **types):
    polars = pytest.importorskip("polars")
    return polars.DataFrame(columns).cast({k: getattr(polars, v) for k, v in types.items()})


@pytest.mark.parametrize(
    "convert",
    [
        lambda c: pd.DataFrame(c).convert_dtypes(),
        lambda c: pd.DataFrame(c, dtype=object),
        lambda c: pd.DataFrame(c).astype({"smoker": "category", "site": "category"}),
        lambda c: pd.DataFrame(c, index=[0] * N),
        lambda c: pd.DataFrame(c).to_numpy(),
        lambda c: pd.DataFrame(c).to_numpy().tolist(),
        as_polars,
        lambda c: as_polars(c, site="Categorical", age="Int32"),
    ],
)
def test_every_kind_of_table_gives_the_same_numbers(columns, convert):
    expected = preparer().fit_transform(pd.DataFrame(columns))
    table = convert(columns)
    prepare = preparer().fit(table)
    assert_allclose(prepare.transform(table), expected)
    for row in (0, 2, 3):  # each has a column that is all missing, and so of another type
        one = convert({name: values[row : row + 1] * N for name, values in columns.items()})
        with pytest.warns(DataQualityWarning, match="is blank"):
            assert_allclose(prepare.transform(one)[0], expected[row])
        assert_allclose(prepare.transform(table[row : row + 1])[0], expected[row])


def test_integer_codes_are_the_same_levels_as_floats():
    prepare = preparer().fit(pd.DataFrame({"stage": pd.Categorical([1, 1, 2, 3])}))
    assert_array_equal(prepare.transform(pd.DataFrame({"stage": [3.0, 1.0]})), [[0, 1], [0, 0]])


def test_global_pandas_output(columns):
    with config_context(transform_output="pandas"):
        assert preparer().fit_transform(pd.DataFrame(columns)).shape == (N, 6)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("code", [f"P{i:04}" for i in range(N)], "identifier"),
        ("row", np.arange(N)[::-1], "identifier"),
        ("patient_id", np.arange(N) * 9973 % 100_003, "identifier"),
        ("weight", ["70,5", "81,2", "66"] * 100, "numbers stored as text.*decimal=','"),
        ("weight", pd.Categorical(["70,5", "81,2", "66"] * 100), "numbers stored as text"),
        ("crp", ["1.5", "2.25", "n.d."] * 100, "numbers stored as text.*'n.d.'"),
        ("sex", ["male", "female", "Male "] * 100, "'Male', 'male', which are spelt almost"),
        ("pulse", [str(50 + i % 40) for i in range(N)], "numbers stored as text"),
    ],
)
def test_suspect_training_columns_are_named(columns, name, values, message):
    with pytest.warns(DataQualityWarning, match=f"'{name}'.*{message}"):
        preparer().fit(pd.DataFrame({**columns, name: values}))


def test_text_identifiers_stay_out_of_the_model(columns):
    table = pd.DataFrame({**columns, "code": [f"PATIENT{i}" for i in range(N)]})
    with pytest.warns(DataQualityWarning):
        prepare = preparer().fit(table)
    assert b"PATIENT" not in pickle.dumps(prepare)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"smoker": "ex"}, "'smoker' holds 'ex', unseen.*'yes'.*most frequent level, 'no'"),
        ({"site": "skin"}, "'site' holds 'skin', unseen.*rare levels"),
        ({"age": 999}, "'age'.*999, far outside the training range of 40 to 80"),
        ({"age": -99}, "'age'.*-99, far outside"),
    ],
)
def test_suspect_new_values_are_named(columns, change, message):
    table = pd.DataFrame(columns)
    prepare = preparer().fit(table)
    with pytest.warns(DataQualityWarning, match=message):
        assert np.isfinite(prepare.transform(table[:2].assign(**change))).all()


@pytest.mark.parametrize(
    ("age", "message"),
    [
        ("old", "'age' held numbers in training, but now holds 'old'"),
        (np.inf, "'age' holds infinite"),
        (pd.Timestamp("2020"), "dates.*'age'"),
    ],
)
def test_a_number_that_is_none_is_refused(columns, age, message):
    table = pd.DataFrame(columns)
    with pytest.raises(ValueError, match=message):
        preparer().fit(table).transform(table.assign(age=age))


DAYS = pd.Series(pd.date_range("2020-01-01", periods=N))


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.date,
        DAYS - DAYS[0],
        DAYS.astype("category"),
        DAYS.dt.strftime("%Y-%m-%d"),
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%d.%m.%Y"),
    ],
)
def test_dates_are_refused_with_advice(columns, dates):
    with pytest.raises(ValueError, match=r"dates.*\['visit'\].*such as an age"):
        preparer().fit(pd.DataFrame({**columns, "visit": dates}))


@pytest.mark.parametrize("name", ["gbsg2", "whas500", "veterans_lung_cancer"])
def test_clean_cohorts_are_quiet_and_need_no_penalty(name):
    X, y = getattr(datasets, f"load_{name}")()
    assert tabular_pipeline(CoxPHSurvivalAnalysis()).fit(X, y).score(X, y) > 0.68


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, None, None] * 100, "holds only 1 and missing values"),
        ([True, None] * 150, "holds only 1 and missing values"),
        (
            ["." if i % 9 < 5 else f"{i % 70 / 10}" for i in range(N)],
            "holds numbers stored as text",
        ),
        ([f"Patient {i // 2}" for i in range(N)], "looks like an identifier"),
    ],
)
def test_a_column_whose_content_would_be_lost_is_named(values, message):
    with pytest.warns(DataQualityWarning, match=f"'odd' {message}"):
        preparer().fit(pd.DataFrame({"age": np.arange(N) % 41, "odd": values}))


@pytest.mark.parametrize(
    "form",
    ["%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%d %B %Y", "%Y-%m", "%j days"],
)
def test_dates_as_other_programs_write_them(form):
    seen = pd.date_range("2020-01-01", periods=N, freq="3D").strftime(form)
    with pytest.raises(ValueError, match=r"dates or durations.*'seen'"):
        preparer().fit(pd.DataFrame({"seen": seen}))


def test_a_failed_refit_leaves_no_model():
    prepare = preparer().fit(pd.DataFrame({"a": [1, 2], "b": [3, 5]}))
    with pytest.raises(ValueError, match="'b' must hold one value per cell"):
        prepare.fit(pd.DataFrame({"b": [[3], [5]], "a": [1, 2]}))
    with pytest.raises(NotFittedError):
        prepare.transform(pd.DataFrame({"b": [3, 5], "a": [1, 2]}))


def test_pandas_na_given_to_a_bare_model_is_named():
    with pytest.raises(ValueError, match=r"missing values.*'age'"):
        KaplanMeier().fit(pd.DataFrame({"age": [50, pd.NA]}), make_target([1, 2], [True, False]))


@pytest.mark.parametrize("as_table", [pd.DataFrame, np.array])
def test_the_missing_value_of_r_is_a_blank_like_any_other(as_table):
    numbers = np.random.default_rng(0).normal(size=(50, 3))
    clean, from_r = numbers.copy(), numbers.copy()
    clean[-2] = np.nan
    from_r.view(np.uint64)[-2] = 0x7FF00000000007A2  # R's NA, a signalling NaN
    found, expected = preparer().fit(as_table(from_r)), preparer().fit(as_table(clean))
    assert_array_equal(found.range_, expected.range_)
    assert_array_equal(found.transform(as_table(from_r)), expected.transform(as_table(clean)))
