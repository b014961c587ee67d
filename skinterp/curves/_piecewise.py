"""Piecewise curves: values, hazards, areas and quantiles from those of single intervals.

A `Grid` finds a time's interval, and a `Block` reads the values at its ends and hands them to the
`Method`. Past the last knot ``e``, ``S(t) = S(e) exp(-rate (t - e))``, where the rate is 0 unless
the tail is exponential.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skinterp._outcome._times import ROUNDING, TIED_TIMES, count_up_to, snap
from skinterp._utils._arguments import Floats, Ints, check_choice
from skinterp.curves._clock import Clock, Clocked
from skinterp.curves._methods import METHODS, Method, Segments, decay_area, log_drop, tangent
from skinterp.curves._sources import Source
from skinterp.curves._support import Support

TAILS = ("hold", "exponential", "to_zero", "nan", "raise")
NO_TAIL = ("nan", "raise")
_ZERO_AT = 10  # times the end, as published
# An exponential tail has the mean hazard of the last fifth of the time or of the cumulative
# hazard, whichever is longer. So it is positive, and does not hang on the last few anchors.
TAIL_STRETCH = 0.2
# An area is summed over so many intervals at a time, which keeps the arithmetic in the cache.
AREA_WIDTH = 2048


def check_shape(method: str, extrapolation: str) -> None:
    """Refuse an unknown method or tail."""
    check_choice("method", method, [*METHODS, "kaplan_meier"])
    check_choice("extrapolation", extrapolation, TAILS)


class Position(NamedTuple):
    """Where some times fall: shape (m,) for all rows alike, or (n_rows, m)."""

    times: Floats
    interval: Ints
    u: Floats
    beyond: Floats  # time past the last knot


class Grid:
    """The knots that a batch shares: time 0, its anchors, its end, and a ``to_zero`` tail's.

    With `last_interval`, an exponential tail has that interval's hazard, as in format 2.
    """

    def __init__(
        self,
        times: Floats,
        method: str,
        extrapolation: str,
        clock: Clock | None = None,
        support: Support | None = None,
        last_interval: bool = False,
    ) -> None:
        check_shape(method, extrapolation)
        if method == "kaplan_meier" and clock is None:
            raise ValueError(
                "method='kaplan_meier' follows the cohort's curve, and these curves have none. "
                "Predict with InterpolatedSurvival(model, method='kaplan_meier'), or pass the "
                "cohort's curve as SurvivalCurves(..., clock=...)."
            )
        self.times, self.method, self.extrapolation = times, method, extrapolation
        self.clock, self.last_interval = clock, last_interval
        support = Support(float(times[-1])) if support is None else support
        if support.end == np.inf and extrapolation != "hold":
            support = replace(support, end=float(times[-1]))
        self.support = support
        self.first_anchor = int(times[0] > 0)
        self.last_anchor = self.first_anchor + len(times) - 1
        flat = [support.end] if times[-1] < support.end < np.inf else []
        self.end_knot = self.last_anchor + len(flat)
        tail = [_ZERO_AT * support.end] if extrapolation == "to_zero" else []
        self.knots = np.concatenate([np.zeros(self.first_anchor), times, flat, tail])
        self.widths = np.diff(self.knots)

    def but(self, **changes: Any) -> "Grid":
        """Return a grid that differs in some arguments."""
        names = ("times", "method", "extrapolation", "clock", "support", "last_interval")
        return Grid(**{name: vars(self)[name] for name in names} | changes)

    def held(self) -> "Grid":
        """Return the grid without its gaps, and with the last value where it has no tail."""
        tail = "hold" if self.extrapolation in NO_TAIL else self.extrapolation
        return self.but(extrapolation=tail, support=replace(self.support, gaps=np.zeros(0)))

    @cached_property
    def shape(self) -> Method:
        """The method itself."""
        if self.clock is not None and self.method == "kaplan_meier":
            return Clocked(self.clock, self.knots, self.times[-1])
        return METHODS[self.method]

    def locate(self, times: Floats) -> Position:
        """Find the interval of each time; one that misses a knot by round-off is that knot."""
        times = snap(times, self.knots, TIED_TIMES)
        inside = np.minimum(times, self.knots[-1])
        interval = count_up_to(self.knots[:-1], inside) - 1
        u = (inside - self.knots[interval]) / self.widths[interval]
        return Position(times, interval, u, times - inside)


class Block:
    """The curves of a block of rows."""

    def __init__(self, grid: Grid, source: Source) -> None:
        self.grid = grid
        self.source = source
        self.method = grid.shape

    def survival(self, at: Position) -> Floats:
        """Return S."""
        if self.grid.method == "step_fwd":  # which needs only one end of each interval
            values = self.at_knots(at.interval + (at.u == 1))
        else:
            values = self.method.value(self._segments_at(at), at.u)
        if at.beyond.any():
            values *= np.where(at.beyond > 0, np.exp(-self.tail_hazard * at.beyond), 1.0)
        return values

    def hazard(self, at: Position) -> Floats:
        """Return -S'/S, from the right at an anchor; it is infinite where S is 0."""
        values = self.survival(at)
        fall = np.abs(self.method.slope(self._segments_at(at), at.u))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            hazard = fall / values / self.grid.widths[at.interval]
        hazard = np.where(at.beyond > 0, self.tail_hazard, hazard)
        return np.where(values == 0, np.inf, hazard)

    def area(self, start: Position, end: Position) -> Floats:
        """Return the area under S between two times, of shape (n_rows, 1)."""
        total, stop = np.zeros((self.source.n_rows, 1)), end.interval.max() + 1
        for first in range(start.interval.min(), stop, AREA_WIDTH):
            intervals = np.arange(first, min(first + AREA_WIDTH, stop))
            segments = self.segments(intervals)
            areas = self.method.area(segments, _progress(end, intervals))
            if start.times.any():
                areas -= self.method.area(segments, _progress(start, intervals))
            total += row_sums(areas * self.grid.widths[intervals])
        return total + self.tail_area(start, end) if end.beyond.any() else total

    def tail_area(self, start: Position, end: Position) -> Floats:
        """Return the part of that area that lies past the last knot."""
        entry = self._last_value * np.exp(-self.tail_hazard * start.beyond)
        area: Floats = entry * decay_area(self.tail_hazard, end.beyond - start.beyond)
        return area

    def time_at(self, level: Floats) -> Floats:
        """Return the times from which S is at or below levels of shape (n_rows, m)."""
        knot = self._first_knot_at_or_below(level * (1 + ROUNDING))
        knots = self.grid.knots
        interval = np.clip(knot - 1, 0, len(knots) - 2)
        segments = self.segments(interval)
        on_knot = level <= segments.right * (1 + ROUNDING)
        # Rows whose level lies outside this interval are solved too, then replaced.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            u = self.method.solve(segments, np.where(on_knot, segments.right, level))
            inside = (1 - u) * knots[interval] + u * knots[interval + 1]
            wait = (np.log(self._last_value) - np.log(level)) / self.tail_hazard
        if isinstance(self.method, Clocked):
            inside = self.method.onto_steps(inside)
        past = np.where(self.tail_hazard > 0, knots[-1] + wait, np.inf)
        return np.select([knot == 0, knot == len(knots)], [0.0, past], inside)

    @cached_property
    def _last_value(self) -> Floats:
        return self.at_knots(np.array([len(self.grid.knots) - 1]))

    @cached_property
    def tail_hazard(self) -> Floats:
        """The constant hazard past the last knot, of shape (n_rows, 1)."""
        if self.grid.extrapolation != "exponential":
            is_unknown = (self._last_value > 0) & (self.grid.extrapolation == "nan")
            return np.where(is_unknown, np.nan, 0.0)
        start, survival = self.tail_stretch
        return log_drop(survival, self._last_value) / (self.grid.knots[-1] - start)

    @cached_property
    def tail_stretch(self) -> tuple[Floats, Floats]:
        """Where the stretch starts that gives an exponential tail its hazard, and S there.

        Between anchors it takes a constant hazard, so that the tail is the same for any method.
        """
        grid = self.grid.but(method="pwe", extrapolation="hold")
        block, last = Block(grid, self.source), self._last_value
        if self.grid.last_interval:
            start = np.full(last.shape, grid.knots[-2])
        else:
            by_hazard = block.time_at(last ** (1 - TAIL_STRETCH))
            start = np.minimum(by_hazard, (1 - TAIL_STRETCH) * grid.knots[-1])
        return start, block.survival(grid.locate(start))

    def _first_knot_at_or_below(self, level: Floats) -> Ints:
        """Search each row by halves, as a Cox model has a knot for every training time."""
        n_knots = len(self.grid.knots)
        low = np.zeros(level.shape, dtype=np.intp)
        high = np.full(level.shape, n_knots)
        for _ in range(n_knots.bit_length()):
            middle = np.minimum((low + high) // 2, n_knots - 1)
            reached = self.at_knots(middle) <= level
            low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
        return high

    def at_knots(self, knots: Ints) -> Floats:
        """Return S at knots of shape (m,) or (n_rows, m)."""
        first, last = self.grid.first_anchor, self.grid.last_anchor
        values = self.source.read(np.minimum(np.maximum(knots, first), last) - first)
        for outside, value in ((knots < first, 1.0), (knots > self.grid.end_knot, 0.0)):
            if outside.any():
                values[..., outside] = value
        return values

    def _segments_at(self, at: Position) -> Segments:
        if at.interval.ndim > 1:
            return self.segments(at.interval)
        intervals, repeats = np.unique(at.interval, return_inverse=True)
        return self.segments(intervals).pick(repeats)

    def segments(self, intervals: Ints) -> Segments:
        """Return the ends of intervals of shape (m,) or (n_rows, m)."""
        if intervals.ndim == 1 and intervals.size and (np.diff(intervals) == 1).all():
            values = self.at_knots(np.append(intervals, intervals[-1] + 1))
            left, right = values[:, :-1], values[:, 1:]
        else:
            left, right = self.at_knots(intervals), self.at_knots(intervals + 1)
        if self.grid.method != "spline":
            return Segments(left, right, intervals)
        widths, last = self.grid.widths, self.grid.last_anchor
        previous, following = np.maximum(intervals - 1, 0), np.minimum(intervals + 1, last - 1)
        secant = (right - left) / widths[intervals]
        before = (left - self.at_knots(previous)) / widths[previous]
        after = (self.at_knots(following + 1) - right) / widths[following]
        # Both ends of follow-up take their one secant, so that no tail changes the inside.
        start = np.where(intervals == 0, secant, tangent(before, secant))
        end = np.where(intervals >= last - 1, secant, tangent(secant, after))
        if self.grid.extrapolation == "to_zero":
            entry = np.maximum(before, 3 * secant) if self.grid.end_knot == last else 0.0
            start = np.where(intervals == self.grid.end_knot, entry, start)
        slopes = (start * widths[intervals], end * widths[intervals])
        return Segments(left, right, intervals, slopes)


def _progress(at: Position, intervals: Ints) -> Floats:
    """Return the share of each interval that lies before a time."""
    return np.clip(at.interval - intervals + at.u, 0, 1)


def row_sums(values: Floats) -> Floats:
    """Sum each row in one and the same order, so that equal curves get exactly equal risks."""
    sums: Floats = np.ascontiguousarray(values).sum(axis=1, keepdims=True)
    return sums
