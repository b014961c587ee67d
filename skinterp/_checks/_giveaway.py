"""Single columns that give away the outcome, because they were recorded after it."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, rankdata

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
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
_ONE_WAY = 0.8  # of the pairs; a column that is refused has nearly all
_BLANK = re.compile(
    r"[\W_]*(|n/?a|n\.[ad]|nan|none|null|missing|unknown|alive|living|censored"
    r"|not[ _](available|applicable|reported|recorded|dead))[\W_]*"
)


def find_giveaways(
    table: pd.DataFrame, outcome: Outcome, *, max_rows: int | None = 2000
) -> dict[Any, str]:
    """Return what each suspect column gives away, as the predicate of a sentence."""
    if max_rows is not None and len(outcome) > max_rows:
        sides = np.flatnonzero(outcome.event), np.flatnonzero(~outcome.event)
        taken = np.concatenate([side[:: 1 + 2 * len(side) // max_rows] for side in sides])
        table, outcome = table.iloc[taken], outcome[taken]
    events = [outcome.event]
    if len(outcome.causes) > 1:
        events += [outcome.focus(cause).event for cause in outcome.causes]
    # Among the censored, the date of entry rightly predicts the length of follow-up.
    rows = np.flatnonzero(outcome.event | (outcome.event.sum() < _MIN_ROWS))
    timed, faults = outcome[rows], {}
    for label, column in table.iloc[:, _suspects(table, events, rows, timed)].items():
        level, names = _as_levels(column)
        values = as_numbers(column)
        if _gives_time(values[rows], timed):
            faults[label] = "orders the subjects almost exactly as their times do"
        elif any(_tells_status(level, values, event) for event in events):
            faults[label] = "tells almost exactly who had the event"
        elif _recorded_for_events_only(level, names, outcome.event):
            faults[label] = "is filled in only for subjects who had the event"
    return faults


def _suspects(table: pd.DataFrame, events: list[Bools], rows: Ints, timed: Outcome) -> Bools:
    """Pick the columns worth sorting, by a few passes that compare each row with one other."""
    numeric = np.array([dtype.kind in "biuf" for dtype in table.dtypes], dtype=np.bool_)
    values = table.loc[:, numeric].to_numpy(dtype=np.float64, na_value=np.nan)
    picked = np.zeros(values.shape[1], dtype=np.bool_)
    for time in (timed.time, duration(timed))[: 1 + (timed.entry is not None)]:
        order = np.argsort(time, kind="stable")
        early, late = values[rows[order[: len(rows) // 2]]], values[rows[order[::-1]]]
        late = late[: len(early)][::-1]
        up, down = np.sum(late > early, axis=0), np.sum(late < early, axis=0)
        picked |= np.abs(up - down) >= _ONE_WAY * np.maximum(up + down, 1)
    values = np.where(np.isnan(values), -np.inf, values)
    for event in events:
        if event.any() and not event.all():
            picked |= _parts_the_sides(values[event], values[~event])
    suspects = ~numeric
    suspects[numeric] = picked
    return suspects


def _parts_the_sides(cases: Floats, others: Floats) -> Bools:
    """Tell the columns that may have other values with the event than without it."""
    n = max(len(cases), len(others))
    first, second = cases[np.arange(n) % len(cases)], others[np.arange(n) % len(others)]
    known = np.isfinite(first) & np.isfinite(second)
    up, down = np.sum(first > second, axis=0), np.sum(first < second, axis=0)
    ordered = np.maximum(up, down) >= _ONE_WAY * np.maximum(known.sum(axis=0), n / 2)
    ties = [np.mean(side == np.roll(side, 1, axis=0), axis=0) for side in (cases, others)]
    coded = (up + down >= _ONE_WAY * n) & (np.maximum(*ties) >= 0.5 / _FEW_LEVELS)
    # If nearly all the censored share a value, it is the middle one of these.
    usual = np.sort(others[:: 1 + len(others) // 10], axis=0)
    filled = [np.sum(side != usual[len(usual) // 2], axis=0) for side in (cases, others)]
    found: Bools = ordered | coded | ((filled[0] >= 5) & (filled[1] <= 2 * _SLIPS * filled[0]))
    return found


def as_numbers(column: pd.Series) -> Floats:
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


def duration(outcome: Outcome) -> Floats:
    """Return how long each row was followed."""
    return outcome.time if outcome.entry is None else outcome.time - outcome.entry


def _gives_time(values: Floats, outcome: Outcome) -> bool:
    if rank_agreement(values, duration(outcome)):
        return True
    if outcome.entry is None:
        return False
    # The age at entry rightly says much about the age at the event.
    return (
        rank_agreement(values, outcome.time)
        > 1 - (1 - rank_agreement(outcome.entry, outcome.time)) / 10
    )


def rank_agreement(values: Floats, time: Floats) -> float:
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
