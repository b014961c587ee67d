"""The natural cubic spline ``s(u)`` in log time, and where its knots go.

It is cubic between knots and straight outside them. Its parameters are its values at the knots:
the same functions as Royston and Parmar's truncated powers, in a better conditioned basis.

Source: the manual of flexsurv's ``flexsurvspline``.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline

from skinterp._outcome._times import ROUNDING
from skinterp._utils._arguments import Floats

_PIECES = 64  # per interval between knots, in the conditions for a rising spline


class LogTimeSpline:
    """The spline through `values` of shape (n_knots,), or several of shape (n_knots, k).

    Through one knot it is the line of slope 1, as in the exponential distribution.
    """

    def __init__(self, knots: Floats, values: Floats) -> None:
        if len(knots) == 1:
            knots, values = knots[0] + np.arange(2), np.stack([values[0], values[0] + 1])
        self.knots, self.values = knots, values

    @cached_property
    def _cubic(self) -> CubicSpline:
        return CubicSpline(self.knots, self.values, bc_type="natural")

    def __call__(self, log_time: Floats) -> tuple[Floats, Floats]:
        """Return the spline and its slope."""
        if len(self.knots) == 2:
            rise = (self.values[1] - self.values[0]) / (self.knots[1] - self.knots[0])
            line = np.multiply.outer(log_time - self.knots[0], rise)
            return line + self.values[0], np.broadcast_to(rise, line.shape)
        inside = np.clip(log_time, self.knots[0], self.knots[-1])
        slope = self._cubic(inside, 1)
        return self._cubic(inside) + (slope.T * (log_time - inside).T).T, slope

    def slope_bounds(self) -> Floats:
        """Return numbers, linear in the values, whose least is at most the least slope.

        On a short piece the slope is a quadratic, which lies above the least of its three
        Bernstein coefficients.
        """
        if len(self.knots) == 2:
            return self(self.knots[:1])[1]
        cuts = [np.linspace(low, high, _PIECES + 1)[:-1] for low, high in pairwise(self.knots)]
        edges = np.append(cuts, self.knots[-1])
        ends, middle = self._cubic(edges, 1), self._cubic((edges[:-1] + edges[1:]) / 2, 1)
        return np.concatenate([ends, 2 * middle - (ends[:-1] + ends[1:]) / 2])


def place_knots(log_times: Floats, counts: Floats, n_interior: int) -> Floats:
    """Return the extremes and even quantiles of sorted log times, each taken `counts` times.

    Quantiles interpolate between order statistics, as R's default does. Ties may merge knots.
    """
    ranks = np.cumsum(counts)
    place = 1 + (ranks[-1] - 1) * np.linspace(0, 1, n_interior + 2)
    lower = np.floor(place)
    low, high = (log_times[ranks[:-1].searchsorted(rank)] for rank in (lower, lower + 1))
    knots = low + (place - lower) * (high - low)
    knots = knots[np.append(True, np.diff(knots) > np.sqrt(ROUNDING))]
    # A line needs two points, even if all events are at one time.
    return knots if len(knots) > 1 else knots[0] + np.arange(2.0)
