"""Hand-computed cases, invariances, a simulated truth, and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sksurv.datasets import load_gbsg2
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import CumulativeHazards, SurvivalCurves, make_target, metrics
from tests.metrics._oracles import exponential_cohort

Y = make_target([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
HALF = SurvivalCurves([1, 4], np.full((5, 2), 0.5))


def exponential_curves(hazard, unit=1.0):
    knots = np.linspace(0.1, 4, 40)
    return SurvivalCurves(knots * unit, np.exp(-hazard[:, None] * knots), method="pwe")


def every_metric(y, curves, unit=1.0, **weights):
    times = np.array([0.5, 1, 2]) * unit
    return np.hstack(
        [
            metrics.concordance_index(y, curves, **weights),
            metrics.concordance_index_ipcw(y, curves, **weights),
            metrics.brier_score(y, curves, times, **weights),
            metrics.integrated_brier_score(y, curves, **weights),
            *metrics.cumulative_dynamic_auc(y, curves, times, **weights),
            *metrics.calibration_curve(y, curves, unit, n_bins=4, **weights),
            *metrics.d_calibration(y, curves, **weights),
            metrics.net_benefit(y, curves, unit, thresholds=[0.3, 0.6], **weights)["model"],
        ]
    )


def test_concordance_by_hand():
    assert metrics.concordance_index(Y, [5, 1, 4, 3, 2]) == 0.625
    assert_allclose(metrics.concordance_index_ipcw(Y, [5, 1, 4, 3, 2]), 6.25 / 9.25)


def test_only_the_censoring_weights_that_a_horizon_needs_are_used():
    train, y = make_target([1, 2, 3, 4], [1, 0, 1, 1]), make_target([1, 3, 9], [1, 1, 1])
    assert_allclose(metrics.brier_score(y, np.full((3, 1), 0.5), [2.5], y_train=train), 1 / 3)
    y = make_target([1, 2, 3, 3], [1, 1, 1, 0])
    assert metrics.cumulative_dynamic_auc(y, [4, 3, 2, 1], 1.5) == ([1], 1)


def test_curves_given_as_risks_are_turned_round():
    y, hazard = exponential_cohort(0, 200)
    curves = exponential_curves(hazard)
    for metric in (metrics.concordance_index, metrics.concordance_index_ipcw):
        assert metric(y, curves) == metric(y, hazard) > 0.5
    auc = metrics.cumulative_dynamic_auc
    assert_allclose(auc(y, curves, [1, 2])[0], auc(y, hazard, [1, 2])[0])


def test_step_functions_of_scikit_survival_are_curves():
    y, hazard = exponential_cohort(0, 60)
    X = np.log(hazard)[:, None]
    functions = CoxPHSurvivalAnalysis().fit(X, y).predict_survival_function(X)
    values = np.array([function([0.5, 1]) for function in functions])
    assert_allclose(
        metrics.brier_score(y, functions, [0.5, 1]), metrics.brier_score(y, values, [0.5, 1])
    )
    assert metrics.concordance_index(y, functions) == metrics.concordance_index(y, hazard)


def test_risks_tie_by_rounding_but_not_by_being_small():
    y = make_target([1, 2], [1, 1])
    assert metrics.concordance_index(y, [0.1 + 0.2, 0.3]) == 0.5
    assert metrics.concordance_index(y, [2e-30, 1e-30]) == 1
    assert metrics.concordance_index(y, [-np.inf, -np.inf]) == 0.5
    assert metrics.concordance_index(y, [np.inf, 0]) == 1


def test_weights_equal_repeated_rows_in_any_order():
    y, hazard = exponential_cohort(1, 150)
    rng = np.random.default_rng(0)
    weight = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weight))
    curves = exponential_curves(hazard)
    assert_allclose(
        every_metric(y, curves, sample_weight=weight), every_metric(y[rows], curves[rows])
    )


@pytest.mark.parametrize("unit", [1 / 365.25, 7, 1e-9])
def test_the_time_unit_does_not_matter(unit):
    y, hazard = exponential_cohort(2, 300)
    time = np.ceil(y["time"] * 20) / 20
    scores = [
        every_metric(make_target(time * u, y["event"]), exponential_curves(hazard, u), u)
        for u in (1, unit)
    ]
    assert_allclose(*scores, rtol=1e-9)


def test_default_window_runs_between_percentiles_of_event_times():
    y, hazard = exponential_cohort(3, 123)
    curves = exponential_curves(hazard)
    times = np.linspace(*np.percentile(y["time"][y["event"]], [10, 90]), 100)
    expected = metrics.integrated_brier_score(y, curves, times)
    assert_allclose(metrics.integrated_brier_score(y, curves), expected, rtol=1e-12)
    assert_allclose(metrics.integrated_brier_score(y, curves, sample_weight=1 / 123), expected)


def test_a_window_without_width_gives_the_score_at_that_time():
    y, curves = make_target([2, 2, 5], [1, 1, 0]), SurvivalCurves([2], [[0.1], [0.3], [0.6]])
    assert_allclose(metrics.integrated_brier_score(y, curves), (0.01 + 0.09 + 0.16) / 3)


def test_the_truth_wins_and_is_calibrated_and_distorted_copies_are_flagged():
    y, hazard = exponential_cohort(4, 8000)
    true = exponential_curves(hazard)
    odds = logit(np.clip(true.values, 1e-12, 1))
    extreme, timid = (SurvivalCurves(true.times, expit(odds * k), method="pwe") for k in (2, 0.5))
    gloomy = exponential_curves(hazard * 1.5)
    calibration = metrics.calibration_curve(y, true, 1)
    assert_allclose([calibration.slope, calibration.observed_over_expected], 1, atol=0.06)
    assert_allclose(calibration.observed, calibration.predicted, atol=0.05)
    assert metrics.d_calibration(y, true).pvalue > 0.05
    for distorted in (extreme, timid, gloomy):
        assert metrics.integrated_brier_score(y, true) < metrics.integrated_brier_score(
            y, distorted
        )
        assert metrics.d_calibration(y, distorted).pvalue < 1e-6
    assert_allclose(metrics.calibration_curve(y, extreme, 1).slope, 0.5, atol=0.05)
    assert_allclose(metrics.calibration_curve(y, timid, 1).slope, 2, atol=0.12)
    assert metrics.calibration_curve(y, gloomy, 1).observed_over_expected < 0.9


def test_slope_is_not_invented_where_it_has_no_value():
    y = make_target([1, 2, 5, 6], [1, 1, 0, 0])
    assert np.isnan(metrics.calibration_curve(y, [0.5] * 4, 3).slope)
    assert metrics.calibration_curve(y, [0, 0.2, 0.3, 1], 3).slope == np.inf
    assert metrics.calibration_curve(y, [1, 0.3, 0.2, 0], 3).slope == -np.inf


def test_a_group_lost_before_the_horizon_joins_its_neighbour():
    y = make_target([1, 2, 3, 9, 9, 9], [1, 0, 1, 0, 0, 0])
    result = metrics.calibration_curve(y, [0.1, 0.1, 0.5, 0.5, 0.9, 0.9], 5, n_bins=3)
    assert_allclose(result.predicted, [0.1, 0.7])
    assert_allclose(result.observed, [0, 1 - 3 / 4 * 1 / 2])


@pytest.mark.parametrize(
    "metric",
    [
        metrics.brier_score,
        metrics.integrated_brier_score,
        metrics.cumulative_dynamic_auc,
        metrics.calibration_curve,
        metrics.net_benefit,
    ],
)
@pytest.mark.parametrize("time", [4.01, 100])
def test_a_time_past_follow_up_names_the_last_usable_one(metric, time):
    with pytest.raises(ValueError, match=r"ends at 4; the last usable time is 3\."):
        metric(Y, HALF, time)
    metric(Y, HALF, 3)


SHORT = make_target([1, 2], [1, 0])
UNDEFINED = SurvivalCurves([1], np.full((5, 1), 0.5), extrapolation="nan")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.brier_score(Y, HALF, 2.5, y_train=SHORT), "y_train ends at 2; the last"),
        (lambda: metrics.concordance_index_ipcw(Y, HALF, y_train=SHORT), "Pass tau=2"),
        (lambda: metrics.concordance_index_ipcw(Y, HALF, tau=1), "after the first event"),
        (lambda: metrics.cumulative_dynamic_auc(Y, HALF, 0.5), "first usable time is 1"),
        (lambda: metrics.cumulative_dynamic_auc(Y[[2, 4]], [1, 2], 3), "No time is usable"),
        (lambda: metrics.concordance_index(Y[[2, 4]], [1, 2]), "no comparable pair"),
        (lambda: metrics.concordance_index(Y, [1, 2]), "risk has 2 rows, but y has 5"),
        (lambda: metrics.concordance_index(Y, [1, 2, np.nan, 4, 5]), "risk holds 1 missing"),
        (lambda: metrics.concordance_index(Y, np.ones((5, 2))), "one number per row"),
        (lambda: metrics.concordance_index(Y, HALF, sample_weight=[1]), "sample_weight has 1"),
        (lambda: metrics.brier_score(Y, np.ones((2, 5)), [1, 2]), r"shape \(5, 2\)"),
        (lambda: metrics.brier_score(Y, [0, 1, 2, 3, 4], 1), "probabilities between 0 and 1"),
        (lambda: metrics.brier_score(Y, [0, 1, np.nan, 1, 1], 1), "survival holds 1 missing"),
        (lambda: metrics.brier_score(Y, CumulativeHazards(HALF), 1), "must be survival curves"),
        (lambda: metrics.brier_score(Y, UNDEFINED, 2), "past the end of the curves"),
        (lambda: metrics.integrated_brier_score(Y, np.ones((5, 2))), "times must be given"),
        (lambda: metrics.integrated_brier_score(Y[[2, 4]], HALF[:2]), "no event"),
        (lambda: metrics.calibration_curve(Y, HALF, [1, 2]), "a single time"),
        (lambda: metrics.calibration_curve(Y, HALF, 2, n_bins=0), "n_bins"),
        (lambda: metrics.d_calibration(Y, np.ones((5, 2))), "must be survival curves"),
        (lambda: metrics.net_benefit(Y, HALF, 2, thresholds=[20]), "0.2 for 20%"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_inputs_are_left_as_they_were():
    _, y = load_gbsg2()
    survival = np.random.default_rng(0).random((len(y), 2))
    survival.flags.writeable = y.flags.writeable = False
    assert_allclose(metrics.brier_score(y, survival, [365, 730]), 1 / 3, atol=0.03)
    assert_allclose(metrics.cumulative_dynamic_auc(y, survival, [365, 730])[0], 0.5, atol=0.08)
