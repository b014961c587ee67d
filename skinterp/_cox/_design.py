"""The coordinates in which a fit is solved, for tall, wide, sparse and collinear data.

A design replaces X by ``X @ V`` and maps the solution ``c`` back to ``b = V @ c``. Under a ridge
penalty ``V`` is orthonormal, from the QR decomposition of ``X.T``, and spans the rows. Without a
penalty it is from the singular value decomposition, and leaves out collinear directions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from skinterp._cox._matrices import (
    Columns,
    DenseColumns,
    SingleColumns,
    SparseColumns,
    in_double,
    sparse_squares,
)
from skinterp._cox._penalty import Penalty
from skinterp._cox._preconditioner import FEW_COLUMNS, Ridge
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks

_ROWS_SAMPLED = 33
_LARGEST_SUM_OF_SQUARES = 1e200
# Directions this much shorter than the longest count as exact collinearity.
_RANK_TOLERANCE = 1e-8
# The same for sparse columns, of which only the squared lengths are known.
_SQUARED_RANK_TOLERANCE = 1e-12
# Standardised columns whose squares have no smaller eigenvalue need no other coordinates.
_WELL_CONDITIONED = 1e-4
_MOST_UNPENALISED_SPARSE = 5000
# Numbers of values at which a copy in single precision saves time, and is worth its memory.
_SIZES_COPIED = range(1 << 19, 1 << 26)


class SolverDesign(NamedTuple):
    """Columns to solve on, and the map from their coefficients to those of the input.

    `ridge` gives their penalty at an ``alpha``. `single` holds the same columns in single
    precision, where that is worth having.
    """

    columns: Columns
    expand: Callable[[Floats], Floats]
    ridge: Callable[[float], Ridge] = float
    single: SingleColumns | None = None


def centre(X: Floats, weight: Floats) -> Floats:
    """Move columns that lie far from 0 near it, in place; return their weighted means before that.

    The likelihood ignores a shift, so this only saves digits. A median leaves a constant
    column exactly 0 and is not dragged by an outlier, neither of which holds for the mean.
    """
    if sparse.issparse(X):
        return _centre_sparse(X, weight)
    sample = np.sort(X[:: max(1, len(X) // _ROWS_SAMPLED)], axis=0)
    middle = sample[len(sample) // 2]
    with np.errstate(over="ignore"):
        spread = sample[-1] - sample[0]
        if (np.abs(middle) / 10 <= spread).all():
            return _checked_mean(X, weight)
        X -= middle
    # Values that differ by rounding alone must not be magnified into a feature.
    rounding = 8 * np.spacing(np.abs(middle))
    suspects = np.flatnonzero((spread <= rounding) & (middle != 0))
    X[:, suspects[np.abs(X[:, suspects]).max(axis=0) <= rounding[suspects]]] = 0.0
    return middle + _checked_mean(X, weight)


def _centre_sparse(X: sparse.csr_array, weight: Floats) -> Floats:
    """Move only the columns without a zero, such as a calendar year, so that none fills up."""
    _check_size(X.data)
    mean = weight @ X / weight.sum()
    full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    if full.any():
        stored = full[X.indices]
        values = X.data[stored].reshape(X.shape[0], -1)
        centre(values, weight)
        X.data[stored] = values.ravel()
    return mean


def _checked_mean(X: Floats, weight: Floats) -> Floats:
    total = np.zeros(X.shape[1])
    for rows, block in in_double(X):
        _check_size(block)
        total += weight[rows] @ block
    return total / weight.sum()


def _check_size(values: Floats) -> None:
    """Refuse values whose squares could overflow."""
    if not np.vdot(values, values) < _LARGEST_SUM_OF_SQUARES:
        raise ValueError(
            "X holds values as large as 1e100, too much for a Cox model on the columns as "
            "given. Scale them first."
        )


def penalised_design(X: Floats, penalty: Penalty) -> SolverDesign:
    """Keep a tall matrix, and rotate a wide one into its row space.

    A ridge solution lies in that space and a rotation leaves the penalty alone, so the
    answer is the same with as many unknowns as rows. Exempt columns stay as they are.
    """
    exempt = penalty.exempt
    ridge: Callable[[float], Ridge] = penalty.ridge if exempt.any() else float
    if sparse.issparse(X):
        return SolverDesign(SparseColumns(X), lambda coef: coef, ridge)
    if np.count_nonzero(~exempt) <= len(X):
        return _dense_design(X, lambda coef: coef, ridge)
    # With the longest first, Householder's method keeps small columns accurate beside large
    # ones. A Gram matrix would be quicker, and would lose them.
    order = np.argsort(-np.einsum("ij,ij->j", X, X), kind="stable")
    order = order[~exempt[order]]
    (reflectors, scales), triangle = linalg.qr(
        X.take(order, axis=1).T, mode="raw", overwrite_a=True, check_finite=False
    )

    def expand(coef: Floats) -> Floats:
        padded = np.zeros((len(order), 1))
        padded[: len(X), 0] = coef[: len(X)]
        expanded = np.empty(len(exempt))
        expanded[order] = linalg.lapack.dormqr("L", "N", reflectors, scales, padded, 1)[0][:, 0]
        expanded[exempt] = coef[len(X) :]
        return expanded

    if exempt.any():
        like = np.append(order[: len(X)], np.flatnonzero(exempt))
        ridge = lambda alpha: penalty.ridge(alpha)[like]  # noqa: E731
    return _dense_design(np.ascontiguousarray(np.hstack([triangle.T, X[:, exempt]])), expand, ridge)


def _dense_design(
    X: Floats, expand: Callable[[Floats], Floats], ridge: Callable[[float], Ridge]
) -> SolverDesign:
    pays = X.shape[1] > FEW_COLUMNS and (X.size in _SIZES_COPIED or X.dtype == np.float32)
    return SolverDesign(DenseColumns(X), expand, ridge, SingleColumns(X) if pays else None)


def unpenalised_design(X: Floats, component: Ints) -> SolverDesign:
    """Return independent columns that span what the likelihood can see.

    Of the equally good solutions on collinear columns, this gives the shortest in
    standardised units: duplicates share their effect, and a constant gets none. So does a
    column that is constant on each `component` of risk sets, such as one that names the stratum.
    """
    rows = np.flatnonzero(component >= 0)
    _, leader, label = np.unique(component[rows], return_index=True, return_inverse=True)
    leaders = rows[leader[label]]
    if not sparse.issparse(X) and _is_well_conditioned(X, rows, leaders):
        return SolverDesign(DenseColumns(X), lambda coef: coef)
    find_basis = _sparse_basis if sparse.issparse(X) else _dense_basis
    basis = find_basis(X, rows, leaders) if rows.size else np.zeros((X.shape[1], 0))
    if not basis.size:
        return SolverDesign(
            DenseColumns(np.zeros((X.shape[0], 1))), lambda coef: np.zeros(X.shape[1])
        )
    columns = SparseColumns(X, basis) if sparse.issparse(X) else DenseColumns(X @ basis)
    return SolverDesign(columns, lambda coef: basis @ coef)


def _is_well_conditioned(X: Floats, rows: Ints, leaders: Ints) -> bool:
    """Tell whether the columns can serve as they are, which spares a QR and two copies of X."""
    if not 0 < X.shape[1] < len(rows):
        return False
    squares = np.zeros((X.shape[1], X.shape[1]))
    for block in row_blocks(len(rows), X.shape[1]):
        seen = np.subtract(X.take(rows[block], axis=0), X.take(leaders[block], axis=0), dtype=float)
        squares += seen.T @ seen
    length = np.sqrt(squares.diagonal())
    if not ((length > 1e-50) & (length < 1e50)).all():
        return False
    return bool(linalg.eigvalsh(squares / np.outer(length, length))[0] > _WELL_CONDITIONED)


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
