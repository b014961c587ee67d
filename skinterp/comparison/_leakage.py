"""Columns that give away the outcome, because they were recorded after it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.stats import hypergeom, rankdata

from skinterp._data._checks import Bools, Floats
from skinterp._data._outcome import Outcome
from skinterp.preprocessing._columns import as_pandas, is_frame

# Far beyond any single predictor known at baseline.
_RANK_CORRELATION = 0.95
_SENSITIVITY_PLUS_SPECIFICITY = 1.95
# Small enough that thousands of columns of noise in a small cohort raise no alarm.
_CHANCE = 1e-7
_FISHER_Z = 6.0
_MIN_ROWS = 10
_FEW_LEVELS = 8


def find_leaks(X: Any, outcome: Outcome) -> dict[Any, str]:
    """Return, for each suspect column, a sentence that says what it gives away."""
    leaks = {}
    for label, column in _columns(X):
        values = _as_numbers(column)
        if _follows_time(values, outcome):
            fault = "orders the subjects almost exactly as their times do"
        elif _tells_status(column, values, outcome.event):
            fault = "tells almost exactly who had the event"
        elif _recorded_for_events_only(column.notna().to_numpy(), outcome.event):
            fault = "is filled in only for subjects who had the event"
        else:
            continue
        name = f"'{label}'" if isinstance(label, str) else label
        leaks[label] = (
            f"Column {name} of X {fault}. If it was not known when follow-up began, drop it: "
            "with it, the scores are too good."
        )
    return leaks


def _columns(X: Any) -> Iterator[tuple[Any, pd.Series]]:
    if is_frame(X):
        yield from as_pandas(X).items()
    elif np.ndim(X) == 2 and not issparse(X):
        yield from pd.DataFrame(X).items()


def _as_numbers(column: pd.Series) -> Floats:
    """Read numbers, dates and numbers written as text; anything else is NaN."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    return np.where(column.isna(), np.nan, numbers)


def _follows_time(values: Floats, outcome: Outcome) -> bool:
    # Among the censored, the date of entry rightly predicts the length of follow-up.
    rows = ~np.isnan(values)
    if outcome.event.sum() >= _MIN_ROWS:
        rows &= outcome.event
    ranks = rankdata([values[rows], outcome.time[rows]], axis=1)
    if rows.sum() < _MIN_ROWS or not np.ptp(ranks, axis=1).all():
        return False
    # Tied rows agree by chance all at once, so only those outside the largest tie count.
    untied = min(rows.sum() - np.unique(row, return_counts=True)[1].max() + 1 for row in ranks)
    needed = max(_RANK_CORRELATION, np.tanh(_FISHER_Z / np.sqrt(max(untied - 3, 1))))
    return bool(untied >= _MIN_ROWS and abs(np.corrcoef(ranks)[0, 1]) >= needed)


def _tells_status(column: pd.Series, values: Floats, event: Bools) -> bool:
    if event.all():
        return False
    # As text, since cells may hold lists. Missing is a level like any other.
    level = pd.factorize(column.astype(str) if column.dtype == object else column)[0] + 1
    n_events, n_rows = np.bincount(level, event), np.bincount(level)
    scores = list(np.nan_to_num([values, -values], nan=-np.inf))
    # Where patients have several rows, any column that differs between them is pure in each
    # level. A code for the outcome has few levels on at least one side.
    if min(np.sum(2 * n_events > n_rows), np.sum(2 * n_events < n_rows)) <= _FEW_LEVELS:
        # The event rate of the other rows of a level: an identifier predicts nothing by it.
        scores.append((n_events[level] - event + event.mean()) / n_rows[level])
    return any(_splits_status(score, event) for score in scores)


def _splits_status(score: Floats, event: Bools) -> bool:
    """Whether the rows above some cut are the events, beyond what chance could do."""
    level = np.unique(-score, return_inverse=True)[1]
    hits, flagged = np.cumsum(np.bincount(level, event)), np.cumsum(np.bincount(level))
    merit = hits / event.sum() + 1 - (flagged - hits) / (~event).sum()
    cut = merit.argmax()
    return merit[cut] >= _SENSITIVITY_PLUS_SPECIFICITY and _unlikely(hits[cut], flagged[cut], event)


def _recorded_for_events_only(present: Bools, event: Bools) -> bool:
    count = present.sum()
    return bool(count and event[present].all() and _unlikely(count, count, event))


def _unlikely(hits: float, flagged: float, event: Bools) -> bool:
    return bool(hypergeom.sf(hits - 1, len(event), event.sum(), flagged) < _CHANCE)
