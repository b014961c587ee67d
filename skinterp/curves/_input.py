"""Checks of anchors, values and row indices that come from outside the package."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._outcome._record import spell_code
from skinterp._utils._arguments import Floats, as_floats, check_times
from skinterp.curves._clock import Clock
from skinterp.curves._readings import Readings
from skinterp.curves._sources import Rows
from skinterp.curves._views import SubjectCurve, is_one_row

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
    matrix = _probabilities(values, "values", "survival probabilities", n_times)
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


def check_incidence(incidence: Any, n_times: int) -> tuple[tuple[str, ...], Floats, Floats]:
    """Return the names of the causes, survival, and incidences of shape (n_causes, n, n_times)."""
    if not isinstance(incidence, Mapping) or not incidence:
        raise ValueError(
            "incidence must be a dict with a matrix for each cause, such as "
            f"{{'relapse': ..., 'death': ...}}; got {type(incidence).__name__}."
        )
    causes = tuple(map(spell_code, incidence))
    if len(set(causes)) < len(causes):
        raise ValueError(f"The names of the causes must differ as text; got {list(causes)}.")
    matrices = [
        _one_incidence(values, f"incidence[{name!r}]", n_times)
        for name, values in incidence.items()
    ]
    if len({len(matrix) for matrix in matrices}) > 1:
        sizes = dict(zip(causes, map(len, matrices), strict=True))
        raise ValueError(f"Every cause must have the same rows; their numbers are {sizes}.")
    stacked = np.stack(matrices)
    total = stacked.sum(axis=0)
    if (over := total[:, -1] > 1 + _FLOAT32_ROUNDING * len(causes)).any():
        raise ValueError(
            f"The incidences of row {over.argmax()} sum to {total[over][0, -1]:g}, more than 1. "
            "One minus the survival of a model that censors the other causes is no incidence; "
            "CauseSpecific(...) combines such models."
        )
    return causes, np.maximum(1 - total, 0), stacked


def _one_incidence(values: ArrayLike, name: str, n_times: int) -> Floats:
    matrix = _probabilities(values, name, "probabilities", n_times)
    rising = np.maximum.accumulate(matrix, axis=1)
    rows, columns = np.nonzero(rising - matrix > _FLOAT32_ROUNDING)
    if rows.size:
        raise ValueError(
            f"{name} must never fall in time, but row {rows[0]} falls at column {columns[0]}. "
            "It is the chance of that cause by each time, not within each interval."
        )
    return np.clip(rising, 0, 1, out=rising)


def _probabilities(values: ArrayLike, name: str, kind: str, n_times: int) -> Floats:
    matrix = np.atleast_2d(as_floats(values, name))
    if matrix.ndim != 2 or matrix.shape[1] != n_times:
        raise ValueError(
            f"{name} must have a row per subject and a column for each of the {n_times} times; "
            f"got shape {matrix.shape}. A table of times by subjects needs transposing."
        )
    outside = ~((matrix >= -_FLOAT32_ROUNDING) & (matrix <= 1 + _FLOAT32_ROUNDING))
    if outside.any():
        raise ValueError(
            f"{name} must be {kind} in [0, 1]; row {np.nonzero(outside)[0][0]} "
            f"holds {matrix[outside][0]}."
        )
    return matrix


def check_clock(clock: Any) -> Clock | None:
    """Return the steps of the one curve that ``method="kaplan_meier"`` follows."""
    if clock is None:
        return None
    curves: Any = clock._batch if isinstance(clock, SubjectCurve) else clock
    if not isinstance(curves, Readings) or len(curves) != 1:
        raise ValueError(
            "clock must be one survival curve, such as "
            f"KaplanMeier().fit(X, y).predict_survival_function(X[:1]); got {clock!r}."
        )
    if curves.method != "step_fwd":
        raise ValueError(
            f"clock must be a step curve, as Kaplan-Meier's is; its method is {curves.method!r}. "
            "Pass clock.with_method('step_fwd'), or its values at a fine grid of times."
        )
    return Clock(curves.times, curves.values[0])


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
