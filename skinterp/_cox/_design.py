"""The coordinates in which a fit is solved, for tall, wide, sparse and collinear data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from skinterp._cox._columns import Columns, DenseColumns, SparseColumns, sparse_squares, widened
from skinterp._utils._arguments import Floats, Ints

_ROWS_SAMPLED = 33
_LARGEST_SUM_OF_SQUARES = 1e200
# Directions this much shorter than the longest count as exact collinearity.
_RANK_TOLERANCE = 1e-8
# The same for sparse columns, of which only the squared lengths are known.
_SQUARED_RANK_TOLERANCE = 1e-12
_MOST_UNPENALISED_SPARSE = 5000


class Design(NamedTuple):
    """Columns to solve on, and the map from their coefficients to those of the input."""

    columns: Columns
    expand: Callable[[Floats], Floats]


class Centred(NamedTuple):
    """Columns moved near 0, their weighted means before that, and perhaps a rough copy."""

    X: Floats
    mean: Floats
    rough: Floats | None = None


def centre(X: Floats, weight: Floats, *, rough: bool = False) -> Centred:
    """Move columns that lie far from 0 near it, in place unless `X` is read-only.

    The likelihood ignores a shift, so this only saves digits. A median leaves a constant
    column exactly 0 and is not dragged by an outlier, neither of which holds for the mean.
    With `rough`, the same pass makes a copy in single precision, if the values allow it.
    """
    if sparse.issparse(X):
        return Centred(X, _centre_sparse(X, weight))
    sample = np.sort(X[:: max(1, len(X) // _ROWS_SAMPLED)], axis=0)
    middle = sample[len(sample) // 2]
    with np.errstate(over="ignore"):
        spread = sample[-1] - sample[0]
        if (np.abs(middle) / 10 <= spread).all():
            return Centred(X, *_survey(X, weight, rough))
        X = np.subtract(X, middle, out=X if X.flags.writeable else None)
    # Values that differ by rounding alone must not be magnified into a feature.
    rounding = 8 * np.spacing(np.abs(middle))
    suspects = np.flatnonzero((spread <= rounding) & (middle != 0))
    X[:, suspects[np.abs(X[:, suspects]).max(axis=0) <= rounding[suspects]]] = 0.0
    mean, single = _survey(X, weight, rough)
    return Centred(X, middle + mean, single)


def _centre_sparse(X: sparse.csr_array, weight: Floats) -> Floats:
    """Move only the columns without a zero, such as a calendar year, so that none fills up."""
    _check_size(X.data)
    mean = weight @ X / weight.sum()
    full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    if full.any():
        stored = full[X.indices]
        values = X.data[stored].reshape(X.shape[0], -1)
        X.data[stored] = centre(values, weight).X.ravel()
    return mean


def _survey(X: Floats, weight: Floats, rough: bool) -> tuple[Floats, Floats | None]:
    """Check the size of the values, take their means and make the rough copy, in one pass."""
    total = np.zeros(X.shape[1])
    single: Any = np.empty(X.shape, np.float32) if rough else None
    for rows, block in widened(X):
        if not 1e-20 < _check_size(block) < 1e20:
            single = None
        total += weight[rows] @ block
        if single is not None:
            single[rows] = block
    return total / weight.sum(), single


def _check_size(values: Floats) -> float:
    """Return the sum of squares; refuse values whose squares could overflow."""
    if not (size := float(np.vdot(values, values))) < _LARGEST_SUM_OF_SQUARES:
        raise ValueError(
            "X holds values as large as 1e100, too much for a Cox model on the columns as "
            "given. Scale them first."
        )
    return size


def penalised_design(X: Floats) -> Design:
    """Keep a tall matrix, and rotate a wide one into its row space.

    A ridge solution lies in that space and a rotation leaves the penalty alone, so the
    answer is the same with as many unknowns as rows.
    """
    if sparse.issparse(X):
        return Design(SparseColumns(X), lambda coef: coef)
    if X.shape[1] <= len(X):
        return Design(DenseColumns(X), lambda coef: coef)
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

    return Design(DenseColumns(np.ascontiguousarray(triangle.T)), expand)


def unpenalised_design(X: Floats, island: Ints) -> Design:
    """Return orthonormal columns that span what the likelihood can see.

    Of the equally good solutions on collinear columns, this gives the shortest in
    standardised units: duplicates share their effect, and a constant gets none. So does a
    column that is constant on each `island` of risk sets, such as one that names the stratum.
    """
    rows = np.flatnonzero(island >= 0)
    _, leader, label = np.unique(island[rows], return_index=True, return_inverse=True)
    leaders = rows[leader[label]]
    find_basis = _sparse_basis if sparse.issparse(X) else _dense_basis
    basis = find_basis(X, rows, leaders) if rows.size else np.zeros((X.shape[1], 0))
    if not basis.size:
        return Design(DenseColumns(np.zeros((X.shape[0], 1))), lambda coef: np.zeros(X.shape[1]))
    columns = SparseColumns(X, basis) if sparse.issparse(X) else DenseColumns(X @ basis)
    return Design(columns, lambda coef: basis @ coef)


def _dense_basis(X: Floats, rows: Ints, leaders: Ints) -> Floats:
    """Find directions along which the `rows` differ from their `leaders`, of unit spread."""
    seen = X[rows].astype(np.float64, copy=False)
    seen -= X[leaders if np.ptp(leaders) else leaders[0]]
    seen -= seen.mean(axis=0)
    extent = np.maximum(seen.max(axis=0), -seen.min(axis=0))
    if not extent.any():
        return np.zeros((X.shape[1], 0))
    extent[extent == 0] = np.inf
    seen /= extent
    length = np.maximum(np.sqrt(np.einsum("ij,ij->j", seen, seen)), 1.0)
    _, singular, directions = linalg.svd(np.linalg.qr(seen, mode="r") / length, full_matrices=False)
    kept = singular > _RANK_TOLERANCE * singular[0]
    return directions[kept].T / singular[kept] / (extent * length)[:, None]


def _sparse_basis(X: sparse.csr_array, rows: Ints, leaders: Ints) -> Floats:
    """Do the same from the sums of squares and products, which keeps the rows sparse."""
    if X.shape[1] > _MOST_UNPENALISED_SPARSE:
        raise ValueError(
            f"alpha=0 takes at most {_MOST_UNPENALISED_SPARSE:,} sparse columns, but X has "
            f"{X.shape[1]:,}. Use a positive alpha, or alpha='auto'."
        )
    seen = X[rows] - X[leaders]
    extent = abs(seen).max(axis=0).toarray().ravel()
    if not extent.any():
        return np.zeros((X.shape[1], 0))
    extent[extent == 0] = np.inf
    seen.data /= extent[seen.indices]
    squares = sparse_squares(seen, np.ones(len(rows)))
    length = np.sqrt(np.maximum(squares.diagonal(), 1.0))
    variance, directions = linalg.eigh(squares / np.outer(length, length))
    kept = variance > _SQUARED_RANK_TOLERANCE * variance[-1]
    return directions[:, kept] / np.sqrt(variance[kept]) / (extent * length)[:, None]
