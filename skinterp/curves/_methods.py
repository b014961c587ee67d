"""Interpolation between two anchors, in the coordinate ``u = (t - t_i) / (t_{i+1} - t_i)``.

Steps give ``s_i`` or ``s_{i+1}``, a line ``s_i + u (s_{i+1} - s_i)``, and a constant hazard
``s_i (s_{i+1} / s_i)^u``: Archetti, Stranieri and Matteucci (2023), "Deep Survival Analysis for
Healthcare". The cubic is Fritsch and Carlson's (1980), SIAM J. Numer. Anal. 17, 238-246.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from skinterp._utils._arguments import Floats, Ints

_BISECTIONS = 55


class Segments(NamedTuple):
    """Values at both ends of some intervals and, for a spline, the slopes in ``u`` there."""

    left: Floats
    right: Floats
    intervals: Ints
    slopes: tuple[Floats, ...] = ()

    def pick(self, columns: Ints) -> "Segments":
        """Repeat and reorder the intervals."""
        slopes = tuple(slope[:, columns] for slope in self.slopes)
        return Segments(
            self.left[:, columns], self.right[:, columns], self.intervals[columns], slopes
        )


class Method(ABC):
    """A shape that falls from ``left`` at ``u = 0`` to ``right`` at ``u = 1``."""

    # Where it is known, the ``u`` at which an interval's events happen, as ``(a, b)`` in
    # ``a + b (h - 1/2)``: h runs from 0 to 1 with the interval's cumulative hazard.
    timing: tuple[Any, Any] | None = None
    # Whether the curve through the mean of some anchors is the mean of their curves.
    is_additive = False

    @abstractmethod
    def value(self, segments: Segments, u: Floats) -> Floats:
        """Return S at `u`, as a new array."""

    @abstractmethod
    def area(self, segments: Segments, u: Floats) -> Floats:
        """Return the integral of S from 0 to `u`."""

    @abstractmethod
    def solve(self, segments: Segments, level: Floats) -> Floats:
        """Return the ``u`` from which S is at or below `level`, for left > level >= right."""

    def slope(self, segments: Segments, u: Floats) -> Floats:
        """Return dS/du."""
        raise ValueError(
            "A step curve has no hazard rate. Choose a continuous method first, as in "
            "curves.with_method('pwe').hazard(times)."
        )


class StepForward(Method):
    """Each anchor's value holds until the next anchor."""

    timing = (1.0, 0.0)
    is_additive = True

    def value(self, segments: Segments, u: Floats) -> Floats:
        return np.where(u < 1, segments.left, segments.right)

    def area(self, segments: Segments, u: Floats) -> Floats:
        return segments.left * u

    def solve(self, segments: Segments, level: Floats) -> Floats:
        return np.ones_like(level)


class StepBackward(Method):
    """Each anchor's value holds from just after the anchor before."""

    timing = (0.0, 0.0)
    is_additive = True

    def value(self, segments: Segments, u: Floats) -> Floats:
        return np.where(u > 0, segments.right, segments.left)

    def area(self, segments: Segments, u: Floats) -> Floats:
        return segments.right * u

    def solve(self, segments: Segments, level: Floats) -> Floats:
        return np.zeros_like(level)


class Linear(Method):
    """A constant density of events."""

    timing = (0.5, 0.0)
    is_additive = True

    def value(self, segments: Segments, u: Floats) -> Floats:
        return _fall(segments, u * (segments.right - segments.left), u)

    def area(self, segments: Segments, u: Floats) -> Floats:
        return u * (segments.left + u * (segments.right - segments.left) / 2)

    def solve(self, segments: Segments, level: Floats) -> Floats:
        return (segments.left - level) / (segments.left - segments.right)

    def slope(self, segments: Segments, u: Floats) -> Floats:
        return segments.right - segments.left


