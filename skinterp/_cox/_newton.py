"""Newton's method for ``loss(X @ coef) + alpha / 2 * ||coef||^2``, on several problems at once.

A lone problem with few columns gets its exact Hessian. Otherwise all problems share an
approximate one, which each corrects by its own latest steps as in L-BFGS, and only the
length of a step comes from the exact curvature. A step costs two products with X.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from skinterp._cox._columns import Columns
from skinterp._cox._likelihood import Evaluation, PartialLikelihood
from skinterp._cox._preconditioner import choose_preconditioner
from skinterp._utils._arguments import Floats

# Up to here an exact Hessian costs little more than the steps that it saves.
FEW_COLUMNS = 64
_STEPS_REMEMBERED = 8
_MAX_HALVINGS = 50
# A step that moves no log-risk by more than this changes the curvature by a tenth at most,
# so it descends, also where rounding would hide that from a comparison of objectives.
_SHORT_STEP = 0.05
# On the way to an infinite coefficient, steps stay long while the gain per event vanishes.
_LONG_STEP = 0.5
_FLAT_GAIN = 1e-9
_FLAT_STEPS = 3
# A direction that moves a log-risk further than this is shortened before it is squared.
_FAR_DIRECTION = 1e50
# A move this nearly orthogonal to the gradient's turn is forgotten: dividing by it overflows.
_RIGHT_ANGLE = 1e-50
# How far products in single precision are followed.
_ROUGH_TOL = 1e-4
_ROUGH_STEPS = 40

# Where each of the latest steps began, and the gradient there.
History = deque[tuple[Floats, Floats]]


class Step(NamedTuple):
    """A move of each problem to the lowest point of a parabola along its direction."""

    coef: Floats
    predictor: Floats
    decrement: Floats  # twice the gain that it promises
    reach: Floats  # its largest change of a log-risk


class NewtonSolver:
    """Holds the current coefficients, so that each `solve` starts where the last ended.

    Attributes
    ----------
    coef : ndarray of shape (n_problems, n_columns)
    point : Evaluation
        The likelihood at `coef`.
    n_iter : int
        Steps of the last `solve`.
    """

    def __init__(
        self,
        X: Columns,
        likelihood: PartialLikelihood,
        *,
        exact: bool = False,
        offset: Floats | float = 0.0,
    ) -> None:
        self.X = X
        self.likelihood = likelihood
        self.n_events = likelihood.slot_weight.sum(axis=1)
        self.coef = np.zeros((len(self.n_events), X.shape[1]))
        self.point = likelihood.at(np.full(likelihood.log_weight.shape, offset))
        exact = len(self.coef) == 1 and (exact or X.shape[1] <= FEW_COLUMNS)
        self.preconditioner = choose_preconditioner(X, exact=exact)
        self.n_iter = 0

    def solve(self, alpha: float, tol: float, max_iter: int) -> bool:
        """Step until one moves the log-risks by less than `tol`; return whether that happened.

        The move is the root mean square within risk sets. Its square, times the number of
        events, is Newton's decrement.
        """
        history: History = deque(maxlen=1 if self.preconditioner.exact else _STEPS_REMEMBERED + 1)
        active = self.n_events > 0
        n_flat = np.zeros(len(active))
        for self.n_iter in range(1, max_iter + 1):
            gradient = self._backward(self.point.gradient()) + alpha * self.coef
            history.append((self.coef, gradient))
            self.preconditioner.update(self.point, alpha)
            direction = self._direction(history) * active[:, None]
            descent = -np.vecdot(gradient, direction)
            step = self._newton_step(direction, descent, alpha)
            self._line_search(step, alpha)
            self.preconditioner.record(step.decrement.sum())

            # A poor direction gains little, so the approximate Hessian must agree as well.
            gain, long = np.maximum(step.decrement, np.abs(descent)), step.reach > _LONG_STEP
            active &= long | ~(gain <= tol**2 * self.n_events)
            n_flat = (n_flat + 1) * (long & (step.decrement <= _FLAT_GAIN * self.n_events))
            if not active.any() or (alpha == 0 and n_flat[active].min() >= _FLAT_STEPS):
                break
        return not active.any()

    def solve_from_rough(self, rough: Columns, alpha: float, tol: float, max_iter: int) -> bool:
        """Solve a problem without an offset, taking the first steps on a `rough` copy of X."""
        exact, self.X = self.X, rough
        converged = self.solve(alpha, max(tol, _ROUGH_TOL), min(max_iter, _ROUGH_STEPS))
        self.X, n_rough = exact, self.n_iter
        predictor = self._forward(self.coef)
        drift = np.abs(predictor - self.point.predictor).max()
        self.point = self.likelihood.at(predictor)
        if converged and tol >= max(_ROUGH_TOL, 10 * drift):
            return True
        self.n_iter = 0
        converged = self.solve(alpha, tol, max_iter - n_rough)
        self.n_iter += n_rough
        return converged

    def try_step(self, step: Floats, change: Floats, alpha: float) -> None:
        """Take a guessed step, with its change of predictor, if it lowers the objective."""
        coef, point = self.coef + step, self.likelihood.at(self.point.predictor + change)
        if _objective(coef, point, alpha).sum() < _objective(self.coef, self.point, alpha).sum():
            self.coef, self.point = coef, point

    def _forward(self, coef: Floats) -> Floats:
        return self.X.forward(coef)

    def _backward(self, values: Floats) -> Floats:
        return self.X.backward(values)

    def _direction(self, history: History) -> Floats:
        """Apply the corrected inverse Hessian to the latest gradient, by the two-loop rule."""
        coefs, gradients = np.array(history).swapaxes(0, 1)
        moves, turns = coefs[1:] - coefs[:-1], gradients[1:] - gradients[:-1]
        curvature = np.vecdot(moves, turns)[..., None]
        size = np.abs(moves).max(2, keepdims=True) * np.abs(turns).max(2, keepdims=True)
        duals = _ratio(moves, curvature * (curvature > _RIGHT_ANGLE * size))
        direction, shares = -gradients[-1], []
        for dual, turn in zip(duals[::-1], turns[::-1], strict=True):
            shares.append(np.vecdot(dual, direction)[:, None])
            direction -= shares[-1] * turn
        direction = self.preconditioner.solve(direction)
        for move, dual, turn in zip(moves, duals, turns, strict=True):
            direction += shares.pop() * move - np.vecdot(turn, direction)[:, None] * dual
        return direction

    def _newton_step(self, direction: Floats, descent: Floats, alpha: float) -> Step:
        change = self._forward(direction)
        extent = np.maximum(change.max(axis=1), -change.min(axis=1))
        if extent.max() > _FAR_DIRECTION:
            # The step does not depend on the direction's length, whose square could overflow.
            shrink = 1 / np.maximum(extent, 1)
            direction, change = shrink[:, None] * direction, shrink[:, None] * change
            descent, extent = shrink * descent, shrink * extent
        curvature = self.point.curvature(change) + np.vecdot(alpha * direction, direction)
        # Where the curvature has all but vanished, Newton's step can be of any size.
        limit = 30 + 10 * np.maximum(self.point.predictor.max(1), -self.point.predictor.min(1))
        length = _ratio(descent, np.maximum(curvature, np.abs(descent) * extent / limit))
        change *= length[:, None]
        return Step(length[:, None] * direction, change, length * descent, np.abs(length) * extent)

    def _line_search(self, step: Step, alpha: float) -> None:
        """Halve each problem's step until it gains enough. No product with X is needed."""
        start = _objective(self.coef, self.point, alpha)
        length = np.ones(len(start))
        for _ in range(_MAX_HALVINGS):
            coef = self.coef + step.coef
            point = self.likelihood.at(self.point.predictor + step.predictor)
            gain = start - _objective(coef, point, alpha)
            passed = (gain >= 1e-4 * length * step.decrement) | (length * step.reach <= _SHORT_STEP)
            if passed.all():
                self.coef, self.point = coef, point
                return
            for values in (length, step.coef, step.predictor):
                values[~passed] /= 2


def _objective(coef: Floats, point: Evaluation, alpha: float) -> Floats:
    return point.loss + np.vecdot(alpha / 2 * coef, coef)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with 0 for a problem that stands still."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
