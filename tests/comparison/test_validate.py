import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from skinterp import (
    CauseSpecific,
    FineGray,
    ParametricSurvival,
    RidgeCox,
    SurvivalCurves,
    compare,
    make_target,
    metrics,
    tabular_pipeline,
    validate,
)
from skinterp.exceptions import DataError, EvaluationWindowWarning
from tests import _reference as reference
from tests._cohorts import simulate
from tests.metrics._oracles import exponential_cohort

TIMES = [5, 10, 30]
AT_HORIZON = [
    *["brier", "ipa", "auc", "concordance_ipcw", "observed_over_expected"],
    *["calibration_slope", "hazard_slope", "ici", "e50", "e90"],
]


@pytest.fixture(scope="module")
def model():
    return RidgeCox(1).fit(*simulate(200, seed=1))


def risks_of(model, X, time=30):
    return 1 - model.predict_survival_function(X, times=[time])[:, 0]


@pytest.mark.parametrize("kind", ["single", "competing"])
def test_published_risks_give_the_values_of_r(kind):
    rows, expected = reference.table("external"), reference.EXPECTED["external"][kind]
    y, risks = make_target(rows["time"], rows["event"]), rows["risk_any"]
    if kind == "competing":
        y = make_target(rows["time"], rows["cause"], causes=[1, 2], censored_value=0)
        risks = rows["risk_cause1"]
    result = validate(risks, None, y, horizon=12)
    hazard = expected["hazard"]["efron"]
    assert_allclose(
        result.at_horizon.loc["Model", "estimate"][AT_HORIZON[4:]],
        [expected["ratio"], expected["logistic"]["slope"]]
        + [hazard[key] for key in ("slope", "ici", "e50", "e90")],
        atol=1e-6,
    )
    assert result.study["risk_by_horizon"] == pytest.approx(expected["observed"])
    assert result.reference == {"single": "Kaplan-Meier", "competing": "Aalen-Johansen"}[kind]


def test_errors_and_paired_contrasts_are_those_of_r():
    rows, expected = reference.table("cohort"), reference.EXPECTED["score"]
    horizon = reference.EXPECTED["meta"]["score_times"][0]
    y = reference.design("plain", causes=True)[1]
    result = validate({key: rows[f"{key}_{horizon}"] for key in "ba"}, None, y, horizon=horizon)
    gaps = result.against(at_horizon=True).set_index(["model", "metric"])
    for metric in ("brier", "auc"):
        for ours, theirs in (
            (result.at_horizon.loc[("a", metric), ["estimate", "standard_error"]], expected["a"]),
            (gaps.loc[("b", metric), ["difference", "standard_error"]], expected["b_minus_a"]),
        ):
            wanted = [theirs[metric][key][0] for key in ("estimate", "se_exact")]
            assert_allclose(ours.astype(float), wanted, atol=1e-6)
    ipa = result.at_horizon.loc[("a", "ipa"), ["estimate", "standard_error"]]
    assert_allclose(
        ipa, [expected["a"]["ipa"][key][0] for key in ("estimate", "se_exact")], atol=1e-6
    )


def test_a_model_its_curves_and_its_risks_agree(model, cohort):
    X, y = cohort
    curves = model.predict_survival_function(X)
    forms = {"model": model, "curves": curves, "risks": risks_of(model, X).tolist()}
    result = pickle.loads(pickle.dumps(validate(forms, X, y, times=TIMES, horizon=30)))
    assert result.at_horizon.loc["model"].index.tolist() == AT_HORIZON
    for name in ("curves", "risks"):
        assert_frame_equal(result.at_horizon.loc[name], result.at_horizon.loc["model"])
    assert_frame_equal(result.intervals.loc["curves"], result.intervals.loc["model"])
    assert_allclose(result.brier["model"], metrics.brier_score(y, curves, TIMES))
    assert_allclose(result.scores["concordance"][:3], model.score(X, y))
    assert result.scores.loc["risks", ["ibs", "ipa", "auc"]].isna().all()
    assert list(result.brier) == list(result.predictions) == ["model", "curves", "Kaplan-Meier"]
    assert result.reference == "risks"
    null = result.at_horizon.loc["Kaplan-Meier"].loc[["ipa", "auc", "observed_over_expected"]]
    assert_allclose(null, [[0, 0, 0, 0], [0.5, 0.5, 0.5, 0], [1, 1, 1, 0]], atol=1e-12)
    assert_allclose(result.at_horizon.loc["Kaplan-Meier"].loc["ici":], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "factor", "unit"),
    [
        (RidgeCox(1), 365, "days"),
        (ParametricSurvival("weibull"), 365, "days"),
        (ParametricSurvival("weibull"), 1 / 365, "years"),
    ],
)
def test_a_model_of_another_unit_of_time_is_refused(estimator, factor, unit, cohort):
    X, y = simulate(200, seed=1)
    fitted = estimator.fit(X, make_target(factor * y["time"], y["event"]))
    X, y = cohort
    message = f"Model 'old' expects.*unit of time differs.*fitted in {unit}"
    for model in (fitted, fitted.predict_survival_function(X)):
        with pytest.raises(DataError, match=message):
            validate({"old": model}, X, y, horizon=30)
    with pytest.raises(DataError, match=message):
        compare({"old": FrozenEstimator(fitted)}, X, y, horizon=30, baselines=False)
    assert "Model" in validate(risks_of(fitted, X), None, y, horizon=30).scores.index


