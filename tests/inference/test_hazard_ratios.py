import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sksurv.datasets import load_gbsg2
from sksurv.preprocessing import OneHotEncoder as SurvivalEncoder

from skinterp import (
    BootstrappedSurvival,
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    load,
    make_target,
    save,
    tabular_pipeline,
)
from skinterp.exceptions import DataQualityWarning
from skinterp.inference import hazard_ratios, proportional_hazards_test, residuals
from skinterp.inspection import HorizonRisk
from tests._reference import design

X, Y = load_gbsg2()
NUMBERS = X.select_dtypes("number")
COX = RidgeCox(0, ties="efron")
MODEL = tabular_pipeline(clone(COX)).fit(X, Y)
TABLE = hazard_ratios(MODEL, X, Y)
FIRST_LEVELS = {"horTh": "no", "menostat": "Post", "tgrade": "I"}
INFERRED = ["standard_error", "lower", "upper", "pvalue"]


def ratios(model, rows=X, y=Y, **options):
    return hazard_ratios(clone(model).fit(rows, y), rows, y, **options)


def same(found, expected):
    assert_frame_equal(found.sort_index(), expected.sort_index(), rtol=1e-5, atol=1e-9)


def test_gbsg2_equals_the_table_of_lifelines():
    lifelines = pytest.importorskip("lifelines")
    coded = pd.get_dummies(X, prefix_sep=": ").drop(
        columns=["horTh: no", "menostat: Post", "tgrade: II"]
    )
    fitter = lifelines.CoxPHFitter().fit(
        coded.assign(time=Y["time"], cens=Y["cens"]),
        "time",
        "cens",
        fit_options={"precision": 1e-12, "r_precision": 1e-14},
    )
    columns = ["coef", "se(coef)", "exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    theirs = fitter.summary.loc[[term.partition(" vs ")[0] for term in TABLE.index], columns]
    assert len(theirs) == len(fitter.summary)
    assert_allclose(TABLE, theirs, rtol=1e-5)


def test_terms_keep_the_order_and_names_of_the_table():
    assert TABLE.index.tolist() == [
        *["age", "estrec", "horTh: yes vs no", "menostat: Pre vs Post", "pnodes", "progrec"],
        *["tgrade: I vs II", "tgrade: III vs II", "tsize"],
    ]
    assert round(TABLE.loc["horTh: yes vs no", "hazard_ratio"], 3) == 0.707


def test_levels_that_are_numbers_come_in_their_order():
    dose = pd.DataFrame({"dose": pd.Categorical(np.resize([0, 0, 10, 2, 0.5, -1], len(Y)))})
    assert ratios(MODEL, dose).index.tolist() == [f"dose: {v} vs 0" for v in (-1, 0.5, 2, 10)]


@pytest.mark.parametrize("unit", [10, 1e-9, 1e9])
def test_rescaling_a_column_rescales_only_its_own_ratio(unit):
    table = ratios(MODEL, X.assign(age=X["age"] / unit))
    same(table.drop("age"), TABLE.drop("age"))
    columns = ["coef", "standard_error", "pvalue"]
    assert_allclose(table.loc["age", columns], TABLE.loc["age", columns] * [unit, unit, 1], 1e-6)


def test_another_reference_equals_a_fit_that_is_coded_against_it():
    table = hazard_ratios(MODEL, X, Y, reference={"tgrade": " i"})
    by_hand = ratios(COX, pd.get_dummies(X, drop_first=True))
    assert_allclose(
        table.loc[["tgrade: II vs I", "tgrade: III vs I"]],
        by_hand.loc[["tgrade_II", "tgrade_III"]],
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    "steps",
    [
        [SurvivalEncoder(), StandardScaler()],
        [
            make_column_transformer(
                (OneHotEncoder(drop="first"), list(FIRST_LEVELS)), remainder=MinMaxScaler()
            )
        ],
        [make_column_transformer((OneHotEncoder(), list(FIRST_LEVELS)), remainder="passthrough")],
        [MODEL[0], StandardScaler()],
    ],
)
def test_units_and_levels_are_traced_through_other_steps(steps):
    table = ratios(make_pipeline(*steps, COX), reference=FIRST_LEVELS)
    same(table, hazard_ratios(MODEL, X, Y, reference=FIRST_LEVELS))


@pytest.mark.parametrize("step", [PCA(2), FunctionTransformer(np.log1p)])
def test_a_column_without_a_unit_is_refused(step):
    with pytest.raises(ValueError, match="no name and no unit"):
        ratios(make_pipeline(step, COX), NUMBERS)


@pytest.mark.parametrize(
    "model",
    [
        InterpolatedSurvival(MODEL),
        tabular_pipeline(InterpolatedSurvival(COX)),
        InterpolatedSurvival(FrozenEstimator(MODEL)),
        GridSearchCV(InterpolatedSurvival(MODEL), {"method": ["linear", "pwe"]}, cv=2),
        CauseSpecific(StratifiedSurvival(MODEL)),
        HorizonRisk(MODEL, 365),
    ],
    ids=lambda model: type(model).__name__,
)
def test_wrappers_that_leave_the_fit_alone(model):
    same(ratios(model), TABLE)


def test_a_loaded_model_and_rows_in_another_order(tmp_path):
    save(MODEL, tmp_path / "model")
    same(hazard_ratios(load(tmp_path / "model"), X[::-1], Y[::-1]), TABLE)


def test_arrays_are_numbered_as_given_whatever_holds_the_strata():
    rows = np.column_stack([X["horTh"] == "yes", NUMBERS])
    tables = [ratios(StratifiedSurvival(model, by=0), rows) for model in (COX, MODEL)]
    assert tables[0].index.tolist() == ["x1", "x2", "x3", "x4", "x5"]
    same(*tables)
    same(ratios(COX, sparse.csr_array(rows)), ratios(COX, rows))


@pytest.mark.parametrize("wrapper", [CauseSpecific, FineGray])
def test_strata_inside_or_outside_the_causes(wrapper):
    rows, y, _ = design("strata", causes=True)
    outside = ratios(StratifiedSurvival(wrapper(MODEL), by="stratum"), rows, y)
    same(outside, ratios(wrapper(StratifiedSurvival(MODEL, by="stratum")), rows, y))


def test_a_splined_column_has_one_joint_test():
    model = tabular_pipeline(clone(COX), splines=["age"]).fit(X, Y)
    row = hazard_ratios(model, X, Y).loc["age"]
    assert row.drop("pvalue").isna().all()
    lifelines = pytest.importorskip("lifelines")
    coded = pd.DataFrame(model[0].transform(X), columns=model[0].get_feature_names_out())
    fitter = lifelines.CoxPHFitter().fit(coded.assign(t=Y["time"], e=Y["cens"]), "t", "e")
    own = coded.filter(regex="^age").columns
    coef = fitter.params_[own]
    wald = coef @ np.linalg.solve(fitter.variance_matrix_.loc[own, own], coef)
    assert row["pvalue"] == pytest.approx(np.exp(-wald / 2) * (1 + wald / 2), rel=1e-3)
    assert proportional_hazards_test(model, X, Y).loc["age", "df"] == 4
    assert "age: spline 3" in residuals(model, X, Y, kind="schoenfeld")


def test_whole_weights_count_as_rows_and_zero_as_none():
    weight = np.arange(len(Y)) % 3
    model = RidgeCox(0).fit(NUMBERS, Y, sample_weight=weight)
    copies = np.repeat(np.arange(len(Y)), weight)
    same(
        hazard_ratios(model, NUMBERS, Y, sample_weight=weight),
        ratios(model, NUMBERS.iloc[copies], Y[copies]),
    )
    assert residuals(model, NUMBERS, Y, sample_weight=weight).isna().tolist() == [*(weight == 0)]


def best_two(rows, y):
    return np.abs(np.corrcoef(rows.T, y["time"])[-1, :-1])


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (RidgeCox(), "has a penalty"),
        (RidgeCox(1e-3), "has a penalty"),
        (RidgeCox([0, 1e9]), "chosen by a search for its penalty"),
        (GridSearchCV(RidgeCox(), {"alpha": [0, 1e9]}, cv=2), "chosen by GridSearchCV"),
        (GridSearchCV(MODEL, {"prepare__splines": [False, ["age"]]}, cv=2), "chosen by"),
        (make_pipeline(SelectKBest(best_two, k=2), COX), "chosen by SelectKBest"),
    ],
)
def test_a_penalised_or_searched_fit_gives_no_p_value(model, why):
    model.fit(NUMBERS, Y)
    with pytest.warns(UserWarning, match=rf"{why}.*RidgeCox\(alpha=0\)"):
        table = hazard_ratios(model, NUMBERS, Y, robust=True)
    assert table[INFERRED].isna().all(axis=None)
    assert table.loc["pnodes", "hazard_ratio"] > 1
    with pytest.raises(ValueError, match=why):
        proportional_hazards_test(model, NUMBERS, Y)
    assert residuals(model, NUMBERS, Y).sum() == pytest.approx(0, abs=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("added", "unknown"),
    [
        (12 * X["age"], ["age", "added"]),
        (X["age"] + X["tsize"], ["age", "tsize", "added"]),
        (np.where(~Y["cens"] & (np.arange(len(Y)) % 20 == 0), "b", "a"), ["added: b vs a"]),
        (1e4 * (Y["time"] < 200), ["added"]),
    ],
    ids=["copy", "sum", "level without events", "separates"],
)
def test_a_collinear_or_separated_term_is_named_and_has_no_number(added, unknown):
    rows = X.assign(added=added)
    model = clone(MODEL).fit(rows, Y)
    with pytest.warns(DataQualityWarning, match="No estimate") as caught:
        table = hazard_ratios(model, rows, Y)
    assert str(unknown) in str(caught[0].message)
    assert table.loc[unknown].isna().all(axis=None)
    assert table.drop(unknown).notna().all(axis=None)
    if len(unknown) > 1:
        same(table.drop(unknown), TABLE.drop(unknown[:-1]))
    with pytest.warns(DataQualityWarning, match="No estimate"):
        test = proportional_hazards_test(model, rows, Y)
    assert np.isnan(test.loc["added", "pvalue"])