class PiecewiseExponential(Linear):
    """A constant hazard. No finite hazard reaches 0, so an interval that does is linear."""

    timing = (0.5, 1.0)
    is_additive = False

    def value(self, segments: Segments, u: Floats) -> Floats:
        rate = log_drop(segments.left, segments.right)
        curved = np.maximum(segments.left * np.exp(-rate * u), segments.right)
        return np.where((rate > 0) & (u < 1), curved, super().value(segments, u))

    def area(self, segments: Segments, u: Floats) -> Floats:
        rate = log_drop(segments.left, segments.right)
        curved = segments.left * decay_area(rate, u)
        return np.where(rate > 0, curved, super().area(segments, u))

    def solve(self, segments: Segments, level: Floats) -> Floats:
        rate = log_drop(segments.left, segments.right)
        reached = log_drop(segments.left, level)
        return np.divide(reached, rate, out=super().solve(segments, level), where=rate > 0)

    def slope(self, segments: Segments, u: Floats) -> Floats:
        rate = log_drop(segments.left, segments.right)
        return np.where(rate > 0, -rate * self.value(segments, u), super().slope(segments, u))


class Spline(Method):
    """A cubic Hermite polynomial, monotone because `tangent` limits its slopes."""

    def value(self, segments: Segments, u: Floats) -> Floats:
        start, end = segments.slopes
        change = segments.right - segments.left
        change *= u * u * (3 - 2 * u)
        change += start * (u * (1 - u) ** 2)
        change += end * (u * u * (u - 1))
        return _fall(segments, change, u)

    def area(self, segments: Segments, u: Floats) -> Floats:
        start, end = segments.slopes
        return (
            segments.left * u
            + (segments.right - segments.left) * (u**3 * (1 - u / 2))
            + start * (u * u * (1 / 2 - 2 * u / 3 + u * u / 4))
            + end * (u**3 * (u / 4 - 1 / 3))
        )

    def solve(self, segments: Segments, level: Floats) -> Floats:
        # Bisection to the last bit: Cardano's formula is unstable on nearly flat cubics.
        u = np.ones_like(level)
        for halvings in range(1, _BISECTIONS):
            trial = u - 0.5**halvings
            u = np.where(self.value(segments, trial) <= level, trial, u)
        return np.where(level > segments.right, u, 1.0)

    def slope(self, segments: Segments, u: Floats) -> Floats:
        start, end = segments.slopes
        slope = (
            (segments.right - segments.left) * (6 * u * (1 - u))
            + start * ((1 - u) * (1 - 3 * u))
            + end * (u * (3 * u - 2))
        )
        return np.minimum(slope, 0.0)


METHODS: dict[str, Method] = {
    "step_fwd": StepForward(),
    "step_bwd": StepBackward(),
    "linear": Linear(),
    "pwe": PiecewiseExponential(),
    "spline": Spline(),
}


def tangent(before: Floats, after: Floats) -> Floats:
    """Return the Fritsch-Carlson tangent between two secants, neither of them positive."""
    return np.maximum((before + after) / 2, 3 * np.maximum(before, after))


def log_drop(left: Floats, right: Floats) -> Floats:
    """Return the cumulative hazard between two values, or 0 where it ends at S = 0."""
    ends_above_zero = right > 0
    start = np.where(ends_above_zero, left, 1.0)
    return np.log(start) - np.log(np.where(ends_above_zero, right, 1.0))


def decay_area(rate: Floats, length: Floats) -> Floats:
    """Return the integral of ``exp(-rate * x)`` from 0 to `length`."""
    return np.where(rate > 0, -np.expm1(-rate * length) / np.where(rate > 0, rate, 1.0), length)


def _fall(segments: Segments, change: Floats, u: Floats) -> Floats:
    """Add `change` to the left end, without letting rounding miss the anchors or pass them."""
    change += segments.left
    np.maximum(change, segments.right, out=change)
    if (u == 1).any():
        np.copyto(change, segments.right, where=u == 1)
    return change
