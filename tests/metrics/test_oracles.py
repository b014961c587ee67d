"""Each metric against its definition, under heavy ties and weights, and against peers."""

import numpy as np
import pytest
import sksurv.metrics
from numpy.testing import assert_allclose
from scipy.special import logit
from scipy.stats import chisquare
from sklearn.linear_model import LogisticRegression

from skinterp import SurvivalCurves, make_target, metrics
from tests.metrics import _oracles as oracle

TIMES = [5, 0, 2.5, 8, 5]


@pytest.fixture(params=range(6))
def cohort(request):
    return oracle.tied_cohort(request.param)


@pytest.fixture(params=["own", "train"])
def censoring(request, cohort):
    """The arguments that choose where G comes from, for the metric and for the oracle."""
    if request.param == "own":
        return {}, cohort[:3]
    time, event, _, _ = oracle.tied_cohort(99)
    return {"y_train": make_target(time, event)}, (time, event, np.ones(len(time)))


def test_harrell(cohort):
    time, event, weight, rng = cohort
    risk = rng.integers(-2, 3, len(time))
    found = metrics.concordance_index(make_target(time, event), risk, sample_weight=weight)
    assert_allclose(found, oracle.concordance(time, event, weight, risk), rtol=1e-12)


@pytest.mark.parametrize("n", [2, 3, 4, 5, 31, 32, 33, 129])
def test_harrell_at_sizes_around_powers_of_two(n):
    rng = np.random.default_rng(n)
    time, event, weight, risk = rng.random(n), np.ones(n, bool), rng.random(n), rng.random(n)
    found = metrics.concordance_index(make_target(time, event), risk, sample_weight=weight)
    assert_allclose(found, oracle.concordance(time, event, weight, risk), atol=1e-12)


@pytest.mark.parametrize("tau", [None, 5])
def test_uno(cohort, censoring, tau):
    (time, event, weight, rng), (arguments, source) = cohort, censoring
    risk = rng.integers(0, 5, len(time))
    found = metrics.concordance_index_ipcw(
        make_target(time, event), risk, tau=tau, sample_weight=weight, **arguments
    )
    expected = oracle.concordance(time, event, weight, risk, source=source, tau=tau or np.inf)
    assert_allclose(found, expected, rtol=1e-12)


def test_brier_and_its_integral(cohort, censoring):
    (time, event, weight, rng), (arguments, source) = cohort, censoring
    y, survival = make_target(time, event), rng.random((len(time), 9))[:, np.int_(TIMES)]
    expected = np.array(
        [
            oracle.brier(time, event, weight, s, t, source)
            for s, t in zip(survival.T, TIMES, strict=True)
        ]
    )
    found = metrics.brier_score(y, survival, TIMES, sample_weight=weight, **arguments)
    assert_allclose(found, expected, rtol=1e-12)
    found = metrics.integrated_brier_score(y, survival, TIMES, sample_weight=weight, **arguments)
    assert_allclose(found, np.trapezoid(expected[[1, 2, 0, 3]], [0, 2.5, 5, 8]) / 8, rtol=1e-12)


@pytest.mark.parametrize("fixed", [True, False])
def test_auc(cohort, censoring, fixed):
    (time, event, weight, rng), (arguments, source) = cohort, censoring
    risk = rng.integers(0, 4, (len(time), 9))[:, [0] * 5 if fixed else np.int_(TIMES)]
    found, mean = metrics.cumulative_dynamic_auc(
        make_target(time, event),
        risk[:, 0] if fixed else risk,
        TIMES,
        sample_weight=weight,
        **arguments,
    )
    expected = np.array(
        [oracle.auc(time, event, weight, r, t, source) for r, t in zip(risk.T, TIMES, strict=True)]
    )
    assert_allclose(found, expected, rtol=1e-12)
    drops = np.diff([0] + [oracle.km_risk(time, event, weight, t) for t in [0, 2.5, 5, 8]])
    assert_allclose(mean, np.average(expected[[1, 2, 0, 3]], weights=drops), rtol=1e-12)


