"""An inverse Hessian that is only as accurate as has proved worth paying for."""

from typing import cast

import numpy as np
from scipy import linalg

from skinterp._cox._columns import Columns, DenseColumns, SparseColumns, thin
from skinterp._cox._likelihood import Evaluation
from skinterp._utils._arguments import Floats

# Multiplying n rows of this many columns by themselves costs about one step of the solver.
_COLUMNS_PER_PRODUCT = 50
_FIRST_COST = 1.0
_EXACT_EXTRA_COST = 5.0
# A step counts as wasted unless it leaves this much less to gain than the one before.
_FAIR_PROGRESS = 10
# Past this many sparse columns, a square matrix of them costs more than the steps that it saves.
_MOST_SPARSE_FACTORED = 1000
# A heavy penalty leaves few directions that matter, and this many rows show them.
_FEW_ROWS = 200
_FEW_ROWS_BUILDS, _FEW_ROWS_COST = 2, 5.0
_STEPS_PER_DIAGONAL = 5
# While no log-risk has moved by more than this, an exact Hessian keeps three digits.
_SAME_HESSIAN = 5e-4
_RELATIVE_JITTER = 1e-13


class Preconditioner:
    """One Cholesky factor that all problems share.

    Unless it is `exact`, it first rests on a sample of rows, and is rebuilt better when its
    flaws have cost as many steps as that does: on more rows, and at last, for a lone problem,
    exactly. So an easy fit never pays for a full Hessian, and a hard one is not long without.
    Under a heavy penalty, a lone problem starts on fewer rows than columns, and factors those.
    """

    def __init__(self, X: Columns, *, exact: bool) -> None:
        self.X = X
        self.exact = exact
        self._full_cost = max(_FIRST_COST, X.shape[1] / _COLUMNS_PER_PRODUCT)
        self._next_cost = self._wasted = _FIRST_COST
        self._used_all_rows = False
        self._alpha: float | None = None
        self._decrement = np.inf
        self._few_rows: Floats | None = None
        self._built_at: Floats | float = np.inf
        self._n_steps = 0

    def update(self, point: Evaluation, alpha: float) -> None:
        """Prepare for a step from `point`."""
        if alpha != self._alpha:
            self._decrement = np.inf
        if not self.exact and self._use_few_rows(point, alpha):
            return
        if self.exact:
            if np.abs(point.predictor - self._built_at).max() > _SAME_HESSIAN:
                self._hessian, self._built_at = exact_hessian(self.X, point), point.predictor
        elif self._wasted >= self._next_cost:
            self._rebuild(point, alpha)
        elif alpha == self._alpha:
            return
        self._alpha = alpha
        self._factor = _cholesky(self._hessian, alpha)

    def _use_few_rows(self, point: Evaluation, alpha: float) -> bool:
        """Factor ``I + B @ B.T`` for a few rows B, as long as that serves."""
        if self._n_steps == 0 or (self._few_rows is not None and self._n_steps < _FEW_ROWS_BUILDS):
            self._few_rows = _few_rows(self.X, point, alpha)
            if self._few_rows is not None:
                # Beside the identity, these products are too small to need double precision.
                single = self._few_rows.astype(np.float32)
                self._factor = _cholesky((single @ single.T).astype(np.float64), 1.0)
                self._alpha = alpha
        if self._few_rows is not None and (alpha != self._alpha or self._wasted > _FEW_ROWS_COST):
            self._few_rows = None
            self._wasted = max(self._wasted, self._next_cost)
        return self._few_rows is not None

    def _rebuild(self, point: Evaluation, alpha: float) -> None:
        if self._used_all_rows and len(point.predictor) == 1:
            # Where events are almost perfectly ordered, the bound is far too high.
            self._hessian = exact_hessian(self.X, point)
            self._next_cost = _EXACT_EXTRA_COST + 2 * self._full_cost
        else:
            n_rows = max(int(self.X.shape[0] * self._wasted / self._full_cost), 2 * self.X.shape[1])
            self._hessian = self.X.squares(_bounding_weight(point), n_rows, alpha)
            self._used_all_rows = n_rows >= self.X.shape[0]
            self._next_cost = min(3 * self._wasted, self._full_cost)
        self._wasted = 0.0

    def solve(self, vectors: Floats) -> Floats:
        """Multiply vectors of shape (n_problems, n_columns) by the inverse."""
        if self._few_rows is None:
            return linalg.lapack.dpotrs(self._factor, vectors.T, lower=True)[0].T
        # Woodbury's identity.
        inner = linalg.lapack.dpotrs(self._factor, self._few_rows @ vectors.T, lower=True)[0]
        return (vectors - inner.T @ self._few_rows) / self._alpha

    def record(self, decrement: float) -> None:
        """Take note of how much the last step promised."""
        self._wasted += decrement > self._decrement / _FAIR_PROGRESS
        self._decrement = decrement
        self._n_steps += 1


