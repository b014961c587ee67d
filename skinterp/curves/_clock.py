"""Interpolation under proportional hazards to a cohort's Kaplan-Meier curve, the *clock*.

With K the clock's cumulative hazard, ``S(t) = S(t_i) (S(t_i+1) / S(t_i))^v`` between two anchors,
where ``v = (K(t) - K(t_i)) / (K(t_i+1) - K(t_i))``. The method is this package's own.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from skinterp._outcome._times import TIED_TIMES, snap
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks
from skinterp.curves._methods import METHODS, Method, Segments, log_drop

_PWE = METHODS["pwe"]
# A polynomial through this many points matches exp(-rate v) on [0, 1] to 1e-13, up to this rate.
_N_NODES, _MAX_RATE = 20, 8.0
_NODES = chebyshev.chebpts1(_N_NODES)


class Clock(NamedTuple):
    """A survival curve that steps down at `times`."""

    times: Floats
    survival: Floats


class Clocked(Method):
    """A constant hazard in the clock's time: its progress through an interval replaces ``u``.

    Progress is measured in the clock's cumulative hazard or, where the clock or the subject
    reaches 0, in its survival. Where the clock stands still, and past `end`, time itself counts.
    """

    def __init__(self, clock: Clock, knots: Floats, end: float) -> None:
        times = snap(clock.times, knots, TIED_TIMES)
        moves = (np.diff(clock.survival, prepend=1.0) < 0) & (times <= end)
        self.knots, self.widths = knots, np.diff(knots)
        # The curve is constant from each of these steps to the next.
        self.steps = np.union1d(knots, times[moves])
        self.first = np.searchsorted(self.steps, knots)
        level = np.append(1.0, clock.survival[moves])
        level = level[np.searchsorted(times[moves], self.steps, side="right")]
        start, stop = level[self.first[:-1]], level[self.first[1:]]
        self.is_still, self.runs_out = start == stop, stop == 0
        self.interval = np.repeat(np.arange(len(start)), np.diff(self.first))
        start, stop, level = start[self.interval], stop[self.interval], level[:-1]
        self.by_survival = _ratio(start - level, start - stop)
        self.by_hazard = _ratio(log_drop(start, level), log_drop(start, stop))
        if len(self.steps) == len(knots):
            self.timing = (np.where(self.is_still, 0.5, 1.0), self.is_still.astype(np.float64))

    def value(self, segments: Segments, u: Floats) -> Floats:
        step, _ = self._locate(segments.intervals, u)
        step = np.minimum(step, len(self.interval) - 1)
        is_linear = self.runs_out[segments.intervals] | (segments.right == 0)
        progress = np.where(is_linear, self.by_survival[step], self.by_hazard[step])
        is_still = self.is_still[segments.intervals]
        progress = np.where(is_still | (u == 1), u, progress)
        values = _PWE.value(segments, progress)
        if (runs_out := self.runs_out[segments.intervals] & ~is_still).any():
            values = np.where(runs_out, METHODS["linear"].value(segments, progress), values)
        return values

    def area(self, segments: Segments, u: Floats) -> Floats:
        intervals = segments.intervals
        area = segments.left * u
        if self.timing is None:
            first, (step, rest) = self.first[intervals], self._locate(intervals, u)
            moved = self._linear_sums[step] - self._linear_sums[first]
            straight = segments.left * (self.steps[step] - self.steps[first])
            straight = straight + (segments.right - segments.left) * moved
            curved = segments.left * self._decay(log_drop(*segments[:2]), first, step)
            is_linear = self.runs_out[intervals] | (segments.right == 0)
            area = np.where(is_linear, straight, curved) + rest * self.value(segments, u)
            area /= self.widths[intervals]
        if (is_still := self.is_still[intervals]).any():
            area = np.where(is_still, _PWE.area(segments, u), area)
        return area

    def solve(self, segments: Segments, level: Floats) -> Floats:
        intervals, in_time = segments.intervals, _PWE.solve(segments, level)
        is_linear = self.runs_out[intervals] | (segments.right == 0)
        needed = np.where(is_linear, METHODS["linear"].solve(segments, level), in_time)
        # By halves, the first step of the interval with that much progress, or else its end.
        low, high = self.first[intervals], self.first[intervals + 1]
        for _ in range(int(np.diff(self.first).max()).bit_length()):
            middle = (low + high) // 2
            progress = np.where(is_linear, self.by_survival[middle], self.by_hazard[middle])
            reached = (progress >= needed * (1 - TIED_TIMES)) & (middle > low)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        u = (self.steps[high] - self.knots[intervals]) / self.widths[intervals]
        return np.where(self.is_still[intervals], in_time, u)

    def onto_steps(self, times: Floats) -> Floats:
        """Remove the round-off that a step's time gains on its way through ``u``."""
        return snap(times, self.steps)

    def _locate(self, intervals: Ints, u: Floats) -> tuple[Ints, Floats]:
        """Return the last step at or before each point, and the time since."""
        times = snap(self.knots[intervals] + u * self.widths[intervals], self.steps, TIED_TIMES)
        step = np.searchsorted(self.steps, times, side="right") - 1
        return step, times - self.steps[step]

    @cached_property
    def _linear_sums(self) -> Floats:
        return np.append(0.0, np.cumsum(np.diff(self.steps) * self.by_survival))

    @cached_property
    def _node_sums(self) -> Floats:
        """Running weights with which `_NODES` stand in for the progress at every step."""
        to_nodes = np.linalg.inv(chebyshev.chebvander(_NODES, _N_NODES - 1))
        sums = np.zeros((_N_NODES, len(self.steps)))
        lengths = np.diff(self.steps)
        for part in row_blocks(len(lengths), _N_NODES):
            basis = chebyshev.chebvander(2 * self.by_hazard[part] - 1, _N_NODES - 1)
            sums[:, 1:][:, part] = (basis @ to_nodes).T * lengths[part]
        return np.cumsum(sums, axis=1, out=sums)

    def _decay(self, rate: Floats, first: Ints, stop: Ints) -> Floats:
        """Integrate ``exp(-rate * progress)`` between two steps, without visiting those between."""
        total = np.zeros(rate.shape)
        for node, sums in zip((_NODES + 1) / 2, self._node_sums, strict=True):
            total += (sums[stop] - sums[first]) * np.exp(-node * rate)
        first, stop = np.broadcast_to(first, rate.shape), np.broadcast_to(stop, rate.shape)
        steep = (rate > _MAX_RATE) & (stop > first)
        for start in np.unique(first[steep]):
            chosen = steep & (first == start)
            total[chosen] = self._steep_decay(rate[chosen], start, stop[chosen])
        return total

    def _steep_decay(self, rate: Floats, first: int, stop: Ints) -> Floats:
        steps = np.arange(first, stop.max())
        lengths = self.steps[steps + 1] - self.steps[steps]
        total = np.empty(len(rate))
        for rows in row_blocks(len(rate), len(steps)):
            terms = lengths * np.exp(-rate[rows, None] * self.by_hazard[steps])
            running = np.cumsum(terms, axis=1)
            total[rows] = running[np.arange(len(running)), stop[rows] - first - 1]
        return total


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
    return ratio
