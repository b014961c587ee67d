"""A wrapper's own folds, which depend neither on the order of a table nor on how it counts.

A row of weight 2 and the same row listed twice get the same folds, as in every other fit.
"""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from skinterp._cox import assign_inner_folds
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, check_number, check_weights
from skinterp.model_selection._copies import group_copies, sort_keys
from skinterp.model_selection._split import Split, make_folds


class Sample(NamedTuple):
    """Rows to cross-validate on, their splits, and the `source` of each among the rows given."""

    X: Any
    outcome: Outcome
    weight: Floats | None
    splits: list[Split]
    source: Ints


def inner_sample(cv: Any, X: Any, outcome: Outcome, weight: Floats | None) -> Sample:
    """Split the rows of positive weight.

    With a number of folds, a row that stands for several subjects is listed once for each fold
    that tests some of them.
    """
    case_weight = check_weights(weight, len(outcome))
    if not isinstance(cv, Integral):
        given = make_folds(cv, X, outcome, None, every_row=False)[0]
        splits = [(a[case_weight[a] > 0], b[case_weight[b] > 0]) for a, b in given]
        return Sample(X, outcome, weight, splits, np.arange(len(outcome)))
    check_number("cv", cv, low=2, integer=True)
    cohort = group_copies(merge_rows(sort_keys(X), outcome, case_weight))
    scaled = cohort.with_unit_weights()
    held = (1 - assign_inner_folds(scaled, int(cv)).train.weight / scaled.weight) * cohort.weight
    if cohort.has_counts:
        # Rounding must not turn counts into sampling weights.
        held = np.rint(held)
    fold, merged = np.nonzero(held)
    shares = held[fold, merged]
    if weight is None:
        copies = shares.astype(np.intp)
        fold, merged = fold.repeat(copies), merged.repeat(copies)
    listed = np.flatnonzero(cohort.index >= 0)
    source = np.empty(len(cohort), dtype=np.intp)
    source[cohort.index[listed]] = listed
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    rows, own = source[merged], None if weight is None else shares
    # A group is whole without its rows of weight 0.
    return Sample(_safe_indexing(X, rows), cohort.outcome[merged].as_complete(), own, splits, rows)
