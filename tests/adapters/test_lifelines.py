import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from skinterp import (
    InterpolatedSurvival,
    LifelinesSurvival,
    make_target,
    predict_survival_function,
    tabular_pipeline,
)
from tests._cohorts import assert_valid_curves, simulate
from tests._reference import EXPECTED, TIMES, design

lifelines = pytest.importorskip("lifelines")

ROWS, Y = simulate()
X = pd.DataFrame(np.round(ROWS), columns=list("abc"), index=np.arange(len(Y))[::-1])
X["c"] = (X["c"] > 0).astype(float)
TABLE = X.assign(time=Y["time"], event=Y["event"])


def test_the_cohort_holds_identical_rows():
    assert TABLE.duplicated().any()  # which count in lifelines' tie rule and in its penalty


@pytest.mark.parametrize(
    ("name", "options", "fit_params"),
    [
        ("CoxPHFitter", {}, {}),
        ("CoxPHFitter", {}, {"strata": ["c"]}),
        ("CoxPHFitter", {}, {"formula": "a + a:b"}),
        ("CoxPHFitter", {"baseline_estimation_method": "piecewise", "breakpoints": [9]}, {}),
        ("WeibullAFTFitter", {}, {}),
        ("LogNormalAFTFitter", {}, {}),
        ("LogLogisticAFTFitter", {}, {"ancillary": True}),
    ],
)
def test_curves_are_the_fitters_own(name, options, fit_params):
    fitter = getattr(lifelines, name)(**options)
    model = LifelinesSurvival(fitter, penalizer=0.1, fit_params=fit_params).fit(X, Y)
    assert fitter.penalizer == 0
    direct = getattr(lifelines, name)(penalizer=0.1, **options)
    direct.fit(TABLE, "time", "event", **fit_params)
    times = model.predict_survival_function(X).times
    expected = direct.predict_survival_function(X, times=times)[X.index].to_numpy().T
    assert_allclose(model.predict_survival_function(X, times=times), expected, atol=1e-5)
    assert model.score(X, Y) > 0.7


def test_a_parametric_curve_is_read_exactly_between_training_times():
    aft = LifelinesSurvival(lifelines.WeibullAFTFitter()).fit(X, Y)
    model = InterpolatedSurvival(FrozenEstimator(aft), anchors=[0.5, 7.5, 500]).fit(X, Y)
    expected = aft.fitter_.predict_survival_function(X, times=[0.5, 7.5, 500]).to_numpy().T
    assert_allclose(model.predict_survival_function(X).values, expected)


def test_fractional_weights_go_to_lifelines():
    weight = 1.5 + X["a"].abs() / 3
    model = LifelinesSurvival().fit(X, Y, sample_weight=weight)
    direct = lifelines.CoxPHFitter()
    direct.fit(TABLE.assign(w=weight), "time", "event", weights_col="w", robust=True)
    assert_allclose(model.fitter_.params_, direct.params_, atol=1e-8)


