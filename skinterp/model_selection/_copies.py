"""Rows that stand in a table more than once, and so must share a fold."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from skinterp._outcome._cohort import Cohort, canonical, feature_patterns
from skinterp._outcome._record import Outcome, group_sizes
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._frames import as_pandas, is_frame
from skinterp.exceptions import DataError

_MATERIAL = 0.01  # of the rows
_CHANCE = 1e-6
_FEW_ALIKE = 10  # more events with the same features are a category, not a person
_FEWEST_PEOPLE = 50


def with_copies(X: Any, outcome: Outcome) -> Outcome:
    """Put the copies of each row in one group, which also holds the groups that they are in."""
    copy = find_copies(X, outcome)
    if copy is None:
        return outcome
    own = outcome.units()
    unit = np.arange(len(outcome)) if own is None else own
    apart = group_sizes(copy) > group_sizes(_joined(copy, unit))
    if apart.mean() < _MATERIAL:
        return outcome
    if own is None:
        return outcome.with_group(copy)
    merged = merge_labels(unit, copy)
    if merged.max() + 1 < min(_FEWEST_PEOPLE, unit.max() + 1):
        raise DataError(
            f"{apart.sum():,} of {len(unit):,} rows have copies in other groups, such as the row "
            f"at position {apart.argmax()}, so a model would be tested on rows that it has seen. "
            "Drop the duplicates: keep = ~X.duplicated()."
        )
    return outcome.with_group(merged)


def group_copies(cohort: Cohort) -> Cohort:
    """Group the distinct rows that are one person with several outcomes, for an inner split."""
    if cohort.outcome.units() is not None:
        return cohort
    return replace(cohort, outcome=with_copies(cohort.X, cohort.outcome))


def find_copies(X: Any, outcome: Outcome) -> Ints | None:
    """Label the rows from 0, alike for copies; None if equal rows may be a coincidence."""
    features = canonical(sort_keys(X))
    positions, filled = np.arange(features.shape[1]), features
    if sparse.issparse(features):
        # A column that is mostly 0 neither numbers the rows nor tells them apart.
        positions = np.flatnonzero(2 * (features != 0).sum(axis=0) > len(outcome))
        filled = features[:, positions].toarray()
    numbering = _identifiers(filled)
    if 0 < len(numbering) < features.shape[1]:
        features = features[:, np.delete(np.arange(features.shape[1]), positions[numbering])]
        filled = np.delete(filled, numbering, axis=1)
    pattern = feature_patterns(features)
    if np.mean(np.bincount(pattern)[pattern] > 1) < _MATERIAL:
        return None
    if _tells_people_apart(filled, pattern):
        return pattern
    if outcome.event.any() and _events_coincide(
        pattern[outcome.event], outcome.time[outcome.event]
    ):
        return _joined(pattern, outcome.time, outcome.event)
    return None


def merge_labels(first: Ints, second: Ints) -> Ints:
    """Label the rows from 0, alike wherever a chain of shared labels links them."""
    offset = first.max() + 1
    size = offset + second.max() + 1
    links = sparse.coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return np.unique(connected_components(links, directed=False)[1][first], return_inverse=True)[1]


def sort_keys(X: Any) -> Floats:
    """Return finite numbers that order the rows of any table as its own values do."""
    if sparse.issparse(X):
        return X
    table = as_pandas(X) if is_frame(X) else pd.DataFrame(np.asarray(X).reshape(len(X), -1))
    if all(dtype.kind in "biuf" for dtype in table.dtypes):
        if isinstance(X, np.ndarray) and X.dtype == np.float64 and np.isfinite(X).all():
            return X.reshape(len(X), -1)
        return np.nan_to_num(table.to_numpy(np.float64, na_value=np.nan), nan=-np.finfo(float).max)
    columns = (c if c.dtype.kind in "biuf" else c.astype(str) for _, c in table.items())
    return np.column_stack([pd.factorize(c, sort=True)[0] for c in columns]).astype(np.float64)


def _identifiers(features: Floats) -> Ints:
    """Find row numbers and distinct labels, in which copies may well differ."""
    whole = np.flatnonzero((features[:100] % 1 == 0).all(axis=0) & _all_differ(features[:100]))
    return whole[_all_differ(features[:, whole])]


def _all_differ(features: Floats) -> Any:
    return np.diff(np.sort(features, axis=0), axis=0).all(axis=0)


def _tells_people_apart(features: Floats, pattern: Ints) -> bool:
    """Whether two columns are each so fine that equal rows can only be one person's."""
    distinct = features[np.unique(pattern, return_index=True)[1]]
    if len(distinct) < max(_FEWEST_PEOPLE, len(features) / 10):
        return False
    # Columns in the same order, such as an age and its square, count as one.
    orders = set()
    for column in distinct.T:
        values, order = np.unique(column, return_inverse=True)
        if len(values) > 0.9 * len(column):
            orders.add(order.tobytes())
        if len(orders) == 2:
            return True
    return False


def _events_coincide(pattern: Ints, time: Floats) -> bool:
    """Whether events with the same features share their time far more often than others do.

    Censorings are no evidence: the date of entry, which may be a feature, fixes their time.
    """
    alike, same_time, twins = (
        group_sizes(pattern),
        group_sizes(_joined(time)),
        group_sizes(_joined(pattern, time)),
    )
    rows = (alike > 1) & (alike <= _FEW_ALIKE)
    # One is added, since a time that no other row has is still not impossible.
    share = (same_time - twins + 1)[rows] / (len(time) - alike[rows] + 1)
    expected, found = np.sum(1 - (1 - share) ** (alike[rows] - 1)), np.sum(twins[rows] > 1)
    many = found >= max(rows.sum() / 4, min(5 * expected, (3 * rows.sum() + expected) / 4))
    # The chance of so many pairs or more under a Poisson law.
    return bool(many and found > 1 and special.gammainc(found // 2, expected / 2) < _CHANCE)


def _joined(*columns: Any) -> Ints:
    """Label the rows from 0, alike where all the columns are."""
    return feature_patterns(np.column_stack(columns).astype(np.float64))
