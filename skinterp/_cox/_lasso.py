"""The path of the lasso and the elastic net, by an active-set Newton method.

It minimises ``loss(X @ b) + sum(lasso * |b| + ridge / 2 * b**2)``. With ``g`` the gradient of the
smooth part, ``b`` is optimal (Karush, Kuhn and Tucker) where::

    g[j] == -lasso[j] * sign(b[j])    if b[j] != 0,
    |g[j]| <= lasso[j]                otherwise.

Each penalty starts from the solution of the last, and takes three steps:

1. Screening: the *working set* is the columns in use, and those that the sequential strong rule
   keeps: ``|g[j]| >= 2 * lasso[j] - last_lasso[j]``.
2. Newton's method on the working set. Each iteration frees the columns that violate their
   condition, takes a step that changes no sign (`_orthant`), and searches along it.
3. A check of all columns, which is one product for all folds. Any violation leads back to 2.

Source: warm starts and the strong rule are those of R's glmnet; see its help page ``glmnet``.
"""

from typing import Any

import numpy as np
from scipy import sparse

from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._newton import Step, line_search
from skinterp._cox._orthant import FactoredHessian, conjugate_gradient_step
from skinterp._cox._penalty import Penalty
from skinterp._utils._arguments import Floats, Ints

# A penalty below this share of the last is reached by way of others, solved to a loose tolerance.
_LONGEST_MOVE, _LOOSE_TOL = 0.7, 0.01
_FEW_ENTERING = 10
# Past this many free columns, a factor of their Hessian costs more than it saves.
_MOST_FACTORED = 1000
# A working set with this share of the columns is not worth copying out.
_NEARLY_ALL = 0.6
# Rounding hides a decrease of the objective that is below this, per event.
_HIDDEN_DECREASE = 1e-12


class LassoSolver:
    """One problem. `columns` is X transposed, and `scale` the unit of each column's gradient.

    Attributes
    ----------
    coef, gradient : ndarray of shape (n_columns,)
        The gradient is that of the loss. `solve` updates it for the working set alone.
    point : LikelihoodPoint
    n_iter : int
    """

    def __init__(self, columns: Any, likelihood: PartialLikelihood, scale: Floats) -> None:
        self.columns, self.scale = columns, scale
        self.n_events = likelihood.slot_weight.sum()
        self.coef, self.gradient = np.zeros((2, columns.shape[0]))
        self.point = likelihood.at(np.zeros((1, columns.shape[1])))
        self.n_iter = 0
        self._hessian = FactoredHessian()

    def solve(self, working: Ints, lasso: Floats, ridge: Floats, tol: float, max_iter: int) -> bool:
        """Solve for some columns, with the others at 0; return whether it converged."""
        X = self.columns if len(working) == len(self.coef) else self.columns[working]
        coef, gradient, scale = self.coef[working], self.gradient[working], self.scale[working]
        lasso, ridge = lasso[working], ridge[working]
        self._hessian.restart()
        for remaining in range(max_iter, -1, -1):
            slope = steepest_slope(coef, gradient + ridge * coef, lasso)
            violation = np.abs(slope) / scale
            if (worst := violation.max(initial=0)) <= tol or not remaining:
                break
            self.n_iter += 1
            self._hessian.record(worst)
            free = _free_columns(coef, violation, tol, is_first=remaining == max_iter)
            sign = np.sign(np.where(coef != 0, coef, -slope)) * (lasso > 0)
            model = coef[free], slope[free], sign[free], ridge[free]
            change = np.zeros(len(coef))
            if len(free) > _MOST_FACTORED:
                change[free] = conjugate_gradient_step(X[free], self.point, *model)
            else:
                self._hessian.update(X, working, free, self.point)
                change[free] = self._hessian.step(*model)

            decrement = -slope @ change[:, None]
            step = Step(change[None], (change @ X)[None], decrement)
            (coef,), self.point = line_search(
                coef[None],
                self.point,
                step,
                penalty=lambda b: np.abs(b) @ lasso + (b * b) @ ridge / 2,
                safe_length=1.0 * (np.abs(decrement) < _HIDDEN_DECREASE * self.n_events),
            )
            gradient = X @ self.point.gradient()[0]
        self.coef[working], self.gradient[working] = coef, gradient
        return bool(worst <= tol)

    def misses(self, lasso: Floats, tol: float) -> bool:
        """Tell whether a column at 0 violates its condition."""
        return bool((np.abs(self.gradient) > lasso + tol * self.scale)[self.coef == 0].any())


