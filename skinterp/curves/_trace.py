"""The arrays from which curves are drawn."""

from typing import Any, NamedTuple

import numpy as np

from skinterp._outcome._times import TIED_TIMES
from skinterp._utils._arguments import Floats, Ints, check_number
from skinterp.curves._ends import followed_until, refuse_across_gap

_SURVIVAL = "Survival probability"
_N_POINTS = 400
_N_MEAN_POINTS = 40


class Trace(NamedTuple):
    """Lines of shape (n_lines, n_times), with the anchors at ``times[knots]``.

    A line is NaN past its end. `tails` are the times at which any line leaves follow-up.
    """

    times: Floats
    knots: Ints
    values: Floats
    widths: Floats | None
    quantity: str
    tails: Floats
    stack: tuple[str, ...] = ()  # if the lines are running sums over causes, their names


def trace(
    curves: Any,
    *,
    spread: bool = False,
    max_time: float | None = None,
    cause: Any = None,
    stacked: bool | None = None,
) -> Trace:
    """Read `SurvivalCurves` densely enough that straight segments look like them."""
    if max_time is not None:
        check_number("max_time", max_time, low=0, closed="neither")
    anchors, causes, followed = curves._anchors, curves.causes, followed_until(curves._batch)
    end = followed.max(initial=0.0) if max_time is None else max_time
    refuse_across_gap(curves._batch, np.array([end]))
    readable = np.minimum(curves._ends(), end)
    tails = np.unique(followed[followed < readable])
    end, curves = readable.max(initial=0.0), curves._held()
    times = np.union1d(_drawing_times(curves, end), readable)
    knots = np.searchsorted(times, anchors[anchors <= end])
    if stacked is None:
        stacked = len(causes) > 1 and len(curves) == 1 and cause is None and not spread
    if stacked:
        if not causes or cause is not None or spread:
            raise ValueError(
                "stacked=True draws every cause of curves that have causes, so it goes with "
                f"neither cause= nor spread=. These curves have the causes {list(causes)}."
            )
        shared = times <= readable.min()
        return _stacked(curves, times[shared], knots[shared[knots]], tails)
    position = curves._position(cause)
    values = curves.incidence(times, cause) if causes else curves(times)
    values[times > readable[:, None]] = np.nan
    widths = curves._spread(times, position) if spread else None
    quantity = f"Cumulative incidence of {causes[position or 0]}" if causes else _SURVIVAL
    return Trace(times, knots, values, widths, quantity, tails)


def _stacked(curves: Any, times: Floats, knots: Ints, tails: Floats) -> Trace:
    """Sum the mean incidences over the causes."""
    n_rows, causes = len(curves), curves.causes
    if n_rows > _N_POINTS and len(times) > 4 * _N_POINTS:
        # Cox curves have an anchor per row, and steps that many are too small to see.
        by_rank = np.linspace(0, len(times) - 1, _N_MEAN_POINTS).astype(np.intp)
        by_time = np.searchsorted(times, np.linspace(0, times[-1], _N_MEAN_POINTS))
        times, knots = times[np.union1d(by_rank, by_time)], knots[:0]
    means = [curves.incidence(times, name).mean(axis=0) for name in causes]
    quantity = "Cumulative incidence" if n_rows == 1 else "Mean cumulative incidence"
    return Trace(times, knots, np.cumsum(means, axis=0), None, quantity, tails, causes)


def _drawing_times(curves: Any, end: float) -> Floats:
    corners, clock = curves._anchors, curves._batch.clock
    if curves.method == "kaplan_meier" and clock is not None:
        corners = np.union1d(corners, clock.times)
    # A time within rounding of an anchor is read as that anchor, so these stand further off.
    is_smooth = curves.method in ("linear", "pwe", "spline", "exact")
    sides = [1] if is_smooth else [1 - 10 * TIED_TIMES, 1, 1 + 10 * TIED_TIMES]
    around = np.outer(corners[corners <= end], sides).clip(max=end)
    return np.union1d(np.linspace(0, end, _N_POINTS), around)
