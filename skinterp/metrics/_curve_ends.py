"""Scoring curves that end: a short stretch past the end holds the last value, more is refused.

A stretch is short if it is at most 5% of the scored time, and few events lie in it. In a fold or
a resample, whatever only the held-out rows are followed through is short too. With entry times
the oldest rows always outlive the curves, and up to 5% of the rows may.
"""

import numpy as np

from skinterp._outcome._times import TIED_TIMES, snap
from skinterp._utils._arguments import Bools, Floats
from skinterp._utils._held_out import is_held_out, scoring_held_out
from skinterp._utils._warnings import warn
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError, EvaluationWindowWarning
from skinterp.metrics._follow_up import FollowUp

# Of rows drawn alike, the k latest events all fall in a test fifth with chance 5 ** -k.
_EVENTS_BEYOND_CHANCE, _CASES_WITH_ENTRY = 8, 0.01
_SHORT = 0.05


def readable_for(curves: SurvivalCurves, entry: Floats | None) -> Floats:
    """Return for how long after its entry each row's curve has values."""
    if entry is None:
        return curves._ends()
    span, alive = np.full(len(entry), np.inf), np.flatnonzero(curves._held().at(entry) > 0)
    if len(alive):
        with scoring_held_out():
            span[alive] = curves[alive].conditional(entry[alive])._ends() - entry[alive]
    return span


def last_supported(span: Floats, rows: FollowUp) -> float:
    """Return the earliest end among the rows; with entry, among all but the oldest 5%."""
    n_held = 0 if rows.entry is None else int(_SHORT * np.count_nonzero(rows.weight))
    return float(np.partition(span[rows.weight > 0], n_held)[n_held])


def stop_at(times: Floats, last: float) -> Floats:
    """Narrow a default window of even steps to end at `last`, if that lies inside it."""
    if not times[0] < last < times[-1]:
        return times
    warn_of_narrowing(times[-1], last)
    return np.linspace(times[0], last, len(times))


def warn_of_narrowing(time: float, last: float) -> None:
    """Say that a window ends earlier than it would for other models."""
    warn(
        f"The curves do not go as far as {time:g}, so the window was narrowed to end at {last:g}.",
        EvaluationWindowWarning,
    )


def stop_at_curve_end(curves: SurvivalCurves, rows: FollowUp, times: Floats) -> Floats:
    """Stop default times where the curves end."""
    last = last_supported(readable_for(curves, rows.entry), rows)
    return snap(stop_at(times, last), curves.times)


def is_too_late(span: Floats, rows: FollowUp, time: float) -> bool:
    """Tell whether a score at `time` would rest on more than a short stretch of held values."""
    outcome, counted = rows.outcome, rows.weight > 0
    cases = counted & outcome.event & (outcome.time <= time)
    n_missed = np.sum(cases & (outcome.time > span * (1 + TIED_TIMES)))
    if rows.entry is not None:
        too_many = _outliving(span, rows, time).sum() > _SHORT * counted.sum()
        return bool(
            too_many or n_missed >= max(_EVENTS_BEYOND_CHANCE, _CASES_WITH_ENTRY * cases.sum())
        )
    far = counted & (span < (1 - _SHORT) * time)
    if is_held_out():
        # Rows that share an end are of one stratum.
        far &= ~np.isin(span, span[far & (outcome.time >= time)])
    return bool(far.any() or n_missed >= _EVENTS_BEYOND_CHANCE)


def readable_until(curves: SurvivalCurves, rows: FollowUp, time: float) -> SurvivalCurves:
    """Return curves that can be read up to `time`, or refuse that time."""
    span = readable_for(curves, rows.entry)
    if is_too_late(span, rows, time):
        _refuse(curves, rows, span, time)
    if rows.entry is not None and (count := _outliving(span, rows, time).sum()):
        warn(
            f"{count} row(s) of y pass the end of the curves within {time:g} of entry. Their "
            "risk was held at its last value.",
            EvaluationWindowWarning,
        )
    return curves._held()


def _outliving(span: Floats, rows: FollowUp, time: float) -> Bools:
    assert rows.entry is not None
    if is_held_out():
        span = np.maximum(span, np.max(rows.entry + rows.outcome.time) - rows.entry)
    return (rows.weight > 0) & (span + TIED_TIMES * (rows.entry + time) < time)


def _refuse(curves: SurvivalCurves, rows: FollowUp, span: Floats, time: float) -> None:
    late = np.flatnonzero((rows.weight > 0) & (span < time))
    if rows.entry is None:
        curves[late]._refuse_past(np.array([time]))
        return
    try:
        with scoring_held_out():
            since = curves[late].conditional(rows.entry[late])
        since._refuse_past(rows.entry[late, None] + time)
    except DataError as error:
        raise DataError(
            f"{len(late)} of the {len(rows)} rows of y outlast the curves within {time:g} of "
            "entry; at most 5% may. Curves must be on the clock of y: pass those of a model on "
            f"time since entry as an array of their values. {error}"
        ) from None