class LassoPath:
    """Problems on the same columns, which move together from one penalty to a smaller one.

    `tol` bounds each column's violation of its condition, in standard errors of its gradient.
    A problem with a share of the events gets that share of the lasso penalty, as a fold does in
    glmnet. With the whole of it, a search would choose too small a penalty for all rows.

    Attributes
    ----------
    solvers : list of LassoSolver
    alpha : float
        The last penalty; at first, the smallest at which no problem selects a column.
    """

    def __init__(
        self,
        columns: Any,
        likelihoods: list[PartialLikelihood],
        penalty: Penalty,
        tol: float,
        max_iter: int,
    ) -> None:
        self.columns, self.penalty, self.tol, self.max_iter = columns, penalty, tol, max_iter
        self._scale = penalty.gradient_errors()
        self.solvers = [LassoSolver(columns, one, self._scale) for one in likelihoods]
        self._share = {one: one.n_events / penalty.n_events or 1.0 for one in self.solvers}
        self._update_gradients(self.solvers)
        if (exempt := np.flatnonzero(penalty.exempt)).size:
            for solver in self.solvers:
                solver.solve(exempt, penalty.lasso(0), penalty.ridge(0), tol, max_iter)
            self._update_gradients(self.solvers)
        sizes = np.abs([one.gradient / self._share[one] for one in self.solvers]).max(axis=0)
        varies = ~penalty.exempt & (sizes > 1e-10 * self._scale)
        self.alpha = float(sizes[varies].max(initial=0)) / penalty.l1_ratio

    def move_to(self, alpha: float) -> bool:
        """Solve every problem at a positive penalty, and return whether all converged."""
        while alpha < _LONGEST_MOVE * self.alpha and self._can_matter(self.alpha):
            self._solve(_LONGEST_MOVE * self.alpha, max(self.tol, _LOOSE_TOL))
        return self._solve(alpha, self.tol)

    def _can_matter(self, alpha: float) -> bool:
        return bool((self.penalty.lasso(alpha) > _LOOSE_TOL * self._scale).any())

    def _solve(self, alpha: float, tol: float) -> bool:
        lasso, ridge = self.penalty.lasso(alpha), self.penalty.ridge(alpha)
        strong = self.penalty.lasso(min(alpha, 2 * alpha - self.alpha))
        self.alpha, converged = min(alpha, self.alpha), True
        unsolved = self.solvers
        while unsolved:
            unchecked = []
            for solver in unsolved:
                share = self._share[solver]
                is_strong = np.abs(solver.gradient) >= share * strong
                working = np.flatnonzero((solver.coef != 0) | is_strong)
                if len(working) > _NEARLY_ALL * len(lasso):
                    working = np.arange(len(lasso))
                converged &= solver.solve(working, share * lasso, ridge, tol, self.max_iter)
                if len(working) < len(lasso):
                    unchecked.append(solver)
            self._update_gradients(unchecked)
            unsolved = [one for one in unchecked if one.misses(self._share[one] * lasso, tol)]
            if not converged:
                break
        return converged

    def _update_gradients(self, solvers: list[LassoSolver]) -> None:
        if solvers:
            residuals = np.vstack([solver.point.gradient() for solver in solvers])
            for solver, gradient in zip(solvers, residuals @ self.columns.T, strict=True):
                solver.gradient[:] = gradient


def steepest_slope(coef: Floats, gradient: Floats, lasso: Floats) -> Floats:
    """Return the smallest subgradient of the objective, which is 0 at the optimum."""
    return gradient + np.where(coef != 0, lasso * np.sign(coef), -gradient.clip(-lasso, lasso))


def transposed(X: Any) -> Any:
    """Return X with a row per column, so that a working set is quick to take."""
    return sparse.csr_array(X.T) if sparse.issparse(X) else np.ascontiguousarray(X.T)


def _free_columns(coef: Floats, violation: Floats, tol: float, *, is_first: bool) -> Ints:
    """Return the columns in use, and the worst of the others that violate their condition.

    Correlated columns violate together, and few of them stay. On a wide table most of those
    that a new penalty brings up vanish again once the columns in use have moved, so these go first.
    """
    used = coef != 0
    entering = ~used & (violation > tol)
    n_entering, most = np.count_nonzero(entering), _FEW_ENTERING + np.count_nonzero(used) // 2
    if is_first and n_entering > _FEW_ENTERING and (violation[used] > tol).any():
        return np.flatnonzero(used)
    if n_entering > most:
        entering &= violation >= np.partition(violation[entering], -most)[-most]
    return np.flatnonzero(used | entering)