@pytest.mark.parametrize(("n_events", "share"), [(9, 0.001), (10, 0.011)])
def test_few_events_or_a_lesser_miss_do_not_prove_another_unit(n_events, share):
    y = make_target(np.arange(1, 101), np.arange(100) < n_events)
    survival = np.full((100, 1), 1 - share * n_events / 100)
    result = validate(SurvivalCurves([50], survival), None, y, times=[50])
    assert result.scores.loc["Model", "observed_over_expected"] == pytest.approx(1 / share)


def test_weights_count_as_copies_and_a_weight_of_zero_drops_the_row(model, cohort):
    X, y = cohort
    weight = np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), weight)
    weighted = validate(model, X, y, times=TIMES, sample_weight=weight)
    copied = validate(model, X[rows], y[rows], times=TIMES, groups=rows)
    assert_frame_equal(weighted.intervals, copied.intervals)
    shares = pd.IndexSlice["Model", AT_HORIZON[:6]]
    assert_frame_equal(weighted.at_horizon.loc[shares, :], copied.at_horizon.loc[shares, :])
    assert weighted.study["n_subjects"] == copied.study["n_groups"] == 80


@pytest.mark.filterwarnings("ignore:These are training rows")
def test_each_cause_is_judged_by_its_own_incidence():
    X, y, _ = reference.design("plain", causes=True)
    both, second = CauseSpecific(RidgeCox(1)).fit(X, y), FineGray(RidgeCox(1), cause=2).fit(X, y)
    result = validate({"both": both, "second": second}, X, y, horizon=12)
    assert result.cause == "2"
    assert_allclose(
        result.horizon_risks["both"], both.predict_survival_function(X).incidence([12], 2)[:, 0]
    )
    assert_allclose(result.scores["observed_over_expected"], 1, atol=0.06)
    assert result.study["n_events"] == y["cause:2"].sum()
    assert "of cause '2'" in repr(result)
    assert validate(both, X, y, horizon=12).cause == "1"
    assert validate(second.predict_survival_function(X), None, y, horizon=12).cause == "2"
    with pytest.raises(ValueError, match="cause"):
        validate(second, X, y, horizon=12, cause=1)


@pytest.mark.filterwarnings("ignore:These are training rows")
def test_a_model_on_the_age_scale_stands_beside_a_published_score():
    rng = np.random.default_rng(0)
    age, x = rng.uniform(40, 70, 600), rng.normal(size=600)
    # Gompertz's law: the hazard doubles every seven years of age.
    rate = 0.002 * np.exp(0.1 * (age - 40) + 0.7 * x)
    years, followed = 10 * np.log1p(rng.exponential(size=600) * 0.1 / rate), rng.uniform(5, 25, 600)
    seen, died = np.minimum(years, followed), years <= followed
    y = make_target(age + seen, died, entry=age)
    fitted, true = RidgeCox(0.1).fit(x[:, None], y), -np.expm1(-rate * np.expm1(1) / 0.1)
    result = validate(
        {"age scale": fitted, "score": true}, x[:, None], y, horizon=10, times=[5, 10]
    )
    assert np.abs(result.horizon_risks["age scale"] - true).mean() < 0.03
    on_study_time = validate({"score": true}, None, make_target(seen, died), horizon=10)
    assert_frame_equal(result.at_horizon.loc["score"], on_study_time.at_horizon.loc["score"])
    assert result.at_horizon.loc[("Kaplan-Meier", "auc"), "estimate"] == pytest.approx(0.5)
    assert "count from each subject's entry" in repr(result)


def test_risks_in_another_order_are_refused(model, cohort):
    table, risks = pd.DataFrame(cohort[1]), pd.Series(risks_of(model, cohort[0]))
    with pytest.raises(DataError, match="different orders"):
        validate(risks[::-1], None, table, horizon=30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": {}}, "one model, or a dict"),
        ({"models": [RidgeCox()]}, "Name several models in a dict"),
        ({"models": np.full((120, 3), 0.5)}, "1-D array of risks"),
        ({"models": RidgeCox()}, "X is None"),
        ({"horizon": None}, "say by which time"),
        ({"models": np.linspace(0, 100, 120)}, "between 0 and 1"),
        ({"models": np.full(7, 0.5)}, "a row per row of y"),
        ({"models": SurvivalCurves([50], [[0.5]])}, "has 1 rows"),
        ({"X": np.ones((7, 2))}, "X has 7 rows"),
        ({"horizon": 1e4}, "last usable time"),
        ({"cause": "death"}, "one kind of event"),
        ({"y": reference.design("intervals")[1]}, "one row per subject"),
    ],
)
def test_bad_input_is_refused(cohort, options, message):
    arguments = {"models": np.linspace(0.1, 0.9, 120), "X": None, "y": cohort[1], "horizon": 30}
    with pytest.raises(ValueError, match=message):
        validate(**arguments | options)


