"""A cohort on which several models are judged at the same times, with influences for intervals."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import check_length, read_probabilities, refuse_reversed
from skinterp._nesting import model_curves
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Bools, Floats, Ints, check_times
from skinterp.curves import SurvivalCurves
from skinterp.metrics._auc import auc_over_time
from skinterp.metrics._brier import brier_over_time
from skinterp.metrics._catalogue import HORIZON_SCORES, horizon_score
from skinterp.metrics._curve_ends import last_supported, stop_at
from skinterp.metrics._dependent_censoring import censoring_propensity
from skinterp.metrics._follow_up import SCORE_AT_A_TIME, TAKEN, FollowUp
from skinterp.metrics._horizon import Horizon
from skinterp.metrics._metric_inputs import read_horizon
from skinterp.metrics._pairs import harrell
from skinterp.metrics._predictions import model_ranking, read_ranking, survival_of
from skinterp.metrics._score import Score, undefined
from skinterp.metrics._window import default_times

SCORES = ("ibs", "auc", "concordance", "calibration_slope", "observed_over_expected")
AT_HORIZON = tuple(HORIZON_SCORES)


class Prediction(NamedTuple):
    """What a model says of n rows, for the scored cause and on time since entry."""

    survival: Floats | None  # (n, n_times), one minus the risk by each time
    horizon_risk: Floats | None  # (n,), the chance of the event by the horizon
    risk: Floats  # (n,), the ranking
    horizon_survival: Floats | None = None  # (n,), with the digits that a risk near 1 has lost

    def take(self, rows: Any) -> "Prediction":
        """Return what it says of some of the rows."""
        parts: Any = [None if part is None else part[rows] for part in self]
        return Prediction(*parts)


class Assessment(NamedTuple):
    """Those of `SCORES` that a prediction allows, and two of them over time."""

    scores: dict[str, Score]
    brier: Floats | None  # (n_times,)
    auc: Floats | None  # (n_times,), NaN where there is no pair


class Evaluation:
    """A cohort, with the increasing `times` and the `horizon` at which models are judged.

    A score that the rows cannot support is NaN, with a reason. For (start, stop] rows there
    is no `follow_up`, and only Harrell's concordance. With each row's `propensity` to be
    censored, the censoring weights are conditional on it.
    """

    def __init__(
        self,
        outcome: Outcome,
        times: Floats,
        horizon: float,
        cause: Any = None,
        weight: Floats | None = None,
        propensity: Floats | None = None,
    ) -> None:
        self.outcome, self.times, self.horizon = outcome, times, horizon
        self.cause = outcome.cause_name(cause)
        self.weight = np.ones(len(outcome)) if weight is None else weight
        self.propensity = propensity
        self._rows = self._rows_at_horizon = None
        if outcome.subject is None and self.weight.any():
            followed = partial(FollowUp, outcome, self.weight, self.cause, propensity=propensity)
            self._rows = self._rows_at_horizon = followed(np.append(times, horizon))
            if propensity is not None and times.max(initial=0.0) > horizon:
                # More strata are followed to the horizon than to the last time.
                self._rows_at_horizon = followed(np.array([horizon]))

    @property
    def follow_up(self) -> Outcome:
        """The outcome as it is scored: of one cause, and counted from entry."""
        assert self._rows is not None
        return self._rows.outcome

    @property
    def censoring(self) -> str:
        """Which censoring weights are used."""
        return "marginal" if self.propensity is None else "conditional"

    def take(self, rows: Any) -> "Evaluation":
        """Return the evaluation of some of the rows, at the same times."""
        outcome, weight = self.outcome[rows], self.weight[rows]
        propensity = None if self.propensity is None else self.propensity[rows]
        return Evaluation(outcome, self.times, self.horizon, self.cause, weight, propensity)

    def with_censoring(
        self, censoring: str, risks: Iterable[Any], fold: Ints | None = None
    ) -> "Evaluation":
        """Return the evaluation with one of `CENSORING`, given the models' risks by the horizon."""
        if censoring == "marginal":
            return self
        last, force = self.times.max(initial=self.horizon), censoring == "conditional"
        found = censoring_propensity(self.follow_up, self.weight, risks, last, fold, force=force)
        if found is None:
            return self
        return Evaluation(self.outcome, self.times, self.horizon, self.cause, self.weight, found)

    def status(self) -> tuple[Bools, Floats]:
        """Mark the cases by the horizon, and weigh each known status for the unknown ones."""
        assert self._rows_at_horizon is not None
        return self._rows_at_horizon.status(self.horizon)

    def observed(self, times: ArrayLike | None = None) -> Floats:
        """Return the cohort's own risk by some times, by default the horizon."""
        rows = self._rows_at_horizon if times is None else self._rows
        assert rows is not None
        return rows.observed(self.horizon if times is None else times)

    def ask(self, model: Any, X: Any) -> Prediction:
        """Return what a fitted model that is not wrapped says of the cohort."""
        curves = model_curves(model, X)
        return self.read(curves, model_ranking(model, X, curves, self.cause))

    def read(self, curves: SurvivalCurves, risk: Any = None) -> Prediction:
        """Return what curves say of the cohort; without a `risk`, they also give the ranking."""
        check_length(len(curves), len(self.outcome), "curves")
        focused = self.outcome.focus(self.cause)
        ranking = read_ranking(curves if risk is None else risk, focused, self.cause)
        if self.outcome.subject is not None:
            return Prediction(None, None, ranking)
        times = np.append(self.times, self.horizon)
        # Rows that all weigh nothing are still predicted.
        rows = self._rows or FollowUp(self.outcome, np.ones(len(ranking)), self.cause, times)
        survival = survival_of(curves, rows, times)
        return Prediction(survival[:, :-1], 1 - survival[:, -1], ranking, survival[:, -1].copy())

    def read_risks(self, risks: ArrayLike, name: str = "risk") -> Prediction:
        """Return the prediction that consists of one risk by the horizon per row."""
        risk = read_probabilities(risks, len(self.outcome), 1, name)[:, 0].copy()
        refuse_reversed(risk, *self.status(), name, "survival")
        return Prediction(None, risk, risk, 1 - risk)

    def null(self, n_rows: int | None = None) -> Prediction:
        """Return the prediction of the cohort's own risk for every row, or for so many rows."""
        n_rows = len(self.outcome) if n_rows is None else n_rows
        survival = np.broadcast_to(1 - self.observed(self.times), (n_rows, len(self.times)))
        risk = np.full(n_rows, self.observed())
        return Prediction(survival, risk, np.zeros(n_rows), 1 - risk)

    def assess(
        self, prediction: Prediction, fold: Ints | None = None, *, influence: bool = True
    ) -> Assessment:
        """Score a prediction; subjects are ranked only against others of their `fold`.

        Each fold's model has a baseline of its own, which is low just where the fold's
        risk is high. Across folds, a model that knows nothing would rank worse than chance.
        """
        scores: dict[str, Score] = {}
        brier = auc = None
        if prediction.survival is not None:
            both = self._over_time(prediction.survival, fold, influence)
            (scores["ibs"], brier), (scores["auc"], auc) = both
        focused = self.outcome.focus(self.cause)
        scores["concordance"] = harrell(
            focused, self.weight, prediction.risk, fold, influence=influence
        )
        scores = {name: self._blanked(score, influence) for name, score in scores.items()}
        if prediction.horizon_risk is not None:
            scores |= self.assess_horizon(
                prediction.horizon_risk, fold, influence=influence, names=SCORES[3:]
            )
        return Assessment(scores, brier, auc)

    def assess_horizon(
        self,
        risk: Floats,
        fold: Ints | None = None,
        *,
        survival: Floats | None = None,
        influence: bool = True,
        names: Iterable[str] = AT_HORIZON,
    ) -> dict[str, Score]:
        """Score the risks by the horizon; the IPA is measured against the cohort's own risk."""
        if (rows := self._rows_at_horizon) is None:
            return {name: self._blanked(undefined("no row to score"), influence) for name in names}
        horizon = Horizon(rows, self.horizon, risk, fold, influence, survival)
        return {name: self._blanked(horizon_score(name, horizon), influence) for name in names}

    def _over_time(
        self, survival: Floats, fold: Ints | None, influence: bool
    ) -> list[tuple[Score, Floats]]:
        rows, times = self._rows, self.times
        if rows is None or rows.censoring.exhausted_at <= times[-1]:
            return [(undefined("follow-up ends before the last time"), times * np.nan)] * 2
        return [
            brier_over_time(rows, survival, times, influence=influence),
            auc_over_time(rows, survival, times, fold, is_survival=True, influence=influence),
        ]

    def _blanked(self, score: Score, influence: bool) -> Score:
        if score.reason is None:
            return score
        return Score(np.nan, self.weight * np.nan if influence else None, score.reason)


