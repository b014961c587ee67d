"""Newton's method under the linear constraints that keep every curve falling.

Each step ``p`` maximises ``g . p - p' I p / 2`` subject to ``A (theta + p) >= LEAST_SLOPE``, where
g is the score, I the information, and a row of A bounds the slope in log time of one training
row on one stretch (sequential quadratic programming). With ``I^-1 = W W'`` that is the projection
of ``W' g`` on a polyhedron, found by non-negative least squares. The step is halved until it
gives a sufficient increase (Armijo). Where no constraint binds, this is plain Newton.

Source: the projection is least distance programming, as in the manual of R limSolve's ``ldp``.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from skinterp._utils._arguments import Floats
from skinterp.parametric._full_likelihood import Contributions, FullLikelihood
from skinterp.parametric._log_time import LogTimeSpline
from skinterp.parametric._predictor import LEAST_SLOPE

_MAX_ITER, _MAX_HALVINGS = 100, 40
_TOL = 1e-9  # of the predicted gain, per event
# Once nothing is gained, a fit with a maximum stands still; one without drifts on.
_STILL, _MOST_DRIFTS = 1e-3, 4
# After a step that moves no row's eta further, the information serves for one more.
_CLOSE = 0.02


class Maximum(NamedTuple):
    """The result of a fit; `rank` counts the parameters that the data tell apart."""

    parameters: Floats
    log_likelihood: float
    rank: int
    n_iter: int
    converged: bool


class FallingCurves:
    """The constraints of a spline with `knots`, for the time-varying columns `Z` of all rows."""

    def __init__(self, knots: Floats, Z: Floats) -> None:
        self._Z, self._watched = Z, [0]
        self._bounds = np.zeros((0, 1))  # The exponential's slope is fixed.
        if len(knots) > 1:
            self._bounds = LogTimeSpline(knots, np.eye(len(knots))).slope_bounds()

    def step(self, parameters: Floats, root: Floats, score: Floats) -> Floats:
        """Return Newton's step, cut back to the constraints; ``root @ root.T`` is ``I^-1``."""
        n_varying = self._Z.shape[1]
        in_time = slice(len(parameters) - n_varying - self._bounds.shape[1], None)
        free = root @ (root.T @ score)
        while True:
            tilts = self._Z[self._watched].repeat(len(self._bounds), axis=0)
            A = np.hstack([tilts, np.tile(self._bounds, (len(self._watched), 1))])
            lacking = LEAST_SLOPE - A @ (parameters + free)[in_time]
            step = free + root @ _least_distance(A @ root[in_time], lacking)
            # Only the row with the flattest curve can break a constraint.
            flattest = int((self._Z @ (parameters + step)[in_time][:n_varying]).argmin())
            if flattest in self._watched:
                return step
            self._watched.append(flattest)


def maximise(
    likelihood: FullLikelihood, falling: FallingCurves, start: Floats, penalty: Floats
) -> Maximum:
    """Maximise the log likelihood less ``penalty . parameters^2 / 2``, from a feasible start."""

    def objective(point: Contributions, parameters: Floats) -> float:
        return point.log_likelihood - float(penalty @ parameters**2) / 2

    parameters, point = start, likelihood.at(start)
    negligible, n_drifts = _TOL * likelihood.weight[likelihood.events].sum(), 0
    rank, is_close = 0, False
    for n_iter in range(1, _MAX_ITER + 1):
        score = point.score - penalty * parameters
        if not is_close:
            root = _inverse_root(point.information, penalty)
        rank = max(rank, root.shape[1])
        step = falling.step(parameters, root, score)
        gain, before = float(score @ step), point
        least = objective(point, parameters) - 1e-3 * negligible  # allows for rounding
        for halvings in range(_MAX_HALVINGS):
            trial = parameters + step / 2**halvings
            point = likelihood.at(trial)
            if objective(point, trial) >= least + 1e-4 * gain / 2**halvings:
                break
        else:
            return Maximum(parameters, before.log_likelihood, rank, n_iter, False)
        parameters, n_drifts = trial, n_drifts + 1 if gain <= negligible else 0
        moved = np.abs(point.eta - before.eta).max()
        is_close = not is_close and moved < _CLOSE and gain < 1e4 * negligible
        is_still = n_drifts > 0 and moved < _STILL
        if is_still or n_drifts == _MOST_DRIFTS:
            break
    # The information about a parameter that has run off vanishes, and so does its step.
    converged = bool(is_still) and root.shape[1] == rank
    return Maximum(parameters, point.log_likelihood, rank, n_iter, converged)


def _inverse_root(information: Floats, penalty: Floats) -> Floats:
    """Return W with ``W W'`` the inverse, leaving out the directions of collinear columns.

    With late entry an eigenvalue can be negative; its size then keeps the step going uphill.
    """
    unit = 1 / np.sqrt(1 + penalty / np.abs(information).max())
    values, vectors = np.linalg.eigh((information + np.diag(penalty)) * np.outer(unit, unit))
    kept = np.abs(values) > 1e-13 * np.abs(values).max()
    return unit[:, None] * vectors[:, kept] / np.sqrt(np.abs(values[kept]))


def _least_distance(G: Floats, h: Floats) -> Floats:
    """Return the shortest x with ``G x >= h``, through the dual problem."""
    if not (h > 0).any():
        return np.zeros(G.shape[1])
    length = np.maximum(np.linalg.norm(G, axis=1), 1e-300)
    unit = (h / length).max()
    E, last = np.vstack([G.T, h / unit]) / length, np.eye(G.shape[1] + 1)[-1]
    residual = E @ nnls(E, last, maxiter=30 * E.shape[1])[0] - last
    return np.asarray(-unit * residual[:-1] / min(residual[-1], -1e-300))
