"""Competing causes, entry times, subjects and strata in every metric and scorer."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp import RidgeCox, SurvivalCurves, make_target, metrics
from skinterp._checks import check_outcome
from skinterp._outcome._record import Outcome
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.metrics import make_survival_scorer
from tests._reference import design
from tests.metrics import _oracles as oracle

KNOTS = np.linspace(0.05, 6, 120)
TIMES = [0.5, 1, 2]
NAMES = ["concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc"]


class Fixed:
    """A model whose curves are given; X numbers the rows."""

    def __init__(self, curves):
        self.curves = curves

    def _curves(self, X):
        return self.curves[X]

    predict_survival_function = _curves

    def predict(self, X):
        return self.curves[X]._share_lost()


def competing_cohort(seed, n, *, entry=False, scale=1.0):
    """Return y, and curves that are true if `scale` is 1. Hazards rise with time."""
    rng = np.random.default_rng(seed)
    rates = 0.15 * np.exp(rng.normal(size=(2, n)))
    start = rng.uniform(0, 2, n) * entry
    ends = np.sqrt(start**2 + rng.exponential(1 / rates.sum(axis=0)))
    lost = start + rng.uniform(0, 4, n)
    cause = np.where(rng.random(n) < rates[0] / rates.sum(axis=0), "a", "b")
    y = make_target(
        np.minimum(ends, lost),
        np.where(ends <= lost, cause, "none"),
        causes=["a", "b"],
        entry=start if entry else None,
    )
    rates[0] *= scale
    total = rates.sum(axis=0)[:, None]
    ended = -np.expm1(-total * KNOTS**2)
    incidence = {
        name: rate[:, None] / total * ended for name, rate in zip("ab", rates, strict=True)
    }
    return y, SurvivalCurves.from_incidence(KNOTS, incidence, method="linear")


def at_times(y, survival, **options):
    """Every score at a time, of curves or of their values at TIMES."""
    is_array = isinstance(survival, np.ndarray)
    last, risk = (survival[:, -1], -survival) if is_array else (survival, survival)
    return np.hstack(
        [
            metrics.brier_score(y, survival, TIMES, **options),
            metrics.integrated_brier_score(y, survival, TIMES, **options),
            *metrics.cumulative_dynamic_auc(y, risk, TIMES, **options),
            *metrics.calibration_curve(y, last, 2, n_bins=3, **options),
            metrics.net_benefit(y, last, 2, thresholds=[0.2, 0.4], **options)["model"],
        ]
    )


def test_a_competing_event_is_a_known_non_case():
    y = make_target([1, 2, 2, 2, 3, 4, 5, 6], [1, 1, 2, 0, 2, 1, 0, 0], causes=[1, 2])
    risk = np.array([0.7, 0.5, 0.6, 0.3, 0.2, 0.4, 0.45, 0.1])
    assert_allclose(metrics.brier_score(y, 1 - risk, 4), 0.1832031, atol=1e-7)
    assert_allclose(metrics.brier_score(y, np.full(8, 1 - 0.40625), 4), 0.2412109, atol=1e-7)
    assert_allclose(metrics.cumulative_dynamic_auc(y, risk, 4)[1], 0.7530364, atol=1e-7)
    assert_allclose(metrics.calibration_curve(y, 1 - risk, 4, n_bins=1, cause=2).observed, 0.28125)


@pytest.mark.parametrize("seed", range(3))
def test_wolbers_pairs_against_a_double_loop(seed):
    time, ended, weight, rng = oracle.tied_cohort(seed)
    cause, risk = ended * rng.integers(1, 3, len(time)), rng.integers(0, 5, len(time))
    stratum = rng.integers(0, 2, len(time))
    inverse = [1 / oracle.uncensored(time, ended, weight, t, before=True) for t in time]
    top = bottom = 0
    for i in np.flatnonzero((cause == 1) & (time < 7)):
        for j in np.flatnonzero(stratum == stratum[i]):
            later = time[j] > time[i] or (time[j] == time[i] and cause[j] == 0)
            pair = inverse[i] * (inverse[i] if later else inverse[j] * (cause[j] == 2))
            top += weight[i] * weight[j] * pair * oracle.credit(risk[i], risk[j])
            bottom += weight[i] * weight[j] * pair
    y = Outcome(time, cause == 1, stratum=stratum, competing=cause == 2).to_array()
    assert_allclose(
        metrics.concordance_index_ipcw(y, risk, tau=7, sample_weight=weight), top / bottom
    )


@pytest.mark.parametrize("cause", [None, "a", "b"])
def test_curves_are_read_as_the_incidence_of_the_cause(cause):
    y, curves = competing_cohort(0, 200)
    values = 1 - curves.incidence(TIMES, cause)
    expected = at_times(y, values, cause=cause)
    assert_allclose(at_times(y, curves, cause=cause), expected)
    one_cause = SurvivalCurves(TIMES, values, extrapolation="nan")
    assert_allclose(at_times(y, one_cause, cause=cause), expected)
    assert_allclose(at_times(y, one_cause._as_partial(cause or "a")), expected)
    lost = curves.time_lost(6, cause)
    for metric in (metrics.concordance_index, metrics.concordance_index_ipcw):
        assert metric(y, curves, cause=cause) == metric(y, lost, cause=cause) > 0.65


def test_causes_are_matched_by_name():
    y, curves = competing_cohort(0, 200)
    codes = np.select([y["cause:a"], y["cause:b"]], ["a", "b"], "none")
    turned = make_target(y["time"], codes, causes=["b", "a"])
    assert_allclose(at_times(turned, curves), at_times(y, curves, cause="b"))
    scorer, X = make_survival_scorer("concordance"), np.arange(200)
    assert scorer(Fixed(curves), X, turned) == metrics.concordance_index(y, curves, cause="b")


def test_one_cause_is_one_kind_of_event():
    y, curves = competing_cohort(0, 200)
    named, plain = (
        make_target(y["time"], y["event"] * 1, causes=[1]),
        make_target(y["time"], y["event"]),
    )
    assert_allclose(at_times(named, curves(TIMES)), at_times(plain, curves(TIMES)))


@pytest.mark.parametrize("entry", [False, True])
def test_the_true_incidence_wins_and_is_calibrated(entry):
    y, true = competing_cohort(1, 5000, entry=entry)
    wrong = competing_cohort(1, 5000, entry=entry, scale=1.5)[1]
    assert metrics.integrated_brier_score(y, true) < metrics.integrated_brier_score(y, wrong)
    for cause in "ab":
        assert_allclose(metrics.calibration_curve(y, true, 2, cause=cause)[2:], 1, atol=0.08)
        test = metrics.d_calibration(y, true, cause=cause)
        assert test.pvalue > 0.05
        assert_allclose(test.histogram.sum(), len(y))
    assert metrics.d_calibration(y, wrong).pvalue < 1e-4


@pytest.mark.parametrize("causes", [False, True])
def test_scores_at_a_time_count_from_entry(causes):
    y, curves = competing_cohort(2, 200, entry=True)
    outcome, entry = check_outcome(y), y["entry"]
    if not causes:
        outcome, curves = outcome.any_cause(), SurvivalCurves(KNOTS, curves.values, method="linear")
    risk = np.array(
        [
            np.diff(curves[[i]].incidence(start + np.append(0, TIMES)))[0].cumsum()
            / curves[i](start)
            for i, start in enumerate(entry)
        ]
    )
    y, since = (
        outcome.to_array(),
        replace(outcome, time=outcome.time - entry, entry=None).to_array(),
    )
    expected = at_times(since, 1 - risk)
    assert_allclose(at_times(y, curves), expected)
    assert_allclose(at_times(y, 1 - risk), expected)
    uno = metrics.concordance_index_ipcw(since, risk[:, -1], tau=2)
    assert_allclose(metrics.concordance_index_ipcw(y, curves, tau=2), uno)
    scores = [make_survival_scorer(n, times=TIMES)(Fixed(curves), np.arange(200), y) for n in NAMES]
    assert_allclose(scores, [metrics.concordance_index(y, curves), uno, -expected[3], expected[7]])
    assert_allclose(metrics.brier_score(y, curves, TIMES, y_train=y), expected[:3])


def test_concordance_with_entry_by_hand():
    entry, time = [0, 0, 0, 1, 2, 3, 4, 4], [2, 5, 7, 3, 6, 8, 6.5, 9]
    y = make_target(time, [1, 1, 0, 1, 1, 0, 1, 0], entry=entry)
    assert_allclose(metrics.concordance_index(y, [1, 0, 0, 1, 1, 0, 0, 1]), 11 / 18)
    apart = make_target([1, 3], [1, 1], entry=[0, 1])
    with pytest.raises(ValueError, match="no comparable pair"):
        metrics.concordance_index(apart, [2, 1], sample_weight=[0.1, 0.7])


@pytest.mark.parametrize("origin", [50, 2000])
def test_durations_are_tied_whatever_the_entry(origin):
    rng = np.random.default_rng(0)
    years, event = rng.integers(1, 5, 200) / 2, rng.random(200) < 0.6
    entry, survival = origin + rng.uniform(0, 90, 200).round(1), -np.sort(-rng.random((200, 3)))
    y = make_target(entry + years, event, entry=entry)
    assert len(np.unique(y["time"] - y["entry"])) > 4
    assert_allclose(at_times(y, survival), at_times(make_target(years, event), survival))


def test_entry_where_curves_say_nothing_is_an_error_but_loses_no_fold():
    y = make_target([1.5, 4, 9, 3.5], [1, 0, 0, 1], entry=[1, 1, 7, 3])
    curves = SurvivalCurves([2, 5], [[0.5, 0.5], [0.8, 0.8], [0.5, 0.5], [0, 0]])
    for call in (
        lambda: metrics.brier_score(y, curves, 1),
        lambda: metrics.d_calibration(y, curves),
    ):
        with pytest.raises(ValueError, match=r"(outlast the curves|survival is 0).* as an array"):
            call()
    with pytest.warns(EvaluationWindowWarning, match="scored with a risk of 1"):
        found = make_survival_scorer("neg_integrated_brier", times=1)(
            Fixed(curves), np.arange(4), y
        )
    assert_allclose(-found, (0.5**2 + 0.2**2) / 4)


@pytest.mark.parametrize("name", NAMES)
def test_a_scorer_takes_its_cause_and_the_private_fields(name):
    y, curves = competing_cohort(3, 200)
    X, model = np.arange(200), Fixed(curves)
    scorer = pickle.loads(pickle.dumps(make_survival_scorer(name, times=TIMES, cause="b")))
    assert "cause='b'" in repr(scorer)
    alone = SurvivalCurves(KNOTS, 1 - curves.incidence(KNOTS, "b"), method="linear")
    default, focused = make_survival_scorer(name, times=TIMES), check_outcome(y).focus("b")
    expected = default(Fixed(alone), X, replace(focused, group=X // 2).to_array())
    assert_allclose(scorer(model, X, y), expected)
    assert_allclose(default(Fixed(alone._as_partial("b")), X, y), expected)
    assert default(model, X, y) != expected


def test_a_scorer_from_before_causes_still_scores(cohort):
    scorer, model = make_survival_scorer("concordance"), RidgeCox(1).fit(*cohort)
    del scorer.cause
    assert pickle.loads(pickle.dumps(scorer))(model, *cohort) == model.score(*cohort)


def test_strata_are_ranked_apart_and_have_no_brier_score():
    X, y, _ = design("strata")
    stratum, X = X["stratum"].to_numpy() - 1, X.drop(columns="stratum")
    y = replace(check_outcome(y), stratum=stratum).to_array()
    model, source = RidgeCox(1).fit(X, y), (y["time"], y["event"], np.ones(len(y)))
    expected = oracle.auc(*source, model.predict(X), 12, source, stratum)
    assert_allclose(make_survival_scorer("cumulative_auc", times=12)(model, X, y), expected)
    assert make_survival_scorer("cumulative_auc")(model, X, y) > 0.5
    with pytest.raises(ValueError, match="the search around StratifiedSurvival"):
        make_survival_scorer("neg_integrated_brier")(model, X, y)


def test_subjects_have_only_harrell():
    X, y, _ = design("intervals")
    model = RidgeCox(1).fit(X, y)
    whole, curves = y["subject"] % 2 == 0, model.predict_survival_function(X)
    for score in (type(model).score, make_survival_scorer("concordance")):
        assert score(model, X[whole], y[whole]) > 0.5
    calls = [lambda name=name: make_survival_scorer(name)(model, X, y) for name in NAMES[1:]]
    for call in [*calls, lambda: at_times(y, curves), lambda: metrics.d_calibration(y, curves)]:
        with pytest.raises(ValueError, match="rows of subjects"):
            call()


def test_what_has_no_meaning_is_refused():
    y, curves = competing_cohort(0, 50)
    late = competing_cohort(0, 50, entry=True)[0]
    alone = SurvivalCurves(KNOTS, 1 - curves.incidence(KNOTS))
    partial, plain = alone._as_partial("a"), make_target(y["time"], y["event"])
    other = make_target(y["time"], y["event"] * 1, causes=[1, 2])
    inside = check_outcome(y).focus().to_array()
    for call, message in [
        (lambda: metrics.brier_score(y, curves, 1, cause="c"), "no cause of y"),
        (lambda: metrics.concordance_index(plain, alone, cause="a"), "one kind of event"),
        (lambda: metrics.brier_score(plain, curves, 1), "but y has one kind of event"),
        (lambda: metrics.brier_score(plain, partial, 1), "but y has one kind of event"),
        (lambda: metrics.brier_score(inside, alone, 1, cause="a"), "inside FineGray"),
        (lambda: metrics.concordance_index(other, curves), "curves know"),
        (lambda: metrics.concordance_index(y, partial, cause="b"), "know only 'a'"),
        (lambda: metrics.brier_score(late, partial, 1), "CauseSpecific"),
        (lambda: metrics.brier_score(late, alone, 1), "CauseSpecific"),
        (lambda: metrics.d_calibration(y, partial), "CauseSpecific"),
        (lambda: metrics.brier_score(late, curves, 1, y_train=y), "different clocks"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert metrics.concordance_index(late, partial) > 0.6
