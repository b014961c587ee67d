"""What a score at some times is given, checked and read."""

from typing import Any

from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, check_times
from skinterp.metrics._curve_ends import stop_at_curve_end
from skinterp.metrics._follow_up import FollowUp, read_follow_up
from skinterp.metrics._metric_inputs import holds_curves, read_curves
from skinterp.metrics._predictions import read_survival
from skinterp.metrics._window import default_times


def read_over_time(
    y: Any,
    survival: Any,
    times: ArrayLike | None,
    y_train: Any,
    sample_weight: ArrayLike | None,
    cause: Any,
    *,
    needs_pairs: bool = False,
) -> tuple[FollowUp, Floats, Floats]:
    """Return the rows, their survival at the times, and those: by default the usual window."""
    grid = None if times is None else check_times(times)
    rows = read_follow_up(y, sample_weight, cause, survival, grid, y_train)
    window = rows.window(needs_pairs=needs_pairs)
    if grid is None:
        if not holds_curves(survival):
            raise ValueError("times must be given when survival is an array: one per column.")
        survival = read_curves(survival, len(rows), "survival")
        grid = stop_at_curve_end(survival, rows, default_times(rows.outcome, rows.weight, window))
    window.check(grid)
    return rows, read_survival(survival, rows, grid), grid
