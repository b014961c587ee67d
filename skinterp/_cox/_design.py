"""The coordinates in which a fit is solved: one route each for tall, wide and collinear data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from skinterp._data._checks import Floats, Ints

_ROWS_SAMPLED = 33
_CACHED_VALUES = 1 << 15
_LARGEST_SUM_OF_SQUARES = 1e200
# Directions this much shorter than the longest count as exact collinearity.
_RANK_TOLERANCE = 1e-8


class Design(NamedTuple):
    """Columns to solve on, and the map from their coefficients to those of the input."""

    X: Floats
    expand: Callable[[Floats], Floats]


def centre_in_place(X: Floats, weight: Floats) -> Floats:
    """Move columns that lie far from 0 near it, and return the weighted means that they had.

    The likelihood ignores a shift, so this only saves digits. A median leaves a constant
    column exactly 0 and is not dragged by an outlier, neither of which holds for the mean.
    """
    sample = np.sort(X[:: max(1, len(X) // _ROWS_SAMPLED)], axis=0)
    centre = sample[len(sample) // 2]
    with np.errstate(over="ignore"):
        spread = sample[-1] - sample[0]
        if (np.abs(centre) / 10 <= spread).all():
            return _checked_mean(X, weight)
        X -= centre
    # Values that differ by rounding alone must not be magnified into a feature.
    rounding = 8 * np.spacing(np.abs(centre))
    suspects = np.flatnonzero((spread <= rounding) & (centre != 0))
    X[:, suspects[np.abs(X[:, suspects]).max(axis=0) <= rounding[suspects]]] = 0.0
    return centre + _checked_mean(X, weight)


def _checked_mean(X: Floats, weight: Floats) -> Floats:
    """Return the means, and in the same pass refuse values whose squares could overflow."""
    total = np.zeros(X.shape[1])
    step = max(1, _CACHED_VALUES // X.shape[1])
    for start in range(0, len(X), step):
        block = X[start : start + step]
        if not np.vdot(block, block) < _LARGEST_SUM_OF_SQUARES:
            raise ValueError(
                "X holds values as large as 1e100, too much for a Cox model on the columns as "
                "given. Scale them first."
            )
        total += weight[start : start + step] @ block
    return total / weight.sum()


def penalised_design(X: Floats) -> Design:
    """Keep a tall matrix, and rotate a wide one into its row space.

    A ridge solution lies in that space and a rotation leaves the penalty alone, so the
    answer is the same with as many unknowns as rows.
    """
    if X.shape[1] <= len(X):
        return Design(X, lambda coef: coef)
    # With the longest first, Householder's method keeps small columns accurate beside large
    # ones. A Gram matrix would be quicker, and would lose them.
    order = np.argsort(-np.einsum("ij,ij->j", X, X), kind="stable")
    (reflectors, scales), triangle = linalg.qr(
        X.take(order, axis=1).T, mode="raw", overwrite_a=True, check_finite=False
    )

    def expand(coef: Floats) -> Floats:
        padded = np.zeros((len(order), 1))
        padded[: len(coef), 0] = coef
        rotated = linalg.lapack.dormqr("L", "N", reflectors, scales, padded, 1)[0]
        return rotated[np.argsort(order), 0]

    return Design(np.ascontiguousarray(triangle.T), expand)


def unpenalised_design(X: Floats, island: Ints) -> Design:
    """Return orthonormal columns that span what the likelihood can see.

    Of the equally good solutions on collinear columns, this gives the shortest in
    standardised units: duplicates share their effect, and a constant gets none. So does a
    column that is constant on each `island` of risk sets, such as one that names the stratum.
    """
    rows = np.flatnonzero(island >= 0)
    _, leader, label = np.unique(island[rows], return_index=True, return_inverse=True)
    seen = X[rows]
    seen -= seen[leader[label] if len(leader) > 1 else leader]
    seen -= seen.sum(axis=0) / max(len(seen), 1)
    extent = np.maximum(seen.max(axis=0, initial=0), -seen.min(axis=0, initial=0))
    if not extent.any():
        return Design(np.zeros((len(X), 1)), lambda coef: np.zeros(X.shape[1]))
    extent[extent == 0] = np.inf
    seen /= extent
    length = np.maximum(np.linalg.norm(seen, axis=0), 1.0)
    _, singular, directions = linalg.svd(np.linalg.qr(seen, mode="r") / length, full_matrices=False)
    kept = singular > _RANK_TOLERANCE * singular[0]
    basis = directions[kept].T / singular[kept] / (extent * length)[:, None]
    return Design(X @ basis, lambda coef: basis @ coef)
