"""Fitting a user's model to the training rows of one fold."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing

from skinterp._data._checks import Floats, Ints
from skinterp._data._outcome import Outcome
from skinterp._wrappers import fit_weighted, layers
from skinterp.model_selection._split import SurvivalKFold, list_splits

NOT_REFITTED = (
    "is frozen, so the folds do not refit it. Unless it was fitted on other subjects, it has seen "
    "those whom it predicts, and its scores are too good."
)


def fit_rows(
    estimator: Any, X: Any, outcome: Outcome, weight: Floats | None, unit: Ints, rows: Ints
) -> Any:
    """Fit a clone on some rows; `unit` is the group of each row, or the row itself."""
    estimator, X, outcome = clone(estimator), _safe_indexing(X, rows), outcome[rows]
    if len(np.unique(unit[rows])) > 1 and len(np.unique(unit)) < len(unit):
        _group_inner_folds(estimator, X, outcome, unit[rows])
    # scikit-survival's models take the outcome only as a structured array.
    return fit_weighted(estimator, X, outcome.to_array(), None if weight is None else weight[rows])


def is_frozen(estimator: Any) -> bool:
    """Tell whether fitting leaves the model inside as it is."""
    return any(isinstance(layer, FrozenEstimator) for layer in layers(estimator))


def _group_inner_folds(estimator: Any, X: Any, outcome: Outcome, groups: Ints) -> None:
    """Keep groups whole in the outermost search, which would otherwise reward memorising them."""
    tuner = next((layer for layer in layers(estimator) if "cv" in vars(layer)), None)
    if tuner is None or is_frozen(estimator):
        return
    cv = 5 if tuner.cv is None else tuner.cv
    if isinstance(cv, Integral):
        cv = SurvivalKFold(min(int(cv), len(np.unique(groups))))
    if hasattr(cv, "split"):
        tuner.set_params(cv=list_splits(cv, X, outcome, groups))
