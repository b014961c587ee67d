"""Who is at risk when. At one time, events come first, then censorings, then entries."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._outcome._times import count_up_to
from skinterp._utils._arguments import Bools, Floats, Ints


class RiskSets:
    """The run of a grid of times at which each row is at risk: those in ``(entry, time]``.

    Parameters
    ----------
    outcome : Outcome
        Its strata are not read.
    times : ndarray, default=None
        Increasing; by default the distinct times of `outcome`.

    Attributes
    ----------
    times : ndarray of shape (n_times,)
    first, stop : ndarray of shape (n_rows,)
        Row ``i`` is at risk at ``times[first[i]:stop[i]]``.
    """

    def __init__(self, outcome: Outcome, times: Floats | None = None) -> None:
        if times is None:
            self.times, position = np.unique(outcome.time, return_inverse=True)
            self.stop: Ints = position + 1
        else:
            self.times, self.stop = times, count_up_to(times, outcome.time)
        self.has_entry = outcome.entry is not None
        self.first: Ints = np.zeros(len(outcome), dtype=np.intp)
        if outcome.entry is not None:
            self.first = count_up_to(self.times, outcome.entry)

    def leaving(self, values: Floats) -> Floats:
        """Sum values of rows at the last time of the grid that each has reached."""
        return self._tally(self.stop, values)[1:]

    def at_risk(self, values: Floats) -> Floats:
        """Sum values of rows over those at risk at each time."""
        return self._held(self.stop, values)

    def staying(self, values: Floats) -> Floats:
        """Sum values of rows over those at risk at each time who do not leave at it."""
        return self._held(np.maximum(self.stop - 1, self.first), values)

    def while_at_risk(self, values: Floats) -> Floats:
        """Sum values of times over those at which each row is at risk."""
        running = np.append(0.0, np.cumsum(values))
        return running[self.stop] - running[self.first]

    def _tally(self, position: Ints, values: Floats | None) -> Floats:
        return np.bincount(position, values, len(self.times) + 1).astype(np.float64, copy=False)

    def _held(self, stop: Ints, values: Floats) -> Floats:
        def from_the_end(values: Floats) -> Floats:
            change = self._tally(stop, values)
            if self.has_entry:
                change -= self._tally(self.first, values)
            return np.cumsum(change[:0:-1])[::-1]

        if not self.has_entry:
            return from_the_end(values)
        # Subtracting those yet to enter leaves rounding errors where nobody is at risk.
        return from_the_end(values) * (from_the_end((values != 0).astype(np.float64)) > 0)


class EventSets(RiskSets):
    """The risk sets of a Cox model: one *slot* for each stratum and time with an event.

    Slots run by stratum, then by time, and form *blocks* that share no row. Each block opens
    with a spare slot, at which nobody is at risk.

    A row with a competing event at ``T`` is *retained* in Fine and Gray's risk sets, where at
    ``u`` it has the Fine-Gray weight ``K(u) / K(T)``. ``K`` is the chance of being *observed*,
    that is entered and not censored, in the row's stratum. It is the weight at risk over the
    Kaplan-Meier curve just before, which equals the product of a censoring curve and an entry
    curve in R's ``finegray``, and unlike that is defined across a time when nobody is followed.

    Parameters
    ----------
    outcome : Outcome
        In any order.
    weight : ndarray of shape (n_rows,)
        Only ``K`` depends on it.

    Attributes
    ----------
    times, stratum : ndarray of shape (n_slots,)
        A spare slot has the time -inf.
    first, stop : ndarray of shape (n_rows,)
        As in `RiskSets`. The slot of a row's own event is ``stop - 1``.
    spares : ndarray of shape (n_blocks,)
    retained, until, log_observed_at_exit : ndarray of shape (n_retained,)
        The rows that are retained, from their `stop` up to the slot `until`, and ``log K(T)``.
    log_observed : ndarray of shape (n_slots,)
    """

    def __init__(self, outcome: Outcome, weight: Floats) -> None:
        line, origins = _on_one_line(outcome)
        breaks = origins
        competes = np.zeros(len(outcome), dtype=np.bool_)
        if outcome.competing is not None:
            competes = outcome.competing & (weight > 0)
        if competes.any():
            distinct, log_observed, ends = _log_observed(line, weight, origins)
            breaks = np.union1d(origins, ends)
        events = np.flatnonzero(outcome.event)
        marks, at = np.unique(np.append(breaks, line.time[events]), return_index=True)
        super().__init__(line, marks)
        self.has_entry = outcome.entry is not None
        self.spares: Ints = np.searchsorted(marks, breaks)
        self.stratum: Ints = np.searchsorted(origins, marks, side="right") - 1
        self.times = np.append(np.full(len(breaks), -np.inf), outcome.time[events])[at]
        if line.entry is None:
            self.first += 1

        rows = np.flatnonzero(competes)
        until = np.append(self.spares, len(marks))[np.searchsorted(self.spares, self.stop[rows])]
        self.retained: Ints = rows[self.stop[rows] < until]
        self.until: Ints = until[self.stop[rows] < until]
        self.log_observed, self.log_observed_at_exit = np.zeros(len(marks)), np.zeros(0)
        if competes.any():
            self.log_observed = log_observed[np.searchsorted(distinct[:-1], marks)]
            exits = np.searchsorted(distinct, line.time[self.retained])
            self.log_observed_at_exit = log_observed[exits]

    def components(self, counted: Bools) -> Ints:
        """Label the rows that overlapping risk sets connect; -1 if at risk at no event.

        The likelihood cannot see a term that is constant on each such component.
        """
        stop = self.stop.copy()
        stop[self.retained] = self.until
        seen = counted & (stop > self.first)
        spanning = np.cumsum(
            self._tally(self.first[seen] + 1, None) - self._tally(stop[seen], None)
        )
        return np.where(seen, np.cumsum(spanning == 0)[self.first], -1)


def _on_one_line(outcome: Outcome) -> tuple[Outcome, Floats]:
    """Lay the strata end to end on a made-up clock, and return where on it each begins.

    Its times are whole numbers, and its entries fall halfway between them.
    """
    if outcome.stratum is None and outcome.entry is None:
        return outcome, np.array([-np.inf])
    distinct, rank = np.unique(outcome.time, return_inverse=True)
    stratum = np.zeros(len(outcome)) if outcome.stratum is None else outcome.stratum
    span = len(distinct) + 1.0
    entered = 0 if outcome.entry is None else count_up_to(distinct, outcome.entry)
    line = replace(outcome, time=stratum * span + rank + 1, entry=stratum * span + entered + 0.5)
    return line, np.arange(stratum.max() + 1) * span + 0.5


def _log_observed(line: Outcome, weight: Floats, origins: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the distinct times, ``log K`` at each, and where it starts afresh.

    That is where all who are at risk have an event, so that survival falls to 0. Whoever enters
    later belongs to a population that the earlier rows say nothing about.
    """
    table = risk_table(line, weight)
    left = table.staying + table.censored
    emptied = left <= 0
    log_kept = np.log(np.where(emptied, 1.0, left / table.at_risk))
    log_survival = np.cumsum(log_kept) - log_kept
    ends = table.times[emptied] + 0.5 if line.entry is not None else np.zeros(0)
    breaks = np.union1d(origins, ends)
    opening = np.searchsorted(table.times, breaks[np.searchsorted(breaks, table.times) - 1])
    log_share = np.log(table.at_risk / table.at_risk.max())
    return table.times, log_share - log_survival + log_survival[opening], ends


class RiskTable(NamedTuple):
    """Summed weights at each distinct time; those leaving at a time are at risk at it."""

    times: Floats
    at_risk: Floats
    events: Floats
    censored: Floats
    competing: Floats
    staying: Floats


def risk_table(outcome: Outcome, weight: Floats) -> RiskTable:
    """Tabulate the rows of positive weight by time."""
    counted = weight > 0
    outcome, weight = outcome[counted], weight[counted]
    sets, ended = RiskSets(outcome), outcome.ended
    return RiskTable(
        sets.times,
        sets.at_risk(weight),
        sets.leaving(weight * outcome.event),
        sets.leaving(weight * ~ended),
        sets.leaving(weight * (ended & ~outcome.event)),
        sets.staying(weight),
    )
