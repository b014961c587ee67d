"""Training rows in a form that does not depend on how they were listed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints, are_counts

# Gives the values of some rows in one column to sort by.
Key = Callable[[Ints], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Cohort:
    """Distinct rows of positive weight, by ascending time, events first, then by features.

    Random draws and inner folds made on these rows are the same whether a subject came
    twice or with weight 2, and in whatever order. Rows that differ in any field of the
    outcome stay apart.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        In CSR form if it came sparse.
    outcome : Outcome
    weight : ndarray of shape (n_rows,)
        Summed weight of the rows merged into each.
    count : ndarray of shape (n_rows,)
        Their number, which Efron's tie rule needs.
    index : ndarray of shape (n_samples,)
        The merged row of each row given, or -1 where its weight was 0.
    has_counts : bool
        Whether the weights given were all whole numbers. Those of merged rows cannot tell.
    """

    X: Floats
    outcome: Outcome
    weight: Floats
    count: Ints
    index: Ints
    has_counts: bool

    def __len__(self) -> int:
        return len(self.weight)

    def with_unit_weights(self) -> "Cohort":
        """Scale sampling weights to a mean of 1, as their sum says nothing; counts stay."""
        if self.has_counts:
            return self
        return replace(self, weight=self.weight * (self.count.sum() / self.weight.sum()))

    def subject_weight(self) -> Floats:
        """Share each subject's weight among its (start, stop] rows, by their lengths.

        Means of the features under these weights stay the same when a row is split in two.
        """
        outcome = self.outcome
        if outcome.subject is None or outcome.entry is None:
            return self.weight
        person = np.unique(outcome.subject, return_inverse=True)[1]
        length = outcome.time - outcome.entry
        return self.weight * length / np.bincount(person, length)[person]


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
    X = canonical(X)
    further = [values for name, values in outcome.columns() if name not in ("time", "event")]
    # Labels come last, so that they decide the order of none but otherwise equal rows.
    keys: Iterable[Key] = chain(
        [outcome.time.take, (~outcome.event).take], _feature_keys(X), [v.take for v in further]
    )
    order, first = _sort_rows(keys, np.flatnonzero(weight > 0))
    merged = np.cumsum(first) - 1
    index = np.full(len(outcome), -1, dtype=np.intp)
    index[order] = merged
    kept = order[first]
    summed = np.bincount(merged, weight[order]).astype(np.float64, copy=False)
    rows = X[kept] if sparse.issparse(X) else _take_rows(X, kept)
    return Cohort(rows, outcome[kept], summed, np.bincount(merged), index, are_counts(weight))


def _take_rows(X: Floats, rows: Ints) -> Floats:
    """Copy rows into C order; `take` is the faster, but would first copy all of any other order."""
    return X.take(rows, axis=0) if X.flags.c_contiguous else np.ascontiguousarray(X[rows])


def feature_patterns(X: Floats) -> Ints:
    """Label the rows of a cohort from 0, alike where their features are equal."""
    order, first = _sort_rows(_feature_keys(X), np.arange(X.shape[0]))
    pattern = np.empty(len(order), dtype=np.intp)
    pattern[order] = np.cumsum(first) - 1
    return pattern


def canonical(X: Any) -> Any:
    """Give sparse rows their one CSR form, sorted and without zeros; leave an array as it is."""
    if not sparse.issparse(X):
        return X
    rows = sparse.csr_array(X)
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def _feature_keys(X: Any) -> Iterator[Key]:
    """Yield keys that order rows by their first column, then by their second, and so on."""
    if not sparse.issparse(X):
        yield from (column.__getitem__ for column in X.T)
        return
    # Where one row stores a value before the other does, its sign decides between them.
    earliness = np.sign(X.data) * (X.shape[1] - X.indices)
    for position in range(np.diff(X.indptr).max()):
        yield from (partial(_stored, values, X.indptr, position) for values in (earliness, X.data))


def _stored(values: Floats, starts: Ints, position: int, rows: Ints) -> Floats:
    """Return what sparse rows store at a position, or 0 if they end before it."""
    at = starts[rows] + position
    return np.where(at < starts[rows + 1], values.take(at, mode="clip"), 0.0)


def _sort_rows(keys: Iterable[Key], rows: Ints) -> tuple[Ints, Bools]:
    """Return the rows in order, and whether each differs from the one before.

    Each key only sorts the rows that the earlier keys left tied, so a table with thousands
    of columns costs little more than one sort.
    """
    order = rows.copy()
    first = np.zeros(len(order), dtype=np.bool_)
    first[0] = True
    for key in keys:
        tied = np.flatnonzero(~(first & np.append(first[1:], True)))
        if tied.size == 0:
            break
        values = key(order[tied])
        if ((values[1:] == values[:-1]) | first[tied[1:]]).all():
            continue
        runs = np.cumsum(first[tied])
        within = np.argsort(values) if runs[-1] == 1 else np.lexsort((values, runs))
        order[tied], values = order[tied[within]], values[within]
        first[tied[1:]] |= values[1:] != values[:-1]
    return order, first
