import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, PredefinedSplit, RandomizedSearchCV

from skinterp import (
    BootstrappedSurvival,
    CauseSpecific,
    DeepSurv,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    RandomProjectionCox,
    RidgeCox,
    StratifiedSurvival,
    load,
    make_target,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.exceptions import DataQualityWarning
from skinterp.metrics import concordance_index, make_survival_scorer
from skinterp.model_selection import cross_val_predict_survival
from tests._reference import COLUMNS, EXPECTED, TIMES, design, table

CENTRES = {1: "North", 2: "South", 3: "West"}


def stratified(model=None, by="stratum"):
    return StratifiedSurvival(RidgeCox(1.0) if model is None else model, by=by)


def survival(model, X):
    return predict_survival_function(model, X, times=TIMES)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("name", [name for name in EXPECTED["cox"] if "strata" in name])
def test_coefficients_and_curves_match_r(name, ties):
    expected = EXPECTED["cox"][name][ties]
    model = stratified(RidgeCox(0, ties=ties)).fit(*design(name))
    assert_allclose(model.estimator_.coef_, expected["coef"], atol=1e-8)
    new = table("new")[[*COLUMNS, "stratum"]]
    assert_allclose(survival(model, new), expected["survival"], atol=1e-8)


@pytest.mark.parametrize("by", [None, "stratum"])
@pytest.mark.parametrize(
    "model",
    [
        RidgeCox(ties="efron"),
        RandomProjectionCox(30, random_state=0),
        DeepSurv(n_estimators=2, max_epochs=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_stratum_equals_none(model, by):
    X, y, weight = design("entry_weighted")
    expected = survival(clone(model).fit(X, y, weight), X)
    X = X.assign(stratum="only") if by else X
    assert_allclose(survival(stratified(model, by).fit(X, y, weight), X), expected, atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [RidgeCox(), RandomProjectionCox(60, random_state=0), DeepSurv(n_estimators=2, random_state=0)],
    ids=lambda model: type(model).__name__,
)
def test_crossing_baselines_are_recovered_and_ranked_across_strata(model):
    rng = np.random.default_rng(0)
    centre = rng.integers(3, size=2400)
    # The centre with the sickest patients has the lowest baseline.
    X = np.column_stack([centre, rng.normal(size=2400) + centre])
    shape, rate = np.array([0.5, 1, 3])[centre], np.exp(0.7 * X[:, 1] - 1.5 * centre)
    time, end = rng.exponential(1 / rate) ** (1 / shape), rng.uniform(1, 4, 2400)
    y, times = make_target(np.minimum(time, end), time <= end), np.array([0.2, 0.5, 1, 2])
    fitted = stratified(model, by=0).fit(X, y)
    curves = fitted.predict_survival_function(X)
    truth = np.exp(-rate[:, None] * times ** shape[:, None])
    assert np.abs(curves(times) - truth).mean() < 0.025
    last, held = y["time"].max(), curves.with_method("step_fwd", extrapolation="hold")
    assert_allclose(fitted.predict(X), 1 - held.restricted_mean(last) / last, atol=1e-3)
    assert fitted.score(X, y) == concordance_index(y, fitted.predict(X))
    assert fitted.score(X, y) > concordance_index(y, fitted.estimator_.predict(X[:, 1:])) + 0.05


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_column_that_is_constant_within_strata_gets_no_effect(alpha):
    X, y, _ = design("entry_strata")
    expected = stratified(RidgeCox(alpha)).fit(X, y).estimator_.coef_
    found = stratified(RidgeCox(alpha)).fit(X.assign(beds=X["stratum"] * 0.37), y).estimator_.coef_
    assert_allclose(found, [*expected, 0], atol=1e-8)


def test_every_kind_of_table_gives_the_same_model():
    polars = pytest.importorskip("polars")
    X, y, _ = design("strata")
    named = X.assign(stratum=X["stratum"].map(CENTRES))
    expected = survival(stratified().fit(X, y), X)
    for rows, by in [
        (named, 4),
        (named.astype({"stratum": "category"})[["stratum", *COLUMNS]], "stratum"),
        (polars.DataFrame(named.to_dict("list")), "stratum"),
        (X.to_numpy(), -1),
        (named.to_numpy().tolist(), 4),
        (sparse.csc_array(X.to_numpy()), 4),
    ]:
        assert_allclose(survival(stratified(by=by).fit(rows, y), rows), expected, atol=1e-7)


def test_strata_are_read_however_they_are_typed():
    X, y, _ = design("strata")
    clean = X.assign(stratum=X["stratum"].map(CENTRES))
    typed = clean.copy()
    typed.loc[:2, "stratum"] = typed["stratum"][:3].str.upper() + " "
    model = stratified().fit(typed, y)
    assert model.strata_.tolist() == ["North", "South", "West"]
    lower = clean.assign(stratum=clean["stratum"].str.lower())
    assert_array_equal(survival(model, lower), survival(stratified().fit(clean, y), clean))
    coded = stratified().fit(X, y)
    assert_array_equal(survival(coded, X.astype(float)), survival(coded, X))


def test_curves_keep_the_order_and_labels_of_rows():
    X, y, _ = design("strata")
    model, rows = stratified(tabular_pipeline(RidgeCox(1.0))).fit(X, y), X.iloc[[9, 2, 7, 0, 4]]
    frame = model.predict_survival_function(rows).to_frame(TIMES)
    assert_allclose(survival(model, rows), [survival(model, rows[i : i + 1])[0] for i in range(5)])
    assert list(rows.index) in (frame.index.tolist(), frame.columns.tolist())


@pytest.mark.parametrize("blank", [None, np.nan, " "])
def test_missing_and_unseen_strata_are_refused(blank):
    X, y, _ = design("strata")
    X = X.assign(stratum=X["stratum"].map(CENTRES).astype(object))
    gappy = X.copy()
    gappy.loc[5, "stratum"] = blank
    model = stratified().fit(X, y, X["stratum"] != "West")
    for call in (lambda: stratified().fit(gappy, y), lambda: model.predict(gappy)):
        with pytest.raises(ValueError, match=r"'stratum' is missing in 1 row.*position 5"):
            call()
    with pytest.raises(ValueError, match=r"unseen stratum in the column 'stratum': \['West'\]"):
        model.predict(X)


def test_strata_without_events_or_follow_up_have_curves():
    X = pd.DataFrame({"x": [0.0, 1, 1, 0, 1, 0, 1, 0], "stratum": list("aaaabbcc")})
    y = make_target([1, 2, 3, 4, 2, 3, 0, 0], [1, 1, 0, 1, 0, 0, 1, 0])
    curves = stratified().fit(X, y).predict_survival_function(X)
    assert_array_equal(curves[4:6]([0, 3]), 1)
    assert_allclose(-np.log(curves[6:]([0])).sum(axis=0), 1)


def test_a_measurement_as_the_strata_draws_a_warning():
    X, y, _ = design("strata")
    with pytest.warns(DataQualityWarning, match="alone in their stratum of the column 'x1'"):
        stratified(by="x1").fit(X.assign(x1=np.arange(len(X)).clip(30) / 7), y)


@pytest.mark.parametrize(
    "wrap",
    [CauseSpecific, lambda model: FineGray(model, cause=2), InterpolatedSurvival],
    ids=["CauseSpecific", "FineGray", "InterpolatedSurvival"],
)
def test_wrappers_nest_in_any_order_and_are_saved(wrap, tmp_path):
    X, y, weight = design("entry_strata_weighted", causes=wrap is not InterpolatedSurvival)
    X = X.assign(x4=X["x4"].map({0: "no", 1: "yes"}))
    cox = RidgeCox(1.0)
    outside = wrap(stratified(tabular_pipeline(cox))).fit(X, y, weight)
    expected = outside.predict_survival_function(X)
    for inner in wrap(tabular_pipeline(cox)), tabular_pipeline(wrap(cox)):
        save(stratified(inner).fit(X, y, weight), tmp_path / "model")
        model = load(tmp_path / "model")
        found = model.predict_survival_function(X)
        assert found.causes == expected.causes
        assert_array_equal(found.incidence(TIMES), expected.incidence(TIMES))
        assert_allclose(model.predict(X), outside.predict(X))
        assert model.score(X, y) == make_survival_scorer("concordance")(outside, X, y)


def test_fine_gray_with_one_copy_per_stratum_is_that_of_one_copy():
    X, y, _ = design("entry", causes=True)
    slow = make_target(
        3 * y["time"], y["cause:1"] + 2 * y["cause:2"], causes=[1, 2], entry=3 * y["entry"]
    )
    both = pd.concat([X.assign(stratum=0), X.assign(stratum=1)], ignore_index=True)
    found = FineGray(stratified(RidgeCox(0))).fit(both, np.concatenate([y, slow]))
    expected = survival(FineGray(RidgeCox(0)).fit(X, y), X)
    curves = found.predict_survival_function(both)
    assert_allclose(curves[: len(X)](TIMES), expected, atol=1e-9)
    assert_allclose(curves[len(X) :](3 * np.array(TIMES)), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The curves do not go as far")
def test_a_search_works_inside_and_outside():
    X, y, _ = design("intervals_strata")
    expected = survival(stratified().fit(X, y), X)
    inside = stratified(GridSearchCV(RidgeCox(), {"alpha": [1.0]}, cv=3)).fit(X, y)
    assert_array_equal(survival(inside, X), expected)
    with pytest.raises(ValueError, match="fitted within strata"):
        predict_survival_function(inside.estimator_, X[COLUMNS])

    X, y, _ = design("entry_strata", causes=True)
    model = InterpolatedSurvival(CauseSpecific(stratified()), n_anchors=6)
    outside = GridSearchCV(model, {"estimator__estimator__estimator__alpha": [1.0, 1e6]}, cv=3)
    assert list(outside.fit(X, y).best_params_.values()) == [1.0]


def test_a_search_over_a_wrapper_works_inside():
    X, y, weight = design("entry_strata_weighted", causes=True)
    cox, grid = FineGray(RidgeCox(), cause=2), {"estimator__alpha": [1e-3, 1e-2]}
    for search in GridSearchCV(cox, [grid], cv=2), RandomizedSearchCV(cox, grid, n_iter=2, cv=2):
        model = stratified(tabular_pipeline(search)).fit(X, y, weight)
        (alpha,) = model.estimator_[-1].best_params_.values()
        expected = FineGray(stratified(tabular_pipeline(RidgeCox(alpha))), cause=2)
        assert_array_equal(survival(model, X), survival(expected.fit(X, y, weight), X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (stratified(by="Stratum"), "by='Stratum' must name one column.*'stratum'"),
        (stratified(by=5), "by=5 is no position among the 5 columns"),
        (stratified(by=["x4", "stratum"]), "join them into one"),
        (stratified(KaplanMeier()), "needs a Cox-type model.*got KaplanMeier"),
        (stratified(stratified(by="x4")), "stratify by two columns"),
        (stratified(BootstrappedSurvival()), r"BootstrappedSurvival\(StratifiedSurvival"),
        (stratified(GridSearchCV(BootstrappedSurvival(), {})), "with any search around it"),
        (stratified(FrozenEstimator(FineGray())), "cannot be frozen"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_remedy(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*design("strata"))


@pytest.mark.parametrize("model", [stratified(by=0), CauseSpecific(stratified())], ids=repr)
def test_inside_tabular_pipeline_it_is_an_error(model):
    with pytest.raises(ValueError, match=r"StratifiedSurvival\(tabular_pipeline"):
        tabular_pipeline(model).fit(*design("strata"))


def test_a_search_inside_scores_the_curves_of_each_stratum():
    X, y, _ = design("strata")
    grid = {"method": ["step_fwd", "linear"]}
    inside = GridSearchCV(InterpolatedSurvival(RidgeCox(1.0), n_anchors=4), grid, cv=3)
    outside = GridSearchCV(InterpolatedSurvival(stratified(), n_anchors=4), grid, cv=3).fit(X, y)
    fitted = stratified(inside).fit(X, y).estimator_
    assert_allclose(fitted.cv_results_["mean_test_score"], outside.cv_results_["mean_test_score"])
    with pytest.raises(ValueError, match="fitted within strata"):
        fitted.predict(X[COLUMNS])


@pytest.mark.parametrize("model", [RidgeCox(1.0), CauseSpecific(RidgeCox(1.0))], ids=repr)
def test_a_fold_predicts_an_unseen_stratum_from_the_baseline_of_all_rows(model):
    X, y, _ = design("strata")
    new = (X["stratum"] == 3).to_numpy()
    X = X.assign(stratum=np.where(new, "new", np.arange(len(X)) % 2))
    halves = PredefinedSplit(new.astype(int))
    found = cross_val_predict_survival(stratified(model), X, y, cv=halves, times=TIMES[:2])
    pooled = RidgeCox(1.0).fit(X[COLUMNS][~new], y[~new])
    expected = pooled.predict_survival_function(X[COLUMNS][new], times=TIMES[:2])
    assert_allclose(found[new], expected, atol=0.03)
