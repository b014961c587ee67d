"""Choice of the penalty by cross-validated partial likelihood.

A fold's score is ``loglik(training and test rows) - loglik(training rows)``, both at the
coefficients of its training rows. Unlike the likelihood of the test rows alone, that uses whole
risk sets, so a fold may be as small as one row. The idea is Verweij and van Houwelingen's.

Source: ``grouped = TRUE`` in the vignette ``Coxnet`` of R's glmnet.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skinterp._cox._design import Design
from skinterp._cox._inner_folds import count_subjects
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._matrices import in_double
from skinterp._cox._newton import NewtonSolver
from skinterp._cox._refinement import solve_in_mixed_precision
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats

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


class FoldFits:
    """The fits of all folds, which move together from one penalty to the next."""

    def __init__(
        self,
        design: Design,
        train: PartialLikelihood,
        whole: PartialLikelihood,
        tol: float,
        max_iter: int,
    ) -> None:
        self.design, self.whole = design, whole
        self.solver = NewtonSolver(design.columns, train)
        # Ranking penalties needs half the digits that reporting coefficients does.
        self.tol = max(tol, np.sqrt(tol))
        self.max_iter = max_iter

    def fit(self, alpha: float) -> Trial:
        """Solve every fold at a penalty below the last one."""
        solver = self.solver
        converged = solve_in_mixed_precision(solver, self.design, alpha, self.tol, self.max_iter)
        scores = solver.point.loss - self.whole.at(solver.point.predictor).loss
        return Trial(alpha, scores, solver.coef.mean(axis=0), converged)


def search_path(fits: FoldFits, cohort: Cohort) -> Iterator[Trial]:
    """Try ever smaller penalties, until the score has clearly fallen or has settled.

    The path starts where the penalty dwarfs the curvature of all columns together, so it
    follows the scale of the columns, of the weights and of the cohort.
    """
    curvature = _column_curvature(cohort)
    highest, lowest = 10 * curvature.sum(), curvature.min()
    event = cohort.outcome.event
    clear_fall = _CLEAR_FALL / count_subjects(cohort)[event].sum()
    best = last = -np.inf
    for step in range(int(_STEPS_PER_DECADE * (np.log10(highest) - np.log10(lowest) + 6))):
        trial = fits.fit(highest * 10 ** (-step / _STEPS_PER_DECADE))
        yield trial
        score = trial.scores.sum() / cohort.weight[event].sum()
        # Above that bound, a column on a small scale may not have come into play yet.
        settled = trial.alpha < lowest / 100 and abs(score - last) < _NO_CHANGE
        if score < best - clear_fall or settled or not trial.converged:
            return
        best, last = max(best, score), score


def best_trial(trials: list[Trial]) -> Trial:
    """Return the best of trials in descending order; the larger penalty wins a tie."""
    totals = np.array([trial.scores.sum() for trial in trials])
    return trials[int(np.argmax(totals >= totals.max() - 1e-10 * abs(totals.max())))]


def _column_curvature(cohort: Cohort) -> Floats:
    """Return events times variance, about the Hessian's diagonal, of the columns that vary."""
    X: Any = cohort.X
    share = cohort.subject_weight()
    share = share / share.sum()
    if sparse.issparse(X):
        variance = share @ X.power(2) - np.square(share @ X)
    else:
        mean, square = np.zeros((2, X.shape[1]))
        for rows, block in in_double(X):
            mean += share[rows] @ block
            square += share[rows] @ np.square(block)
        variance = square - np.square(mean)
    curvature = variance[variance > 1e-200] * cohort.weight[cohort.outcome.event].sum()
    if curvature.size == 0 and (X.max() or X.min()):
        raise ValueError(
            "X holds values that differ by 1e-100 at most, too little to tune alpha. Scale X."
        )
    return curvature if curvature.size else np.ones(1)
