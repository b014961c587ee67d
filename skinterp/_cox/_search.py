"""Choice of the penalty by cross-validated partial likelihood."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skinterp._cox._columns import Columns, widened
from skinterp._cox._folds import Folds, count_cards
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._newton import NewtonSolver
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._risk_sets import EventSets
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
    """The fits of all folds, which move together from one penalty to the next.

    A fold's score is Verweij and van Houwelingen's: the log partial likelihood of its
    training and test rows together, less that of the training rows. Unlike the likelihood of
    the test rows alone, it uses whole risk sets, so a fold may be as small as one row.
    """

    def __init__(
        self,
        X: Columns,
        cohort: Cohort,
        sets: EventSets,
        folds: Folds,
        ties: str,
        tol: float,
        max_iter: int,
    ) -> None:
        self.solver = NewtonSolver(X, PartialLikelihood(cohort.outcome, *folds.train, ties, sets))
        self.whole = PartialLikelihood(cohort.outcome, *folds.whole, ties, sets)
        # Ranking penalties needs half the digits that reporting coefficients does.
        self.tol = max(tol, np.sqrt(tol))
        self.max_iter = max_iter
        self._solved: list[tuple[float, Floats, Floats]] = []

    def fit(self, alpha: float) -> Trial:
        """Solve every fold at a penalty below the last one."""
        solver = self.solver
        self._extrapolate(alpha)
        converged = solver.solve(alpha, self.tol, self.max_iter)
        self._solved = [*self._solved[-1:], (alpha, solver.coef, solver.point.predictor)]
        scores = solver.point.loss - self.whole.at(solver.point.predictor).loss
        return Trial(alpha, scores, solver.coef.mean(axis=0), converged)

    def _extrapolate(self, alpha: float) -> None:
        """Continue the path in a straight line over the log of the penalty."""
        if len(self._solved) < 2 or alpha == 0:
            return
        (alpha_0, coef_0, predictor_0), (alpha_1, coef_1, predictor_1) = self._solved
        ahead = min(2.0, np.log(alpha_1 / alpha) / np.log(alpha_0 / alpha_1))
        self.solver.try_step(ahead * (coef_1 - coef_0), ahead * (predictor_1 - predictor_0), alpha)


def search_path(fits: FoldFits, cohort: Cohort) -> Iterator[Trial]:
    """Try ever smaller penalties, until the score has clearly fallen or has settled.

    The path starts where the penalty dwarfs the curvature of all columns together, so it
    follows the scale of the columns, of the weights and of the cohort.
    """
    curvature = _column_curvature(cohort)
    highest, lowest = 10 * curvature.sum(), curvature.min()
    event = cohort.outcome.event
    clear_fall = _CLEAR_FALL / count_cards(cohort)[event].sum()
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
        for rows, block in widened(X):
            mean += share[rows] @ block
            square += share[rows] @ np.square(block)
        variance = square - np.square(mean)
    curvature = variance[variance > 1e-200] * cohort.weight[cohort.outcome.event].sum()
    if curvature.size == 0 and (X.max() or X.min()):
        raise ValueError(
            "X holds values that differ by 1e-100 at most, too little to tune alpha. Scale X."
        )
    return curvature if curvature.size else np.ones(1)
