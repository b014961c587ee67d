"""The warning that a few early entrants decide the baseline hazard of all who enter later."""

import warnings

import numpy as np

from skinterp._outcome._cohort import Cohort
from skinterp._outcome._risk_sets import EventSets
from skinterp.exceptions import DataQualityWarning

# A risk set is tiny if a later one is this many times as large.
_GROWTH = 20


def warn_of_thin_start(cohort: Cohort, sets: EventSets | None = None) -> None:
    """Warn where events take half of a tiny risk set, or all of one before others enter.

    Small strata often empty and fill again, and that alone draws no warning.
    """
    outcome = cohort.outcome
    if outcome.entry is None:
        return
    sets = EventSets(outcome, cohort.weight) if sets is None else sets
    rows = sets.at_risk(cohort.count.astype(np.float64))
    at_risk, events = sets.at_risk(cohort.weight), sets.leaving(cohort.weight * outcome.event)
    # Each stratum lies below the one before, so that a running maximum starts afresh in it.
    drop = sets.stratum * (2 * at_risk.max())
    later = np.maximum.accumulate((at_risk - drop)[::-1])[::-1] + drop
    thin = (2 * events >= at_risk * (1 - 1e-9)) & (later >= _GROWTH * at_risk)
    if outcome.stratum is None and outcome.competing is None:
        emptied = sets.leaving(cohort.count * 1.0 * outcome.event) == rows
        thin |= emptied & (sets.times <= outcome.entry.max())
    found = np.flatnonzero(thin & (events > 0))
    if not found.size:
        return
    size, where = round(rows[found[0]]), "" if outcome.stratum is None else " of a stratum"
    remedy = "" if outcome.competing is not None else ", or read curves.conditional(s)"
    warnings.warn(
        f"The baseline hazard{where} jumps at time {sets.times[found[0]]:g}, on a risk set of "
        f"{'one row' if size == 1 else f'{size} rows'}, before more rows enter. The effects are "
        "not harmed, but every curve inherits that drop. Start from a later time, such as "
        f"s = {sets.times[found].max():g}: keep the rows with time > s and use "
        f"entry=np.maximum(entry, s){remedy}.",
        DataQualityWarning,
        stacklevel=4,
    )