class DiagonalPreconditioner:
    """The curvature of each column alone. Many sparse columns seldom meet, so that is near."""

    exact = False

    def __init__(self, X: SparseColumns) -> None:
        self.X = X
        self._n_steps = 0

    def update(self, point: Evaluation, alpha: float) -> None:
        """Prepare for a step from `point`."""
        if self._n_steps % _STEPS_PER_DIAGONAL == 0:
            self._curvature = self.X.diagonal(_bounding_weight(point)).clip(0)
        self._diagonal = self._curvature + alpha

    def solve(self, vectors: Floats) -> Floats:
        """Multiply vectors of shape (n_problems, n_columns) by the inverse."""
        return vectors / self._diagonal

    def record(self, decrement: float) -> None:
        """Take note of a step."""
        self._n_steps += 1


def choose_preconditioner(X: Columns, *, exact: bool) -> Preconditioner | DiagonalPreconditioner:
    """Return what suits the columns."""
    penalised_sparse = isinstance(X, SparseColumns) and X.basis is None
    if penalised_sparse and X.shape[1] > _MOST_SPARSE_FACTORED:
        return DiagonalPreconditioner(cast(SparseColumns, X))
    return Preconditioner(X, exact=exact)


def exact_hessian(X: Columns, point: Evaluation) -> Floats:
    """Return the Hessian of a lone problem with respect to the coefficients."""
    return np.vstack([X.backward(point.hessian_dot(block)) for block in X.blocks()])


def _few_rows(X: Columns, point: Evaluation, alpha: float) -> Floats | None:
    """Return B such that the Hessian is near ``alpha * B.T @ B``; None if a few rows miss it."""
    lone = isinstance(X, DenseColumns) and len(point.predictor) == 1
    if not (lone and alpha > 0 and X.shape[1] > 1.5 * _FEW_ROWS):
        return None
    weight = thin(_bounding_weight(point), _FEW_ROWS)
    rows = np.flatnonzero(weight)
    sample = cast(DenseColumns, X).X[rows].astype(np.float64, copy=False)
    sample -= weight[rows] @ sample / weight.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        sample *= np.sqrt(weight[rows, None] / alpha)
    # That sum bounds the number of directions in which the data outweigh the penalty.
    return sample if np.vdot(sample, sample) < _FEW_ROWS / 2 else None


def _bounding_weight(point: Evaluation) -> Floats:
    """Return weights of rows whose sums of squares are the Hessian if risk sets share one mean.

    That overstates the curvature in few directions, chiefly that of the coefficients.
    """
    weight = point.expected.mean(axis=0).clip(0)
    return weight if weight.any() else np.ones(len(weight))


def _cholesky(hessian: Floats, alpha: float) -> Floats:
    """Factor ``hessian + alpha * I``, adding to the diagonal what rounding has taken from it."""
    diagonal = hessian.diagonal().clip(0) + alpha
    diagonal[diagonal == 0] = 1.0
    jitter = _RELATIVE_JITTER
    while jitter < 1:
        matrix = hessian.copy().T
        np.fill_diagonal(matrix, diagonal * (1 + jitter))
        factor, failed = linalg.lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return factor
        jitter *= 1000
    return np.diag(np.sqrt(diagonal))
