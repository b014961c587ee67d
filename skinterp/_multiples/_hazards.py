"""Hazards as multiples of a baseline, with one multiple per cause and interval of follow-up.

::

    S(t | x) = prod(1 - sum(m[c, k](x) * h[c](s) for causes c) for event times s <= t)

Here ``h`` is Breslow's baseline and ``k`` the interval of ``s``. A multiple is a standardised
event ratio: the events observed in some rows over those that the baseline expects of them while
they are at risk. So censoring, entry and ties inside an interval need no approximation.

Source: the ratio is that of R popEpi's ``sir``, here against the cohort's own baseline.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats, Ints
from skinterp.curves import Dense, Source

MOST_ANCHORS = 256
# By anchor: the "interval" it lies in, the number of event times it "merges", their mean
# "hazard" for each cause, and the "ceiling" on a row's chance of an event at one of them.
Steps = dict[str, NDArray[Any]]


class BaselineHazard:
    """Each cause's chance of an event at each event time, for a row whose `risk` is 1.

    Parameters
    ----------
    outcome : Outcome
    weight : ndarray of shape (n_rows,)
        Positive, and about 1 for a subject.
    risk : ndarray of shape (n_rows, n_causes), default=None
        Hazard ratios. Without them, the baseline is the cohort's own hazard.
    """

    def __init__(self, outcome: Outcome, weight: Floats, risk: Floats | None = None) -> None:
        self.sets = RiskSets(outcome, np.unique(outcome.time[outcome.event]))
        self.end, self.weight = outcome.time.max(), weight
        names = outcome.causes or (None,)
        self.event = np.column_stack([outcome.focus(name).event for name in names])
        self.risk = np.ones(self.event.shape) if risk is None else risk
        self.events = np.array([self.sets.leaving(weight * event) for event in self.event.T])
        at_risk = np.array([self.sets.at_risk(weight * risk) for risk in self.risk.T])
        # With entry, rows at risk are a difference of sums, which can cancel to nothing.
        least = [self.sets.leaving(weight * each) for each in (self.event * self.risk).T]
        self.hazard = np.divide(
            self.events, np.maximum(at_risk, least), np.zeros_like(at_risk), where=self.events > 0
        )

    def edges(self, n_intervals: int, cause: int | None = None) -> Ints:
        """Cut the event times into runs with equal shares of the events; ties leave fewer."""
        return _cut(self.events.sum(axis=0) if cause is None else self.events[cause], n_intervals)

    def tally(self, edges: Ints) -> tuple[Floats, Floats]:
        """Return the events observed and expected, each (n_rows, n_causes, n_intervals)."""
        low, high = edges[:-1], edges[1:]
        first, stop = self.sets.first[:, None], self.sets.stop[:, None]
        running = np.cumsum(np.pad(self.hazard, ((0, 0), (1, 0))), axis=1)
        exposure = running[:, stop.clip(low, high)] - running[:, first.clip(low, high)]
        ends_within = ((low < stop) & (stop <= high))[:, None]
        observed = np.multiply(self.event[:, :, None], ends_within, dtype=np.float64)
        return observed, np.ascontiguousarray(exposure.swapaxes(0, 1)) * self.risk[:, :, None]

    def steps(self, edges: Ints) -> tuple[Floats, Steps]:
        """Return at most `MOST_ANCHORS` times that end with follow-up, and the steps there."""
        events = self.events.sum(axis=0)
        at_risk = np.maximum(self.sets.at_risk(self.weight), events)
        bounds = np.arange(len(events) + 1)
        if len(events) >= MOST_ANCHORS:
            # By events alone, the late steps of a few rows at risk would merge into one cliff.
            mass = events / events.sum() + events / at_risk / np.sum(events / at_risk)
            bounds = np.union1d(edges, _cut(mass, MOST_ANCHORS - len(edges)))
        times, merges = self.sets.times[bounds[1:] - 1], np.diff(bounds)
        n_at_risk = np.add.reduceat(at_risk, bounds[:-1]) / merges
        steps = {
            "interval": np.searchsorted(edges, bounds[1:]) - 1,
            "merges": merges,
            "hazard": np.add.reduceat(self.hazard, bounds[:-1], axis=1) / merges,
            # The event of a lone row at risk, as is common early with late entry, must not
            # end every curve. It takes what it would in a Cox model.
            "ceiling": 1 - np.exp(-1) / np.maximum(n_at_risk, 1),
        }
        if times[-1] < self.end:
            times = np.append(times, self.end)
            steps = {name: np.append(v, 0 * v[..., :1], axis=-1) for name, v in steps.items()}
        return times, steps


def product_limit(steps: Steps, multiples: Floats) -> Source:
    """Turn multiples of shape (n_rows, n_causes, n_intervals) into curves at the anchors."""
    hazard = multiples[:, :, steps["interval"]] * steps["hazard"]
    total = hazard.sum(axis=1)
    survival = np.exp(np.cumsum(steps["merges"] * np.log1p(-total.clip(0, steps["ceiling"])), 1))
    if hazard.shape[1] == 1:
        return Dense(survival)
    drop = -np.diff(survival, prepend=1.0)
    per_hazard = np.divide(drop, total, out=np.zeros_like(drop), where=total > 0)
    return Dense(survival, np.cumsum(hazard.swapaxes(0, 1) * per_hazard, axis=2))


def _cut(mass: Floats, n_runs: int) -> Ints:
    levels = np.arange(1, n_runs + 1) / n_runs
    last = weighted_quantile(np.arange(len(mass), dtype=np.float64), mass, levels)
    return np.append(0, np.unique(last).astype(np.intp) + 1)