def test_calibration(cohort):
    time, event, weight, rng = cohort
    risk = rng.choice([0.2, 0.4, 0.7], len(time))
    found = metrics.calibration_curve(
        make_target(time, event), 1 - risk, 4, n_bins=20, sample_weight=weight
    )
    assert_allclose(found.predicted, [0.2, 0.4, 0.7])
    groups = [oracle.km_risk(time, event, weight * (risk == p), 4) for p in (0.2, 0.4, 0.7)]
    assert_allclose(found.observed, groups, atol=1e-12)
    ratio = oracle.km_risk(time, event, weight, 4) / np.average(risk, weights=weight)
    assert_allclose(found.observed_over_expected, ratio, rtol=1e-12)
    regression = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(
        logit(risk)[:, None], time <= 4, oracle.status_weights(time, event, weight, 4)
    )
    assert_allclose(found.slope, regression.coef_[0, 0], atol=1e-9)


def test_d_calibration(cohort):
    time, event, weight, rng = cohort
    values = np.sort(rng.choice([0, 0.1, 0.25, 0.5, 0.6, 0.9, 1], (len(time), 4)))[:, ::-1]
    curves, weight = SurvivalCurves([1, 3, 5, 9], values), np.ceil(weight)
    found = metrics.d_calibration(make_target(time, event), curves, n_bins=4, sample_weight=weight)
    histogram = oracle.d_histogram(curves, time, event, weight, 4)
    assert_allclose(found.histogram, histogram, rtol=1e-12)
    assert_allclose(found[:2], chisquare(histogram), rtol=1e-9)


def test_net_benefit(cohort):
    time, event, weight, rng = cohort
    risk, thresholds = rng.choice([0.2, 0.4, 0.7], len(time)), [0.4, 0, 0.2, 0.5, 0.9]
    found = metrics.net_benefit(
        make_target(time, event), 1 - risk, 4, thresholds=thresholds, sample_weight=weight
    )
    assert found.index.tolist() == thresholds
    for p in thresholds:
        for column, treated in {"model": weight * (risk >= p), "treat_all": weight}.items():
            true = oracle.km_risk(time, event, treated, 4) * treated.sum()
            expected = (true - (treated.sum() - true) * p / (1 - p)) / weight.sum()
            assert_allclose(found.loc[p, column], expected, atol=1e-12)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("separate_training_rows", [False, True])
def test_scikit_survival_agrees_where_no_event_ties_with_a_censoring(tied, separate_training_rows):
    y, hazard = oracle.exponential_cohort(0, 700)
    if tied:
        y["time"] = np.ceil(y["time"] * 10) / 10 + 0.05 * ~y["event"]
        hazard = hazard.round(1)
    train = y if separate_training_rows else y[y["time"] < 3][:300]
    rows = np.flatnonzero(y["time"] < 3)[:300]
    y, hazard, times = y[rows], hazard[rows], np.linspace(0.2, 2, 19).round(1)
    survival = np.exp(-hazard[:, None] * times)
    changing = hazard[:, None] + np.random.default_rng(0).integers(0, 3, survival.shape)
    source = {"y_train": train} if separate_training_rows else {}
    peer = sksurv.metrics
    pairs = [
        (
            metrics.concordance_index(y, hazard),
            peer.concordance_index_censored(y["event"], y["time"], hazard)[0],
        ),
        (
            metrics.concordance_index_ipcw(y, hazard, tau=2, **source),
            peer.concordance_index_ipcw(train, y, hazard, 2)[0],
        ),
        (
            metrics.brier_score(y, survival, times, **source),
            peer.brier_score(train, y, survival, times)[1],
        ),
        (
            metrics.integrated_brier_score(y, survival, times, **source),
            peer.integrated_brier_score(train, y, survival, times),
        ),
    ]
    for risk in (hazard, changing):
        ours = metrics.cumulative_dynamic_auc(y, risk, times, **source)
        pairs += zip(ours, peer.cumulative_dynamic_auc(train, y, risk, times), strict=True)
    for ours, theirs in pairs:
        assert_allclose(ours, theirs, rtol=0, atol=1e-10)
