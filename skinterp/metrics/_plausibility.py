"""Warnings for predictions that can be scored, though the score is probably not the one meant."""

import warnings

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataQualityWarning, EvaluationWindowWarning, LeakageWarning
from skinterp.metrics._follow_up import FollowUp

# Of rows drawn alike, the k latest events all fall in a test fifth with chance 5 ** -k.
_EVENTS_BEYOND_CHANCE = 8
# The share of the scored time by which it may pass the last anchor unremarked.
_OVERSHOOT = 0.05
# Turned round, predictions must gain this many standard errors in the Brier score, and come
# within this factor of the null model's.
_ERRORS, _NEAR_NULL = 3.0, 1.25


def warn_if_past_follow_up(
    curves: SurvivalCurves, rows: FollowUp, time: float, *, asked: bool
) -> None:
    """Warn if the score rests on a stretch where the curves only hold their last value.

    A time that was `asked` for need only lie there; a default one must have events there.
    """
    if curves.extrapolation != "hold":
        return
    last, outcome, counted = float(curves.times[-1]), rows.outcome, rows.weight > 0
    reach = np.minimum(outcome.time, time) + (0.0 if rows.entry is None else rows.entry)
    beyond = counted & (reach > last * (1 + 1e-6))
    if rows.entry is not None:
        beyond &= rows.entry <= last  # The others have a message of their own.
    cases = counted & outcome.event & (outcome.time <= time)
    n_missed, n_far = np.sum(cases & beyond), np.sum(beyond & (reach > last + _OVERSHOOT * time))
    # With entry, a few rows always reach a greater age than any that the model has seen.
    of_cases, of_rows = (0.0, 0.0) if rows.entry is None else (0.01, 0.05)
    misses_events = n_missed >= max(_EVENTS_BEYOND_CHANCE, of_cases * cases.sum())
    lies_there = asked and n_far > of_rows * counted.sum()
    # A curve that has reached 0 is complete.
    if (misses_events or lies_there) and curves[beyond](last).any():
        warnings.warn(
            f"The score reaches past the model's follow-up: its curves are held flat from "
            f"{last:g}, but {beyond.sum()} row(s) with {n_missed} event(s) are scored later. Score "
            "earlier times, or choose a tail, as with InterpolatedSurvival(model, "
            "extrapolation='exponential').",
            EvaluationWindowWarning,
            stacklevel=5,
        )


def warn_if_reversed(survival: Floats, rows: FollowUp, times: Floats) -> None:
    """Warn if an array that should be survival holds risks."""
    first, last = survival[:, times.argmin()], survival[:, times.argmax()]
    if _mostly_above(last, first):
        sign = f"{np.sum(last > first)} of its {len(last)} rows rise with time"
    elif fits_better_reversed(1 - last, rows, float(times.max())):
        sign = f"its {len(last)} rows fit y far better when subtracted from 1"
    else:
        return
    warnings.warn(
        f"survival seems to hold risks: {sign}. Pass 1 - risk, the chance of no event.",
        DataQualityWarning,
        stacklevel=5,
    )


def warn_if_falling(risk: Floats, times: Floats) -> None:
    """Warn if a matrix that should be risks holds survival."""
    first, last = risk[:, times.argmin()], risk[:, times.argmax()]
    if last.min() >= 0 and first.max() <= 1 and _mostly_above(first, last):
        warnings.warn(
            f"risk seems to hold survival: {np.sum(last < first)} of its {len(last)} rows fall "
            "with time. Pass 1 - survival, or the curves themselves.",
            DataQualityWarning,
            stacklevel=3,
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


def warn_if_subjects_split(outcome: Outcome) -> None:
    """Warn if only some of a subject's rows are scored, as the model may have seen the others."""
    if outcome.subject is None or outcome.subject_rows is None:
        return
    _, first, counts = np.unique(outcome.subject, return_index=True, return_counts=True)
    if (split := np.sum(counts < outcome.subject_rows[first])) > 0:
        warnings.warn(
            f"Only some rows of {split} subject(s) are scored. If the model was fitted on their "
            "other rows, the score is too good: keep subjects whole with cv=SurvivalKFold().",
            LeakageWarning,
            stacklevel=3,
        )


def _mostly_above(values: Floats, others: Floats) -> bool:
    # Rounding in single precision can lift a flat curve.
    return bool(np.sum(values > others + 1e-6) > 4 * np.sum(values < others - 1e-6))
