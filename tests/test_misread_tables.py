"""Tables as people export and type them: the clean one's result, or a warning that says why not."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.model_selection import GridSearchCV

from skinterp import KaplanMeier, RidgeCox, compare, make_target, tabular_pipeline
from skinterp.exceptions import DataQualityWarning, LeakageWarning
from skinterp.inspection import HorizonRisk
from tests._cohorts import simulate
from tests._estimators import WITH_LIFELINES, each_of
from tests.manual import ROOT, blocks_of

model = each_of(WITH_LIFELINES)

N = 300
X, Y = simulate(N)
TABLE = pd.DataFrame(
    {
        "age": (60 + 10 * X[:, 0]).round(),
        "grade": np.digitize(X[:, 1], [-0.5, 0.5]) + 1,
        "smoker": np.where(X[:, 2] > 0, "yes", "no"),
    }
)
NUMBERS = TABLE[["age", "grade"]]


def with_cells(table, column, *values):
    """Put `values` in the first rows of a column."""
    return table.assign(**{column: [*values, *table[column][len(values) :]]})


def fit(table, y=Y):
    return tabular_pipeline(RidgeCox(1)).fit(table, y)


@pytest.mark.parametrize("stray", ["yes ", " YES", "Yes", "yes.", "\u00a0yes"])
@pytest.mark.parametrize(
    "form", [pd.DataFrame, np.asarray, lambda t: t.astype({"smoker": "category"})]
)
def test_a_stray_spelling_gives_the_clean_result(stray, form):
    clean, typed = (form(with_cells(TABLE, "smoker", *[text] * 3)) for text in ("yes", stray))
    expected = fit(clean).predict(clean)
    assert_array_equal(fit(typed).predict(typed), expected)
    assert_array_equal(fit(clean).predict(typed), expected)
    assert_allclose(fit(clean).predict(typed[:1]), expected[:1])


def test_spellings_that_are_each_common_stay_apart():
    with pytest.warns(DataQualityWarning, match="'AA', 'Aa', 'aa', which are spelt almost alike"):
        fitted = fit(TABLE.assign(gene=["AA"] * 200 + ["Aa"] * 90 + ["aa"] * 10))
    assert {"gene_Aa", "gene_aa"} <= set(fitted[0].get_feature_names_out())


@pytest.mark.parametrize(
    ("column", "code"),
    [("age", 999), ("age", 1e9), ("age", -99), ("age", -1), ("age", 8888), ("grade", 9)],
)
@pytest.mark.parametrize("estimator", [RidgeCox(1), tabular_pipeline(RidgeCox(1))])
def test_a_code_for_unknown_is_named_once(column, code, estimator):
    table = with_cells(NUMBERS, column, *[code] * 6)
    for rows, name in [(table, column), (table.to_numpy(), f"x{list(table).index(column)}")]:
        with pytest.warns(DataQualityWarning, match=f"'{name}' holds {code:.0f} in 6 row") as heard:
            estimator.fit(rows, Y)
        assert len(heard) == 1


@pytest.mark.parametrize("estimator", [RidgeCox(1), tabular_pipeline(RidgeCox(1))])
def test_a_code_that_is_new_at_predict_is_named_once(estimator):
    estimator.fit(NUMBERS, Y)
    with pytest.warns(DataQualityWarning, match="'age' holds 1 value.*999") as heard:
        estimator.predict(with_cells(NUMBERS, "age", 999)[:1])
    assert len(heard) == 1


@pytest.mark.parametrize("n", [30, 300, 3000])
def test_skewed_values_and_counts_with_many_zeros_are_no_codes(n):
    rng = np.random.default_rng(n)
    shape = (n, 20)
    columns = [
        rng.lognormal(3, 2, shape).round(),
        rng.lognormal(0, 1.5, shape).round(1),
        rng.negative_binomial(0.2, 0.02, shape) * (rng.random(shape) < 0.1),
        np.minimum(rng.normal(97, 2, shape), 100).round(),
        rng.choice([0, 10, 20, 100, 1000], shape),
    ]
    y = make_target(np.ceil(rng.lognormal(5, 1.5, n)), rng.random(n) < 0.7)
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        KaplanMeier().fit(np.hstack(columns), y)
    assert heard == []


def test_every_model_warns_once_of_a_coded_time(model):
    y = Y.copy()
    y["time"][np.flatnonzero(~y["event"])[:6]] = 9999
    with pytest.warns(DataQualityWarning, match="time in y holds 9999 in 6 row") as heard:
        model.fit(X, y)
    assert len(heard) == 1


def test_every_model_warns_of_rows_in_another_order(model):
    with pytest.warns(DataQualityWarning, match=r"different orders.*y.loc\[X.index\]"):
        model.fit(pd.DataFrame(X[:100]), pd.DataFrame(Y[:100])[::-1])


def test_rows_in_another_order_behind_a_pipeline_and_in_compare():
    y = pd.DataFrame(Y).sort_values("time")
    for call in (
        lambda: fit(TABLE, y),
        lambda: HorizonRisk(tabular_pipeline(RidgeCox(1)), 5).fit(TABLE, y),
        lambda: compare({"km": KaplanMeier()}, NUMBERS, y, cv=2, baselines=False, verbose=False),
    ):
        with pytest.warns(DataQualityWarning, match="different orders"):
            call()
    assert_array_equal(fit(TABLE, y.loc[TABLE.index])[-1].coef_, fit(TABLE)[-1].coef_)


@pytest.mark.parametrize("blank", [np.nan, None, " "])
@pytest.mark.parametrize("n_rows", [1, N])
def test_a_column_that_is_blank_at_predict_is_named(blank, n_rows):
    fitted = fit(TABLE)
    with pytest.warns(DataQualityWarning, match=f"'age' is blank.* in {n_rows} of {n_rows} row"):
        fitted.predict(TABLE[:n_rows].assign(age=blank))
    with pytest.warns(DataQualityWarning, match=r"'smoker'.*missing"):
        fitted.predict(TABLE[:n_rows].assign(smoker=blank))


def test_blanks_as_in_training_are_no_surprise_but_many_more_are():
    table = with_cells(TABLE, "age", *[np.nan] * 30)
    fitted = fit(table)
    assert_allclose(fitted.predict(table[:1]), fitted.predict(table)[:1])
    with pytest.warns(DataQualityWarning, match=r"'age' is blank.*10.0% of it"):
        fitted.predict(table.assign(age=np.nan))


@pytest.mark.parametrize("form", ["{:.0f} years", "{:.0f}y", "${:.0f}", "{:.1f} 10^9/L"])
def test_numbers_with_a_unit_are_named(form):
    with pytest.warns(DataQualityWarning, match="'age' holds numbers stored as text in 300 rows"):
        fit(TABLE.assign(age=TABLE["age"].map(form.format)))


def test_stages_and_bands_are_no_numbers_with_a_unit():
    stages = [f"{number}{letter}" for number in range(1, 5) for letter in "abc"] * 25
    bands = [f"{low}-{low + 4} years" for low in range(20, 95, 5)] * 20
    assert len(fit(TABLE.assign(stage=stages, band=bands))[-1].coef_) == 3 + 11 + 14


def test_compare_names_a_cause_of_death_and_a_pair_of_dates():
    rng = np.random.default_rng(0)
    known, start = Y["event"] & (rng.random(N) < 0.7), rng.integers(40_000, 45_000, N)
    cause = np.where(known, rng.choice(["cancer", "heart"], N), "[Not Available]")
    table = TABLE.assign(cause=cause, start=start, end=start + Y["time"])
    models = {"km": tabular_pipeline(KaplanMeier())}
    with pytest.warns(LeakageWarning):
        result = compare(models, table, Y, cv=2, baselines=False, verbose=False)
    assert list(result.leaks) == ["cause", "end"]


def test_routed_weights_reach_the_model():
    weight = np.arange(N) % 3 + 1.0
    expected = tabular_pipeline(RidgeCox(1)).fit(TABLE, Y, model__sample_weight=weight)[-1].coef_
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(tabular_pipeline(RidgeCox()), {"model": [RidgeCox(1)]}, cv=2)
        for fitted in (
            tabular_pipeline(RidgeCox(1)).fit(TABLE, Y, sample_weight=weight),
            search.fit(TABLE, Y, sample_weight=weight).best_estimator_,
        ):
            assert_array_equal(fitted[-1].coef_, expected)
    assert np.abs(fit(TABLE)[-1].coef_ - expected).max() > 0.01


def test_predicted_frames_keep_the_row_labels(model):
    patients = TABLE[:3].set_axis(["c", "a", "b"])
    curves = tabular_pipeline(model).fit(TABLE, Y).predict_survival_function(patients)
    assert list(curves.to_frame([1]).index) == ["c", "a", "b"]


def test_prepared_rows_in_another_order_take_no_labels_of_the_frame():
    pipeline = tabular_pipeline(RidgeCox(1)).fit(TABLE, Y)
    prepared = pipeline["prepare"].transform(TABLE[:3].set_axis(["c", "a", "b"]))
    assert type(prepared) is np.ndarray
    curves = pipeline["model"].predict_survival_function(prepared[::-1])
    assert list(curves.to_frame([1]).index) == [0, 1, 2]


AS_SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "spaces before commas": lambda text: text.replace(",", " ,"),
    "capitals": str.upper,
    "blank rows": lambda text: text.replace("\n", "\n\n", 3) + ",,,,,,\n",
    "from Excel": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("change", AS_SAVED.values(), ids=AS_SAVED)
def test_the_manuals_recipe_reads_a_file_as_people_save_it(change, tmp_path, monkeypatch, capsys):
    recipe = blocks_of(ROOT / "docs/real-data.md")[0]
    clean = (ROOT / "docs/examples/clinic.csv").read_text()
    (tmp_path / "clinic.csv").write_bytes(change(clean).encode())
    monkeypatch.chdir(tmp_path)
    exec(recipe["code"], {})
    assert capsys.readouterr().out == recipe["output"]
