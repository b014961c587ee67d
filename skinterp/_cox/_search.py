"""Choice of the penalty by cross-validated partial likelihood.

A fold's score is ``loglik(training and test rows) - loglik(training rows)``, both at the
coefficients of its training rows. Unlike the likelihood of the test rows alone, that uses whole
risk sets, so a fold may be as small as one row. The idea is Verweij and van Houwelingen's.

Source: ``grouped = TRUE`` in the vignette ``Coxnet`` of R's glmnet.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skinterp._cox._design import SolverDesign
from skinterp._cox._lasso import LassoPath
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._newton import NewtonSolver
from skinterp._cox._penalty import Penalty
from skinterp._cox._refinement import solve_in_mixed_precision
from skinterp._utils._arguments import Floats

_LASSO_STEPS = 100
_STEPS_PER_DECADE = 3
# A fall of the log-likelihood, at unit weights, that marks overfitting.
_CLEAR_FALL = 10.0
# A change of the log-likelihood per event that no prediction would show.
_NO_CHANGE = 1e-4


class Trial(NamedTuple):
    """One penalty: each fold's held-out log-likelihood, and the folds' mean coefficients."""

    alpha: float
    scores: Floats
    coef: Floats
    converged: bool


class RidgeFolds:
    """The fits of all folds, which move together from one penalty to the next."""

    def __init__(
        self,
        design: SolverDesign,
        train: PartialLikelihood,
        whole: PartialLikelihood,
        tol: float,
        max_iter: int,
    ) -> None:
        self.design, self.whole = design, whole
        self.solver = NewtonSolver(design.columns, train)
        self.tol, self.max_iter = tol, max_iter

    def fit(self, alpha: float) -> Trial:
        """Solve every fold at a penalty below the last one."""
        solver = self.solver
        converged = solve_in_mixed_precision(solver, self.design, alpha, self.tol, self.max_iter)
        scores = solver.point.loss - self.whole.at(solver.point.predictor).loss
        return Trial(alpha, scores, solver.coef.mean(axis=0), converged)


class LassoFolds(NamedTuple):
    """The same for the lasso."""

    path: LassoPath
    whole: PartialLikelihood

    def fit(self, alpha: float) -> Trial:
        """Solve every fold at a penalty below the last one."""
        converged, solvers = self.path.move_to(alpha), self.path.solvers
        together = self.whole.at(np.vstack([solver.point.predictor for solver in solvers]))
        scores = np.hstack([solver.point.loss for solver in solvers]) - together.loss
        return Trial(alpha, scores, np.mean([solver.coef for solver in solvers], axis=0), converged)


def ridge_alphas(penalty: Penalty) -> tuple[Floats, float]:
    """Return penalties to try, and the one below which every column has come into play.

    They start where the penalty dwarfs the curvature of all columns together, so they follow
    the scale of the columns, of the weights and of the cohort.
    """
    curvature = penalty.n_events * penalty.penalised_variances()
    highest, lowest = 10 * curvature.sum(), curvature.min()
    steps = np.arange(int(_STEPS_PER_DECADE * (np.log10(highest) - np.log10(lowest) + 6)))
    return highest * 10 ** (-steps / _STEPS_PER_DECADE), lowest / 100


def lasso_alphas(penalty: Penalty, highest: float) -> Floats:
    """Return penalties from `highest`, the smallest that selects no column, down.

    As in glmnet they span two decades for a wide table and four for a tall one. They go further
    where the ridge part, or a column on a much smaller scale, would not yet have given way.
    """
    n_rows, n_columns = penalty.cohort.X.shape
    variance = penalty.penalised_variances()
    share = (1e-2 if n_rows < n_columns else 1e-4) * penalty.l1_ratio
    share *= min(1, 100 * np.sqrt(variance.min() / variance.max()))
    return (highest or 1.0) * np.geomspace(1, share, _LASSO_STEPS)


def try_until_worse(
    fit: Callable[[float], Trial], alphas: Iterable[float], penalty: Penalty, settles_below: float
) -> Iterator[Trial]:
    """Try ever smaller penalties, until the score has clearly fallen or has settled."""
    clear_fall = _CLEAR_FALL / penalty.n_failing
    best = last = -np.inf
    for trial in map(fit, alphas):
        yield trial
        score = trial.scores.sum() / penalty.n_events
        settled = trial.alpha < settles_below and abs(score - last) < _NO_CHANGE
        if score < best - clear_fall or settled or not trial.converged:
            return
        best, last = max(best, score), score


def best_trial(trials: list[Trial]) -> Trial:
    """Return the best of trials in descending order; the larger penalty wins a tie."""
    totals = np.array([trial.scores.sum() for trial in trials])
    return trials[int(np.argmax(totals >= totals.max() - 1e-10 * abs(totals.max())))]
