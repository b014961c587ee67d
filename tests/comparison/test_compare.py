import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.svm import FastSurvivalSVM

from skinterp import KaplanMeier, RandomProjectionCox, RidgeCox, compare, make_target, metrics
from skinterp.exceptions import ModelFailedWarning
from tests._cohorts import simulate
from tests.metrics import _oracles as oracle

TIMES = [5, 10, 30]
PAIR = {"loose": RidgeCox(1), "stiff": RidgeCox(100)}


def run(models, X, y, **options):
    defaults = {"times": TIMES, "cv": 3, "baselines": False, "random_state": 0, "verbose": False}
    return compare(models, X, y, **defaults | options)


class FailsOnOneFold(RidgeCox):
    def fit(self, X, y):
        if X[:, 0].max() < 4:
            raise RuntimeError("out of luck")
        return super().fit(X, y)


class Grumbles(RidgeCox):
    def fit(self, X, y):
        warnings.warn("not there yet", ConvergenceWarning, stacklevel=1)
        return super().fit(X, y)


def test_scores_follow_from_models_fitted_without_each_fold(cohort):
    X, y = cohort
    result = run(PAIR | {"null": KaplanMeier()}, X, y, horizon=12)
    survival, risk = np.empty((len(y), 4)), np.empty(len(y))
    for test in (result.folds == label for label in range(3)):
        model = RidgeCox(1).fit(X[~test], y[~test])
        survival[test] = model.predict_survival_function(X[test], times=[*TIMES, 12])
        risk[test] = model.predict(X[test])
    assert_allclose(result.predictions["loose"], survival[:, :3])
    assert_allclose(result.horizon_risks["loose"], 1 - survival[:, 3])
    assert_allclose(result.brier["loose"], metrics.brier_score(y, survival[:, :3], TIMES))
    rows = y["time"], y["event"], np.ones(len(y))
    assert_allclose(
        result.auc["loose"], [oracle.auc(*rows, risk, t, rows, result.folds) for t in TIMES]
    )
    ibs, null = (
        metrics.integrated_brier_score(y, result.predictions[key], TIMES)
        for key in ("loose", "null")
    )
    ratio = metrics.calibration_curve(y, survival[:, 3], 12).observed_over_expected
    assert_allclose(
        result.scores.loc["loose", ["ibs", "ipa", "concordance", "observed_over_expected"]],
        [ibs, 1 - ibs / null, oracle.concordance(*rows, risk, fold=result.folds), ratio],
    )
    assert_allclose(result.intervals["estimate"], result.scores.to_numpy().ravel())


def test_baselines_take_a_raw_table_and_the_null_model_is_at_chance(gbsg2):
    result = compare({}, *gbsg2, cv=KFold(3), random_state=0, verbose=False)
    scores = result.scores
    assert scores.index.tolist() == ["Spline Cox", "Ridge Cox", "Kaplan-Meier"]
    assert scores["ibs"].is_monotonic_increasing
    assert_allclose(scores.loc["Kaplan-Meier", ["ipa", "auc", "concordance"]], [0, 0.5, 0.5])
    assert np.isnan(scores.loc["Kaplan-Meier", "calibration_slope"])
    # Ranked across folds, the same predictions look worse than chance.
    pooled = metrics.cumulative_dynamic_auc(
        gbsg2[1], -result.predictions["Kaplan-Meier"], result.times
    )
    assert pooled[1] < 0.49
    assert (result.reference, len(result.times), result.horizon) == ("Ridge Cox", 100, 646)


def test_spline_cox_finds_a_bend_beside_heavily_tied_columns():
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.normal(size=200), rng.random((200, 2)) * (rng.random((200, 2)) < [0.15, 0])]
    )
    y = make_target(rng.exponential(np.exp(-(X[:, 0] ** 2))), [True] * 200)
    contrasts = (
        run({}, X, y, times=[0.2, 1], baselines=True).against().set_index(["model", "metric"])
    )
    assert contrasts.loc[("Spline Cox", "auc"), "lower"] > 0.05


def test_contrasts_are_paired(cohort):
    result = run(PAIR | {"twin": RidgeCox(1)}, *cohort)
    contrasts = result.contrasts.set_index(["model", "reference", "metric"]).sort_index()
    gap = contrasts.loc["loose", "stiff"]
    assert_allclose(
        gap["difference"], (result.scores.loc["loose"] - result.scores.loc["stiff"])[gap.index]
    )
    unpaired = np.hypot(*(result.intervals.loc[(name, "auc"), "standard_error"] for name in PAIR))
    assert gap.loc["auc", "standard_error"] < unpaired / 2
    assert_allclose(contrasts.loc["loose", "twin"], [[0, 0, 0, 0, 1]] * 4)
    back = result.against("loose").query("model == 'stiff'").set_index("metric").loc[gap.index]
    assert_allclose(back[["difference", "lower", "upper"]], -gap[["difference", "upper", "lower"]])