def plan_evaluation(
    outcome: Outcome,
    times: ArrayLike | None,
    horizon: Any,
    *,
    cause: Any = None,
    weight: Floats | None = None,
    spans: Iterable[Floats] = (),
) -> Evaluation:
    """Check the times and the horizon against follow-up, and choose those not given.

    Those stop where any of the models' `spans` do, which are as `readable_for` gives them.
    """
    weight = np.ones(len(outcome)) if weight is None else weight
    if not weight[outcome.focus(cause).event].any():
        which = f" of cause {outcome.cause_name(cause)!r}" if outcome.causes else ""
        raise ValueError(f"y holds no event{which}, so no model can be judged on it.")
    if outcome.subject is not None:
        if times is not None or horizon is not None:
            outcome.refuse_beyond(TAKEN, SCORE_AT_A_TIME)
        return Evaluation(outcome, np.empty(0), np.nan, cause, weight)
    grid = np.empty(0) if times is None else np.unique(check_times(times))
    chosen = np.empty(0) if horizon is None else read_horizon(horizon, "horizon")
    window = FollowUp(outcome, weight, cause, np.append(grid, chosen)).window()
    for asked, name in ((grid, "times"), (chosen, "horizon")):
        if len(asked) > 0:
            window.check(asked, name)
    if times is None:
        # A default never rests on a cut that only an asked time makes usable.
        rows = FollowUp(outcome, weight, cause)
        usable = rows.window()
        last = min((last_supported(span, rows) for span in spans), default=np.inf)
        before_end = weight[rows.outcome.event & (rows.outcome.time < usable.stop)].any()
        if horizon is None or before_end:
            grid = stop_at(default_times(rows.outcome, weight, usable), last)
        else:
            grid = chosen
        if horizon is None:
            median = weighted_quantile(rows.outcome.time, weight * rows.outcome.event, [0.5])
            chosen = usable.narrow(median).clip(max=last if last >= grid[0] else np.inf)
    return Evaluation(outcome, grid, float(np.append(chosen, grid[-1])[0]), cause, weight)
