"""The full check for columns that give away the outcome, alone or together."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc, gammaln

from skinterp._checks._giveaway import as_numbers, duration, find_giveaways, rank_agreement
from skinterp._checks._scope import named_table, raise_faults
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats

_EXPLAINS = 0.95  # of the variance of the event times; far beyond any model of baseline values
_CHANCE = 1e-7
_FEWEST_ROWS, _MOST_ROWS = 20, 1000
_LEADING, _MOST_COLUMNS, _ROWS_PER_COLUMN = 10, 100, 4


def refuse_leaks(X: Any, outcome: Outcome, as_is: Collection[str]) -> None:
    """Refuse the columns that tell the event or its time, but for those listed `as_is`."""
    table = named_table(X)
    table = table.loc[:, ~table.columns.isin(list(as_is))]
    faults = find_giveaways(table, outcome, max_rows=None)
    # Among the censored, the date of entry rightly predicts the length of follow-up.
    rows = np.flatnonzero(outcome.event)
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    if len(rows) >= _FEWEST_ROWS:
        others = table.loc[:, ~table.columns.isin(list(faults))].iloc[rows]
        faults |= _jointly({k: as_numbers(v) for k, v in others.items()}, duration(outcome)[rows])
    raise_faults(
        [
            f"Column {name!r} of X {fault}, so every score would be too good. If it was not known "
            f"when follow-up began, drop it: X.drop(columns={name!r}). If it was, pass "
            f"as_is=[{name!r}]."
            for name, fault in faults.items()
        ]
    )


def _jointly(columns: dict[str, Floats], time: Floats) -> dict[str, str]:
    """Return a column of each set that gives the time, with the sentence that names the others."""
    columns = {name: values for name, values in columns.items() if np.isfinite(values).any()}
    if pairs := list(_pairs_giving_time(columns, time)):
        return {
            later: f"and column {earlier!r} together give the length of follow-up, as its end and "
            "its start would"
            for later, earlier in pairs
        }
    table = pd.DataFrame(columns)
    positive = table.loc[:, (table > 0).sum() == table.count()]
    # A sum of periods is linear, and a total dose over a daily one is linear in logarithms.
    with np.errstate(divide="ignore"):
        names = _giving_time(table, time) or _giving_time(np.log(positive), np.log(time))
    if not names:
        return {}
    others = ", ".join(map(repr, names[1:]))
    return {names[0]: f"together with {others} gives the length of follow-up almost exactly"}


def _giving_time(table: pd.DataFrame, time: Floats) -> list[str]:
    """Return the fewest columns on which a regression gives the time, the most needed first."""
    n_given = table.shape[1]
    if n_given < 2:
        return []
    table = table.loc[:, np.isfinite(table).mean() >= 0.9]
    known = np.isfinite(table.to_numpy())
    with np.errstate(all="ignore"):
        known &= np.isfinite(time)[:, None]
        with_time = np.sum(_unit(table.to_numpy(), known) * _unit(time[:, None], known), axis=0)
    leading = np.argsort(-np.abs(with_time))[: np.isfinite(with_time).sum()]
    leading = leading[: min(_MOST_COLUMNS, len(time) // _ROWS_PER_COLUMN)]
    if known[:, leading].all(axis=1).mean() < 0.5:
        leading = leading[known[np.isfinite(time)][:, leading].all(axis=0)]
    rows = known[:, leading].all(axis=1)
    if len(leading) < 2 or rows.sum() < _FEWEST_ROWS or np.ptp(time[rows]) == 0:
        return []
    values = np.column_stack([time[rows], table.to_numpy()[rows][:, leading]])
    with np.errstate(all="ignore"):
        values = np.nan_to_num(_unit(values, np.ones(values.shape, dtype=np.bool_)))
    clock, values, kept = values[:, 0], values[:, 1:], np.arange(len(leading))
    gram, products = values.T @ values + 1e-12 * np.eye(len(kept)), values.T @ clock
    # Backward elimination: leaving out column j costs b_j ** 2 / inverse_jj of the variance.
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        coef = inverse @ products[kept]
        left, cost = max(1 - coef @ products[kept], 0.0), coef**2 / np.diag(inverse)
        if len(kept) == 2 or left > 1 - _EXPLAINS or left + cost.min() > 1 - _EXPLAINS:
            break
        kept = np.delete(kept, cost.argmin())
    # The F test, times the number of ways in which these columns could have been chosen.
    k = len(kept)
    log_ways = gammaln(n_given + 1) - gammaln(k + 1) - gammaln(n_given - k + 1)
    pvalue = betainc(max(len(clock) - k - 1, 1) / 2, k / 2, left)
    is_sure = left <= 1 - _EXPLAINS and pvalue <= _CHANCE * np.exp(-log_ways)
    if not (is_sure and rank_agreement(values[:, kept] @ coef, clock)):
        return []
    return list(table.columns[leading[kept[np.argsort(-cost)]]])


def _pairs_giving_time(columns: dict[Any, Floats], time: Floats) -> Iterator[tuple[Any, Any]]:
    """Yield pairs of columns whose difference, in any two units, is the time.

    One of a pair must be among the columns most correlated with time, so the cost stays linear.
    """
    if len(columns) < 2 or len(time) < _FEWEST_ROWS:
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
            explained = np.where(able & (known.sum(axis=0) >= _FEWEST_ROWS), explained, 0)
            j = int(np.nan_to_num(explained).argmax())
            if explained[j] >= _EXPLAINS and not found & {i, j}:
                guess = slopes[0, j] * first[:, j] + slopes[1, j] * others[:, j]
                if rank_agreement(guess[known[:, j]], time[known[:, j]]):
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