@pytest.mark.parametrize(
    ("scale", "fit_params", "group"),
    [(1, {"robust": True}, None), (0.3, None, None), (0.3, None, np.arange(len(Y)) // 4)],
)
def test_sampling_weights_and_groups_get_lifelines_own_robust_errors(scale, fit_params, group):
    time = Y["time"] + np.arange(len(Y)) / 1000  # lifelines' sandwich depends on the order of ties
    weight = scale * np.random.default_rng(0).integers(1, 10, len(Y))
    y = make_target(time, Y["event"], group=group)
    model = LifelinesSurvival(fit_params=fit_params).fit(X, y, weight)
    table, options = TABLE.assign(time=time, w=weight), {"weights_col": "w", "robust": True}
    if group is not None:
        table["g"], options["cluster_col"] = group, "g"
    direct = lifelines.CoxPHFitter().fit(table, "time", "event", **options)
    assert_allclose(model.fitter_.summary["se(coef)"], direct.summary["se(coef)"], rtol=1e-5)
    assert_valid_curves(model.predict_survival_function(X).values)


def test_robust_errors_with_entry_are_refused():
    with pytest.raises(ValueError, match="ignore entry times"):
        LifelinesSurvival(fit_params={"robust": True}).fit(*design("entry")[:2])


def test_the_penalty_is_tuned():
    grid = {"estimator__penalizer": [100, 0.01], "estimator__l1_ratio": [0.5]}
    search = GridSearchCV(InterpolatedSurvival(LifelinesSurvival()), grid, cv=2).fit(X, Y)
    fitter = search.best_estimator_.estimator_.fitter_
    assert (fitter.penalizer, fitter.l1_ratio) == (0.01, 0.5)


@pytest.mark.filterwarnings("ignore:.*(collinear|ill-cond)")
def test_collinear_columns_get_a_penalty_only_if_none_was_set():
    twice = X.assign(d=X["a"])
    with pytest.warns(ConvergenceWarning, match="refitted with penalizer=0.01"):
        assert_valid_curves(
            LifelinesSurvival().fit(twice, Y).predict_survival_function(twice).values
        )
    with pytest.raises(ValueError, match=r"found no solution.*Raise penalizer"):
        LifelinesSurvival(penalizer=0).fit(twice, Y)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (InterpolatedSurvival(lifelines.CoxPHFitter()), Y, r"LifelinesSurvival\(CoxPHFitter\(\)\)"),
        (LifelinesSurvival(lifelines.KaplanMeierFitter()), Y, "fitter must be an instance"),
        (LifelinesSurvival(l1_ratio=2), Y, "l1_ratio"),
        (
            LifelinesSurvival(lifelines.WeibullAFTFitter()),
            make_target(Y["time"] - 1, Y["event"]),
            "non-positive durations",
        ),
    ],
)
def test_refusals(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_the_penalty_does_not_jump_when_a_weight_is_not_whole():
    y = make_target(Y["time"] + np.arange(len(Y)) / 1000, Y["event"])
    whole = np.full(len(y), 5.0)
    fits = [LifelinesSurvival(penalizer=1).fit(X, y, w) for w in (whole, whole + 1e-3)]
    # Efron's rule takes the repeated rows for ties, which accounts for the rest.
    assert_allclose(fits[0].fitter_.params_, fits[1].fitter_.params_, rtol=0.05)


def test_a_column_that_the_fitter_cannot_find_is_named():
    with pytest.raises(ValueError, match=r"asks for the column.*site.*x0"):
        LifelinesSurvival(fit_params={"strata": ["site"]}).fit(X.to_numpy(), Y)


def test_a_parametric_curve_is_the_fitters_own_past_follow_up():
    rossi = pytest.importorskip("lifelines.datasets").load_rossi()
    X, y = rossi.drop(columns=["week", "arrest"]), make_target(rossi["week"], rossi["arrest"])
    model = LifelinesSurvival(lifelines.WeibullAFTFitter()).fit(X, y)
    times = [0.5, 28.5, 104]
    expected = model.fitter_.predict_survival_function(X[:3], times=times).to_numpy().T
    assert expected[0, -1] == pytest.approx(0.410, abs=5e-4)
    assert_allclose(model.predict_survival_function(X[:3], times=times), expected)
    assert_allclose(predict_survival_function(model, X)[:3](times), expected)


@pytest.mark.parametrize("name", ["entry", "intervals"])
def test_a_cox_fit_with_entry_has_rs_coefficients_and_a_baseline_that_knows_entry(name):
    X, y, _ = design(name)
    model = LifelinesSurvival().fit(X, y)
    assert_allclose(model.fitter_.params_, EXPECTED["cox"][name]["efron"]["coef"], atol=1e-4)
    risk = np.exp(model.predict(X))
    jumps = {t: 1 / risk[(y["entry"] < t) & (y["time"] >= t)].sum() for t in y["time"][y["event"]]}
    hazard = [sum(jumps[t] for t in y["time"][y["event"]] if t <= end) for end in TIMES]
    assert_allclose(
        model.predict_cumulative_hazard_function(X, times=TIMES), np.outer(risk, hazard)
    )


@pytest.mark.parametrize("fitter", ["CoxPHFitter", "WeibullAFTFitter"])
def test_an_entry_column_is_an_entry_time_and_no_feature(fitter):
    X, y, _ = design("entry")
    wide, plain = X.assign(start=y["entry"]), make_target(y["time"], y["event"])
    model = LifelinesSurvival(getattr(lifelines, fitter)())
    expected = model.fit(X, y).predict_survival_function(X, times=TIMES)
    assert np.abs(model.fit(X, plain).predict_survival_function(X)(TIMES) - expected).max() > 0.02
    model.set_params(fit_params={"entry_col": "start"}).fit(wide, plain)
    assert_allclose(model.predict_survival_function(wide, times=TIMES), expected, atol=1e-5)
    for output in ("pandas", "default"):
        with pytest.raises(ValueError, match=r"make_target\(time, event, entry="):
            tabular_pipeline(model).set_output(transform=output).fit(wide, plain)


def test_each_stratum_ends_with_its_own_follow_up():
    short = X["c"].to_numpy() == 1
    y = make_target(
        np.where(short, Y["time"].clip(max=8), Y["time"]), Y["event"] & ~(short & (Y["time"] > 8))
    )
    model = LifelinesSurvival(fit_params={"strata": ["c"]}).fit(X, y)
    assert_valid_curves(model.predict_survival_function(X[~short], times=[8, 20]))
    with pytest.raises(ValueError, match=r"stratum.*1.* 8"):
        model.predict_survival_function(X, times=20)
    with pytest.raises(ValueError, match="no baseline hazard"):
        model.predict(X.assign(c=2.0))


def test_strata_with_entry_are_refused():
    with pytest.raises(ValueError, match="StratifiedSurvival"):
        LifelinesSurvival(fit_params={"strata": ["stratum"]}).fit(*design("entry_strata")[:2])


@pytest.mark.parametrize(
    "formula", ["I(age > 60)", "np.log(age)", "b + age:b", "age * b + I(age**2)"]
)
def test_a_formula_behind_a_scaler_is_right_or_refused(formula):
    raw = pd.DataFrame({"age": 60 + 10 * ROWS[:, 0], "b": ROWS[:, 1]})
    model = LifelinesSurvival(fit_params={"formula": formula})
    expected = model.fit(raw, Y).predict_survival_function(raw, times=20)
    pipeline = tabular_pipeline(model).set_output(transform="pandas")
    if formula.startswith("age *"):
        assert_allclose(
            pipeline.fit(raw, Y).predict_survival_function(raw, times=20), expected, atol=1e-4
        )
    else:
        with pytest.raises(ValueError, match="depends on the unit of column"):
            pipeline.fit(raw, Y)
