"""What every discrete-time model shares: its intervals, its causes, and the curves over them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_number
from skinterp.base import SurvivalEstimator
from skinterp.curves import (
    Computed,
    Dense,
    Source,
    SurvivalCurves,
    choose_anchors,
    curve_end,
    thin_risk_sets,
)
from skinterp.neural._time_axis import CohortHazard

MAX_ANCHORS = 10_000


class DiscreteTimeModel(SurvivalEstimator):
    """A model that predicts survival at its anchors, and joins them by `method_`."""

    _survival_tags = SurvivalTags({"causes", "entry", "subject"}, discrete=True)
    n_anchors: int
    anchors: Any
    method_: str
    causes_: tuple[str, ...] = ()
    _observed_causes: tuple[bool, ...] = ()

    def _check_anchor_count(self) -> None:
        name, count = "anchors", np.size(self.anchors)
        if isinstance(self.anchors, str):
            check_number("n_anchors", self.n_anchors, low=1, integer=True)
            name, count = "n_anchors", self.n_anchors
        if count > MAX_ANCHORS:
            raise ValueError(
                f"{name} asks for {count:,} anchors; {type(self).__name__} takes at most "
                f"{MAX_ANCHORS:,}. Give fewer in {name}: the curves can still be read at any time."
            )

    def _discretise(self, cohort: Cohort) -> tuple[CohortHazard, Floats]:
        """Place the anchors; return the cohort's own hazard, and the ends of the intervals."""
        outcome, self._observed_causes = _as_trained(cohort.outcome)
        anchors = choose_anchors(outcome, cohort.weight, self.n_anchors, self.anchors)
        if (first := outcome.time[outcome.event].min()) > anchors[-1]:
            raise ValueError(
                f"anchors end at {anchors[-1]:g}, before the first event at {first:g}, so there "
                "is nothing to learn. Give anchors in the unit of the times in y."
            )
        self.anchors_, self.causes_ = anchors, cohort.outcome.causes
        self.end_ = curve_end(anchors, outcome, cohort.weight)
        self._gaps = thin_risk_sets(outcome, cohort.weight)
        # Events at time 0 get an interval of their own, so that the curve starts below 1.
        ends = np.append(0.0, anchors) if first == 0 else anchors
        return CohortHazard(outcome, cohort.weight), ends

    def _computed_curves(
        self, function: Callable[[Any], Source], rows: Any, n_members: int = 1
    ) -> SurvivalCurves:
        """Return curves whose values `function` gives for a block of `rows`."""
        times = self.unique_times_
        source = Computed(function, rows, len(times), n_members, max(len(self.causes_), 1))
        return SurvivalCurves._from_source(
            times, source, method=self.method_, causes=self.causes_, end=self.end_, gaps=self._gaps
        )


def with_all_causes(
    survival: Floats, learnt: Floats | None, observed_causes: tuple[bool, ...]
) -> Source:
    """Return curves in which a cause without events has an incidence of 0.

    `learnt` holds the incidences of the others, if several, as (n_rows, n_causes, n_times).
    """
    if len(observed_causes) <= 1:
        return Dense(survival)
    incidence = np.zeros((len(observed_causes), *survival.shape))
    incidence[list(observed_causes)] = 1 - survival if learnt is None else learnt.swapaxes(0, 1)
    return Dense(survival, incidence)


def _as_trained(outcome: Outcome) -> tuple[Outcome, tuple[bool, ...]]:
    """Drop what needs no learning from an outcome, and tell which of its causes have events."""
    if outcome.entry is not None and not outcome.entry.any():
        outcome = replace(outcome, entry=None)
    if outcome.cause is None:
        return outcome, ()
    observed = np.bincount(outcome.cause, minlength=len(outcome.causes) + 1)[1:] > 0
    causes = tuple(compress(outcome.causes, observed))
    outcome = replace(outcome, cause=np.cumsum([0, *observed])[outcome.cause], causes=causes)
    return outcome if len(causes) > 1 else outcome.any_cause(), tuple(observed.tolist())
