"""The one way in which delayed entry spoils a product-limit curve."""

import warnings

import numpy as np

from skinterp._outcome._cohort import Cohort
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp.exceptions import DataQualityWarning

# A risk set is tiny if a later one is this many times as large.
_GROWTH = 20


def warn_of_early_collapse(cohort: Cohort) -> None:
    """Warn where the events of a few early entrants decide the curve of all who enter later."""
    if cohort.outcome.entry is None:
        return
    table = risk_table(cohort.outcome.any_cause(), cohort.weight)
    rows = RiskSets(cohort.outcome).at_risk(cohort.count.astype(np.float64))[:-1]
    later = np.maximum.accumulate(table.at_risk[::-1])[::-1][1:]
    events, left = table.events[:-1], (table.staying + table.censored)[:-1]
    is_wiped_out = (events > 0) & (left == 0)
    is_halved = (events > 0) & (left <= events) & (later >= _GROWTH * table.at_risk[:-1])
    found = np.flatnonzero(is_wiped_out if is_wiped_out.any() else is_halved)
    if not found.size:
        return
    time, size = table.times[found[0]], round(rows[found[0]])
    start = table.times[found[-1]]
    warnings.warn(
        f"The curve falls {'to 0' if is_wiped_out.any() else 'by half or more'} at time {time:g}, "
        f"on a risk set of {'one row' if size == 1 else f'{size} rows'}, before "
        f"{cohort.count[cohort.outcome.entry >= time].sum()} more row(s) enter; all its later "
        f"values inherit that. Report survival conditional on reaching a later time, such as "
        f"s = {start:g}: keep the rows with time > s and use entry=np.maximum(entry, s). "
        "curves.conditional(s) gives the same, but only while the curve is above 0.",
        DataQualityWarning,
        stacklevel=3,
    )