def test_copies_of_a_row_in_one_group_do_not_narrow_the_intervals(cohort):
    X, y = cohort
    single = run({"cox": RidgeCox(1, ties="breslow")}, X, y)
    rows = np.repeat(np.arange(len(y)), 3)
    splits = [(single.folds[rows] != k, single.folds[rows] == k) for k in range(3)]
    model = {"cox": RidgeCox(3, ties="breslow")}
    grouped = run(model, X[rows], y[rows], cv=splits, groups=rows)
    assert_allclose(grouped.intervals, single.intervals, rtol=1e-4)
    assert_allclose(run(model, X[rows], y[rows], cv=splits).intervals, single.intervals, rtol=1e-4)
    dealt = run({"cox": RidgeCox(3)}, X[rows], y[rows], groups=rows)
    assert np.all(np.ptp(dealt.folds.reshape(-1, 3), axis=1) == 0)


def test_a_failed_model_is_named_and_the_others_are_kept(cohort):
    X, y = cohort
    X[0, 0] = 4
    broken = {"flaky": FailsOnOneFold(1), "svm": FastSurvivalSVM(), "text": "cox"}
    with pytest.warns(ModelFailedWarning) as heard:
        result = run(broken | PAIR, X, y)
    assert (
        str(heard[0].message) == "Model 'flaky' failed: RuntimeError: out of luck (in 1 of 3 folds)"
    )
    assert list(result.failures) == list(broken)
    assert "cannot give survival curves" in result.failures["svm"]
    assert_frame_equal(result.intervals, run(PAIR, X, y).intervals)
    assert "out of luck" in repr(result)
    with pytest.raises(ValueError, match=r"(?s)Every model failed.*out of luck"):
        run(broken, X, y)


def test_a_warning_of_every_fold_is_raised_once_and_kept(cohort):
    with pytest.warns(ConvergenceWarning) as heard:
        result = run({"a": Grumbles(1), "b": RidgeCox(1), "c": Grumbles(2)}, *cohort)
    assert [str(one.message) for one in heard] == ["not there yet (from 'a', 'c')"]
    assert "not there yet" in result.to_html()


def test_foreign_models_searches_and_any_form_of_y(cohort):
    X, y = cohort
    models = {
        "Ridge Cox": CoxPHSurvivalAnalysis(1),
        "search": GridSearchCV(RidgeCox(ties="breslow"), {"alpha": [1]}, cv=2),
    }
    result = run(models, X, pd.DataFrame(y)[["time", "event"]], baselines=True)
    assert_allclose(result.scores.loc["Ridge Cox"], result.scores.loc["search"], atol=1e-4)
    assert result.reference == "Ridge Cox (baseline)"
    assert not hasattr(models["search"], "best_estimator_")


def test_the_time_unit_does_not_matter(cohort):
    X, y = cohort
    years = make_target(y["time"] / 365.25, y["event"])
    assert_allclose(
        *(run(PAIR, X, outcome, times=None).intervals for outcome in (y, years)), rtol=1e-8
    )


def test_times_before_the_first_event_count_for_the_brier_score_alone(cohort):
    early, plain = run(PAIR, *cohort, times=[0, *TIMES]), run(PAIR, *cohort)
    assert early.auc.loc[0].isna().all()
    assert_allclose(early.scores["auc"], plain.scores["auc"])
    assert np.all(early.scores["ibs"] < plain.scores["ibs"])


@pytest.fixture(scope="module")
def serial():
    models = {"random": RandomProjectionCox(10, alpha=1), "cox": RidgeCox(1)}
    return models, run(models, *simulate())


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
def test_a_seed_gives_the_same_result_on_each_backend(serial, backend):
    with joblib.parallel_config(backend, n_jobs=2):
        result = pickle.loads(pickle.dumps(run(serial[0], *simulate())))
    assert_frame_equal(result.intervals, serial[1].intervals)
    assert repr(result) == repr(serial[1])


def test_the_progress_bar_counts_fits_unless_silenced(cohort, capsys):
    run(PAIR, *cohort, verbose=True)
    assert "/9 " in capsys.readouterr().err
    run(PAIR, *cohort)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [RidgeCox()]}, "dict from names to models"),
        ({"models": {}}, "nothing to compare"),
        ({"times": [5, 1e4]}, "times holds 10000.*last usable time"),
        ({"horizon": 1e4}, "horizon holds 10000.*last usable time"),
        ({"cv": LeaveOneOut()}, "fewer, larger folds"),
        ({"X": np.ones((7, 2))}, "X has 7 rows"),
        ({"y": make_target(np.arange(120), np.zeros(120, bool))}, "no event"),
        ({"y": make_target(np.arange(120), np.arange(120) == 3)}, "One fold holds every event"),
    ],
)
def test_bad_input_is_refused_before_fitting(cohort, options, message):
    with pytest.raises(ValueError, match=message):
        run(**{"models": PAIR, "X": cohort[0], "y": cohort[1]} | options)


def test_the_folds_models_are_kept_on_request(cohort):
    X, y = cohort
    result = run(PAIR, X, y, baselines=True, return_estimators=True)
    assert list(result.estimators) == list(result.scores.index)[:-1]
    for name, models in result.estimators.items():
        assert len(models) == 3
        for fold, model in enumerate(models):
            rows = result.folds == fold
            found = model.predict_survival_function(X[rows], times=TIMES)
            assert_allclose(found, result.predictions[name][rows])
    assert run(PAIR, X, y).estimators is None
