"""Tables as people export and type them: the clean one's result, or an error that says why not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score

from skinterp import (
    BootstrappedSurvival,
    InterpolatedSurvival,
    KaplanMeier,
    RidgeCox,
    compare,
    make_target,
    tabular_pipeline,
)
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.inference import hazard_ratios, survival_table
from skinterp.inspection import HorizonRisk
from skinterp.model_selection import cross_val_predict_survival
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


def test_words_in_two_cases_are_one_level_and_short_codes_are_refused():
    typed = TABLE["smoker"].where(np.arange(N) % 2 == 0, TABLE["smoker"].str.title())
    assert_allclose(fit(TABLE.assign(smoker=typed)).predict(TABLE), fit(TABLE).predict(TABLE))
    for codes in (["AA"] * 200 + ["Aa"] * 99 + ["aa"], ["D", "d", "e"] * 100):
        with pytest.raises(DataError, match=r"'gene'.*spelt almost alike.*astype\('category'\)"):
            fit(TABLE.assign(gene=codes))
        assert len(fit(TABLE.assign(gene=pd.Categorical(codes)))[-1].coef_) == 3 + 2


@pytest.mark.parametrize(
    ("column", "code"),
    [("age", 999), ("age", 1e9), ("age", -99), ("age", -1), ("age", 8888), ("grade", 9)],
)
def test_a_code_for_unknown_is_refused_unless_it_is_real(column, code):
    table = with_cells(NUMBERS, column, *[code] * 6)
    for estimator in (RidgeCox(1), tabular_pipeline(RidgeCox(1))):
        with pytest.raises(DataError, match=rf"'{column}' holds {code:.0f} in 6 row.*as_is="):
            estimator.fit(table, Y)
    real = tabular_pipeline(RidgeCox(0), as_is=[column]).set_output(transform="pandas")
    as_given = RidgeCox(0).fit(table.to_numpy(), Y)
    assert_allclose(
        real.fit(table, Y).predict(table), as_given.predict(table.to_numpy()), atol=1e-6
    )


@pytest.mark.parametrize("largest", [120, 800])
def test_every_code_of_a_registry_is_named(largest):
    size = np.random.default_rng(0).integers(1, largest, N)
    size[:8] = [990, 991, 992, 994, 995, 998, 999, 999]
    with pytest.raises(DataError, match=r"990 in 1.*991.*992.*994.*995.*998.*999 in 2"):
        fit(TABLE.assign(size=size))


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
    assert fit(pd.DataFrame(np.hstack(columns)).add_prefix("x"), y).n_features_in_ == 100


def test_a_coded_time_is_refused_wherever_it_comes_in():
    y = Y.copy()
    y["time"][np.flatnonzero(~y["event"])[:6]] = 9999
    for call in (
        lambda: make_target(y["time"], y["event"]),
        lambda: survival_table(pd.DataFrame(y)),
        lambda: fit(TABLE, y),
    ):
        with pytest.raises(DataError, match=r"time holds 9999 in 6 row.*as_is=True"):
            call()
    real = pickle.loads(pickle.dumps(make_target(y["time"], y["event"], as_is=True)))
    wrapped = BootstrappedSurvival(RidgeCox(1), n_resamples=3)
    assert cross_val_score(wrapped, NUMBERS, real, cv=2).min() > 0.6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"P{i:04}" for i in range(N)], "looks like an identifier"),
        (pd.Categorical([f"Patient {i // 2}" for i in range(N)]), "looks like an identifier"),
        (np.arange(N)[::-1], "looks like an identifier"),
        (np.arange(N) ** 2, "looks like an identifier"),
        (["70,5", "81,2", "66"] * 100, "as text, because of '70,5', '81,2' in 200.*decimal=','"),
        (["#DIV/0!", *TABLE["age"][1:]], r"as text, because of '#DIV/0!' in 1 row"),
        (["?", *TABLE["grade"][1:].astype(str)], r"as text, because of '\?' in 1 row"),
        (["." if i % 9 < 5 else f"{i % 70 / 10}" for i in range(N)], "as text, because of '.'"),
        (TABLE["age"].astype(str), "as text, in all 300 rows"),
        *[
            (TABLE["age"].map(form.format), "as text.*Take the unit off")
            for form in ("{:.0f} years", "{:.0f}y", "${:.0f}", "{:.1f} 10^9/L")
        ],
        (np.log(Y["time"]), "orders the subjects"),
        (np.where(Y["event"], "dead", "alive"), "tells almost exactly who"),
        (np.where(Y["event"], 2, np.arange(N) % 2 * 2 + 1), "tells almost exactly who"),
        (np.where(Y["event"] & (np.arange(N) % 2 == 0), X[:, 2], np.nan), "filled in only"),
    ],
)
def test_a_column_that_would_be_misread_is_refused(values, message):
    table = TABLE.assign(odd=values)
    with pytest.raises(DataError, match=f"'odd' .*{message}"):
        fit(table)
    assert tabular_pipeline(KaplanMeier(), as_is=["odd"]).fit(table, Y).n_features_in_ == 4


@pytest.mark.parametrize(
    "odd", [{"patient_id": np.arange(N) * 9973 % 151 + 1}, {"followed": Y["time"]}]
)
def test_a_bare_model_checks_a_frame(odd):
    with pytest.raises(DataError, match=f"'{next(iter(odd))}'.*tabular_pipeline"):
        RidgeCox(1).fit(NUMBERS.assign(**odd), Y)


def test_a_categorical_type_states_that_levels_are_meant():
    assert len(fit(TABLE.assign(dose=pd.Categorical(["0,5", "1,5", "?"] * 100)))[-1].coef_) == 5


@pytest.mark.parametrize("tick", [1, True, "x"])
def test_a_tick_box_is_an_indicator(tick):
    ticked = TABLE.assign(smoker=[tick if s == "yes" else None for s in TABLE["smoker"]])
    cox = tabular_pipeline(RidgeCox(0))
    expected = cox.fit(TABLE, Y).predict(TABLE)
    assert_allclose(cox.fit(ticked, Y).predict(ticked), expected, atol=1e-7)
    assert_allclose([cox.predict(ticked[i : i + 1])[0] for i in range(5)], expected[:5], atol=1e-7)


@pytest.mark.parametrize("strays", [["x"], [7], ["see", "note", "above"]])
def test_a_stray_cell_in_an_empty_column_is_left_out(strays):
    table = with_cells(TABLE.assign(last=None), "last", *strays)
    assert_allclose(fit(table).predict(table), fit(TABLE).predict(TABLE))


def test_each_rare_stage_has_its_own_ratio():
    stage = np.array(["0", "IV"] * 4 + ["II"] * (N - 8))
    table = NUMBERS.assign(stage=stage)
    by_hand = NUMBERS.assign(early=stage == "0", late=stage == "IV")
    found = hazard_ratios(tabular_pipeline(RidgeCox(0)).fit(table, Y), table, Y)["coef"]
    assert_allclose(found, RidgeCox(0).fit(by_hand, Y).coef_, atol=1e-6)


def test_no_resample_stores_the_name_of_a_pooled_level():
    doctor = [f"common{i % 20}" for i in range(N - 48)] + [f"SECRET{i // 4}" for i in range(48)]
    table = TABLE.assign(doctor=doctor)
    model = BootstrappedSurvival(tabular_pipeline(RidgeCox(1)), n_resamples=10, random_state=0)
    stored = pickle.dumps(model.fit(table, Y))
    assert b"common7" in stored
    assert b"SECRET" not in stored
    assert model.predict(table[-1:].assign(doctor="new")) == model.predict(table[-1:])
    with pytest.raises(DataError, match="identifier"):
        model.fit(TABLE.assign(name=[f"Name {i}" for i in range(N)]), Y)


def test_a_fold_is_refused_only_if_the_whole_table_is():
    # With all rows, 99 is the end of a scale; without the first 20, it is a code.
    table = TABLE.assign(score=[*range(10, 90, 4), *[99] * 4, *np.arange(N - 24) % 5])
    split = [(np.arange(20, N), np.arange(20)), (np.arange(20), np.arange(20, N))]
    with pytest.raises(DataError, match="'score' holds 99"):
        fit(table[20:], Y[20:])
    pipeline = tabular_pipeline(RidgeCox(1))
    with pytest.warns(DataQualityWarning, match="'score'"):
        assert len(cross_val_predict_survival(pipeline, table, Y, cv=split)) == N
    with pytest.raises(DataError, match="'score' holds 99"):
        cross_val_predict_survival(pipeline, table[20:], Y[20:], cv=2)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("smoker", "Y", "'Y', unseen in training, which had 'no', 'yes'"),
        ("smoker", " ", "is blank"),
        ("age", None, "is blank"),
        ("age", 720.0, "720, far outside the training range"),
        ("age", 2.5, "2.5, far outside the training range"),
    ],
)
def test_a_few_unfamiliar_rows_are_predicted_and_more_are_refused(column, value, message):
    fitted, many = fit(TABLE), with_cells(TABLE, column, *[value] * 16)
    for rows in (many, many[:1], many[14:18], many[12:40]):
        with pytest.raises(DataError, match=f"'{column}'.*{message}.*unfamiliar='predict'"):
            fitted.predict(rows)
    for rows in (many[1:].set_axis(range(N - 1)).reindex([*range(N - 1), 20]), many[13:20]):
        with pytest.warns(DataQualityWarning, match=f"'{column}'.*{message}"):
            few = fitted.predict(rows)
    with pytest.warns(DataQualityWarning, match=message):
        assert fitted.score(many, Y) > 0.6
    with pytest.warns(DataQualityWarning, match=message):
        assert_allclose(fitted.set_params(prepare__unfamiliar="predict").predict(many)[13:20], few)


def test_an_unfamiliar_first_row_does_not_stop_a_wrapper_around_a_frozen_model():
    frozen = InterpolatedSurvival(FrozenEstimator(fit(TABLE)))
    found = frozen.fit(with_cells(TABLE, "smoker", "ex"), Y).predict(TABLE)
    assert_array_equal(found, frozen.fit(TABLE, Y).predict(TABLE))


def test_a_number_of_two_values_is_refused_in_another_coding():
    men = NUMBERS.assign(sex=np.arange(N) % 2)
    with pytest.raises(DataError, match="'sex' holds values such as 2"):
        fit(men).predict(men.assign(sex=men["sex"] + 1))


def test_an_unseen_level_is_the_average_of_the_known_ones():
    prepare = fit(TABLE)["prepare"]
    with pytest.warns(DataQualityWarning, match="unseen"):
        unseen = prepare.transform(with_cells(TABLE, "smoker", "ex"))[0, -1]
    assert unseen == pytest.approx(prepare.transform(TABLE)[:, -1].mean())


@pytest.mark.parametrize(("column", "code"), [("age", 999), ("age", -1), ("grade", 9)])
@pytest.mark.parametrize(
    "estimator", [RidgeCox(1), tabular_pipeline(RidgeCox(1), unfamiliar="predict")]
)
def test_one_code_among_new_rows_is_refused(estimator, column, code):
    with pytest.raises(DataError, match=f"'{column}' holds {code} in 1 row"):
        estimator.fit(NUMBERS, Y).predict(with_cells(NUMBERS, column, code))


def test_every_model_refuses_rows_in_another_order(model):
    with pytest.raises(DataError, match=r"different orders.*y.loc\[X.index\]"):
        model.fit(pd.DataFrame(X[:100]), pd.DataFrame(Y[:100])[::-1])


def test_rows_in_another_order_behind_a_pipeline_and_in_compare():
    y = pd.DataFrame(Y).sort_values("time")
    for call in (
        lambda: fit(TABLE, y),
        lambda: HorizonRisk(tabular_pipeline(RidgeCox(1)), 5).fit(TABLE, y),
        lambda: compare({"km": KaplanMeier()}, NUMBERS, y, cv=2, baselines=False, verbose=False),
    ):
        with pytest.raises(DataError, match="different orders"):
            call()
    assert_array_equal(fit(TABLE, y.loc[TABLE.index])[-1].coef_, fit(TABLE)[-1].coef_)


def test_blanks_as_in_training_are_no_surprise_but_many_more_are():
    table = with_cells(TABLE, "age", *[np.nan] * 30)
    fitted = fit(table)
    assert_allclose(fitted.predict(table[:1]), fitted.predict(table)[:1])
    with pytest.warns(DataQualityWarning, match=r"'age' is blank.*10.0% of it"):
        fitted.predict(table.assign(age=np.nan))


def test_stages_and_bands_are_no_numbers_with_a_unit():
    stages = [f"{number}{letter}" for number in range(1, 5) for letter in "abc"] * 25
    bands = [f"{low}-{low + 4} years" for low in range(20, 95, 5)] * 20
    assert len(fit(TABLE.assign(stage=stages, band=bands))[-1].coef_) == 3 + 11 + 14


def test_routed_weights_reach_the_model():
    weight = 4.0 ** (np.arange(N) % 3)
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
