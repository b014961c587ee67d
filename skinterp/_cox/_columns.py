"""The columns of a fit, as the solver uses them: through products, never by their layout."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skinterp._utils._arguments import Floats

_BLOCK_VALUES = 1 << 20
_CACHED_VALUES = 1 << 17


class Columns(ABC):
    """A matrix X of shape (n_rows, n_columns)."""

    shape: tuple[int, ...]

    @abstractmethod
    def forward(self, coef: Floats) -> Floats:
        """Return ``coef @ X.T``."""

    @abstractmethod
    def backward(self, values: Floats) -> Floats:
        """Return ``values @ X``."""

    @abstractmethod
    def squares(self, weight: Floats, n_rows: int, alpha: float) -> Floats:
        """Return the weighted sums of squares and products about the mean.

        They need only be as good as `n_rows` rows make them, when `alpha` is added.
        """

    def blocks(self) -> Iterator[Floats]:
        """Yield the rows of ``X.T``, a few at a time."""
        n_rows, n_columns = self.shape
        step = max(8, _BLOCK_VALUES // n_rows)
        for start in range(0, n_columns, step):
            yield self._block(start, min(start + step, n_columns))

    def _block(self, start: int, stop: int) -> Floats:
        return self.forward(np.eye(stop - start, self.shape[1], start))


class DenseColumns(Columns):
    """An array. If it is stored in single precision, the products are still taken in double."""

    def __init__(self, X: Floats) -> None:
        self.X = X
        self.shape = X.shape

    def forward(self, coef: Floats) -> Floats:
        if self.X.dtype == np.float64:
            return coef @ self.X.T
        return np.hstack([coef @ block.T for _, block in widened(self.X)])

    def backward(self, values: Floats) -> Floats:
        if self.X.dtype == np.float64:
            return values @ self.X
        total = np.zeros((len(values), self.shape[1]))
        for rows, block in widened(self.X):
            total += values[:, rows] @ block
        return total

    def squares(self, weight: Floats, n_rows: int, alpha: float) -> Floats:
        total, n_columns = weight.sum(), self.shape[1]
        if n_rows < self.shape[0]:
            weight = thin(weight, n_rows)
        rows = np.flatnonzero(weight)
        squares, moment = np.zeros((n_columns, n_columns)), np.zeros(n_columns)
        step = max(n_columns, _BLOCK_VALUES // n_columns)
        for start in range(0, len(rows), step):
            root = np.sqrt(weight[rows[start : start + step]])
            block = self.X[rows[start : start + step]].astype(np.float64, copy=False)
            block *= root[:, None]
            moment += root @ block
            # Single precision is twice as fast, and enough where the penalty covers its errors.
            if 1e-20 < np.vdot(block, block) < min(1e20, 1e6 * alpha * len(block) / len(rows)):
                block = block.astype(np.float32)
            squares += block.T @ block
        squares -= np.outer(moment, moment / total)
        return squares

    def _block(self, start: int, stop: int) -> Floats:
        return np.ascontiguousarray(self.X[:, start:stop].T, dtype=np.float64)


class RoughColumns(DenseColumns):
    """An array in single precision, with products to match: six digits, in a third of the time."""

    def forward(self, coef: Floats) -> Floats:
        return _single_product(coef, self.X.T)

    def backward(self, values: Floats) -> Floats:
        return _single_product(values, self.X)


class SparseColumns(Columns):
    """A CSR matrix, or its product with a `basis` of new columns, which is never formed."""

    def __init__(self, X: sparse.csr_array, basis: Floats | None = None) -> None:
        self.X = X
        self.basis = basis
        self.shape = X.shape if basis is None else (X.shape[0], basis.shape[1])

    def forward(self, coef: Floats) -> Floats:
        return np.ascontiguousarray(
            (self.X @ (coef.T if self.basis is None else self.basis @ coef.T)).T
        )

    def backward(self, values: Floats) -> Floats:
        product = np.ascontiguousarray(values @ self.X)
        return product if self.basis is None else product @ self.basis

    def squares(self, weight: Floats, n_rows: int, alpha: float) -> Floats:
        squares = sparse_squares(self.X, weight)
        return squares if self.basis is None else self.basis.T @ squares @ self.basis

    def diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of `squares`, without a basis."""
        return weight @ self.X.power(2) - np.square(weight @ self.X) / weight.sum()


def _single_product(vectors: Floats, matrix: Floats) -> Floats:
    size = np.abs(vectors).max() or 1.0
    return ((vectors / size).astype(np.float32) @ matrix).astype(np.float64) * size


def sparse_squares(X: sparse.csr_array, weight: Floats) -> Floats:
    """Return the weighted sums of squares and products of sparse columns about their means."""
    moment = weight @ X
    squares = (X.T @ (sparse.diags_array(weight) @ X)).toarray()
    return squares - np.outer(moment, moment / weight.sum())


def thin(weight: Floats, n_rows: int) -> Floats:
    """Move the weight onto about `n_rows` rows: importance sampling without a random draw."""
    unit = weight.sum() / n_rows
    return np.diff(np.floor(np.cumsum(weight) / unit + 0.5), prepend=0) * unit


def widened(X: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of rows in double precision, small enough to stay in the cache."""
    step = max(1, _CACHED_VALUES // X.shape[1])
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, X[rows].astype(np.float64, copy=False)
