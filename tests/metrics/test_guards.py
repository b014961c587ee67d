"""Follow-up cut at the scored time, round-off, and predictions that are probably misread."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis

from skinterp import (
    ClassifierSurvival,
    InterpolatedSurvival,
    KaplanMeier,
    RidgeCox,
    StratifiedSurvival,
    SurvivalCurves,
    make_target,
    metrics,
    validate,
)
from skinterp._checks import check_outcome
from skinterp.exceptions import DataError, EvaluationWindowWarning
from skinterp.metrics import make_survival_scorer
from skinterp.metrics._calibration import calibration_groups
from skinterp.metrics._evaluation import AT_HORIZON, Evaluation, plan_evaluation
from tests.metrics._oracles import exponential_cohort


def cut(y, end):
    return make_target(np.minimum(y["time"], end), y["event"] & (y["time"] <= end))


def at_time(y, survival, time):
    return np.hstack(
        [
            metrics.brier_score(y, survival, time),
            metrics.integrated_brier_score(y, survival, time),
            metrics.cumulative_dynamic_auc(y, -survival, time)[1],
            metrics.concordance_index_ipcw(y, -survival, tau=time),
            *metrics.calibration_curve(y, survival, time, n_bins=3),
            metrics.net_benefit(y, survival, time, thresholds=[0.4])["model"],
            [
                s.value
                for s in plan_evaluation(check_outcome(y), None, time)
                .assess_horizon(1 - survival)
                .values()
            ],
        ]
    )


def test_without_other_censoring_a_cut_gives_the_plain_mean_square():
    y, survival = make_target([1, 5, 5, 5, 3], [1, 1, 0, 0, 1]), np.array([0.2, 0.4, 0.9, 0.7, 0.5])
    assert_allclose(metrics.brier_score(y, survival, 5), np.mean((survival - [0, 0, 1, 1, 0]) ** 2))
    with pytest.raises(ValueError, match=r"ends at 5; the last usable time is 3.*ask for exactly"):
        metrics.brier_score(y, survival, 6)
    with pytest.raises(ValueError, match=r"ends at 5; the last usable time is 5\.$"):
        metrics.brier_score(y, np.ones((5, 2)), [5, 6])


@pytest.mark.parametrize("end", [1.0, 64.4 - 63.4, 0.3 / 0.1 - 2])
def test_cutting_follow_up_at_the_scored_time_changes_no_score(end):
    y, hazard = exponential_cohort(0, 300)
    survival = np.exp(-hazard)
    assert_allclose(at_time(cut(y, end), survival, 1), at_time(y, survival, 1))
    expected = metrics.brier_score(y, survival, 1)
    for scored, train in [(cut(y, end), y), (y, cut(y, end)), (cut(y, end), cut(y, end))]:
        assert_allclose(metrics.brier_score(scored, survival, 1, y_train=train), expected)


def test_a_cut_is_reached_by_scorers_and_leaves_default_windows_alone():
    y, hazard = exponential_cohort(0, 300)
    X, short = np.log(hazard)[:, None], cut(y, 1)
    model = RidgeCox(1).fit(X, y)
    for name in ("neg_integrated_brier", "cumulative_auc", "concordance_ipcw"):
        scorer = make_survival_scorer(name, times=[0.5, 1])
        assert_allclose(scorer(model, X, short), scorer(model, X, y))
    coarse = check_outcome(make_target(np.ceil(short["time"] * 2), short["event"]))
    assert plan_evaluation(coarse, None, 2).times.tolist() == [1]


@pytest.mark.parametrize("unit", [1, 365.25, 1e-6])
def test_times_that_miss_the_scored_time_by_round_off_are_at_it(unit):
    y, hazard = exponential_cohort(1, 200)
    tenths, start = np.ceil(y["time"] * 10), np.random.default_rng(0).integers(400, 900, 200)
    noisy = make_target(((start + tenths) / 10 - start / 10) * unit, y["event"])
    exact, survival = make_target(tenths, y["event"]), np.exp(-hazard)
    for asked in (0.3, 0.1 + 0.2, 0.3 - 1e-13):
        assert_allclose(at_time(noisy, survival, asked * unit), at_time(exact, survival, 3))


@pytest.mark.parametrize("time", [0.1, 0.65, 2.5])
def test_risks_passed_as_survival_are_refused(time):
    y, hazard = exponential_cohort(2, 300)
    risk = -np.expm1(-hazard * time)
    for metric in (metrics.brier_score, metrics.calibration_curve, metrics.net_benefit):
        with pytest.raises(DataError, match="survival holds risks"):
            metric(y, risk, time)
        # Poor predictions are not reversed ones.
        for survival in (1 - risk, (1 - risk) ** 2, np.random.default_rng(0).random(300)):
            metric(y, survival, time)
    with pytest.raises(DataError, match="score holds survival"):
        plan_evaluation(check_outcome(y), None, time).read_risks(1 - risk, "score")


def test_rows_that_run_the_wrong_way_in_time_are_refused():
    y, risk = make_target([1, 2, 5], [1, 1, 0]), np.array([[0.6, 0.4], [0.5, 0.1], [0.2, 0.2]])
    with pytest.raises(DataError, match="2 of its 3 rows rise with time"):
        metrics.integrated_brier_score(y, risk, [3, 1])
    with pytest.raises(DataError, match="2 of its 3 rows fall with time"):
        metrics.cumulative_dynamic_auc(y, 1 - risk, [3, 1])


def test_a_score_past_the_end_of_the_curves_is_refused_and_a_scorer_narrows():
    y, hazard = exponential_cohort(3, 400)
    X = np.log(hazard)[:, None]
    model = RidgeCox(1).fit(X, cut(y, 0.5))
    curves = model.predict_survival_function(X)
    for call in (
        lambda: metrics.brier_score(y, curves, 2),
        lambda: metrics.cumulative_dynamic_auc(y, curves, 2),
        lambda: metrics.calibration_curve(y, curves, 2),
        lambda: metrics.net_benefit(y, curves, 2),
        lambda: metrics.integrated_brier_score(make_target(365 * y["time"], y["event"]), curves),
        lambda: validate(curves, None, y, times=2),
    ):
        with pytest.raises(DataError, match=r"which is 0\.5,.*ParametricSurvival"):
            call()
    for call in (
        lambda: metrics.integrated_brier_score(y, curves),
        lambda: validate(curves, None, y, censoring="marginal"),
        lambda: make_survival_scorer("neg_integrated_brier", times=2)(model, X, y),
    ):
        with pytest.warns(EvaluationWindowWarning, match=r"narrowed to end at 0\.5"):
            found = call()
    assert_allclose(-found, metrics.brier_score(y, curves, 0.5))
    assert_allclose(*(metrics.d_calibration(one, curves).histogram for one in (y, cut(y, 0.5))))
    metrics.brier_score(y, curves, 0.51)
    metrics.brier_score(y, curves.with_method("pwe", extrapolation="exponential"), 2)
    metrics.brier_score(y, SurvivalCurves([0.5], np.zeros((400, 1))), 2)


@pytest.mark.parametrize(
    "model", [InterpolatedSurvival(RidgeCox(1)), ClassifierSurvival(LogisticRegression())]
)
def test_a_search_does_not_favour_the_anchors_that_end_first(model):
    y, hazard = exponential_cohort(3, 400)
    grid = {"anchors": [[0.05, 0.1], [0.05, 0.1, 0.3, 1, 3]]}
    scorer = make_survival_scorer("neg_integrated_brier", times=np.linspace(0.05, 2, 20))
    with pytest.warns(EvaluationWindowWarning, match=r"anchors end at 0\.1, .* held from there"):
        search = GridSearchCV(model, grid, scoring=scorer, cv=2).fit(np.log(hazard)[:, None], y)
    assert search.best_index_ == 1


@pytest.mark.parametrize("entry", [None, [0, 1, 0, 1]])
def test_a_scorer_holds_the_last_value_where_only_its_rows_are_followed(entry):
    X, y = np.zeros((4, 1)), make_target([2, 3, 9, 10], [1, 1, 0, 0], entry=entry)
    model = KaplanMeier().fit(X, make_target([1, 2, 4, 5], [1, 1, 0, 0]))
    with pytest.raises(DataError, match="which is 5,"):
        metrics.brier_score(y, model.predict_survival_function(X), 8)
    held = model.predict_survival_function(X).with_method("step_fwd", extrapolation="hold")
    found = make_survival_scorer("neg_integrated_brier", times=8)(model, X, y)
    assert_allclose(-found, metrics.brier_score(y, held, 8))


def test_the_oldest_few_rows_are_held_and_counted():
    entry = np.arange(100.0)
    y = make_target(entry + np.tile([1, 20], 50), np.tile([1, 0], 50), entry=entry)
    curves = SurvivalCurves([101], np.full((100, 1), 0.5), method="pwe")
    with pytest.warns(EvaluationWindowWarning, match=r"3 row\(s\) of y pass the end"):
        metrics.brier_score(y, curves, 5)
    with pytest.raises(DataError, match=r"8 of the 100 rows .* at most 5%"):
        metrics.brier_score(y, curves, 10)


def test_a_short_stratum_is_refused_by_name_and_narrows_a_scorer():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400), "site": np.tile(["long", "short"], 200)})
    time, end = rng.exponential(5 * np.exp(-X["x"])), np.tile([10, 2], 200)
    y = make_target(np.minimum(time, end), time <= end)
    model = StratifiedSurvival(RidgeCox(1), by="site").fit(X, y)
    with pytest.raises(DataError, match="stratum 'short'"):
        metrics.brier_score(y, model.predict_survival_function(X), 5)
    with pytest.warns(EvaluationWindowWarning, match="narrowed to end at 2"):
        make_survival_scorer("cumulative_auc", times=[1, 5])(model, X, y)


@pytest.mark.parametrize("method", ["step_fwd", "pwe"])
def test_true_curves_are_d_calibrated_on_whole_years(method):
    rng = np.random.default_rng(0)
    hazard, years = 0.3 * np.exp(rng.normal(size=3000)), np.arange(1, 9)
    time, lost = np.ceil(rng.exponential(1 / hazard)), rng.integers(1, 9, 3000)
    y = make_target(np.minimum(time, lost), time <= lost)
    true, high = (
        SurvivalCurves(years, np.exp(-np.outer(factor * hazard, years)), method=method)
        for factor in (1, 1.3)
    )
    assert metrics.d_calibration(y, true).pvalue > 0.2
    assert metrics.d_calibration(y, high).pvalue < 1e-6
    sampled = rng.uniform(0.5, 2, 3000) * [[1], [1000]]
    assert_allclose(*(metrics.d_calibration(y, high, sample_weight=w).statistic for w in sampled))


@pytest.mark.parametrize("time", [[6], np.array([6.0]), pd.Series([6], index=[3])])
def test_a_horizon_may_come_in_a_sequence_of_one(time):
    y, survival = make_target([64.4 - 59.4, 65.1 - 60.1, 10, 10], [1, 0, 0, 0]), np.full(4, 0.7)
    assert_allclose(metrics.calibration_curve(y, survival, time).observed, 0.25)
    assert_allclose(metrics.net_benefit(y, survival, time, thresholds=[0]), 0.25)


def test_training_rows_that_end_in_an_event_are_no_cut():
    y, train = make_target([1, 3, 5], [1, 0, 0]), make_target([1, 2, 3], [1, 0, 1])
    found = metrics.brier_score(y, [0.2, 0.6, 0.9], 3, y_train=train)
    assert_allclose(found, (0.2**2 + 2 * 0.1**2) / 3)


def test_the_same_row_labels_in_another_order_warn():
    y, hazard = exponential_cohort(5, 60)
    X, table = pd.DataFrame({"x": np.log(hazard)}), pd.DataFrame(y)
    model, turned = RidgeCox(1).fit(X, y), np.arange(60)[::-1]
    curves, weight = model.predict_survival_function(X), pd.Series(1.0, X.index)
    for call in (
        lambda y, w: metrics.concordance_index(y, X["x"], sample_weight=w),
        lambda y, w: metrics.brier_score(y, curves, 1, sample_weight=w),
        lambda y, w: metrics.d_calibration(y, curves, sample_weight=w),
        lambda y, w: make_survival_scorer("cumulative_auc")(model, X, y, w),
    ):
        call(table, weight)
        with pytest.raises(DataError, match=r"different orders \(60 of 60.*y\.loc"):
            call(table.set_axis(turned), None)
        with pytest.raises(DataError, match=r"sample_weight\.loc"):
            call(y, weight.set_axis(turned))


def test_folds_that_outlast_their_training_rows_are_quiet():
    y, hazard = exponential_cohort(4, 30)
    y = np.sort(make_target(y["time"] ** 2, np.ones(30, bool)), order="time")
    scorer, X = make_survival_scorer("neg_integrated_brier"), hazard[:, None]
    done = cross_validate(RidgeCox(1), X, y, scoring=scorer, cv=KFold(6), error_score="raise")
    assert np.isfinite(done["test_score"]).all()


@pytest.mark.parametrize(
    "model",
    [
        CoxnetSurvivalAnalysis(alphas=[0.01]),
        RandomSurvivalForest(5, low_memory=True, random_state=0),
        GradientBoostingSurvivalAnalysis(loss="ipcwls", n_estimators=20, random_state=0),
    ],
)
def test_the_auc_scorer_ranks_by_predict_where_curves_are_switched_off(cohort, model):
    model.fit(*cohort)
    assert make_survival_scorer("cumulative_auc")(model, *cohort) > 0.65


@pytest.mark.parametrize(
    ("time", "event", "risk", "defined", "reason"),
    [
        ([1, 2, 3], [1, 0, 0], [0.1, 0.2, 0.3], [], "follow-up ends before the horizon"),
        ([1, 7, 8], [0, 1, 0], [0.1, 0.2, 0.3], ["brier"], "no event by the horizon"),
        ([1, 7, 8], [1, 1, 0], [0.3, 0.2, 0.1], AT_HORIZON[:5], "separate the cases"),
        ([1, 7, 8], [1, 1, 0], [0.3] * 3, AT_HORIZON[:5] + AT_HORIZON[7:], "all equal"),
        ([1], [1], [0.3], AT_HORIZON[:1] + AT_HORIZON[4:5] + AT_HORIZON[7:], "no pair"),
    ],
)
def test_a_score_that_the_rows_cannot_give_is_blank_with_a_reason(
    time, event, risk, defined, reason
):
    evaluation = Evaluation(check_outcome(make_target(time, event)), np.empty(0), 5.0)
    scores = evaluation.assess_horizon(np.array(risk))
    assert [name for name, score in scores.items() if np.isfinite(score.value)] == list(defined)
    assert all((score.reason is None) == (name in defined) for name, score in scores.items())
    assert any(reason in (score.reason or "") for score in scores.values())


def test_any_small_subgroup_is_scored_without_an_error_or_a_warning():
    rng = np.random.default_rng(0)
    y = make_target(rng.integers(0, 6, 60), rng.integers(0, 3, 60), causes=[1, 2])
    whole = plan_evaluation(check_outcome(y), [1, 2], 3, weight=rng.choice([0, 0.5, 2], 60))
    prediction = whole.null()._replace(horizon_risk=rng.choice([0, 0.2, 0.3, 0.6, 1], 60))
    for size in [1, 2, 3, 5, 8, 15] * 12:
        rows = rng.choice(60, size, replace=False)
        part, said, fold = whole.take(rows), prediction.take(rows), rng.integers(0, 2, size)
        for score in [
            *part.assess(said, fold).scores.values(),
            *part.assess_horizon(said.horizon_risk, fold).values(),
        ]:
            assert (
                (score.reason is None)
                == np.isfinite(score.value)
                == np.isfinite(score.influence).all()
            )


def test_limits_of_an_observed_risk_are_greenwoods_or_the_jackknifes():
    time, cause = np.array([1, 2, 2, 2, 3, 4, 5, 6]), np.array([1, 1, 2, 0, 2, 1, 0, 0])
    for y in (make_target(time, cause, causes=[1, 2]), make_target(time, cause > 0)):
        evaluation = plan_evaluation(check_outcome(y), None, 4)
        risk, influence, *_ = evaluation.assess_horizon(np.ones(8))["observed_over_expected"]
        limits = calibration_groups(evaluation.follow_up, np.ones(8), np.ones(8), 4, 1)[2][0]
        hazard = -np.log1p(-risk)
        steps = np.array([-1.959964, 1.959964]) * np.linalg.norm(influence) / (1 - risk) / hazard
        assert_allclose(limits, -np.expm1(-hazard * np.exp(steps)), rtol=1e-6)
