"""Columns that give away the outcome, because they were recorded after it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.stats import hypergeom, rankdata

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp._utils._frames import as_pandas, is_frame
from skinterp._utils._spelling import plain_spelling

# Far beyond any single predictor known at baseline.
_RANK_CORRELATION = 0.95
_SENSITIVITY_PLUS_SPECIFICITY = 1.95
# Small enough that thousands of columns of noise in a small cohort raise no alarm.
_CHANCE = 1e-7
_FISHER_Z = 6.0
_MIN_ROWS = 10
_FEW_LEVELS = 8
_SEVERAL_LEVELS = 3
_SLIPS = 0.02
_PAIR_EXPLAINS = 0.95
_PAIR_ROWS, _LEADING = 500, 10
_BLANK = re.compile(
    r"[\W_]*(|n/?a|n\.[ad]|nan|none|null|missing|unknown|alive|living|censored"
    r"|not[ _](available|applicable|reported|recorded|dead))[\W_]*"
)


def find_leaks(X: Any, outcome: Outcome) -> dict[Any, str]:
    """Return, for each suspect column, a sentence that says what it gives away."""
    events = [outcome.event]
    if len(outcome.causes) > 1:
        events += [outcome.focus(cause).event for cause in outcome.causes]
    # Among the censored, the date of entry rightly predicts the length of follow-up.
    rows = np.flatnonzero(outcome.event | (outcome.event.sum() < _MIN_ROWS))
    timed = outcome[rows]
    sample = slice(None, None, 1 + len(rows) // _PAIR_ROWS)
    faults, sampled = {}, {}
    for label, column in _columns(X):
        values = _as_numbers(column)
        level, names = _as_levels(column)
        if _gives_time(values[rows], timed):
            faults[label] = "orders the subjects almost exactly as their times do"
        elif any(_tells_status(level, values, event) for event in events):
            faults[label] = "tells almost exactly who had the event"
        elif _recorded_for_events_only(level, names, outcome.event):
            faults[label] = "is filled in only for subjects who had the event"
        elif np.isfinite(values).any():
            sampled[label] = values[rows[sample]]
    for later, earlier in _pairs_giving_time(sampled, _duration(timed)[sample]):
        faults[later] = (
            f"and column {_shown(earlier)} together give the length of follow-up, as its end and "
            "its start would"
        )
    return {
        label: f"Column {_shown(label)} of X {fault}. If it was not known when follow-up began, "
        "drop it: with it, the scores are too good."
        for label, fault in faults.items()
    }


def _shown(label: Any) -> str:
    return f"'{label}'" if isinstance(label, str) else str(label)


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
    values: Floats = np.where(column.isna(), np.nan, numbers)
    if np.fmin.reduce(values) > 18_000_000 and np.fmax.reduce(values) < 22_000_000:  # 20200131
        year, month, day = values // 10_000, values // 100 % 100, values % 100
        if np.nanmax(month) <= 12 and np.nanmax(day) <= 31:
            return 365.25 * (year + month / 12) + day
    return values


def _as_levels(column: pd.Series) -> tuple[Ints, Any]:
    """Return a code per cell, 0 where it is missing, and what the codes from 1 stand for."""
    # As text, since cells may hold lists.
    cells = column.astype(str).where(column.notna()) if column.dtype == object else column
    level, names = pd.factorize(cells)
    return level + 1, names


def _duration(outcome: Outcome) -> Floats:
    return outcome.time if outcome.entry is None else outcome.time - outcome.entry


def _gives_time(values: Floats, outcome: Outcome) -> bool:
    if _agreement(values, _duration(outcome)):
        return True
    if outcome.entry is None:
        return False
    # The age at entry rightly says much about the age at the event.
    return _agreement(values, outcome.time) > 1 - (1 - _agreement(outcome.entry, outcome.time)) / 10


def _agreement(values: Floats, time: Floats) -> float:
    """Return the size of the rank correlation, or 0 if a predictor or chance could reach it."""
    rows = ~np.isnan(values)
    if rows.sum() < _MIN_ROWS:
        return 0.0
    ranks = rankdata([values[rows], time[rows]], axis=1)
    # Tied rows agree by chance all at once, so only those outside the largest tie count.
    untied = min(rows.sum() - np.unique(row, return_counts=True)[1].max() + 1 for row in ranks)
    if untied < _MIN_ROWS:
        return 0.0
    found = float(abs(np.corrcoef(ranks)[0, 1]))
    return found * (found >= max(_RANK_CORRELATION, np.tanh(_FISHER_Z / np.sqrt(untied - 3))))


def _pairs_giving_time(columns: dict[Any, Floats], time: Floats) -> Iterator[tuple[Any, Any]]:
    """Yield pairs of columns whose difference, in any two units, is the time.

    One of a pair must be among the columns most correlated with time, so the cost stays linear.
    """
    if len(columns) < 2 or len(time) < 2 * _MIN_ROWS:
        return
    labels, table = list(columns), np.column_stack(list(columns.values()))
    # Constant and empty columns give NaN, which passes no test below.
    with np.errstate(all="ignore"):
        known = np.isfinite(table)
        with_time = np.sum(_unit(table, known) * _unit(time[:, None], known), axis=0)
        leading = np.argsort(-np.abs(with_time))[:_LEADING]
        found: set[int] = set()
        for i in leading.tolist():
            known = np.isfinite(table) & np.isfinite(table[:, [i]])
            first, others, clock = (_unit(v, known) for v in (table[:, [i]], table, time[:, None]))
            a, b, between = (
                np.sum(u * v, axis=0) for u, v in [(first, clock), (others, clock), (first, others)]
            )
            slopes = np.stack([a - between * b, b - between * a]) / (1 - between**2)
            explained = slopes[0] * a + slopes[1] * b
            # A start and an end pull in opposite directions.
            able = (slopes.prod(axis=0) < 0) & (between**2 < 1 - 1e-12)
            explained = np.where(able & (known.sum(axis=0) >= 2 * _MIN_ROWS), explained, 0)
            j = int(np.nan_to_num(explained).argmax())
            if explained[j] >= _PAIR_EXPLAINS and not found & {i, j}:
                guess = slopes[0, j] * first[:, j] + slopes[1, j] * others[:, j]
                if _agreement(guess[known[:, j]], time[known[:, j]]):
                    later, earlier = (i, j) if slopes[0, j] > 0 else (j, i)
                    found.add(later)
                    yield labels[later], labels[earlier]


def _unit(values: Floats, known: Bools) -> Floats:
    """Centre each column on its `known` rows and give it length 1; other rows become 0."""
    centred = np.where(
        known, values - np.where(known, values, 0).sum(axis=0) / known.sum(axis=0), 0
    )
    unit: Floats = centred / np.sqrt(np.square(centred).sum(axis=0))
    return unit


def _tells_status(level: Ints, values: Floats, event: Bools) -> bool:
    if event.all() or not event.any():
        return False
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


def _recorded_for_events_only(level: Ints, names: Any, event: Bools) -> bool:
    """Whether the censored have nothing but a blank, or whatever stands for one."""
    if event.all():
        return False
    blank = np.arange(len(names) + 1) == 0
    if names.dtype.kind not in "biufmM":
        blank[1:] = [_BLANK.fullmatch(plain_spelling(name)) is not None for name in names]
    if _all_had_it(~blank[level], event):
        return True
    # Any code may mean "not dead". But one stage or marker that nobody survives is no leak.
    blank[np.bincount(level[~event]).argmax()] = True
    filled = ~blank[level]
    varied = np.sum(~blank) >= _SEVERAL_LEVELS and filled[event].mean() >= 0.25
    return bool(varied and _all_had_it(filled, event))


def _all_had_it(rows: Bools, event: Bools) -> bool:
    # A few may have died after the end of the study.
    hits, count = event[rows].sum(), rows.sum()
    return bool(count and count - hits <= _SLIPS * count * (~event).mean()) and _unlikely(
        hits, count, event
    )


def _unlikely(hits: float, flagged: float, event: Bools) -> bool:
    return bool(hypergeom.sf(hits - 1, len(event), event.sum(), flagged) < _CHANCE)
