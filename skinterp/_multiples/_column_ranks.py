"""Columns as ranks, on which the long tail of a laboratory value is as short as the rest."""

import numpy as np

from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats

_LEVELS = np.linspace(0, 1, 17)


def rank_knots(X: Floats, weight: Floats) -> Floats:
    """Return even quantiles of each column, of shape (n_columns, n_knots)."""
    return np.array([weighted_quantile(column, weight, _LEVELS) for column in X.T]).reshape(
        X.shape[1], len(_LEVELS)
    )


def ranks(X: Floats, knots: Floats) -> Floats:
    """Map each column to [0, 1], in straight lines between knots; tied knots share a level."""
    result = np.empty(X.shape)
    for j, own in enumerate(knots):
        level = (_LEVELS[own.searchsorted(own)] + _LEVELS[own.searchsorted(own, "right") - 1]) / 2
        result[:, j] = np.interp(X[:, j], own, level)
    return result
