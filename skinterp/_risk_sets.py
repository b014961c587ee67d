"""Who is at risk when, and grids of times that do not depend on the time unit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import Floats
from skinterp._outcome import Outcome

# Relative gap below which two numbers are one: far above the error of a change of unit or
# of a sum of weights, far below the precision of any recorded time.
ROUNDING = 1e-12


class RiskTable(NamedTuple):
    """Summed weights at each distinct time; those leaving at a time are at risk at it."""

    times: Floats
    at_risk: Floats
    events: Floats
    censored: Floats


def risk_table(outcome: Outcome, weight: Floats) -> RiskTable:
    """Tabulate the rows of positive weight by time."""
    counted = weight > 0
    outcome, weight = outcome[counted], weight[counted]
    times, position = np.unique(outcome.time, return_inverse=True)
    events = np.bincount(position, weight * outcome.event).astype(np.float64, copy=False)
    censored = np.bincount(position, weight * ~outcome.event).astype(np.float64, copy=False)
    return RiskTable(times, np.cumsum((events + censored)[::-1])[::-1], events, censored)


def weighted_quantile(values: Floats, weight: Floats, levels: ArrayLike) -> Floats:
    """Return the smallest values that have each share of the weight at or below them."""
    values, weight = values[weight > 0], weight[weight > 0]
    order = np.argsort(values)
    mass = np.cumsum(weight[order])
    wanted = np.asarray(levels, dtype=np.float64) * mass[-1] * (1 - ROUNDING)
    return values[order[np.searchsorted(mass, wanted)]]


def snap(grid: Floats, times: Floats) -> Floats:
    """Move grid points onto the sorted `times` that they miss only by rounding.

    A grid point that equals an observed time in days can fall on either side of it in
    years, which would move that subject to another interval.
    """
    above = np.minimum(np.searchsorted(times, grid), len(times) - 1)
    lower, upper = times[np.maximum(above - 1, 0)], times[above]
    nearest = np.where(np.abs(upper - grid) <= np.abs(grid - lower), upper, lower)
    return np.where(np.abs(nearest - grid) <= ROUNDING * nearest, nearest, grid)
