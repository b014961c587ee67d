"""An inverse Hessian that is only as accurate as has proved worth paying for."""

import numpy as np
from scipy import linalg

from skinterp._cox._likelihood import Evaluation
from skinterp._data._checks import Floats

# Multiplying n rows of this many columns by themselves costs about one step of the solver.
_COLUMNS_PER_PRODUCT = 50
_FIRST_COST = 1.0
_EXACT_EXTRA_COST = 5.0
# A step counts as wasted unless it leaves this much less to gain than the one before.
_FAIR_PROGRESS = 10
_BLOCK_VALUES = 1 << 20
_RELATIVE_JITTER = 1e-13


class Preconditioner:
    """One Cholesky factor that all problems share.

    Unless it is `exact`, it first rests on a sample of rows, and is rebuilt better when its
    flaws have cost as many steps as that does: on more rows, and at last, for a lone problem,
    exactly. So an easy fit never pays for a full Hessian, and a hard one is not long without.
    """

    def __init__(self, X: Floats, *, exact: bool) -> None:
        self.X = X
        self.exact = exact
        self._full_cost = max(_FIRST_COST, X.shape[1] / _COLUMNS_PER_PRODUCT)
        self._next_cost = self._wasted = _FIRST_COST
        self._used_all_rows = False
        self._alpha: float | None = None
        self._decrement = np.inf

    def update(self, point: Evaluation, alpha: float) -> None:
        """Prepare for a step from `point`."""
        if alpha != self._alpha:
            self._decrement = np.inf
        if self.exact:
            self._hessian = exact_hessian(self.X, point)
        elif self._wasted >= self._next_cost:
            self._rebuild(point, alpha)
        elif alpha == self._alpha:
            return
        self._alpha = alpha
        self._factor = _cholesky(self._hessian, alpha)

    def _rebuild(self, point: Evaluation, alpha: float) -> None:
        if self._used_all_rows and len(point.predictor) == 1:
            # Where events are almost perfectly ordered, the bound is far too high.
            self._hessian = exact_hessian(self.X, point)
            self._next_cost = _EXACT_EXTRA_COST + 2 * self._full_cost
        else:
            n_rows = max(int(len(self.X) * self._wasted / self._full_cost), 2 * self.X.shape[1])
            self._hessian = _bounding_hessian(self.X, point.expected.mean(axis=0), n_rows, alpha)
            self._used_all_rows = n_rows >= len(self.X)
            self._next_cost = min(3 * self._wasted, self._full_cost)
        self._wasted = 0.0

    def solve(self, vectors: Floats) -> Floats:
        """Multiply vectors of shape (n_problems, n_columns) by the inverse."""
        return linalg.lapack.dpotrs(self._factor, vectors.T, lower=True)[0].T

    def record(self, decrement: float) -> None:
        """Take note of how much the last step promised."""
        self._wasted += decrement > self._decrement / _FAIR_PROGRESS
        self._decrement = decrement


def exact_hessian(X: Floats, point: Evaluation) -> Floats:
    """Return the Hessian of a lone problem with respect to the coefficients."""
    step = max(8, _BLOCK_VALUES // len(X))
    blocks = (np.ascontiguousarray(X[:, j : j + step].T) for j in range(0, X.shape[1], step))
    return np.vstack([point.hessian_dot(block) @ X for block in blocks])


def _bounding_hessian(X: Floats, expected: Floats, n_rows: int, alpha: float) -> Floats:
    """Estimate from about `n_rows` rows the Hessian as it is if all risk sets share one mean.

    That overstates the curvature in few directions, chiefly that of the coefficients.
    """
    hessian = np.zeros((X.shape[1], X.shape[1]))
    weight = expected.clip(0)
    total = weight.sum()
    if total == 0:
        return hessian
    if n_rows < len(X):
        # Even steps through the cumulative weight: importance sampling without a random draw.
        marks = np.floor(np.cumsum(weight) * (n_rows / total) + 0.5)
        weight = np.diff(marks, prepend=0) * (total / n_rows)
    rows = np.flatnonzero(weight)
    moment = np.zeros(X.shape[1])
    step = max(X.shape[1], _BLOCK_VALUES // X.shape[1])
    for start in range(0, len(rows), step):
        root = np.sqrt(weight[rows[start : start + step]])
        block = X[rows[start : start + step]]
        block *= root[:, None]
        moment += root @ block
        # Single precision is twice as fast, and enough where the penalty covers its errors.
        if 1e-20 < np.vdot(block, block) < min(1e20, 1e6 * alpha * len(block) / len(rows)):
            block = block.astype(np.float32)
        hessian += block.T @ block
    hessian -= np.outer(moment, moment / total)
    return hessian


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
