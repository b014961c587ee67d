"""Warnings for predictions that can be scored, though the score is probably not the one meant."""

import numpy as np

from skinterp._utils._arguments import Floats
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning
from skinterp.metrics._follow_up import FollowUp

# Turned round, predictions must gain this many standard errors in the Brier score, and come
# within this factor of the null model's.
_ERRORS, _NEAR_NULL = 3.0, 1.25


def warn_if_reversed(survival: Floats, rows: FollowUp, times: Floats) -> None:
    """Warn if an array that should be survival holds risks."""
    first, last = survival[:, times.argmin()], survival[:, times.argmax()]
    if _mostly_above(last, first):
        sign = f"{np.sum(last > first)} of its {len(last)} rows rise with time"
    elif fits_better_reversed(1 - last, rows, float(times.max())):
        sign = f"its {len(last)} rows fit y far better when subtracted from 1"
    else:
        return
    warn(
        f"survival seems to hold risks: {sign}. Pass 1 - risk, the chance of no event.",
        DataQualityWarning,
    )


def warn_if_falling(risk: Floats, times: Floats) -> None:
    """Warn if a matrix that should be risks holds survival."""
    first, last = risk[:, times.argmin()], risk[:, times.argmax()]
    if last.min() >= 0 and first.max() <= 1 and _mostly_above(first, last):
        warn(
            f"risk seems to hold survival: {np.sum(last < first)} of its {len(last)} rows fall "
            "with time. Pass 1 - survival, or the curves themselves.",
            DataQualityWarning,
        )


def fits_better_reversed(risk: Floats, rows: FollowUp, time: float) -> bool:
    """Whether one minus the risks is a fair prediction, and beyond doubt the better one."""
    case, weight = rows.status(time)
    reversed_error = (1 - risk - case) ** 2
    gain = weight * ((risk - case) ** 2 - reversed_error)
    if gain.sum() <= _ERRORS * np.sqrt(gain @ gain):
        return False
    share, mean = np.average(case, weights=weight), np.average(risk, weights=rows.weight)
    near_null = np.average(reversed_error, weights=weight) <= _NEAR_NULL * share * (1 - share)
    return bool(near_null or abs(1 - mean - share) < abs(mean - share) / 4)


def _mostly_above(values: Floats, others: Floats) -> bool:
    # Rounding in single precision can lift a flat curve.
    return bool(np.sum(values > others + 1e-6) > 4 * np.sum(values < others - 1e-6))
