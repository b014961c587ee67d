"""The columns of a fit, as the solver uses them: through products, never by their layout."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skinterp._cox._likelihood import LikelihoodPoint
from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import BLOCK_VALUES, row_blocks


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
    def squares(self, weight: Floats, n_rows: int) -> Floats:
        """Return the weighted sums of squares and products about the mean.

        They need only be as good as a sample of `n_rows` rows makes them.
        """

    @abstractmethod
    def hessian(self, point: LikelihoodPoint) -> Floats:
        """Return the Hessian of a single problem's loss with respect to the coefficients."""

    def _column_blocks(self) -> Iterator[slice]:
        return row_blocks(self.shape[1], min(self.shape[0], BLOCK_VALUES // 8))


class DenseColumns(Columns):
    """An array. If it is stored in single precision, the products are still taken in double."""

    _precision: type = np.float64

    def __init__(self, X: Floats) -> None:
        self.X = X
        self.shape = X.shape

    def forward(self, coef: Floats) -> Floats:
        if self.X.dtype == np.float64:
            return coef @ self.X.T
        return np.hstack([coef @ block.T for _, block in in_double(self.X)])

    def backward(self, values: Floats) -> Floats:
        if self.X.dtype == np.float64:
            return values @ self.X
        return np.sum([values[:, rows] @ block for rows, block in in_double(self.X)], axis=0)

    def squares(self, weight: Floats, n_rows: int) -> Floats:
        total, n_columns = weight.sum(), self.shape[1]
        share = _systematic_sample(weight, n_rows) if n_rows < self.shape[0] else weight / total
        rows = np.flatnonzero(share)
        squares, mean = np.zeros((n_columns, n_columns)), np.zeros(n_columns)
        step = max(4 * n_columns, BLOCK_VALUES // n_columns)
        for start in range(0, len(rows), step):
            root = np.sqrt(share[rows[start : start + step]], dtype=self._precision)
            block: Floats = self.X[rows[start : start + step]].astype(self._precision, copy=False)
            block *= root[:, None]
            mean += root @ block
            squares += block.T @ block
        squares -= np.outer(mean, mean)
        squares *= total
        return squares

    def hessian(self, point: LikelihoodPoint) -> Floats:
        # The variance within risk sets is that of all rows, less that between the sets' means.
        weight, expected = point.likelihood.term_weight[0], point.expected[0].clip(0)
        if not expected.any():
            return np.zeros((self.shape[1], self.shape[1]))
        means = np.empty((self.shape[1], len(weight)))
        for block in self._column_blocks():
            means[block] = point.means(np.ascontiguousarray(self.X[:, block].T, dtype=np.float64))
        means -= (means @ weight / weight.sum())[:, None]
        means *= np.sqrt(weight)
        return self.squares(expected, self.shape[0]) - means @ means.T


class SingleColumns(DenseColumns):
    """A copy in single precision, with products to match: six digits in half the time.

    ``benchmarks.cox.shortcuts`` shows that it pays 1.5 times on 2,000 projections, less on fewer.
    """

    _precision = np.float32

    def __init__(self, X: Floats) -> None:
        with np.errstate(over="ignore"):
            super().__init__(X.astype(np.float32, copy=False))
            self._mean_square = float(np.vdot(self.X, self.X)) / len(X)

    def suffices(self, alpha: float, n_events: float) -> bool:
        """Tell whether the penalty outweighs the rounding of a Hessian of these columns."""
        return 1e-20 < self._mean_square < min(1e20, 1e6 * alpha / n_events)

    def hessian(self, point: LikelihoodPoint) -> Floats:
        # A difference of sums needs all its digits.
        return DenseColumns(self.X).hessian(point)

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

    def squares(self, weight: Floats, n_rows: int) -> Floats:
        squares = sparse_squares(self.X, weight)
        return squares if self.basis is None else self.basis.T @ squares @ self.basis

    def hessian(self, point: LikelihoodPoint) -> Floats:
        # The means of the risk sets would be dense, so the columns go a few at a time.
        units = (np.eye(b.stop - b.start, self.shape[1], b.start) for b in self._column_blocks())
        return np.vstack([self.backward(point.hessian_dot(self.forward(unit))) for unit in units])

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


def _systematic_sample(weight: Floats, n_rows: int) -> Floats:
    """Return each row's share of `n_rows` evenly spaced draws, taken in proportion to weight."""
    return np.diff(np.floor(np.cumsum(weight) * (n_rows / weight.sum()) + 0.5), prepend=0) / n_rows


def in_double(X: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of rows in double precision, small enough to stay in the cache."""
    for rows in row_blocks(*X.shape):
        yield rows, X[rows].astype(np.float64, copy=False)
