"""The person-period form of a cohort: one row per subject and interval at risk.

A classifier of those rows estimates the discrete hazard ``h``. A subject who is seen for only a
part of an interval needs a weight. With ``R(t) = S(start) / S(t)``, from the Kaplan-Meier curve::

    an event weighs         R(entry)
    any other row weighs    (R(exit) - R(entry)) / (R(end) - 1)

Both are 1 for a whole interval. They come from integrating ``R`` against the subject's counting
process martingale, so without covariates the weighted share of events is exactly Kaplan-Meier's
``h``. The plain share of the interval that was lived would leave survival too high.

Source of the form, though not of the weights: "local survival stacking", in the vignette
"conditional survival" of the R package survML.
"""

from typing import NamedTuple

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp.neural import CohortHazard

_MOST_INDICATORS = 50


class PersonPeriods(NamedTuple):
    """Arrays with a value per person-period. `label` is 0, or else numbers the cause."""

    row: Ints
    interval: Ints
    label: Ints
    weight: Floats

    def take(self, chosen: Ints) -> "PersonPeriods":
        """Return some of the person-periods, which may repeat."""
        return PersonPeriods._make(column[chosen] for column in self)


def person_periods(hazard: CohortHazard, ends: Floats, rows: Ints, weight: Floats) -> PersonPeriods:
    """Expand `rows` of the cohort, interval by interval. One without events needs no rows."""
    outcome = hazard.outcome[rows]
    code = outcome.event.astype(np.intp) if outcome.cause is None else outcome.cause
    at_exit = hazard(outcome.time)
    at_entry = np.zeros(len(rows)) if outcome.entry is None else hazard(outcome.entry)
    bounds, parts = np.append(0.0, hazard(ends)), []
    for interval in np.flatnonzero(np.diff(bounds) > 0):
        low, high = bounds[interval : interval + 2]
        seen = np.flatnonzero(np.minimum(at_exit, high) > np.maximum(at_entry, low))
        label = code[seen] * (outcome.time[seen] <= ends[interval])
        entered, left = (np.exp(at[seen].clip(low, high) - low) for at in (at_entry, at_exit))
        exposure = np.where(label > 0, entered, (left - entered) / np.expm1(high - low))
        parts.append((seen, np.full(len(seen), interval), label, weight[seen] * exposure))
    return PersonPeriods._make(map(np.concatenate, zip(*parts, strict=True)))


def time_columns(n_intervals: int) -> Floats:
    """Return each interval's position, and indicators of it or, if there are many, of its run."""
    interval, n_indicators = np.arange(n_intervals), min(n_intervals, _MOST_INDICATORS)
    indicators = np.eye(n_indicators)[interval * n_indicators // n_intervals]
    return np.column_stack([(interval + 0.5) / n_intervals - 0.5, indicators])
