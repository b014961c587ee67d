"""Fitting a user's model to the training rows of one fold or resample."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from skinterp._checks import part_of
from skinterp._nesting import (
    descendants,
    final_step,
    fit_outcome,
    foreign_models,
    is_search,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp.model_selection._split import SurvivalKFold, list_splits


def fit_rows(
    estimator: Any, X: Any, outcome: Outcome, weight: Floats | None, rows: Ints | None = None
) -> Any:
    """Fit a clone on some rows, or on all, with related rows kept whole in its inner folds."""
    if rows is not None:
        part = _safe_indexing(X, rows), take_rows(outcome, rows)
        with part_of(X, outcome):
            return fit_rows(estimator, *part, None if weight is None else weight[rows])
    estimator = clone(estimator)
    if outcome.group is not None and len(np.unique(outcome.group)) in (1, len(outcome)):
        outcome = outcome.with_group(None)
    if (unit := outcome.units()) is not None:
        _group_inner_folds(estimator, X, outcome, unit)
    return fit_outcome(estimator, X, outcome, weight)


def take_rows(outcome: Outcome, rows: Ints) -> Outcome:
    """Take rows that may repeat: copies form a group, and each copy of a subject is a new one."""
    taken = outcome[rows]
    if np.bincount(rows, minlength=1).max() > 1:
        unit = taken.units()
        taken = taken.with_group(rows if unit is None else unit)
        if taken.subject is not None:
            copy = pd.Series(rows).groupby(rows).cumcount().to_numpy()
            person = np.unique(taken.subject, return_inverse=True)[1]
            taken = replace(taken, subject=person + copy * len(rows))
    return taken.as_complete()


def _group_inner_folds(estimator: Any, X: Any, outcome: Outcome, unit: Ints) -> None:
    """Keep units whole in inner searches, which would otherwise reward memorising them.

    Our own estimators find the units in y, and pass them on in their turn.
    """
    for search in filter(is_search, descendants(estimator, thaw=False)):
        if search.cv is None or isinstance(search.cv, Integral):
            search.cv = SurvivalKFold(max(2, min(int(search.cv or 5), int(unit.max()) + 1)))
    search = final_step(estimator)
    if not is_search(search) or isinstance(search.cv, Iterable):
        return
    # SurvivalKFold finds the units in y, but y reaches other libraries without them.
    if foreign_models(search) or not isinstance(search.cv, SurvivalKFold):
        units_alone = replace(outcome, subject=None, subject_rows=None).with_group(unit)
        search.cv = list_splits(search.cv, X, units_alone, None)
