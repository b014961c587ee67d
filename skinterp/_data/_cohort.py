"""Training rows in a form that does not depend on how they were listed."""

from dataclasses import dataclass

import numpy as np

from skinterp._data._checks import Bools, Floats, Ints
from skinterp._data._outcome import Outcome


@dataclass(frozen=True, eq=False)
class Cohort:
    """Distinct rows of positive weight, by ascending time, events first, then by features.

    Random draws and inner folds made on these rows are the same whether a subject came
    twice or with weight 2, and in whatever order. Rows that differ in any field of the
    outcome stay apart.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
    outcome : Outcome
    weight : ndarray of shape (n_rows,)
        Summed weight of the rows merged into each.
    count : ndarray of shape (n_rows,)
        Their number, which Efron's tie rule needs.
    index : ndarray of shape (n_samples,)
        The merged row of each row given, or -1 where its weight was 0.
    """

    X: Floats
    outcome: Outcome
    weight: Floats
    count: Ints
    index: Ints

    def __len__(self) -> int:
        return len(self.weight)


def check_learnable(outcome: Outcome, weight: Floats, n_rows: int) -> None:
    """Refuse an outcome from which no curve can be learnt."""
    if len(outcome) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(outcome)}; their lengths differ.")
    counted = outcome[weight > 0]
    if not counted.event.any():
        among = " of positive sample_weight" if outcome.event.any() else ""
        raise ValueError(
            f"y holds no event: every subject{among} is censored. Check the coding of the event "
            "column; make_target(time, event, event_value=...) sets it."
        )
    if not counted.time.any():
        raise ValueError("Every time in y is 0, so there is no follow-up to learn a curve from.")


def merge_rows(X: Floats, outcome: Outcome, weight: Floats) -> Cohort:
    """Drop rows without weight, sort the others and merge those that are identical."""
    order, first = _sort_rows(X, outcome, np.flatnonzero(weight > 0))
    merged = np.cumsum(first) - 1
    index = np.full(len(outcome), -1, dtype=np.intp)
    index[order] = merged
    kept = order[first]
    summed = np.bincount(merged, weight[order]).astype(np.float64, copy=False)
    return Cohort(np.ascontiguousarray(X[kept]), outcome[kept], summed, np.bincount(merged), index)


def _sort_rows(X: Floats, outcome: Outcome, rows: Ints) -> tuple[Ints, Bools]:
    """Return the rows in order, and whether each differs from the one before.

    Each key only sorts the rows that the earlier keys left tied, so a table with thousands
    of columns costs little more than one sort.
    """
    order = rows.copy()
    first = np.zeros(len(order), dtype=np.bool_)
    first[0] = True
    further = [values for name, values in outcome.columns() if name not in ("time", "event")]
    # Labels come last, so that they decide the order of none but otherwise equal rows.
    for key in (outcome.time, ~outcome.event, *X.T, *further):
        tied = np.flatnonzero(~(first & np.append(first[1:], True)))
        if tied.size == 0:
            break
        values = key[order[tied]]
        within = np.lexsort((values, np.cumsum(first[tied])))
        order[tied], values = order[tied[within]], values[within]
        first[tied[1:]] |= values[1:] != values[:-1]
    return order, first
