"""Scores with the influence of each subject on them, from which their variance follows.

The influence of a subject is the derivative of a score by the subject's case weight. The
variance is the sum of their squares (the infinitesimal jackknife), and the influence on a
difference between two models is the difference of the influences, which pairs them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skinterp._data._checks import Floats, Ints, check_times
from skinterp._data._outcome import Outcome
from skinterp._data._risk_sets import risk_table
from skinterp._data._times import weighted_quantile
from skinterp._wrappers import model_curves
from skinterp.curves import SurvivalCurves
from skinterp.metrics._auc import ranks_by_time
from skinterp.metrics._calibration import status_at
from skinterp.metrics._censoring import Censoring
from skinterp.metrics._concordance import stages
from skinterp.metrics._inputs import read_horizon, read_risk, read_survival
from skinterp.metrics._ranks import mass_below, mass_later, mass_later_and_below, rank_risks
from skinterp.metrics._scorer import predict_risk
from skinterp.metrics._slope import calibration_slope
from skinterp.metrics._window import default_times, find_window, trapezoid_weights

SCORES = ("ibs", "auc", "concordance", "calibration_slope", "observed_over_expected")


class Prediction(NamedTuple):
    """What a model says of n subjects."""

    survival: Floats  # (n, n_times)
    horizon_risk: Floats  # (n,), the chance of the event by the horizon
    risk: Floats  # (n,), the ranking


class Assessment(NamedTuple):
    """The `SCORES` of a prediction, and two of them over time."""

    estimate: Floats  # (n_scores,)
    influence: Floats  # (n, n_scores)
    brier: Floats  # (n_times,)
    auc: Floats  # (n_times,), NaN where there is no pair


class Evaluation:
    """A cohort, with the increasing `times` and the `horizon` at which models are judged."""

    def __init__(self, outcome: Outcome, times: Floats, horizon: float) -> None:
        self.outcome, self.times, self.horizon = outcome, times, horizon
        self._ones = np.ones(len(outcome))
        censoring = Censoring(outcome, self._ones)
        self._case_weight = censoring.of_events(outcome)
        self._survivor_weight = censoring.of_survivors(times)
        self._table = risk_table(outcome, self._ones)
        self._step = np.searchsorted(self._table.times, outcome.time)

    def ask(self, model: Any, X: Any) -> Prediction:
        """Return what a fitted model that is not wrapped says of the cohort."""
        curves = model_curves(model, X)
        return self.read(curves, predict_risk(model, X) if hasattr(model, "predict") else None)

    def read(self, curves: SurvivalCurves, risk: Floats | None = None) -> Prediction:
        """Return what curves say of the cohort; without a `risk`, they also give the ranking."""
        n_rows = len(self.outcome)
        survival = read_survival(curves, np.append(self.times, self.horizon), n_rows)
        ranking = read_risk(curves if risk is None else risk, n_rows)
        return Prediction(survival[:, :-1], 1 - survival[:, -1], ranking)

    def assess(self, prediction: Prediction, fold: Ints | None = None) -> Assessment:
        """Score a prediction; subjects are ranked only against others of their `fold`.

        Each fold's model has a baseline of its own, which is low just where the fold's
        risk is high. Across folds, a model that knows nothing would rank worse than chance.
        """
        fold = np.zeros(len(self.outcome), dtype=np.intp) if fold is None else fold
        ibs, on_ibs, brier = self._brier(prediction.survival)
        mean_auc, on_auc, auc = self._auc(prediction.survival, fold)
        scores: list[tuple[float, Floats]] = [
            (ibs, on_ibs),
            (mean_auc, on_auc),
            self._concordance(prediction.risk, fold),
            self._slope(prediction.horizon_risk, fold),
            self._ratio(prediction.horizon_risk),
        ]
        estimates, influences = zip(*scores, strict=True)
        return Assessment(np.array(estimates), np.column_stack(influences), brier, auc)

    def _brier(self, survival: Floats) -> tuple[float, Floats, Floats]:
        n_rows, span = len(survival), trapezoid_weights(self.times)
        alive = self.outcome.time[:, None] > self.times
        as_case = np.where(alive, 0, survival**2) * self._case_weight[:, None] / n_rows
        as_survivor = np.where(alive, (1 - survival) ** 2, 0) * self._survivor_weight / n_rows
        brier = as_case.sum(axis=0) + as_survivor.sum(axis=0)
        ibs, by_case = float(brier @ span), as_case @ span
        influence = by_case + as_survivor @ span - ibs / n_rows
        influence += self._through_censoring(by_case, self.times, as_survivor.sum(axis=0) * span)
        return ibs, influence, brier

    def _auc(self, survival: Floats, fold: Ints) -> tuple[float, Floats, Floats]:
        n_rows, n_times = survival.shape
        # The Kaplan-Meier curve drops by the weight of the events since the time before.
        interval = np.searchsorted(self.times, self.outcome.time)
        drops = np.bincount(interval, self._case_weight, minlength=n_times + 1)[:-1]
        auc, (by_case, by_control) = np.full(n_times, np.nan), np.zeros((2, n_rows))
        for column, rank in enumerate(ranks_by_time(-survival, np.arange(n_rows))):
            controls = (interval > column).astype(np.float64)
            cases = self._case_weight * (1 - controls)
            beaten, n_controls = _below_in_fold(rank, controls, fold)
            pairs = cases @ n_controls
            if pairs > 0:
                auc[column] = value = cases @ beaten / pairs
                below, n_cases = _below_in_fold(rank, cases, fold)
                by_case += drops[column] / pairs * cases * (beaten - value * n_controls)
                by_control += drops[column] / pairs * controls * ((1 - value) * n_cases - below)
        total = drops[~np.isnan(auc)].sum()
        if total == 0:
            return np.nan, np.full(n_rows, np.nan), auc
        mean = float(np.nansum(drops * auc) / total)
        by_case += self._case_weight * np.append(np.nan_to_num(auc - mean), 0.0)[interval]
        return mean, (by_case + by_control + self._through_censoring(by_case)) / total, auc

    def _concordance(self, risk: Floats, fold: Ints) -> tuple[float, Floats]:
        concordant, comparable = np.zeros((2, len(risk)))
        for label in np.unique(fold):
            rows = np.flatnonzero(fold == label)
            stage, rank = stages(self.outcome[rows]), rank_risks(risk[rows])
            event, ones = self.outcome.event[rows].astype(np.float64), self._ones[rows]
            # A subject takes part in pairs as the earlier event, and as the one who outlives it.
            backwards = stage.max() - stage
            concordant[rows] = event * mass_later_and_below(stage, rank, ones)
            concordant[rows] += mass_later_and_below(backwards, rank.max() - rank, event)
            comparable[rows] = event * mass_later(stage, ones) + mass_later(backwards, event)
        if not comparable.any():
            return np.nan, np.full(len(risk), np.nan)
        value = float(concordant.sum() / comparable.sum())
        return value, (concordant - value * comparable) / (comparable.sum() / 2)

    def _slope(self, risk: Floats, fold: Ints) -> tuple[float, Floats]:
        case, weight = status_at(self.outcome, self._ones, self.horizon)
        slope, direct = calibration_slope(risk, case, weight, fold)
        by_survivors = np.array([direct[~case].sum()])
        horizon = np.array([self.horizon])
        return slope, direct + self._through_censoring(direct * case, horizon, by_survivors)

    def _ratio(self, risk: Floats) -> tuple[float, Floats]:
        expected = risk.sum()
        if expected == 0:
            return np.nan, np.full(len(risk), np.nan)
        by_case = self._case_weight * (self.outcome.time <= self.horizon) / expected
        ratio = float(by_case.sum())
        return ratio, by_case + self._through_censoring(by_case) - ratio * risk / expected

    def _through_censoring(
        self, by_case: Floats, times: Floats | None = None, by_survivors: Floats | None = None
    ) -> Floats:
        """Return the influence that each subject has by way of the estimate of G.

        The arguments are the score's derivatives by the log of each event's weight 1 / G(T-),
        and by the log of the survivors' weight 1 / G(t) at each of `times`.
        """
        steps, at_risk, _, censored, *_ = self._table
        # A censoring at one step raises the weights of all later events and survivors.
        pull = np.append(np.bincount(self._step, by_case)[1:], 0.0)
        if times is not None:
            reached = np.searchsorted(steps, times, side="right")
            pull += np.bincount(reached, by_survivors, minlength=len(steps) + 1)[1:]
        pull = np.cumsum(pull[::-1])[::-1]
        # -log G sums log(exposed / staying) over the steps. Nothing pulls where nobody stays.
        staying = np.append(at_risk[1:], 1.0)
        exposed = staying + censored
        by_staying = np.append(0.0, np.cumsum(pull * (1 / exposed - 1 / staying)))
        return by_staying[self._step] + ~self.outcome.event * (pull / exposed)[self._step]


def plan_evaluation(outcome: Outcome, times: ArrayLike | None, horizon: Any) -> Evaluation:
    """Check the times and the horizon against follow-up, and choose those not given."""
    if not outcome.event.any():
        raise ValueError("y holds no event, so no model can be judged on it.")
    ones = np.ones(len(outcome))
    window = find_window(outcome, ones)
    grid = default_times(outcome, ones, window) if times is None else np.unique(check_times(times))
    window.check(grid)
    if horizon is not None:
        window.check(chosen := read_horizon(horizon, "horizon"), "horizon")
    elif times is None:
        chosen = window.narrow(weighted_quantile(outcome.time, ones * outcome.event, [0.5]))
    else:
        chosen = grid[-1:]
    return Evaluation(outcome, grid, float(chosen[0]))


def _below_in_fold(rank: Ints, weight: Floats, fold: Ints) -> tuple[Floats, Floats]:
    """Return the weight that each row outranks in its fold, and that fold's whole weight."""
    in_fold = np.bincount(fold, weight).astype(np.float64, copy=False)
    key = fold * len(rank) + rank
    below = mass_below(key, weight)[key] - (np.cumsum(in_fold) - in_fold)[fold]
    return below, in_fold[fold]
