"""Who is at risk when. At one time, events come first, then censorings, then entries."""

from typing import NamedTuple

import numpy as np

from skinterp._data._checks import Floats, Ints
from skinterp._data._outcome import Outcome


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
            self.times, self.stop = times, np.searchsorted(times, outcome.time, side="right")
        self.has_entry = outcome.entry is not None
        self.first: Ints = np.zeros(len(outcome), dtype=np.intp)
        if outcome.entry is not None:
            self.first = np.searchsorted(self.times, outcome.entry, side="right")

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
