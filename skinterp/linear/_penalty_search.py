"""How the Cox models read ``alpha`` and ``cv``, which ask for a search of the penalty."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._cox import Folds, assign_inner_folds, follow_splits
from skinterp._nesting import is_splitter
from skinterp._outcome._cohort import Cohort, merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_non_negative, check_number
from skinterp.exceptions import DataError

COX_FIELDS = frozenset({"entry", "subject", "stratum", "competing"})


def read_alpha(alpha: Any) -> float | Floats | None:
    """Return the penalty, those to search in descending order, or None for the automatic path."""
    if isinstance(alpha, str) and alpha == "auto":
        return None
    if isinstance(alpha, str | bool) or alpha is None or np.size(alpha) == 0:
        raise ValueError(
            f"alpha must be a number, a sequence of numbers to search, or 'auto'; got {alpha!r}."
        )
    if np.isscalar(alpha):
        check_number("alpha", alpha, low=0)
    values = check_non_negative(alpha, "alpha")
    return float(values[0]) if np.ndim(alpha) == 0 else np.unique(values)[::-1]


def check_folds(cv: Any) -> None:
    """Refuse a `cv` that is no number of folds, splitter or list of splits."""
    if isinstance(cv, Integral):
        check_number("cv", cv, low=2, integer=True)
    elif isinstance(cv, str) or not (is_splitter(cv) or np.iterable(cv)):
        raise ValueError(
            "cv must be a number of folds, a scikit-learn splitter or a list of (train, test) "
            f"indices; got {cv!r}."
        )


def validate_training(
    model: Any, X: Any, y: Any, sample_weight: ArrayLike | None
) -> tuple[Cohort, Callable[[], Folds]]:
    """Return the merged rows, and a function that makes their folds if a search needs them."""
    features, outcome, weight = model._validate_training(X, y, sample_weight)
    cohort = merge_rows(features, outcome, weight)
    return cohort, partial(_make_folds, model.cv, cohort, features, outcome, weight)


def _make_folds(cv: Any, cohort: Cohort, X: Floats, y: Outcome, weight: Floats) -> Folds:
    """Make the inner folds. A splitter sees the rows as the user gave them."""
    # Imported here, so that a process that only predicts does not load the metrics.
    from skinterp.model_selection import group_copies, list_splits

    if isinstance(cv, Integral):
        return assign_inner_folds(group_copies(cohort), int(cv))
    try:
        splits = list_splits(cv, X, y, groups=None)
    except DataError:
        raise
    except (IndexError, ValueError) as error:
        raise ValueError(
            f"cv could not split the {len(y)} rows: {error} To split by groups, state them in "
            "make_target(..., group=), or pass cv=list(splitter.split(X, y, groups))."
        ) from error
    if not splits:
        raise ValueError("cv gave no split. A generator serves only one fit; pass a list.")
    folds = follow_splits(cohort, weight, splits)
    if not (folds.whole.subjects > folds.train.subjects).any():
        raise ValueError("cv holds out no row of positive weight, so no penalty can be scored.")
    return folds
