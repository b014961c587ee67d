"""Newton's step for the lasso, within one orthant.

While no coefficient changes its sign, ``|b|`` is linear and the objective is smooth. Over the
*free* columns, those that are not held at 0, its model is::

    q(d) = slope @ d + d @ H @ d / 2,    slope = gradient + lasso * sign.

A step lowers ``q`` and stays in the orthant: a coefficient that would cross 0 stops there.

Source: the active-set loop is that of non-negative least squares, as in SciPy's ``nnls``.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator, cg

from skinterp._cox._lbfgs import LimitedMemory
from skinterp._cox._likelihood import LikelihoodPoint
from skinterp._cox._preconditioner import cholesky
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks

# Added to the diagonal, as a share of it, since free columns may be collinear or outnumber rows.
_DAMPING = 1e-9
# An iteration counts as wasted unless it divides the largest violation by this.
_FAIR_PROGRESS = 20
# A new Hessian costs a few iterations, and one more for this many columns.
_LEAST_COST, _COLUMNS_PER_ITERATION = 2, 25


class FactoredHessian:
    """The Cholesky factor of ``H`` at an earlier point, kept until that has become too slow.

    Columns that become free are added at that same point, so that ``H`` stays a Hessian. While
    the free columns stay the same, the latest steps correct it as in L-BFGS.
    """

    def __init__(self) -> None:
        self._wasted, self._violation = np.inf, np.inf
        self._columns: Ints = np.zeros(0, dtype=np.intp)
        self._orthant: Floats | None = None
        self._ridge: Floats | None = None

    def restart(self) -> None:
        """Prepare for another penalty, or another working set."""
        self._violation, self._orthant = np.inf, None

    def record(self, violation: float) -> None:
        """Take note of how far from the optimum an iteration starts."""
        self._wasted += violation > self._violation / _FAIR_PROGRESS
        self._violation = violation

    def update(self, X: Any, columns: Ints, free: Ints, point: LikelihoodPoint) -> None:
        """Cover the rows `free` of `X`, whose rows are the `columns` of the table."""
        wanted = columns[free]
        if self._wasted > _LEAST_COST + len(free) / _COLUMNS_PER_ITERATION:
            self._point, self._wasted = point, 0.0
            self._hessian = _products(point, X[free], np.arange(len(free)))
        elif not np.array_equal(wanted, self._columns):
            at = np.searchsorted(self._columns, wanted).clip(max=len(self._columns) - 1)
            new = np.flatnonzero(self._columns[at] != wanted)
            self._hessian = self._hessian.take(at, axis=0).take(at, axis=1)
            if new.size:
                self._hessian[new] = _products(self._point, X, free[new])[:, free]
                self._hessian[:, new] = self._hessian[new].T
        else:
            return
        self._columns, self._orthant, self._ridge = wanted, None, None

    def step(self, coef: Floats, slope: Floats, sign: Floats, ridge: Floats) -> Floats:
        """Return the change of the free coefficients; `sign` is 0 where either is allowed."""
        if self._ridge is None or not np.array_equal(ridge, self._ridge):
            self._factor = cholesky(self._hessian, ridge + _DAMPING * self._hessian.diagonal())
            self._ridge = ridge
        if self._orthant is None or not np.array_equal(sign, self._orthant):
            self._memory, self._orthant = LimitedMemory(8), sign
        step = self._memory.direction(coef, slope, self._solve)
        if ((coef + step) * sign >= 0).all():
            return step
        return self._stop_at_zeros(coef, -self._solve(slope), sign) - coef

    def _solve(self, vector: Floats) -> Floats:
        half = blas.dtrsv(self._factor, vector, lower=True)
        return blas.dtrsv(self._factor, half, lower=True, trans=True)

    def _stop_at_zeros(self, coef: Floats, step: Floats, sign: Floats) -> Floats:
        """Follow Newton's step, and each time a coefficient reaches 0, go on without it.

        Holding coefficient ``i`` takes ``u u'`` off the inverse ``K``, with ``u`` its column
        over ``sqrt(K[i, i])``. So no new factor is needed.
        """
        held, removed = [], np.zeros((0, len(coef)))
        while (crossing := np.flatnonzero((coef + step) * sign < 0)).size:
            lengths = -coef[crossing] / step[crossing]
            first, length = crossing[lengths.argmin()], lengths.min()
            coef, step = coef + length * step, (1 - length) * step
            column = self._solve(np.eye(1, len(coef), first)[0]) - removed[:, first] @ removed
            if not column[first] > 0:  # by rounding, where columns are collinear
                coef[first], step = 0.0, np.zeros(len(coef))
                break
            step -= step[first] / column[first] * column
            removed = np.vstack([removed, column / np.sqrt(column[first])])
            held.append(first)
            coef[held] = step[held] = 0.0
        return coef + step


def conjugate_gradient_step(
    X: Any, point: LikelihoodPoint, coef: Floats, slope: Floats, sign: Floats, ridge: Floats
) -> Floats:
    """Return a step for free columns, the rows of `X`, that are too many to factor.

    It solves for Newton's step by products with X alone, and projects it onto the orthant.
    """

    def curve(step: Floats) -> Floats:
        return X @ point.hessian_dot((step @ X)[None])[0] + ridge * step

    diagonal = (X * X) @ point.expected[0].clip(0) + ridge
    diagonal[diagonal <= 0] = 1.0
    hessian = LinearOperator((len(coef), len(coef)), curve, dtype=np.float64)
    newton = cg(hessian, -slope, rtol=0.01, maxiter=200, M=sparse.diags_array(1 / diagonal))[0]
    for halvings in range(50):
        step = newton / 2**halvings
        step = np.where((coef + step) * sign < 0, -coef, step)
        if step @ (slope + curve(step) / 2) < 0:
            break
    return step


def _products(point: LikelihoodPoint, X: Any, chosen: Ints) -> Floats:
    """Return the Hessian between some rows of `X` and all of them."""
    blocks = (X[chosen[rows]] for rows in row_blocks(len(chosen), X.shape[1]))
    dense = (block.toarray() if sparse.issparse(block) else block for block in blocks)
    return np.vstack([(X @ point.hessian_dot(block).T).T for block in dense])
