"""The numbers behind a plot of a score over time."""

from typing import Any

from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, check_times
from skinterp.metrics._auc import auc_over_time
from skinterp.metrics._brier import brier_over_time, with_default_times
from skinterp.metrics._follow_up import read_follow_up
from skinterp.metrics._predictions import read_survival


def score_over_time(
    y: Any,
    survival: Any,
    times: ArrayLike | None,
    metric: str,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> tuple[Floats, Floats]:
    """Return the times, by default the usual window, and the "brier" or the "auc" at each."""
    grid = None if times is None else check_times(times)
    rows = read_follow_up(y, sample_weight, cause, survival, grid, y_train)
    if grid is None:
        survival, grid = with_default_times(survival, rows, needs_pairs=metric == "auc")
    rows.window(needs_pairs=metric == "auc").check(grid)
    values = read_survival(survival, rows, grid, y)
    if metric == "auc":
        return grid, auc_over_time(rows, values, grid, is_survival=True)[1]
    return grid, brier_over_time(rows, values, grid)[1]
