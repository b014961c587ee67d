"""Checks of anchors, values and row indices that come from outside the package."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._data._checks import Floats, as_floats, check_times
from skinterp.curves._sources import Rows
from skinterp.curves._views import is_one_row

_FLOAT32_ROUNDING = 1e-6


def check_anchor_times(times: ArrayLike) -> Floats:
    """Return strictly increasing times that span some follow-up."""
    anchors = check_times(times)
    stalls = np.flatnonzero(np.diff(anchors) <= 0)
    if stalls.size:
        earlier, later = anchors[stalls[0] : stalls[0] + 2]
        raise ValueError(f"times must be strictly increasing; {later:g} follows {earlier:g}.")
    if anchors[-1] == 0:
        raise ValueError("times must hold at least one positive time; got only 0.")
    return anchors


def check_survival(values: ArrayLike, n_times: int) -> Floats:
    """Return a matrix of probabilities that never rise along a row."""
    matrix = np.atleast_2d(as_floats(values, "values"))
    if matrix.ndim != 2 or matrix.shape[1] != n_times:
        raise ValueError(
            f"values must have a row per subject and a column for each of the {n_times} times; "
            f"got shape {matrix.shape}. A table of times by subjects needs transposing."
        )
    outside = ~((matrix >= -_FLOAT32_ROUNDING) & (matrix <= 1 + _FLOAT32_ROUNDING))
    if outside.any():
        raise ValueError(
            f"values must be survival probabilities in [0, 1]; row {np.nonzero(outside)[0][0]} "
            f"holds {matrix[outside][0]}."
        )
    if (matrix[:, 1:] > matrix[:, :-1]).any():
        falling = np.minimum.accumulate(matrix, axis=1)
        rows, columns = np.nonzero(matrix - falling > _FLOAT32_ROUNDING)
        if rows.size:
            raise ValueError(
                f"values must never rise in time, but row {rows[0]} rises at column {columns[0]}. "
                "If they are risks of the event, pass 1 - values."
            )
        matrix = falling
    return np.clip(matrix, 0, 1, out=matrix)


def check_rows(rows: Any, n_rows: int) -> Rows:
    """Turn an integer, slice, mask or list of rows into an index that keeps the row axis."""
    if isinstance(rows, slice):
        return rows
    if isinstance(rows, tuple) or np.ndim(rows) > 1:
        raise IndexError("Curves are indexed by subject alone; read times with curves(times).")
    if is_one_row(rows):
        row = range(n_rows)[operator.index(rows)]
        return slice(row, row + 1)
    return np.arange(n_rows)[np.asarray(rows) if len(rows) else []]
