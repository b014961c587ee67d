"""Whole curves from their intervals: values, hazards, areas and quantiles, tails included."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from skinterp._data._checks import Floats, Ints, check_choice
from skinterp._data._times import ROUNDING, snap
from skinterp.curves._methods import METHODS, Segments, decay_area, log_drop, tangent
from skinterp.curves._sources import Source

TAILS = ("hold", "exponential", "to_zero", "nan", "raise")
_ZERO_AT = 10  # times the last anchor, as published


def check_shape(method: str, extrapolation: str) -> None:
    """Refuse an unknown method or tail."""
    check_choice("method", method, METHODS)
    check_choice("extrapolation", extrapolation, TAILS)


class Position(NamedTuple):
    """Where some times fall: shape (m,) for all rows alike, or (n_rows, m)."""

    times: Floats
    interval: Ints
    u: Floats
    beyond: Floats  # time past the last knot


class Grid:
    """The knots that a batch shares: its anchors, time 0, and the end of a ``to_zero`` tail."""

    def __init__(self, times: Floats, method: str, extrapolation: str) -> None:
        check_shape(method, extrapolation)
        self.times = times
        self.method = method
        self.extrapolation = extrapolation
        self.first_anchor = int(times[0] > 0)
        self.last_anchor = self.first_anchor + len(times) - 1
        tail = [_ZERO_AT * times[-1]] if extrapolation == "to_zero" else []
        self.knots = np.concatenate([np.zeros(self.first_anchor), times, tail])
        self.widths = np.diff(self.knots)

    def locate(self, times: Floats) -> Position:
        """Find the interval of each time."""
        times = snap(times, self.knots)
        if self.extrapolation == "raise" and (times > self.knots[-1]).any():
            raise ValueError(
                f"Time {times.max():g} lies past the last anchor, {self.knots[-1]:g}, and "
                "extrapolation='raise'. Ask for earlier times or choose another extrapolation."
            )
        inside = np.minimum(times, self.knots[-1])
        interval = np.searchsorted(self.knots[:-1], inside, side="right") - 1
        u = (inside - self.knots[interval]) / self.widths[interval]
        return Position(times, interval, u, times - inside)

    def read_between(self, times: Floats, source: Source, columns: Ints) -> Floats:
        """Read a source on this grid as if `times` were its anchors."""
        return Block(self, source).survival(self.locate(times[columns]))


class Block:
    """The curves of a block of rows, given survival to the times `given`, of shape (n_rows, 1)."""

    def __init__(self, grid: Grid, source: Source, given: Floats | None = None) -> None:
        self.grid = grid
        self.source = source
        self.method = METHODS[grid.method]
        self.given = None if given is None else grid.locate(given)

    def member(self, index: int) -> "Block":
        """Return the curves of one member of an ensemble."""
        given = None if self.given is None else self.given.times
        return Block(self.grid, self.source.member(index), given)

    def survival(self, at: Position) -> Floats:
        """Return S."""
        values = self._unconditional(at)
        if self.given is None:
            return values
        return np.minimum(values, self._divisor) / self._divisor

    def hazard(self, at: Position) -> Floats:
        """Return -S'/S, from the right at an anchor; it is infinite where S is 0."""
        values = self._unconditional(at)
        fall = np.abs(self.method.slope(self._segments_at(at), at.u))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            hazard = fall / values / self.grid.widths[at.interval]
        hazard = np.where(at.beyond > 0, self._tail_hazard, hazard)
        hazard = np.where(values == 0, np.inf, hazard)
        return hazard if self.given is None else np.where(at.times < self.given.times, 0, hazard)

    def area(self, horizon: Position) -> Floats:
        """Return the area under S up to one time, of shape (n_rows, 1)."""
        if self.given is None:
            return self._area_between(self.grid.locate(np.zeros(1)), horizon)
        # Integrating from the given time keeps its digits when survival to it is tiny.
        start = self.grid.locate(np.minimum(self.given.times, horizon.times))
        rest = self._area_between(start, horizon) / self._divisor
        return start.times + np.clip(rest, 0, horizon.times - start.times)

    def quantile(self, q: Floats) -> Floats:
        """Return the times from which S is at or below ``1 - q``."""
        level = (1 - q) * self._divisor
        knot = self._first_knot_at_or_below(level * (1 + ROUNDING))
        knots = self.grid.knots
        interval = np.clip(knot - 1, 0, len(knots) - 2)
        segments = self._segments(interval)
        on_knot = level <= segments.right * (1 + ROUNDING)
        # Rows whose level lies outside this interval are solved too, then replaced.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            u = self.method.solve(segments, np.where(on_knot, segments.right, level))
            inside = (1 - u) * knots[interval] + u * knots[interval + 1]
            wait = (np.log(self._last_value) - np.log(level)) / self._tail_hazard
        past = np.where(self._tail_hazard > 0, knots[-1] + wait, np.inf)
        times = np.select([(knot == 0) | (q == 0), knot == len(knots)], [0.0, past], inside)
        return times if self.given is None else np.maximum(times, self.given.times)

    @cached_property
    def _divisor(self) -> Floats:
        if self.given is None:
            return np.ones((self.source.n_rows, 1))
        divisor = self._unconditional(self.given)
        if not (divisor > 0).all():
            raise ValueError(
                "survived_to is a time at which a curve is 0 or undefined "
                f"({self.given.times[~(divisor > 0)][0]:g}), so nothing can be said of those who "
                "reach it. Choose an earlier time."
            )
        return divisor

    @cached_property
    def _last_value(self) -> Floats:
        return self._at_knots(np.array([len(self.grid.knots) - 1]))

    @cached_property
    def _tail_hazard(self) -> Floats:
        if self.grid.extrapolation != "exponential":
            unknown = self.grid.extrapolation == "nan"
            return np.full((self.source.n_rows, 1), np.nan if unknown else 0.0)
        before = self._at_knots(np.array([self.grid.last_anchor - 1]))
        return log_drop(Segments(before, self._last_value)) / self.grid.widths[-1]

    def _unconditional(self, at: Position) -> Floats:
        values = self.method.value(self._segments_at(at), at.u)
        if at.beyond.any():
            values *= np.where(at.beyond > 0, np.exp(-self._tail_hazard * at.beyond), 1.0)
        return values

    def _area_between(self, start: Position, end: Position) -> Floats:
        intervals = np.arange(start.interval.min(), end.interval.max() + 1)
        segments = self._segments(intervals)
        areas = self.method.area(segments, np.clip(end.interval - intervals + end.u, 0, 1))
        if start.times.any():
            areas -= self.method.area(segments, np.clip(start.interval - intervals + start.u, 0, 1))
        # One order of summation for every row, so that equal curves get exactly equal risks.
        total = np.ascontiguousarray(areas * self.grid.widths[intervals]).sum(axis=1, keepdims=True)
        if end.beyond.any():
            entry = self._last_value * np.exp(-self._tail_hazard * start.beyond)
            total += entry * decay_area(self._tail_hazard, end.beyond - start.beyond)
        return total

    def _first_knot_at_or_below(self, level: Floats) -> Ints:
        """Search each row by halves, as a Cox model has a knot for every training time."""
        n_knots = len(self.grid.knots)
        low = np.zeros(level.shape, dtype=np.intp)
        high = np.full(level.shape, n_knots)
        for _ in range(n_knots.bit_length()):
            middle = np.minimum((low + high) // 2, n_knots - 1)
            reached = self._at_knots(middle) <= level
            low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
        return high

    def _at_knots(self, knots: Ints) -> Floats:
        first, last = self.grid.first_anchor, self.grid.last_anchor
        values = self.source.read(np.minimum(np.maximum(knots, first), last) - first)
        for outside, value in ((knots < first, 1.0), (knots > last, 0.0)):
            if outside.any():
                values[..., outside] = value
        return values

    def _segments_at(self, at: Position) -> Segments:
        if at.interval.ndim > 1:
            return self._segments(at.interval)
        intervals, repeats = np.unique(at.interval, return_inverse=True)
        return self._segments(intervals).pick(repeats)

    def _segments(self, intervals: Ints) -> Segments:
        left, right = self._at_knots(intervals), self._at_knots(intervals + 1)
        if self.grid.method != "spline":
            return Segments(left, right)
        widths, last = self.grid.widths, self.grid.last_anchor
        previous, following = np.maximum(intervals - 1, 0), np.minimum(intervals + 1, last - 1)
        secant = (right - left) / widths[intervals]
        before = (left - self._at_knots(previous)) / widths[previous]
        after = (self._at_knots(following + 1) - right) / widths[following]
        # Both ends of follow-up take their one secant, so that no tail changes the inside.
        start = np.where(intervals == 0, secant, tangent(before, secant))
        end = np.where(intervals >= last - 1, secant, tangent(secant, after))
        if self.grid.extrapolation == "to_zero":
            start = np.where(intervals == last, np.maximum(before, 3 * secant), start)
        return Segments(left, right, (start * widths[intervals], end * widths[intervals]))
