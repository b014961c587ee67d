"""Arrays of predictions: their shape, their range, and whether they run the right way."""

from typing import Any

import numpy as np

from skinterp._utils._arguments import Bools, Floats, as_floats
from skinterp.exceptions import DataError

# Averages of probabilities in single precision can pass 1 by this much.
_PROBABILITY_SLACK = 1e-6
# Standard errors in the Brier score and in the ranking, and a factor on the null model's score.
_ERRORS, _RANKING_ERRORS, _NEAR_NULL = 3.0, 2.0, 1.1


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
        check_length(len(values), n_rows, "risk")
    if np.isnan(values.min()):
        raise _missing(values, "risk")
    return values


def _as_array(values: Any, name: str) -> Floats:
    array = np.asarray(values)
    return array if array.dtype == np.float64 else as_floats(array, name)


def check_length(length: int, n_rows: int, name: str) -> None:
    """Refuse predictions that are not one to a row of the outcome."""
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


def refuse_rising_survival(survival: Floats, times: Floats) -> None:
    """Refuse a matrix that should be survival, and rises with time as risks do."""
    first, last = survival[:, times.argmin()], survival[:, times.argmax()]
    if _mostly_above(last, first):
        raise DataError(
            f"survival holds risks: {np.sum(last > first)} of its {len(last)} rows rise with time. "
            "Pass 1 - risk, the chance of no event."
        )


def refuse_falling_risk(risk: Floats, times: Floats) -> None:
    """Refuse a matrix of probabilities that should be risks, and falls as survival does."""
    first, last = risk[:, times.argmin()], risk[:, times.argmax()]
    if last.min() >= 0 and first.max() <= 1 and _mostly_above(first, last):
        raise DataError(
            f"risk holds survival: {np.sum(last < first)} of its {len(last)} rows fall with time. "
            "Pass 1 - survival, or the curves themselves."
        )


def refuse_reversed(risk: Floats, case: Bools, weight: Floats, name: str, holds: str) -> None:
    """Refuse chances of being a `case` that are a sound model's, subtracted from 1.

    They must rank the rows backwards and lose to their complement, both beyond doubt, and that
    complement must be about as good as the cohort's own risk. A model that is merely bad is not.
    """
    if risk.min() < 0 or risk.max() > 1 or not weight.any():
        return
    share, reversed_error = np.average(case, weights=weight), (1 - risk - case) ** 2
    gain = weight * ((risk - case) ** 2 - reversed_error)
    backwards = weight * (share - case) * (risk - np.average(risk, weights=weight))
    if (
        gain.sum() > _ERRORS * np.linalg.norm(gain)
        and backwards.sum() > _RANKING_ERRORS * np.linalg.norm(backwards) + 1e-9 * weight.sum()
        and np.average(reversed_error, weights=weight) <= _NEAR_NULL * share * (1 - share)
    ):
        raise DataError(
            f"{name} holds {holds}: its {len(risk)} rows are ordered backwards, and fit y well "
            "when subtracted from 1. Pass 1 minus these values. If they are meant, pass them as "
            "curves: SurvivalCurves([time], survival[:, None])."
        )


def _mostly_above(values: Floats, others: Floats) -> bool:
    # Rounding in single precision can lift a flat curve.
    return bool(np.sum(values > others + 1e-6) > 4 * np.sum(values < others - 1e-6))
