"""One cause's part of a curve. Each interval's drop is split as the anchors split it."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp.curves._competing_cox import CompetingCox
from skinterp.curves._cox_sums import Timing
from skinterp.curves._piecewise import Block, Grid, Position, row_sums
from skinterp.curves._sources import as_shares


class Split(ABC):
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
    def _gain_over(self, first: Ints, stop: Ints) -> Floats:
        """Sum its drops over the intervals ``first:stop``, for each column of `stop`."""

    @abstractmethod
    def _lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        """Sum the time that those drops take away before `horizon`."""

    def gain(self, start: Position | None, end: Position) -> Floats:
        """Return the rise of the incidence up to times that are not before the start."""
        block, begin = self.block, self._begin(start)
        if end.beyond.any():
            last = self.grid.knots[-1]
            inside = [self.grid.locate(np.minimum(at.times, last)) for at in (begin, end)]
            outside = [block.survival(self.grid.locate(at.beyond + last)) for at in (begin, end)]
            tail = self._tail_share() * (outside[0] - outside[1])
            return self.gain(start and inside[0], inside[1]) + tail
        reached, is_later = block.survival(end), end.interval > begin.interval
        head = block.survival(begin) - np.where(
            is_later, block.at_knots(begin.interval + 1), reached
        )
        foot = np.where(is_later, block.at_knots(end.interval) - reached, 0.0)
        rest = self._gain_over(begin.interval + 1, end.interval)
        rest += self._share(end.interval) * foot
        return self._at_zero(start) + self._share(begin.interval) * np.maximum(head, 0) + rest

    def lost(self, start: Position | None, end: Position) -> Floats:
        """Return the area under that rise up to one time, of shape (n_rows, 1)."""
        block, begin, horizon = self.block, self._begin(start), end.times[0]
        is_later = end.interval > begin.interval
        total = self._lost_over(begin.interval + 1, int(end.interval[0]), horizon)
        total += self._at_zero(start) * horizon
        head = self._lost_within(begin.interval, begin.u, np.where(is_later, 1.0, end.u), horizon)
        total += self._share(begin.interval) * head
        foot = is_later * self._lost_within(end.interval, np.zeros(1), end.u, horizon)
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
        return self._gain_over(start, stop) / np.where(drop > 0, drop, 1.0)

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

    def _lost_within(self, intervals: Ints, start: Floats, end: Floats, horizon: float) -> Floats:
        """Return the time lost, to any cause, by the events between two ``u`` of intervals."""
        method, segments = self.block.method, self.block.segments(intervals)
        width = self.grid.widths[intervals]
        high, area = segments.left, method.area(segments, end)
        if start.any():
            high, area = method.value(segments, start), area - method.area(segments, start)
        afterwards = horizon - self.grid.knots[intervals] - end * width
        inside = width * ((end - start) * high - area)
        return inside + (high - method.value(segments, end)) * afterwards


class PlainSplit(Split):
    """Visits every interval up to the `last`."""

    def __init__(self, block: Block, cause: int, last: int) -> None:
        super().__init__(block, cause)
        stop = min(int(last) + self.offset + 1, len(self.grid.times))
        self.masses = block.source.masses(stop)
        self.shares = as_shares(self.masses)[cause]

    def _share_of(self, anchors: Ints) -> Floats:
        return _pick(self.shares, anchors)

    def _overall_share(self) -> Floats:
        return as_shares(self.masses.sum(axis=2, keepdims=True))[self.cause]

    def _gain_over(self, first: Ints, stop: Ints) -> Floats:
        drops = self.gains(int(stop.max()), first)
        return _pick(np.cumsum(np.pad(drops, [(0, 0), (1, 0)]), axis=1), stop)

    def _lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        return row_sums(self.losses(stop, horizon, first))

    def gains(self, stop: int, first: Ints | int = 0) -> Floats:
        """Return the cause's drop in each interval before `stop`, as 0 before `first`."""
        knots = np.arange(stop + 1)
        return -np.diff(self.block.at_knots(knots)) * self._counted(knots[:-1], first)

    def losses(self, stop: int, horizon: float, first: Ints | int = 0) -> Floats:
        """Return the time that each of those drops takes away before `horizon`."""
        intervals = np.arange(stop)
        lost = self._lost_within(intervals, np.zeros(stop), np.ones(stop), horizon)
        return lost * self._counted(intervals, first)

    def _counted(self, intervals: Ints, first: Ints | int) -> Floats:
        return self._share(intervals) * (intervals >= first)


