"""The cohort's own curve, at which training starts, and the smooth ways to bend it."""

import numpy as np

from skinterp._outcome._product_limit import step_values
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp._utils._arguments import Floats, Ints

# An interval without events needs a finite logit. Summed over the most anchors allowed,
# this floor moves a curve by 1e-5.
SMALLEST_HAZARD = 1e-9
# Treating times as exact moves a curve by about a fifth of the share of a risk set that
# fails together.
_COARSE_TIES = 0.02


class CohortHazard:
    """Minus the log of the Kaplan-Meier curve of any cause, kept finite.

    Attributes
    ----------
    is_coarse : bool
        Whether, after time 0, events come in lumps, as in whole years.
    """

    def __init__(self, outcome: Outcome, weight: Floats) -> None:
        self.outcome, self.weight = outcome, weight
        table = risk_table(outcome, weight)
        self.times, self.events = table.times, table.events
        left = table.staying + table.censored
        # No finite output gives a survival of 0, so half a subject outlives the last events.
        kept = np.where(left > 0, left / (left + self.events), 0.5 / np.maximum(self.events, 1))
        self.jumps = -np.log(kept)
        self.cumulative = np.cumsum(self.jumps)

        later = self.events * (self.times > 0)
        companions = np.maximum(later - 1, 0) / (left + self.events)
        self.is_coarse = bool(later @ companions > _COARSE_TIES * later.sum())

    def __call__(self, times: Floats, *, before: bool = False) -> Floats:
        """Return the cumulative hazard at, or just before, some times."""
        return step_values(self.times, self.cumulative, times, before=before, start=0.0)

    def chances(self, ends: Floats) -> Floats:
        """Return the chance of an event in each interval, given its start, inside (0, 1)."""
        hazard = -np.expm1(-np.diff(self(ends), prepend=0.0))
        return np.clip(hazard, SMALLEST_HAZARD, 1 - SMALLEST_HAZARD)

    def chances_to(self, ends: Floats) -> Floats:
        """Return `chances` or, if there are causes, `chances_by_cause`."""
        return self.chances_by_cause(ends) if self.outcome.causes else self.chances(ends)

    def chances_by_cause(self, ends: Floats) -> Floats:
        """Split those chances as Aalen and Johansen do; of shape (n_causes, n_intervals)."""
        interval = np.searchsorted(ends, self.times)
        passed = self.cumulative - self.jumps - np.append(0.0, self(ends))[interval]
        drop = np.exp(-passed) * -np.expm1(-self.jumps)
        per_event = np.divide(drop, self.events, out=np.zeros_like(drop), where=self.events > 0)
        sets, parts = RiskSets(self.outcome, self.times), []
        for cause in range(1, len(self.outcome.causes) + 1):
            events = sets.leaving(self.weight * (self.outcome.cause == cause))
            parts.append(np.bincount(interval, events * per_event, len(ends) + 1)[:-1])
        shares = np.maximum(parts, SMALLEST_HAZARD)
        return self.chances(ends) * shares / shares.sum(axis=0)


def cosine_basis(events: Floats | Ints, n_terms: int) -> Floats:
    """Return damped cosines over event-rank time, given the events in each interval.

    Event-rank time u runs from 0 to 1 with the share of the events that have happened, so
    the basis is finest where the data are. Term j is the mean of cos(pi j u) / (1 + j) over
    each interval, which makes a coarse grid and a fine one describe the same functions.
    """
    width = events / events.sum()
    middle = np.cumsum(width) - width / 2
    order = np.arange(n_terms)[:, None]
    return np.cos(np.pi * order * middle) * np.sinc(order * width / 2) / (1 + order)