def test_nothing_is_fitted(cohort):
    with pytest.raises(NotFittedError, match="Raised by model 'new'"):
        validate({"new": RidgeCox()}, *cohort)


def test_other_units_of_time_are_refused_or_draw_a_warning(model, cohort):
    X, y = cohort
    for call in (
        lambda: validate(model, X, y, horizon=0.1),
        lambda: compare({}, X, y, times=[0.1, 0.5]),
        lambda: metrics.brier_score(y, model.predict_survival_function(X), 0.1),
        lambda: metrics.calibration_curve(y, model.predict_survival_function(X), 0.1),
    ):
        with pytest.raises(DataError, match=r"No event in y precedes .* the first is at 1\."):
            call()
    time = y["time"].copy()
    time[y["event"].argmax()] = 0.05
    with pytest.warns(EvaluationWindowWarning, match=f"all but 1 of the {y['event'].sum()} events"):
        validate(model, X, make_target(time, y["event"]), horizon=0.1)


@pytest.mark.filterwarnings("ignore:These are training rows")
def test_cox_has_a_hazard_slope_of_one_on_its_own_rows_though_risks_round_to_one():
    rng = np.random.default_rng(0)
    X = 1.5 * rng.normal(size=(300, 1))
    time = rng.exponential(np.exp(-X[:, 0]))
    y = make_target(time.clip(max=3), time <= 3)
    result = validate(RidgeCox(0).fit(X, y), X, y, horizon=3)
    assert result.horizon_risks["Model"].max() == 1
    for table in (result.at_horizon, result.by(np.zeros(300)).loc[0.0]):
        assert table.loc[("Model", "hazard_slope"), "estimate"] == pytest.approx(1, abs=1e-5)
    rounded = validate(result.horizon_risks["Model"], None, y, horizon=3).at_horizon
    assert rounded.loc[("Model", "hazard_slope"), "estimate"] == pytest.approx(1, abs=0.02)


def test_the_distances_of_true_risks_may_be_zero_and_those_of_wrong_ones_not():
    y, hazard = exponential_cohort(0, 1000)
    models = {"true": -np.expm1(-hazard), "low": -np.expm1(-0.6 * hazard)}
    result = validate(models, None, y, horizon=1)
    for table in (result.at_horizon, result.by(np.arange(1000) % 5).loc["pooled"]):
        lower = table["lower"].unstack()[["ici", "e50", "e90"]]
        assert (lower.loc["true"] == 0).all()
        assert (lower.loc["low"] > 0.03).all()


def test_groups_of_the_outcome_cluster_the_errors_also_across_subgroups(model, cohort):
    (X, y), rows = cohort, np.tile(np.arange(120), 5)
    whole = validate(model, X, y, horizon=30).at_horizon.loc["Model"][:6]
    grouped = make_target(y["time"][rows], y["event"][rows], group=[f"P{i}" for i in rows])
    result = validate(risks_of(model, X)[rows], None, grouped, horizon=30)
    pooled = result.by(np.arange(600) // 120).loc[("pooled", "Model")][:6]
    assert_allclose(result.at_horizon.loc["Model"][:6], whole)
    assert_allclose(pooled[whole.columns][1:], whole[1:])
    assert result.y["group"][1] == "P1"


def test_survival_passed_as_a_risk_is_refused_and_a_bad_model_is_scored(gbsg2):
    X, y = gbsg2
    fitted = tabular_pipeline(RidgeCox(1)).fit(X[::2], y[::2])
    survival, y = fitted.predict_survival_function(X[1::2], times=[730, 1825]), y[1::2]
    for column, horizon in zip(survival.T, (730, 1825), strict=True):
        with pytest.raises(DataError, match="Model 'Model' holds survival"):
            validate(column, None, y, horizon=horizon)
        with pytest.raises(DataError, match="risk holds survival"):
            metrics.cumulative_dynamic_auc(y, column, horizon)
        with pytest.raises(DataError, match="survival holds risks"):
            metrics.brier_score(y, 1 - column, horizon)
    risk, noise = 1 - survival[:, 0], np.random.default_rng(0).random(343)
    bad = {"high": risk**0.2, "flat": 0 * risk + 0.8, "noise": noise, "backwards": (1 - risk) / 3}
    bad["meant"] = SurvivalCurves([730], risk[:, None])
    ipa = validate(bad, None, y, times=730, horizon=730).at_horizon["estimate"].unstack()["ipa"]
    assert (ipa[list(bad)] < 0).all()
