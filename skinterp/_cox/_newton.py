"""Newton's method for the ridge-penalised Cox likelihood.

It minimises ``F(b) = loss(X @ b) + alpha / 2 * ||b||^2``, where `loss` is minus the log
partial likelihood. `alpha` may differ by column. `F` is convex. One iteration has four steps:

1. Direction: ``d = -inverse(B) @ g``, for the gradient ``g``. ``B`` is the Hessian ``H`` itself,
   or a cheaper matrix (`_preconditioner`) that the latest steps correct (`_lbfgs`).
2. Length: ``t = -g @ d / (d @ H @ d)``, the lowest point of the parabola along ``d``. It is 1 if
   ``B`` is ``H``. The exact ``d @ H @ d`` costs one pass over the rows, so a poor ``B`` costs
   iterations and never accuracy.
3. Line search: the step is halved until it gives a sufficient decrease (Armijo).
4. Stopping: on Newton's decrement ``-t * g @ d``, twice the decrease that the parabola predicts.
   Without a penalty, three long steps in a row that gain nothing mean an infinite coefficient. The
   solver then gives up, with that one near 20 and the others at their limits.

Several *problems*, which differ only in their weights, are solved at once: these are the folds
of a search, and each array has a row for each. The solver keeps the *predictor* ``X @ b`` beside
``b``, so an iteration needs two products with X, for ``g`` and for ``X @ d``.

Source: the steps are those of scikit-learn's ``linear_model/_glm/_newton_solver.py``.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skinterp._cox._lbfgs import LimitedMemory
from skinterp._cox._likelihood import LikelihoodPoint, PartialLikelihood
from skinterp._cox._matrices import Columns
from skinterp._cox._preconditioner import Ridge, choose_preconditioner
from skinterp._utils._arguments import Bools, Floats

# The share of the predicted decrease that a step must achieve, and how often it may be halved.
_ARMIJO, _MAX_HALVINGS = 1e-4, 50
# A step that changes no log-risk by more than this changes the curvature by a tenth at most,
# so it descends, also where rounding would hide that from a comparison of objectives.
_SHORT_STEP = 0.05
# Towards an infinite coefficient, steps stay this long while the decrease per event vanishes.
_LONG_STEP, _NO_DECREASE, _DIVERGING_STEPS = 0.5, 1e-9, 3


class Step(NamedTuple):
    """A proposed move of each problem."""

    coef: Floats  # the change of the coefficients
    predictor: Floats  # the change of the predictor that this causes
    decrement: Floats  # minus the objective's slope along the whole step


class NewtonSolver:
    """Holds the current coefficients, so that each `solve` starts where the last ended.

    With `exact`, a single problem uses the exact Hessian however many columns it has.

    Attributes
    ----------
    coef : ndarray of shape (n_problems, n_columns)
    point : LikelihoodPoint
        The likelihood at `coef`.
    n_iter : int
        Iterations so far.
    """

    def __init__(self, X: Columns, likelihood: PartialLikelihood, *, exact: bool = False) -> None:
        self.X, self.likelihood = X, likelihood
        self.n_events = likelihood.slot_weight.sum(axis=1)
        self.coef = np.zeros((len(self.n_events), X.shape[1]))
        self.point = likelihood.at(np.zeros(likelihood.log_weight.shape))
        self.preconditioner = choose_preconditioner(X, len(self.coef), exact=exact)
        self.n_iter = 0

    def solve(self, alpha: Ridge, tol: float, max_iter: int) -> bool:
        """Iterate until every problem has converged, and return whether that happened."""
        memory = LimitedMemory(0 if self.preconditioner.exact else 8)
        unsolved = self.n_events > 0
        n_diverging = np.zeros(len(unsolved))
        for _ in range(max_iter):
            self.n_iter += 1
            gradient = self.X.backward(self.point.gradient()) + alpha * self.coef
            self.preconditioner.update(self.X, self.point, alpha)
            direction = memory.direction(self.coef, gradient, self.preconditioner.solve)
            direction *= unsolved[:, None]
            descent = -np.vecdot(gradient, direction)

            step = self._step_along(direction, descent, alpha)
            largest = largest_size(step.predictor)
            safe = _SHORT_STEP / np.maximum(largest, _SHORT_STEP)
            self.coef, self.point = line_search(self.coef, self.point, step, _ridge(alpha), safe)
            self.preconditioner.record(step.decrement.sum())

            # A long step is never convergence: its decrement is small as the curvature is gone.
            is_long = largest > _LONG_STEP
            unsolved &= is_long | ~self._is_within(tol, step, descent)
            is_diverging = is_long & (step.decrement <= _NO_DECREASE * self.n_events)
            n_diverging = (n_diverging + 1) * is_diverging
            if not unsolved.any():
                return True
            if not np.any(alpha) and n_diverging[unsolved].min() >= _DIVERGING_STEPS:
                break
        return False

    def try_start(self, coef: Floats, alpha: Ridge) -> None:
        """Move to guessed coefficients, if the objective is lower there."""
        point, penalty = self.likelihood.at(self.X.forward(coef)), _ridge(alpha)
        if (point.loss + penalty(coef)).sum() < (self.point.loss + penalty(self.coef)).sum():
            self.coef, self.point = coef, point

    def switch_to(self, X: Columns) -> None:
        """Go on with the same columns in another precision."""
        if X is not self.X and self.coef.any():
            self.point = self.likelihood.at(X.forward(self.coef))
        self.X = X

    def _step_along(self, direction: Floats, descent: Floats, alpha: Ridge) -> Step:
        """Return the step to the lowest point of the parabola; `descent` is ``-g @ d``."""
        change = self.X.forward(direction)
        # The step does not depend on the direction's length, whose square could overflow.
        largest = largest_size(change)
        shrink = 1 / np.maximum(largest, 1)
        direction, change = shrink[:, None] * direction, shrink[:, None] * change
        descent, largest = shrink * descent, shrink * largest
        curvature = self.point.curvature(change) + np.vecdot(alpha * direction, direction)
        # Where the curvature has all but vanished the parabola's minimum is arbitrarily far. A
        # floor on it keeps each log-risk within a distance that halving can come back from.
        farthest = 30 + 10 * largest_size(self.point.predictor)
        curvature = np.maximum(curvature, np.abs(descent) * largest / farthest)
        length = descent / np.where(curvature > 0, curvature, np.inf)
        change *= length[:, None]
        return Step(length[:, None] * direction, change, length * descent)

    def _is_within(self, tol: float, step: Step, descent: Floats) -> Bools:
        """Tell whether the step changed the log-risks by less than `tol`.

        The decrement per event is the mean square of that change within risk sets. A poor
        direction has a small decrement too, so `descent`, the decrement by ``B``, must agree.
        """
        return np.maximum(step.decrement, np.abs(descent)) <= tol**2 * self.n_events


def line_search(
    coef: Floats,
    point: LikelihoodPoint,
    step: Step,
    penalty: Callable[[Floats], Floats],
    safe_length: Floats,
) -> tuple[Floats, LikelihoodPoint]:
    """Halve each problem's step until its decrease is sufficient; return where that leads.

    The share `safe_length` of the step, or less, is known to descend, and needs no comparison.
    """
    start = point.loss + penalty(coef)
    length = np.ones(len(start))
    for _ in range(_MAX_HALVINGS):
        moved = coef + length[:, None] * step.coef
        trial = point.likelihood.at(point.predictor + length[:, None] * step.predictor)
        accepted = start - trial.loss - penalty(moved) >= _ARMIJO * length * step.decrement
        accepted |= length <= safe_length
        if accepted.all():
            return moved, trial
        length[~accepted] /= 2
    return coef, point


def largest_size(values: Floats) -> Floats:
    """Return the largest absolute value of each row."""
    return np.maximum(values.max(axis=1), -values.min(axis=1))


def _ridge(alpha: Ridge) -> Callable[[Floats], Floats]:
    return lambda coef: np.vecdot(alpha / 2 * coef, coef)
