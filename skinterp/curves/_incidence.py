"""Cumulative incidence between anchors: each interval's drop is split as the anchors split it.

With ``p_j`` a cause's share of the drop over interval j, and t in interval i, Aalen and
Johansen's sum is ``F(t) = sum over j < i of p_j (S(t_j) - S(t_j+1)) + p_i (S(t_i) - S(t))``.
So the incidences and S add up to 1 under every method. The time lost is the area under F.
The subclasses differ only in how they sum over the whole intervals.

Source of the sum at the anchors: the manual of R survival's ``survfit.formula``.
"""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp.curves._competing_cox import CompetingCox
from skinterp.curves._cox_shortcuts import DropWeights
from skinterp.curves._piecewise import Block, Position, row_sums
from skinterp.curves._sources import as_shares


class Incidence(ABC):
    """The incidence of one cause in a block of curves, counted from a `start` of shape (n, 1).

    Without a start, it is counted from before time 0. Sums run forward from the start and are
    never differences of incidences, so they keep their digits where little survival is left.
    """

    def __init__(self, block: Block, cause: int) -> None:
        self.block = block
        self.grid = block.grid
        self.cause = cause
        # Interval i ends at anchor i + offset.
        self.offset = 1 - self.grid.first_anchor

    @abstractmethod
    def _share_of(self, anchors: Ints) -> Floats:
        """Return the cause's share of the drop onto some anchors."""

    @abstractmethod
    def _overall_share(self) -> Floats:
        """Return its share of the whole drop, of shape (n_rows, 1)."""

    @abstractmethod
    def _incidence_over(self, first: Ints, stop: Ints) -> Floats:
        """Sum its drops over the intervals ``first:stop``, for each column of `stop`."""

    @abstractmethod
    def _time_lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        """Sum the time that those drops take away before `horizon`."""

    def incidence(self, start: Position | None, end: Position) -> Floats:
        """Return the rise of the incidence up to times that are not before the start."""
        block, begin = self.block, self._begin(start)
        if end.beyond.any():
            last = self.grid.knots[-1]
            inside = [self.grid.locate(np.minimum(at.times, last)) for at in (begin, end)]
            outside = [block.survival(self.grid.locate(at.beyond + last)) for at in (begin, end)]
            tail = self._tail_share() * (outside[0] - outside[1])
            return self.incidence(start and inside[0], inside[1]) + tail
        reached, is_later = block.survival(end), end.interval > begin.interval
        head = block.survival(begin) - np.where(
            is_later, block.at_knots(begin.interval + 1), reached
        )
        foot = np.where(is_later, block.at_knots(end.interval) - reached, 0.0)
        rest = self._incidence_over(begin.interval + 1, end.interval)
        rest += self._share(end.interval) * foot
        return self._at_zero(start) + self._share(begin.interval) * np.maximum(head, 0) + rest

    def time_lost(self, start: Position | None, end: Position) -> Floats:
        """Return the area under that rise up to one time, of shape (n_rows, 1)."""
        block, begin, horizon = self.block, self._begin(start), end.times[0]
        is_later = end.interval > begin.interval
        total = self._time_lost_over(begin.interval + 1, int(end.interval[0]), horizon)
        total += self._at_zero(start) * horizon
        head = self._time_lost_within(
            begin.interval, begin.u, np.where(is_later, 1.0, end.u), horizon
        )
        total += self._share(begin.interval) * head
        foot = is_later * self._time_lost_within(end.interval, np.zeros(1), end.u, horizon)
        total += self._share(end.interval) * foot
        if end.beyond.any():
            entry = block.survival(self.grid.locate(begin.beyond + self.grid.knots[-1]))
            tail = entry * (end.beyond - begin.beyond) - block.tail_area(begin, end)
            total += self._tail_share() * tail
        return total

    def _tail_share(self) -> Floats:
        """Return its share of an exponential tail: that of the stretch which gives the hazard."""
        if self.grid.extrapolation != "exponential":
            return np.zeros(1)
        start = self.grid.locate(self.block.tail_stretch[0]).interval
        stop = np.array([self.grid.last_anchor])
        drop = self.block.at_knots(start) - self.block.at_knots(stop)
        return self._incidence_over(start, stop) / np.where(drop > 0, drop, 1.0)

    def _begin(self, start: Position | None) -> Position:
        return self.grid.locate(np.zeros(1)) if start is None else start

    def _at_zero(self, start: Position | None) -> Floats | float:
        if start is not None or self.grid.first_anchor:
            return 0.0
        first = np.zeros(1, dtype=np.intp)
        return self._share_of(first) * (1 - self.block.at_knots(first))

    def _share(self, intervals: Ints) -> Floats:
        # A to_zero tail is split as the whole drop before it is.
        anchors, last = intervals + self.offset, len(self.grid.times) - 1
        share = self._share_of(np.minimum(anchors, last))
        in_tail = anchors > last
        return np.where(in_tail, self._overall_share(), share) if in_tail.any() else share

    def _time_lost_within(
        self, intervals: Ints, start: Floats, end: Floats, horizon: float
    ) -> Floats:
        """Return the time lost, to any cause, by the events between two ``u`` of intervals."""
        method, segments = self.block.method, self.block.segments(intervals)
        width = self.grid.widths[intervals]
        high, area = segments.left, method.area(segments, end)
        if start.any():
            high, area = method.value(segments, start), area - method.area(segments, start)
        afterwards = horizon - self.grid.knots[intervals] - end * width
        inside = width * ((end - start) * high - area)
        return inside + (high - method.value(segments, end)) * afterwards