class SharedSums:
    """What is still to come at each interval of `one` curve; late values keep their digits."""

    def __init__(self, one: PlainSplit) -> None:
        self.one = one
        self.gain = _to_come(one.gains(len(one.grid.widths)))
        self.lost = cache(lambda stop, horizon: _to_come(one.losses(stop, horizon)))


class SharedSplit(Split):
    """Looks the sums up, where every row has the same curve."""

    def __init__(self, block: Block, sums: SharedSums) -> None:
        super().__init__(block, sums.one.cause)
        self.sums = sums
        self.ones = np.ones((block.source.n_rows, 1))

    def _share_of(self, anchors: Ints) -> Floats:
        return self.ones * self.sums.one.shares[0, anchors]

    def _overall_share(self) -> Floats:
        return self.ones * self.sums.one._overall_share()

    def _gain_over(self, first: Ints, stop: Ints) -> Floats:
        return self.ones * (self.sums.gain[np.minimum(first, stop)] - self.sums.gain[stop])

    def _lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        lost: Floats = self.sums.lost(stop, horizon)[np.minimum(first, stop)]
        return self.ones * lost


class CoxSplit(Split):
    """Crosses the intervals in long runs; see `CoxSums`."""

    def __init__(self, block: Block, cause: int, timing: Timing | None = None) -> None:
        super().__init__(block, cause)
        assert isinstance(block.source, CompetingCox)
        self.source = block.source
        self.timing = timing

    def _share_of(self, anchors: Ints) -> Floats:
        return self.source.shares(anchors)[self.cause]

    def _overall_share(self) -> Floats:
        ends = np.array([-self.offset, len(self.grid.times) - self.offset])
        gains = [self._gains(cause, ends[:1], ends[1:]) for cause in range(self.source.n_causes)]
        return as_shares(np.stack(gains))[self.cause]

    def _gain_over(self, first: Ints, stop: Ints) -> Floats:
        return self._gains(self.cause, first, stop)

    def _gains(self, cause: int, first: Ints, stop: Ints) -> Floats:
        # From each end to the next, so that the gain cannot fall and no run is crossed twice.
        n_rows, n_ends = self.source.n_rows, stop.shape[-1]
        sums, log_risks = self.source.sums, self.source.log_risks
        n_anchors = len(self.grid.times)
        first = np.minimum(np.broadcast_to(first, (n_rows, 1)) + self.offset, n_anchors)
        order = np.argsort(stop)
        ends = np.minimum(np.take_along_axis(stop, order, axis=-1) + self.offset, n_anchors)
        edges = np.hstack([first, np.maximum(ends, first)])
        # NaN marks the ranges that no shared series covers, which are then walked row by row.
        parts = np.full((n_rows, n_ends), np.nan)
        if stop.ndim == 1 and n_ends > 1:
            parts[:, 1:] = np.where(first > ends[:-1], np.nan, sums.between(cause, log_risks, ends))
        parts[edges[:, :-1] == edges[:, 1:]] = 0.0
        rows, left = np.nonzero(np.isnan(parts))
        walked = sums.total(cause, log_risks[rows], edges[rows, left], edges[rows, left + 1])
        parts[rows, left] = walked[:, 0]
        return _pick(np.cumsum(parts, axis=1), np.argsort(order))

    def _lost_over(self, first: Ints, stop: int, horizon: float) -> Floats:
        n_rows = self.source.n_rows
        stop = min(stop, self.grid.last_anchor)
        first = np.broadcast_to(np.minimum(first, stop), (n_rows, 1))[:, 0] + self.offset
        ends = np.full(n_rows, stop + self.offset)
        sums = self.source.sums.total(self.cause, self.source.log_risks, first, ends, self.timing)
        return horizon * sums[:, :1] - sums[:, 1:]


def timing_of(grid: Grid) -> Timing | None:
    """Say when the drop onto each anchor happens; None if that depends on more than its hazard."""
    if grid.shape.timing is None:
        return None
    middle, slope = grid.shape.timing
    by_anchor = slice(grid.first_anchor, grid.first_anchor + len(grid.times))
    middles, slopes = grid.knots[:-1] + middle * grid.widths, slope * grid.widths
    middles, slopes = np.append(0.0, middles)[by_anchor], np.append(0.0, slopes)[by_anchor]
    return Timing(f"{grid.method} {hash(middles.tobytes())}", middles, slopes)


def _to_come(row: Floats) -> Floats:
    return np.cumsum(np.append(row, 0.0)[::-1])[::-1]


def _pick(values: np.ndarray, columns: Ints) -> np.ndarray:
    return values[:, columns] if columns.ndim == 1 else np.take_along_axis(values, columns, axis=1)
