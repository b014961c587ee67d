"""Folds of a raw table that depend neither on its order nor on how it counts.

A row of weight 2 and the same row listed twice get the same draw, as in every other fit.
"""

from numbers import Integral
from typing import Any

import numpy as np

from skinterp._outcome._cohort import feature_patterns, merge_rows
from skinterp._outcome._record import Outcome, group_sizes
from skinterp._utils._arguments import Floats, Ints, check_number, check_weights
from skinterp.model_selection._copies import find_copies, merge_labels, sort_keys
from skinterp.model_selection._split import Split, assign_folds, final_rows, make_folds


def inner_splits(cv: Any, X: Any, outcome: Outcome, weight: Floats | None) -> list[Split]:
    """Return a wrapper's folds over the rows of positive weight; none if there is one unit."""
    counted = np.flatnonzero(weight := check_weights(weight, len(outcome)))
    if not isinstance(cv, Integral):
        splits = make_folds(cv, X, outcome, None, every_row=False)[0]
        return [(a[np.isin(a, counted)], b[np.isin(b, counted)]) for a, b in splits]
    check_number("cv", cv, low=2, integer=True)
    stated = outcome.units()
    unit = _independent_rows(X, outcome, weight) if stated is None else stated
    unit = np.unique(unit[counted], return_inverse=True)[1]
    if unit.max() == 0:
        return []
    # In the order of the units, so that ties in time are not broken by the order of the rows.
    order = np.argsort(unit, kind="stable")
    rows, outcome, unit = counted[order], outcome[counted[order]], unit[order]
    n_splits = min(int(cv), int(unit.max()) + 1)
    if stated is None:
        fold = assign_folds(outcome[final_rows(outcome, unit)], n_splits)[unit]
    else:
        fold = assign_folds(outcome, n_splits)
    return [(rows[fold != label], rows[fold == label]) for label in range(n_splits)]


def _independent_rows(X: Any, outcome: Outcome, weight: Floats) -> Ints:
    """Label the rows in a fixed order, with one label for the copies of a subject.

    Where the same features come with other outcomes too, the table is coarse and equal rows are
    different people. Holding them all out at once would make a registry look tiny.
    """
    cohort = merge_rows(sort_keys(X), outcome, weight)
    coarse = (group_sizes(feature_patterns(cohort.X)) > 1)[cohort.index]
    order = np.lexsort((weight, cohort.index))
    unit = np.empty(len(order), dtype=np.intp)
    unit[order] = np.cumsum(coarse[order] | (np.diff(cohort.index[order], prepend=-2) != 0))
    # Among distinct rows, copies are one person who is listed with several outcomes.
    if (copy := find_copies(cohort.X, cohort.outcome)) is None:
        return unit
    return merge_labels(unit, np.where(cohort.index < 0, len(cohort), copy[cohort.index]))
