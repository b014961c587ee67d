"""Rows that stand in a table more than once, so that a model is tested on what it has seen."""

from typing import Any

import numpy as np
from scipy.stats import poisson

from skinterp._outcome._cohort import feature_patterns
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp.model_selection._units import _sort_keys

_MATERIAL = 0.01  # of the tested rows
_CHANCE = 1e-6
_FEW_ALIKE = 10  # more events with the same features are a category, not a person
_FEWEST_PEOPLE = 50


def find_copies(X: Any, outcome: Outcome, fold: Ints) -> str | None:
    """Return a sentence about copies across folds, if equal rows are more than coincidence.

    `fold` is the fold in which each row is tested, or -1 if it is only trained on.
    """
    features = _without_identifiers(_sort_keys(X))
    pattern = feature_patterns(features)
    if pattern.max() + 1 == len(pattern):
        return None
    if _tells_people_apart(features, pattern):
        copy, what = pattern, "the same features"
    elif _events_coincide(pattern[outcome.event], outcome.time[outcome.event]):
        copy, what = _joined(pattern, outcome.time, outcome.event), "the same features and outcome"
    else:
        return None
    seen = (_sizes(copy) > _sizes(_joined(copy, fold))) & (fold >= 0)
    if seen.sum() < _MATERIAL * np.sum(fold >= 0):
        return None
    return (
        f"{seen.sum()} of {len(fold)} rows have copies in other folds: rows with {what}, such as "
        f"the one at position {seen.argmax()}. A model is then tested on rows that it was trained "
        "on, and the scores are too good. Drop the duplicates, or keep each patient's rows in one "
        "fold with groups=."
    )


def _without_identifiers(features: Floats) -> Floats:
    """Leave out row numbers and distinct labels, in which copies may well differ."""
    whole = np.flatnonzero((features[:100] % 1 == 0).all(axis=0) & _all_differ(features[:100]))
    found = whole[_all_differ(features[:, whole])]
    return np.delete(features, found, axis=1) if 0 < len(found) < features.shape[1] else features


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
    alike, same_time, twins = _sizes(pattern), _sizes(_joined(time)), _sizes(_joined(pattern, time))
    rows = (alike > 1) & (alike <= _FEW_ALIKE)
    # One is added, since a time that no other row has is still not impossible.
    share = (same_time - twins + 1)[rows] / (len(time) - alike[rows] + 1)
    expected, found = np.sum(1 - (1 - share) ** (alike[rows] - 1)), np.sum(twins[rows] > 1)
    many = found >= max(rows.sum() / 4, min(5 * expected, (3 * rows.sum() + expected) / 4))
    return bool(many and poisson.sf(found // 2 - 1, expected / 2) < _CHANCE)


def _joined(*columns: Any) -> Ints:
    """Label the rows from 0, alike where all the columns are."""
    return feature_patterns(np.column_stack(columns).astype(np.float64))


def _sizes(labels: Ints) -> Ints:
    return np.bincount(labels)[labels]
