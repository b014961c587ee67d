"""A model on the rows of one fold, as a scorer sees it: whatever the rows, there is a number."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skinterp._nesting import Declared, descendants, gives_curves, model_curves
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import snap
from skinterp._utils._arguments import Floats
from skinterp._utils._warnings import warn
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.metrics._curve_ends import (
    is_too_late,
    last_supported,
    readable_for,
    warn_of_narrowing,
)
from skinterp.metrics._follow_up import FollowUp, resolve_cause
from skinterp.metrics._predictions import model_ranking, refuse_strata, survival_of
from skinterp.metrics._score import Score
from skinterp.metrics._window import Window, default_times

_CHANCE = 0.5


@dataclass
class Fold:
    """A model that is not wrapped, the rows on which it is scored, and the scorer's arguments."""

    model: Any
    X: Any
    outcome: Outcome
    weight: Floats
    asked_cause: str | None
    asked_times: Floats | None

    @cached_property
    def curves(self) -> SurvivalCurves | None:
        """The model's curves, if it has any: one that is fitted within strata has none."""
        has_curves = self.outcome.stratum is None and _has_curves(self.model)
        return model_curves(self.model, self.X) if has_curves else None

    @cached_property
    def cause(self) -> str | None:
        """The name of the scored cause."""
        return resolve_cause(self.outcome, self.asked_cause, self._curves_if_causes)

    @cached_property
    def rows(self) -> FollowUp:
        """The rows as a score at a time sees them."""
        return FollowUp(self.outcome, self.weight, self.cause, self.asked_times)

    def ranking(self) -> Any:
        """Return the model's `predict` if that speaks of the cause, and else its curves."""
        return model_ranking(self.model, self.X, self._curves_if_causes, self.cause)

    def times(self, window: Window) -> Floats:
        """Return the asked or the default times, narrowed to a window and to the curves' end."""
        times = self._times_of_rows(window)
        if self.curves is None:
            return times
        span = readable_for(self.curves, self.rows.entry)
        if not is_too_late(span, self.rows, times[-1]):
            return times
        ends, self.curves = self.curves._ends(), self.curves._held()
        if (end := _chosen_end(self.model)) in ends:
            # On a shorter window, the candidate of a search that says least would win.
            _warn(
                f"anchors end at {end:g}, so the curves were held from there to {times[-1]:g}. "
                "To score them up to their end alone, give the scorer times=."
            )
            return times
        if (last := last_supported(span, self.rows)) <= window.start:
            _warn("The model's curves end before any time that can be scored, and were held.")
            return times
        warn_of_narrowing(times[-1], last)
        return np.unique(times.clip(max=last))

    def _times_of_rows(self, window: Window) -> Floats:
        if self.asked_times is not None:
            if window.start <= self.asked_times[-1] < window.first_event:
                _warn(f"No scored event precedes time {self.asked_times[-1]:g}; check its unit.")
            return _narrow(self.asked_times, window)
        outcome = self.rows.outcome
        if not (outcome.event & (self.weight > 0) & (outcome.time < window.stop)).any():
            _warn(
                "The scored rows hold no event before the end of their follow-up, so the window "
                "was taken from their follow-up times."
            )
            outcome = Outcome(outcome.time.clip(max=window.last), np.ones_like(outcome.event))
        times = default_times(outcome, self.weight, window)
        return times if self.curves is None else snap(times, self.curves.times)

    def survival(self, times: Floats) -> Floats:
        """Return one minus the risk by some times; a model without curves is refused."""
        refuse_strata(self.outcome)
        curves = model_curves(self.model, self.X) if self.curves is None else self.curves
        return survival_of(curves, self.rows, times)

    @property
    def _curves_if_causes(self) -> SurvivalCurves | None:
        return self.curves if self.outcome.causes else None


def or_chance(score: Score) -> float:
    """Return a score of ranking, or one half where the rows hold no pair."""
    if score.reason is None:
        return score.value
    _warn("The scored rows hold no pair that can be ranked, so every model scores 0.5 on them.")
    return _CHANCE


def _has_curves(model: Any) -> bool:
    """Whether a model gives curves; scikit-survival's keep the method when set up without."""
    if type(model).__module__.startswith("sksurv."):
        needed = {"low_memory": False, "fit_baseline_model": True, "loss": "coxph"}
        if any(model.get_params().get(name, value) != value for name, value in needed.items()):
            return False
    return gives_curves(model)


def _chosen_end(model: Any) -> float:
    """Return the earliest last anchor among those that the user listed, in any layer."""
    ours = (part for part in descendants(model, fitted=True) if isinstance(part, Declared))
    listed = (part.get_params(deep=False).get("anchors") for part in ours)  # type: ignore[attr-defined]
    return min((float(np.max(each)) for each in listed if np.ndim(each)), default=np.nan)


def _narrow(times: Floats, window: Window) -> Floats:
    narrowed = window.narrow(times)
    if not np.array_equal(narrowed, times):
        _warn(
            f"The scored rows do not support all times from {times[0]:g} to {times[-1]:g}, so "
            f"the window was narrowed to {narrowed[0]:g} to {narrowed[-1]:g}."
        )
    return narrowed


def _warn(message: str) -> None:
    warn(message, EvaluationWindowWarning)
