"""Curves that another library gives at any time, as those of its parametric models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import BLOCK_VALUES, row_blocks
from skinterp.curves._anchored import Anchored
from skinterp.curves._batch import Batch
from skinterp.curves._continued import Endless
from skinterp.curves._piecewise import Grid
from skinterp.curves._sources import Computed, Dense, Rows, Source
from skinterp.exceptions import DataError

# Maps a block of rows and increasing times of shape (m,) to survival of shape (n_rows, m).
Evaluate = Callable[[Any, Floats], Floats]

# A formula takes times for all its rows alike, so rows with times of their own go in few at once.
_OWN_TIMES = 256
_RELATIVE_STEP = 1e-5


class Exact(Endless):
    """Survival is the formula's own. Areas and quantiles come from a fine grid of its values."""

    def __init__(self, formula: Evaluate, rows: Any, times: Floats) -> None:
        self.formula, self.rows, self.n_rows = formula, rows, len(rows)
        self.times, self.end = times, times[-1]

    def take(self, rows: Rows) -> Batch:
        return Exact(self.formula, self.rows[rows], self.times)

    def survival(self, times: Floats) -> Floats:
        values = np.empty((self.n_rows, times.shape[-1]))
        width = values.shape[1] * (1 if times.ndim == 1 else BLOCK_VALUES // _OWN_TIMES)
        for rows in row_blocks(self.n_rows, width):
            asked = times if times.ndim == 1 else times[rows]
            distinct, columns = np.unique(asked, return_inverse=True)
            source = _read(self.formula, distinct, self.rows[rows])
            values[rows] = source.read(columns.reshape(asked.shape))
        return values

    def hazard(self, times: Floats) -> Floats:
        step = _RELATIVE_STEP * np.where(times > 0, times, _RELATIVE_STEP * self.end)
        before, after = np.maximum(times - step, 0), times + step
        early, late = self.survival(before), self.survival(after)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(late > 0, np.log(early / late) / (after - before), np.inf)

    def time_at(self, level: Floats) -> Floats:
        return self._through(self.end * np.geomspace(1e-6, 1e4, 4000)).time_at(level)

    def area(self, start: Floats | None, end: float) -> Floats:
        if end == np.inf:
            raise DataError(
                "Another library's curves have areas up to a finite time only. Give a horizon or "
                "a window, or fit ParametricSurvival."
            )
        # Closer together near 0, where a falling hazard is steepest.
        fine = (end or self.end) * np.linspace(0, 1, 1001)[1:] ** 2
        return self._through(fine).area(start, end)

    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        raise NotImplementedError("A formula has one kind of event.")

    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        raise NotImplementedError("A formula has one kind of event.")

    def _through(self, times: Floats) -> Batch:
        source = Computed(partial(_read, self.formula, times), self.rows, len(times))
        return Anchored(Grid(times, "spline", "hold"), source)


def _read(formula: Evaluate, times: Floats, rows: Any) -> Source:
    return Dense(np.minimum.accumulate(np.clip(formula(rows, times), 0, 1), axis=1))
