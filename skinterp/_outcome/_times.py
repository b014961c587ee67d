"""Quantiles, grids and ties of times, none of which depends on the time unit."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints

# Relative gap below which two numbers are one: far above the error of a change of unit or
# of a sum of weights, far below the precision of any recorded time.
ROUNDING = 1e-12
# The same for durations, which are differences of larger numbers: a day between two decimal
# calendar years is off by 2e-10 of itself.
TIED_TIMES = 1e-9
# In a longer grid, searches at random miss the cache, and it pays to sort them first.
_SHORT_GRID = 2000


def count_up_to(grid: Floats, times: Floats) -> Ints:
    """Count the points of an increasing grid at or before each time."""
    if len(grid) <= _SHORT_GRID:
        return np.searchsorted(grid, times, side="right")
    flat = np.ravel(times)
    order, counts = np.argsort(flat), np.empty(len(flat), dtype=np.intp)
    counts[order] = np.searchsorted(grid, flat[order], side="right")
    return counts.reshape(np.shape(times))


def weighted_quantile(values: Floats, weight: Floats, levels: ArrayLike) -> Floats:
    """Return the smallest values that have each share of the weight at or below them."""
    values, weight = values[weight > 0], weight[weight > 0]
    order = np.argsort(values)
    mass = np.cumsum(weight[order])
    wanted = np.asarray(levels, dtype=np.float64) * mass[-1] * (1 - ROUNDING)
    return values[order[np.searchsorted(mass, wanted)]]


def snap(grid: Floats, times: Floats, tolerance: float = ROUNDING) -> Floats:
    """Move grid points onto the sorted `times` that they miss only by rounding.

    A grid point that equals an observed time in days can fall on either side of it in
    years, which would move that subject to another interval.
    """
    above = np.minimum(count_up_to(times, grid), len(times) - 1)
    lower, upper = times[np.maximum(above - 1, 0)], times[above]
    nearest = np.where(np.abs(upper - grid) <= np.abs(grid - lower), upper, lower)
    return np.where(np.abs(nearest - grid) <= tolerance * nearest, nearest, grid)


def tie_close(values: Floats) -> Floats:
    """Give times that differ by round-off alone the smallest of their values."""
    distinct = np.unique(values)
    apart = np.append(True, np.diff(distinct) > TIED_TIMES * distinct[1:])
    if apart.all():
        return values
    kept, tied = distinct[apart], values.copy()
    moved = np.isin(values, distinct[~apart])  # Usually a few, and the search is the slow step.
    tied[moved] = kept[np.searchsorted(kept, values[moved], side="right") - 1]
    return tied


def tie_outcome(outcome: Outcome) -> Outcome:
    """Tie the times of an outcome, and its entry times with them."""
    if outcome.entry is None:
        return replace(outcome, time=tie_close(outcome.time))
    time, entry = np.split(tie_close(np.concatenate([outcome.time, outcome.entry])), 2)
    return replace(outcome, time=time, entry=entry)