def test_a_column_that_is_constant_in_each_stratum_has_no_number():
    rows = X.assign(high=X["tgrade"] == "III")
    with pytest.warns(DataQualityWarning, match=r"\['high'\]"):
        assert ratios(StratifiedSurvival(MODEL, by="tgrade"), rows).loc["high"].isna().all()


def test_a_column_that_never_varied_keeps_its_row():
    rows = X.assign(sex="female", dose=1.0)
    with pytest.warns(DataQualityWarning, match=r"\['sex', 'dose'\]"):
        table = ratios(MODEL, rows)
    assert table.loc[["sex", "dose"]].isna().all(axis=None)
    same(table.drop(["sex", "dose"]), TABLE)


@pytest.mark.parametrize(
    ("rows", "y", "options", "message"),
    [
        (X[:300], Y[:300], {}, "not what the model was fitted to"),
        (X, Y[::-1], {}, "not what the model was fitted to"),
        (X, Y, {"sample_weight": np.full(len(Y), 2)}, "not what the model was fitted to"),
        (X["age"], Y, {}, "must be the table"),
        (X, Y[:5], {}, "686 rows, but y has 5"),
        (X, make_target(Y["time"], Y["cens"] * X["age"].gt(50).add(1), causes=[1, 2]), {}, "Fine"),
        (X, Y, {"cause": 1}, "one kind of event"),
        (X, Y, {"level": 95}, "level"),
        (X, Y, {"robust": "no"}, "robust must be True or False"),
        (X, Y, {"reference": {"age": 50}}, "categorical columns are"),
        (X, Y, {"reference": {"tgrade": "IV"}}, "whose levels"),
        (X, Y, {"reference": "I"}, "must be a dict"),
        (X, Y, {"groups": np.ones(len(Y))}, "one cluster"),
    ],
)
def test_bad_input(rows, y, options, message):
    with pytest.raises(ValueError, match=message):
        hazard_ratios(MODEL, rows, y, **options)


@pytest.mark.parametrize(
    "model", [KaplanMeier(), BootstrappedSurvival(COX, n_resamples=2), RecalibratedSurvival(COX)]
)
def test_other_models_are_refused(model):
    with pytest.raises(ValueError, match=f"{type(model).__name__} is not one"):
        ratios(model, NUMBERS)


@pytest.mark.parametrize("model", [COX, MODEL, CauseSpecific()])
def test_an_unfitted_model(model):
    with pytest.raises(NotFittedError):
        hazard_ratios(clone(model), NUMBERS, Y)


def test_fine_gray_knows_one_cause():
    rows, y, _ = design("plain", causes=True)
    model = FineGray(COX, cause=2).fit(rows, y)
    same(hazard_ratios(model, rows, y), hazard_ratios(model, rows, y, cause=2))
    with pytest.raises(ValueError, match="only the cause '2'"):
        hazard_ratios(model, rows, y, cause=1)
