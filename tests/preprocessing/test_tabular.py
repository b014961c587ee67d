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
    out = preparer().set_output(transform="pandas").fit_transform(table)
    assert list(out) == [
        *("age", "diabetic", "smoker_yes", "site_colon", "site_ear", "site_eye"),
        *("smoker_(missing)", "diabetic_(missing)"),
    ]
    age = table["age"]
    assert_allclose(out["age"][1:], ((age - age.mean()) / age.std(ddof=0))[1:])
    assert_array_equal(out["smoker_yes"], table["smoker"].map({"yes": 1, "no": 0, None: 0.25}))
    assert_array_equal(out["smoker_(missing)"], table["smoker"].isna())
    assert_array_equal(out["site_eye"], table["site"] == "eye")


def as_arrow(columns):
    arrow = pytest.importorskip("pyarrow")
    smoker = arrow.array(columns["smoker"], arrow.string()).dictionary_encode()
    return arrow.table(columns | {"smoker": smoker})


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
        lambda c: as_polars(c, smoker="Categorical", age="Int128"),
        as_arrow,
        lambda c: as_arrow(c).to_pandas(types_mapper=pd.ArrowDtype),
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


def test_arrow_categories_of_integers_are_levels():
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"stage": arrow.array([1, 1, 2, 3, None]).dictionary_encode()})
    for form in (table, table.to_pandas(types_mapper=pd.ArrowDtype), table.to_pandas()):
        assert_array_equal(preparer().fit_transform(form)[2:], [[1, 0], [0, 1], [0.25, 0.25]])


@pytest.mark.parametrize("convert", [pd.DataFrame, as_polars, as_arrow])
def test_columns_may_come_in_any_order(columns, convert):
    prepare, turned = preparer().fit(convert(columns)), convert(dict(reversed(columns.items())))
    assert_array_equal(prepare.transform(turned), prepare.transform(convert(columns)))
    with pytest.raises(ValueError, match="yet now missing:\n- age"):
        prepare.transform(convert({name: columns[name] for name in list(columns)[1:]}))


def test_global_pandas_output(columns):
    with config_context(transform_output="pandas"):
        assert preparer().fit_transform(pd.DataFrame(columns)).shape == (N, 8)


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
