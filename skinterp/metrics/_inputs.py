"""Checking the shapes and ranges of what a metric is given."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import check_outcome, count_moved_rows
from skinterp._nesting import as_curves
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, as_floats, check_times, check_weights
from skinterp._utils._warnings import warn
from skinterp.curves import CumulativeHazards, SurvivalCurves
from skinterp.exceptions import DataQualityWarning

# Averages of probabilities in single precision can pass 1 by this much.
_PROBABILITY_SLACK = 1e-6


def read_outcome(y: Any, sample_weight: ArrayLike | None, scored: Any) -> tuple[Outcome, Floats]:
    """Return the outcome and one weight per row, to go with `scored`: predictions, or features."""
    outcome = check_outcome(y)
    if isinstance(scored, SurvivalCurves) and scored._index is not None:
        scored = pd.DataFrame(index=scored._index)
    _warn_if_reordered(scored, y, "y")
    _warn_if_reordered(y if hasattr(y, "iloc") else scored, sample_weight, "sample_weight")
    return outcome, check_weights(sample_weight, len(outcome))


def read_horizon(time: ArrayLike, name: str = "time") -> Floats:
    """Return a single time as an array of one."""
    horizon = check_times(time, name)
    if len(horizon) != 1:
        raise ValueError(f"{name} must be a single time; got {len(horizon)} of them.")
    return horizon


def holds_curves(predictions: Any) -> bool:
    """Tell curves, or a sequence of step functions, from an array of numbers."""
    if isinstance(predictions, SurvivalCurves | CumulativeHazards):
        return True
    if isinstance(predictions, np.ndarray):
        return predictions.ndim == 1 and len(predictions) > 0 and callable(predictions[0])
    return (
        isinstance(predictions, list | tuple) and len(predictions) > 0 and callable(predictions[0])
    )


def read_curves(curves: Any, n_rows: int | None, name: str) -> SurvivalCurves:
    """Return a batch of survival curves, of `n_rows` subjects if that is given."""
    if isinstance(curves, CumulativeHazards) or not holds_curves(curves):
        raise ValueError(
            f"{name} must be survival curves, as predict_survival_function(X) returns them; "
            f"got {type(curves).__name__}."
        )
    if n_rows is not None:
        _check_length(len(curves), n_rows, name)
    return as_curves(curves)


def read_probabilities(given: Any, n_rows: int, n_times: int, name: str) -> Floats:
    """Return an array of shape (n_rows, n_times) within [0, 1]; it may be the caller's own."""
    values = _as_array(given, name)
    if values.ndim == 1 and n_times == 1:
        values = values[:, None]
    _check_matrix(values, n_rows, n_times, name)
    lowest, highest = values.min(), values.max()
    if np.isnan(lowest):
        raise _missing(values, name)
    if lowest < -_PROBABILITY_SLACK or highest > 1 + _PROBABILITY_SLACK:
        remedy = "Pass the result of predict_survival_function, not of predict."
        if name != "survival":
            remedy = "Pass the chance of the event by the horizon, such as 0.2 for 20%."
        raise ValueError(
            f"{name} must hold probabilities between 0 and 1; it ranges from {lowest:g} to "
            f"{highest:g}. {remedy}"
        )
    return values if lowest >= 0 and highest <= 1 else np.clip(values, 0, 1)


def read_risks(risk: Any, n_rows: int, n_times: int | None = None) -> Floats:
    """Return one risk per row, or if `n_times` is given perhaps one per row and time."""
    values = _as_array(risk, "risk")
    if values.ndim >= 2 and n_times is not None:
        _check_matrix(values, n_rows, n_times, "risk")
    else:
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise ValueError(f"risk must hold one number per row of y; got shape {values.shape}.")
        _check_length(len(values), n_rows, "risk")
    if np.isnan(values.min()):
        raise _missing(values, "risk")
    return values


def _as_array(values: Any, name: str) -> Floats:
    array = np.asarray(values)
    return array if array.dtype == np.float64 else as_floats(array, name)


def _check_length(length: int, n_rows: int, name: str) -> None:
    if length != n_rows:
        raise ValueError(f"{name} has {length} rows, but y has {n_rows}.")


def _check_matrix(values: Floats, n_rows: int, n_times: int, name: str) -> None:
    if values.shape != (n_rows, n_times):
        raise ValueError(
            f"{name} must have a row per row of y and a column per time, that is shape "
            f"{(n_rows, n_times)}; got {values.shape}."
        )


def _missing(values: Floats, name: str) -> ValueError:
    rows = np.nonzero(np.isnan(values))[0]
    return ValueError(
        f"{name} holds {len(rows)} missing (NaN) value(s), the first in row {rows[0]}."
    )


def _warn_if_reordered(rows: Any, values: Any, name: str) -> None:
    if moved := count_moved_rows(rows, values):
        warn(
            f"The scored rows and {name} hold the same row labels in different orders ({moved} of "
            f"{len(rows)} rows differ), and rows are paired by position. Pass "
            f"{name}.loc[X.index]; if the positions are right, reset the indexes.",
            DataQualityWarning,
        )
