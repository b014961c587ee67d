"""The matrix ``B + alpha * I`` that stands for the Hessian in Newton's direction.

With ``e`` the expected events of each row, and ``m`` the mean of X over the risk set of a term
of weight ``w``, the Hessian of the loss is::

    H = X' diag(e) X - sum(w * m m').

Taking one common mean for all risk sets leaves the sums of squares and products of X under the
weights ``e``. They bound ``H``, and overstate it in few directions, chiefly that of the
coefficients. They need no pass over the risk sets, and all folds can share them.

Source: the information matrix under "Basic formulas" in R survival's ``validate`` vignette.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg

from skinterp._cox._likelihood import LikelihoodPoint
from skinterp._cox._matrices import Columns, SparseColumns
from skinterp._utils._arguments import Floats

# The factor of ``b**2 / 2``, for all columns or for each.
Ridge = float | Floats

# Up to here an exact Hessian costs little more than the iterations that it saves.
FEW_COLUMNS = 64
# Past this many sparse columns, a square matrix of them costs more than it saves.
_MOST_SPARSE_FACTORED = 1000
# The sums of squares of this many columns cost about one iteration; an exact Hessian costs twice
# as much and a few iterations more.
_COLUMNS_PER_ITERATION, _EXACT_EXTRA_COST = 50, 5.0
# An iteration counts as wasted unless it divides the decrement by this.
_FAIR_PROGRESS = 10
# While no log-risk has changed by more than this, an exact Hessian keeps three digits.
_SAME_HESSIAN = 5e-4
_ITERATIONS_PER_DIAGONAL = 5


class Preconditioner(ABC):
    """What the solver asks before, during and after an iteration."""

    exact = False

    @abstractmethod
    def update(self, X: Columns, point: LikelihoodPoint, alpha: Ridge) -> None:
        """Prepare for an iteration from `point`."""

    def solve(self, vectors: Floats) -> Floats:
        """Multiply vectors of shape (n_problems, n_columns) by the inverse."""
        return linalg.lapack.dpotrs(self._factor, vectors.T, lower=True)[0].T

    def record(self, decrement: float) -> None:  # noqa: B027
        """Take note of the iteration's decrement, summed over the problems."""

    _factor: Floats


class ExactHessian(Preconditioner):
    """``H`` itself, for a single problem."""

    exact = True
    _built_at: Floats | float = np.inf

    def update(self, X: Columns, point: LikelihoodPoint, alpha: Ridge) -> None:
        if np.abs(point.predictor - self._built_at).max() > _SAME_HESSIAN:
            self._hessian, self._built_at = X.hessian(point), point.predictor
        self._factor = cholesky(self._hessian, alpha)


class SampledHessian(Preconditioner):
    """The bound on ``H``, from a sample of rows that grows when progress is slow.

    It is rebuilt when the wasted iterations have cost as much as that does: on more rows, and
    at last, for a single problem, exactly. So an easy fit never pays for all rows, and a hard
    one is not long without. ``benchmarks.cox.shortcuts`` shows that this pays over 1.5 times.
    """

    def __init__(self) -> None:
        # Costs are in iterations.
        self._wasted = self._rebuild_after = 1.0
        self._used_all_rows = False
        self._alpha: Ridge | None = None
        self._decrement = np.inf

    def update(self, X: Columns, point: LikelihoodPoint, alpha: Ridge) -> None:
        if is_new := self._alpha is None or np.any(alpha != self._alpha):
            self._decrement = np.inf
        if self._wasted >= self._rebuild_after:
            self._rebuild(X, point)
        elif not is_new:
            return
        self._alpha, self._factor = alpha, cholesky(self._hessian, alpha)

    def record(self, decrement: float) -> None:
        self._wasted += decrement > self._decrement / _FAIR_PROGRESS
        self._decrement = decrement

    def _rebuild(self, X: Columns, point: LikelihoodPoint) -> None:
        cost_of_all_rows = max(1.0, X.shape[1] / _COLUMNS_PER_ITERATION)
        if self._used_all_rows and len(point.predictor) == 1:
            # Where events are almost perfectly ordered, the bound is far too high.
            self._hessian = X.hessian(point)
            self._rebuild_after = _EXACT_EXTRA_COST + 2 * cost_of_all_rows
        else:
            n_rows = max(int(X.shape[0] * self._wasted / cost_of_all_rows), 2 * X.shape[1])
            self._hessian = X.squares(_expected_events(point), n_rows)
            self._used_all_rows = n_rows >= X.shape[0]
            self._rebuild_after = min(3 * self._wasted, cost_of_all_rows)
        self._wasted = 0.0


class DiagonalHessian(Preconditioner):
    """The diagonal of the bound. Many sparse columns seldom share a row, so that is near."""

    def __init__(self, X: SparseColumns) -> None:
        self._X, self._n_updates = X, 0

    def update(self, X: Columns, point: LikelihoodPoint, alpha: Ridge) -> None:
        if self._n_updates % _ITERATIONS_PER_DIAGONAL == 0:
            self._curvature = self._X.diagonal(_expected_events(point)).clip(0)
        self._diagonal, self._n_updates = self._curvature + alpha, self._n_updates + 1

    def solve(self, vectors: Floats) -> Floats:
        return vectors / self._diagonal


def choose_preconditioner(X: Columns, n_problems: int, *, exact: bool) -> Preconditioner:
    """Return what suits the columns."""
    if isinstance(X, SparseColumns) and X.basis is None and X.shape[1] > _MOST_SPARSE_FACTORED:
        return DiagonalHessian(X)
    if n_problems == 1 and (exact or X.shape[1] <= FEW_COLUMNS):
        return ExactHessian()
    return SampledHessian()


def cholesky(hessian: Floats, alpha: Ridge) -> Floats:
    """Factor ``hessian + alpha * I``, adding to the diagonal what rounding has taken from it."""
    diagonal = hessian.diagonal().clip(0) + alpha
    diagonal[diagonal == 0] = 1.0
    for jitter in 1e-13, 1e-10, 1e-7, 1e-4, 0.1:
        matrix = hessian.copy().T
        np.fill_diagonal(matrix, diagonal * (1 + jitter))
        factor, failed = linalg.lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return factor
    return np.diag(np.sqrt(diagonal))


def _expected_events(point: LikelihoodPoint) -> Floats:
    weight = point.expected.mean(axis=0).clip(0)
    return weight if weight.any() else np.ones(len(weight))
