"""Standardisation in which a weight counts as repeated rows."""

from typing import Any

import numpy as np

from skinterp._utils._arguments import Bools, Floats
from skinterp._utils._blocks import row_blocks


def weighted_moments(X: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each column.

    A column that is constant, up to rounding, has the scale ``inf``: nothing was learnt
    about it, so ``(x - mean) / scale`` is 0 whatever it holds later.
    """
    share = weight / weight.sum()
    counted = True if weight.all() else (weight > 0)[:, None]
    low = X.min(axis=0, where=counted, initial=np.inf)
    high = X.max(axis=0, where=counted, initial=-np.inf)
    half_range, varies = _half_range(low, high)
    mean = np.clip(share @ X, low, high)
    # Measured against the range, squares neither overflow nor vanish.
    unit = np.where(varies, half_range, np.inf)
    variance = np.zeros(X.shape[1])
    for rows in row_blocks(*X.shape):
        variance += share[rows] @ np.square((X[rows] - mean) / unit)
    return mean, np.where(varies, half_range * np.sqrt(variance), np.inf)


def sparse_moments(X: Any, weight: Floats) -> tuple[Floats, Floats]:
    """Return what `weighted_moments` does, for CSR rows."""
    X, share = X[np.flatnonzero(weight)], weight[weight > 0] / weight.sum()
    low, high = (extreme(axis=0).toarray().ravel() for extreme in (X.min, X.max))
    half_range, varies = _half_range(low, high)
    mean, unit = np.clip(share @ X, low, high), np.where(varies, half_range, np.inf)
    stored = np.repeat(share, np.diff(X.indptr))
    squares = stored * np.square((X.data - mean[X.indices]) / unit[X.indices])
    has_zeros = np.bincount(X.indices, minlength=len(mean)) < len(share)
    zeros = has_zeros * (1 - np.bincount(X.indices, stored, len(mean))).clip(0)
    variance = np.bincount(X.indices, squares, len(mean)) + zeros * np.square(mean / unit)
    return mean, np.where(varies, half_range * np.sqrt(variance), np.inf)


def known_moments(X: Floats, limits: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return the mean and deviation of each column's known values; a constant has the scale 1."""
    blank = np.isnan(X)
    half_range, varies = _half_range(*limits)
    known, unit = np.einsum("i,ij->j", weight, ~blank), np.where(half_range > 0, half_range, 1)
    # Measured against the range, sums neither overflow nor vanish.
    scaled = (X - limits[0]) / unit
    scaled[blank] = 0
    mean = np.einsum("i,ij->j", weight, scaled) / known
    scaled -= mean
    scaled[blank] = 0
    spread = np.sqrt(np.einsum("i,ij->j", weight, np.square(scaled, out=scaled)) / known)
    return limits[0] + mean * unit, np.where(varies, spread * unit, 1)


def _half_range(low: Floats, high: Floats) -> tuple[Floats, Bools]:
    """Return half of each range, which cannot overflow, and whether it is more than rounding."""
    half_range = high / 2 - low / 2
    return half_range, half_range > 4 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