class DirectIncidence(Incidence):
    """Visits every interval up to the `last`."""

    def __init__(self, block: Block, cause: int, last: int) -> None:
        super().__init__(block, cause)
        stop = min(int(last) + self.offset + 1, len(self.grid.times))
        self.cause_drops = block.source.cause_drops(stop)
        self.shares = as_shares(self.cause_drops)[cause]

    def _share_of(self, anchors: Ints) -> Floats:
        return _pick(self.shares, anchors)

    def _overall_share(self) -> Floats:
        return as_shares(self.cause_drops.sum(axis=2, keepdims=True))[self.cause]

    def _incidence_over(self, first: Ints, stop: Ints) -> Floats:
        drops = self.drops(int(stop.max()), first)
        return _pick(np.cumsum(np.pad(drops, [(0, 0), (1, 0)]), axis=1), stop)

    def _time_lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        return row_sums(self.times_lost(stop, horizon, first))

    def drops(self, stop: int, first: Ints | int = 0) -> Floats:
        """Return the cause's drop in each interval before `stop`, as 0 before `first`."""
        knots = np.arange(stop + 1)
        return -np.diff(self.block.at_knots(knots)) * self._counted(knots[:-1], first)

    def times_lost(self, stop: int, horizon: float, first: Ints | int = 0) -> Floats:
        """Return the time that each of those drops takes away before `horizon`."""
        intervals = np.arange(stop)
        lost = self._time_lost_within(intervals, np.zeros(stop), np.ones(stop), horizon)
        return lost * self._counted(intervals, first)

    def _counted(self, intervals: Ints, first: Ints | int) -> Floats:
        return self._share(intervals) * (intervals >= first)


class SharedSums:
    """What is still to come at each interval of `one` curve; late values keep their digits."""

    def __init__(self, one: DirectIncidence) -> None:
        self.one = one
        self.incidence = _to_come(one.drops(len(one.grid.widths)))
        self.time_lost = cache(lambda stop, horizon: _to_come(one.times_lost(stop, horizon)))


class SharedIncidence(Incidence):
    """Looks the sums up where every row has the same curve, which saves a factor of the rows."""

    def __init__(self, block: Block, sums: SharedSums) -> None:
        super().__init__(block, sums.one.cause)
        self.sums = sums
        self.ones = np.ones((block.source.n_rows, 1))

    def _share_of(self, anchors: Ints) -> Floats:
        return self.ones * self.sums.one.shares[0, anchors]

    def _overall_share(self) -> Floats:
        return self.ones * self.sums.one._overall_share()

    def _incidence_over(self, first: Ints, stop: Ints) -> Floats:
        return self.ones * (
            self.sums.incidence[np.minimum(first, stop)] - self.sums.incidence[stop]
        )

    def _time_lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        lost: Floats = self.sums.time_lost(stop, horizon)[np.minimum(first, stop)]
        return self.ones * lost


class CoxIncidence(Incidence):
    """Leaves the sums to `CoxSums`."""

    def __init__(self, block: Block, cause: int) -> None:
        super().__init__(block, cause)
        assert isinstance(block.source, CompetingCox)
        self.source = block.source

    def _share_of(self, anchors: Ints) -> Floats:
        return self.source.shares(anchors)[self.cause]

    def _overall_share(self) -> Floats:
        ends = np.array([-self.offset]), np.array([self.grid.last_anchor])
        drops = [self._total(cause, *ends) for cause in range(self.source.n_causes)]
        return as_shares(np.stack(drops))[self.cause]

    def _incidence_over(self, first: Ints, stop: Ints) -> Floats:
        return self._total(self.cause, first, stop)

    def _time_lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        grid = self.grid
        assert grid.shape.timing is not None
        middle, slope = (np.append(0.0, part * grid.widths) for part in grid.shape.timing)
        onto = slice(grid.first_anchor, grid.last_anchor + 1)
        left = (horizon - np.append(0.0, grid.knots[:-1]) - middle)[onto]
        weights = DropWeights((grid, horizon), left, -slope[onto])
        return self._total(self.cause, first, np.array([stop]), weights)

    def _total(
        self, cause: int, first: Ints, stop: Ints, weights: DropWeights | None = None
    ) -> Floats:
        first, stop = (np.minimum(at, self.grid.last_anchor) + self.offset for at in (first, stop))
        return self.source.sums.total(cause, self.source.log_risks, first, stop, weights)


def _to_come(row: Floats) -> Floats:
    return np.cumsum(np.append(row, 0.0)[::-1])[::-1]


def _pick(values: np.ndarray, columns: Ints) -> np.ndarray:
    return values[:, columns] if columns.ndim == 1 else np.take_along_axis(values, columns, axis=1)
