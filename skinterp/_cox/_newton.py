"""Newton's method for ``loss(X @ coef) + alpha / 2 * ||coef||^2``, on several problems at once."""

import numpy as np

from skinterp._checks import Bools, Floats
from skinterp._cox._likelihood import Evaluation, PartialLikelihood
from skinterp._cox._preconditioner import Preconditioner

# Up to here an exact Hessian costs a lone problem no more than conjugate gradients do.
_FEW_COLUMNS = 64
_MAX_CG_STEPS = 100
_MAX_HALVINGS = 50
# A step that moves no log-risk by more than this changes the curvature by a fifth at most,
# so it descends, also where rounding would hide that from a comparison of objectives.
_SHORT_STEP = 0.05
# Where a coefficient is infinite, long steps go on while the gain per event falls below this.
_FLAT_GAIN = 1e-9
_FLAT_STEPS = 3


class NewtonSolver:
    """Holds the current coefficients, so that each `solve` starts where the last ended.

    Attributes
    ----------
    coef : ndarray of shape (n_problems, n_columns)
    point : Evaluation
        The likelihood at `coef`.
    n_iter : int
        Newton steps of the last `solve`.
    """

    def __init__(self, X: Floats, likelihood: PartialLikelihood, *, exact: bool = False) -> None:
        self.X = X
        self.likelihood = likelihood
        self.n_events = likelihood.group_weight.sum(axis=1)
        self.coef = np.zeros((len(self.n_events), X.shape[1]))
        self.point = likelihood.at(np.zeros(likelihood.log_weight.shape))
        exact = len(self.coef) == 1 and (exact or X.shape[1] <= _FEW_COLUMNS)
        self.preconditioner = Preconditioner(X, exact=exact)
        self.n_iter = 0

    def solve(self, alpha: float, tol: float, max_iter: int) -> bool:
        """Step until one moves the log-risks by less than `tol`; return whether that happened.

        The move is the root mean square within risk sets. Its square, times the number of
        events, is Newton's decrement: twice the gain that the step promises.
        """
        enough = tol**2 * self.n_events
        n_flat = np.zeros(len(self.coef))
        for self.n_iter in range(1, max_iter + 1):  # noqa: B020
            gradient = self._backward(self.point.gradient()) + alpha * self.coef
            self.preconditioner.update(self.point, alpha)
            step, change, residual = self._newton_step(gradient, alpha, enough)
            decrement = -np.vecdot(gradient, step)
            reach = np.abs(change).max(axis=1)
            self._line_search(step, change, decrement, reach, alpha)
            done = (decrement + residual <= enough) & (reach <= max(_SHORT_STEP, tol))
            n_flat = (n_flat + 1) * (decrement <= _FLAT_GAIN * self.n_events) * (reach > 0.5)
            if done.all():
                return True
            if alpha == 0 and (done | (n_flat >= _FLAT_STEPS)).all():
                break
        return False

    def try_step(self, step: Floats, change: Floats, alpha: float) -> None:
        """Take a guessed step, with its change of predictor, if it lowers the objective."""
        coef, point = self.coef + step, self.likelihood.at(self.point.predictor + change)
        if _objective(coef, point, alpha).sum() < _objective(self.coef, self.point, alpha).sum():
            self.coef, self.point = coef, point

    def _forward(self, coef: Floats) -> Floats:
        return coef @ self.X.T

    def _backward(self, values: Floats) -> Floats:
        return values @ self.X

    def _newton_step(
        self, gradient: Floats, alpha: float, enough: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Solve for the step by conjugate gradients.

        Returns the step, its change of the predictor, and the decrement left unclaimed.
        """
        residual = -gradient
        direction = self.preconditioner.solve(residual)
        size = np.vecdot(residual, direction)
        # Far from the optimum the quadratic model does not deserve an accurate solution.
        goal = np.maximum(size * np.minimum(0.01, _ratio(size, self.n_events)), enough / 10)
        step, change = np.zeros_like(gradient), np.zeros_like(self.point.predictor)
        active: Bools = (size > 0) & (self.n_events > 0)
        for _ in range(_MAX_CG_STEPS):
            moved = self._forward(direction)
            product = self._backward(self.point.hessian_dot(moved)) + alpha * direction
            curvature = np.vecdot(direction, product)
            active &= curvature > 0
            length = (active * _ratio(size, curvature))[:, None]
            step += length * direction
            moved *= length
            change += moved
            residual -= length * product
            preconditioned = self.preconditioner.solve(residual)
            size, previous = np.vecdot(residual, preconditioned), size
            active &= size > goal
            if not active.any():
                break
            direction = preconditioned + (active * _ratio(size, previous))[:, None] * direction
        return step, change, size * (self.n_events > 0)

    def _line_search(
        self, step: Floats, change: Floats, decrement: Floats, reach: Floats, alpha: float
    ) -> None:
        """Halve each problem's step until it gains enough. No product with X is needed."""
        start = _objective(self.coef, self.point, alpha)
        length = np.ones(len(step))
        if reach.max() > 30:
            # Where the curvature has all but vanished, Newton's step can be of any size.
            limit = 30 + 10 * np.abs(self.point.predictor).max(axis=1)
            length = limit / np.maximum(reach, limit)
        for _ in range(_MAX_HALVINGS):
            coef = self.coef + length[:, None] * step
            point = self.likelihood.at(self.point.predictor + length[:, None] * change)
            gain = start - _objective(coef, point, alpha)
            accepted = (gain >= 1e-4 * length * decrement) | (length * reach <= _SHORT_STEP)
            if accepted.all():
                self.coef, self.point = coef, point
                return
            length[~accepted] /= 2


def _objective(coef: Floats, point: Evaluation, alpha: float) -> Floats:
    return point.loss + np.vecdot(alpha / 2 * coef, coef)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with 0 for a problem that has nothing to solve."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
