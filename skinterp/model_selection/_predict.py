"""Out-of-fold survival curves."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import check_outcome, check_pairing, refuse_counts
from skinterp._nesting import check_gives_curves, innermost, refuse_frozen_on_training_rows
from skinterp._utils._arguments import (
    Floats,
    check_dense_size,
    check_times,
    check_weights,
)
from skinterp._utils._frames import row_labels
from skinterp.curves import SurvivalCurves, join_rows
from skinterp.model_selection._copies import sort_keys, with_copies
from skinterp.model_selection._cross_fit import cross_fit, held_out_curves
from skinterp.model_selection._split import check_same_length, make_folds, with_groups

_MAX_COMMON_TIMES = 1000


def cross_val_predict_survival(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    times: ArrayLike | None = None,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Predict each row's survival with a model that was fitted without it.

    The result suits the Brier score and calibration plots. Ranking rows from different folds
    against each other understates the concordance and AUC of a weak model;
    :func:`skinterp.compare` ranks within folds.

    Parameters
    ----------
    estimator : estimator
        Any model, Pipeline or search that gives survival curves. It is cloned.
    X : array-like of shape (n_samples, n_features)
        Features.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    times : array-like of shape (n_times,), default=None
        If given, return the values at these times, in the order asked.
    cv : int, splitter or iterable of splits, default=5
        It must test each row once. A number stands for ``SurvivalKFold(cv)``.
    groups : array-like of shape (n_samples,), default=None
        Labels whose rows must share a fold, also in the estimator's own ``cv``.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights for fitting. A row has one fold, so a table of counts (whole numbers, on
        rows that repeat their features) is refused unless it has groups: repeat its rows.
    n_jobs : int, default=None
        Folds fitted at once, through joblib.

    Returns
    -------
    SurvivalCurves or ndarray of shape (n_samples, n_times)
        In the order of the rows of `X`, each with its own fold's curve, tail and causes
        included. Their ``times`` are those in `y` and the anchors of every fold, thinned to
        1,000 if there are more. With causes, `times` gives survival free of them all.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.model_selection import cross_val_predict_survival
    >>> X, y = load_gbsg2()
    >>> cross_val_predict_survival(tabular_pipeline(RidgeCox(10)), X, y, times=[365, 1825]).shape
    (686, 2)
    """
    check_gives_curves(innermost(estimator))
    outcome = check_outcome(y)
    check_pairing(X, y)
    weight = None if sample_weight is None else check_weights(sample_weight, len(outcome))
    grid = None if times is None else check_times(times)
    check_dense_size(len(outcome), 1 if grid is None else len(grid))
    check_same_length(X, outcome)
    outcome = with_groups(outcome, groups)
    # All the patients of a group share a fold, however they are listed.
    if weight is not None and outcome.units() is None:
        refuse_counts(sort_keys(X), outcome, weight, "cross_val_predict_survival")
    outcome = with_copies(X, outcome)
    splits, _ = make_folds(cv, X, outcome, groups)
    refuse_frozen_on_training_rows(estimator, outcome, weight, "The model")
    (fits,) = cross_fit([(estimator, X)], outcome, weight, splits, held_out_curves, n_jobs=n_jobs)
    rows = np.hstack([test for _, test in splits])
    time = outcome.time if weight is None else outcome.time * (weight > 0)
    parts = [
        part._held_to(outcome.time[test], time[train].max())
        for part, (train, test) in zip(fits.answers, splits, strict=True)
    ]
    curves = join_rows(parts, rows, times=_common_times(parts, outcome.time))
    return curves._with_index(row_labels(X)) if grid is None else curves(grid)


def _common_times(parts: list[SurvivalCurves], observed: Floats) -> Floats:
    times = np.unique(np.hstack([observed, *(part._anchors for part in parts)]))
    if len(times) > _MAX_COMMON_TIMES:
        return times[np.linspace(0, len(times) - 1, _MAX_COMMON_TIMES).round().astype(np.intp)]
    return times
