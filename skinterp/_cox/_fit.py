"""A whole ridge Cox fit: coordinates, choice of the penalty, coefficients and baseline."""

from typing import NamedTuple

import numpy as np

from skinterp._cox._baseline import read_baseline
from skinterp._cox._design import Design, centre, penalised_design, unpenalised_design
from skinterp._cox._inner_folds import Folds
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._cox._newton import NewtonSolver
from skinterp._cox._refinement import solve_in_mixed_precision
from skinterp._cox._search import FoldFits, Trial, search_path
from skinterp._cox._ties import resolve_ties
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._risk_sets import EventSets
from skinterp._utils._arguments import Floats


class Solution(NamedTuple):
    """A fitted model, whose log-risk is ``(x - mean) @ coef``."""

    coef: Floats
    mean: Floats
    times: Floats
    log_baseline: Floats
    log_likelihood: float
    n_iter: int
    converged: bool


class RidgeProblem:
    """A cohort to be fitted at any penalty. It changes ``cohort.X``."""

    def __init__(self, cohort: Cohort, ties: str, tol: float, max_iter: int) -> None:
        self.cohort = cohort
        self.ties = resolve_ties(ties, cohort.has_counts)
        self.tol = tol
        self.max_iter = max_iter
        self._share = cohort.subject_weight()
        self._mean = centre(cohort.X, self._share)
        self._sets = EventSets(cohort.outcome, cohort.weight)
        self._designs: dict[bool, Design] = {}

    def search(self, alphas: Floats | None, folds: Folds) -> list[Trial]:
        """Cross-validate the penalties given, or else a path, from the largest down."""
        if alphas is None:
            return list(search_path(self.fold_fits(folds, penalised=True), self.cohort))
        trials: list[Trial] = []
        descending = np.unique(alphas)[::-1]
        for penalised in (True, False):
            if chosen := descending[(descending > 0) == penalised].tolist():
                trials += map(self.fold_fits(folds, penalised).fit, chosen)
        return trials

    def solve(self, alpha: float, guess: Floats | None = None) -> Solution:
        """Fit all rows; `guess` is the ``coef`` of a trial at this penalty."""
        cohort, design = self.cohort, self._design(alpha > 0)
        likelihood = PartialLikelihood(
            cohort.outcome, cohort.weight, cohort.count, self.ties, self._sets
        )
        # Only the exact Hessian tells an infinite coefficient from one that has converged.
        solver = NewtonSolver(design.columns, likelihood, exact=alpha == 0)
        if guess is not None:
            solver.try_start(guess[None], alpha)
        converged = solve_in_mixed_precision(solver, design, alpha, self.tol, self.max_iter)
        solver.switch_to(design.columns)

        coef = design.expand(solver.coef[0])
        times, log_baseline = read_baseline(cohort.outcome, solver.point)
        mean_risk = np.average(solver.point.predictor[0], weights=self._share)
        baseline, loss = log_baseline + mean_risk, float(solver.point.loss[0])
        return Solution(coef, self._mean, times, baseline, -loss, solver.n_iter, converged)

    def fold_fits(self, folds: Folds, penalised: bool) -> FoldFits:
        """Return the unsolved fits of the folds."""
        design, outcome = self._design(penalised), self.cohort.outcome
        train, whole = (PartialLikelihood(outcome, *rows, self.ties, self._sets) for rows in folds)
        return FoldFits(design, train, whole, self.tol, self.max_iter)

    def _design(self, penalised: bool) -> Design:
        if penalised not in self._designs:
            X, counted = self.cohort.X, self.cohort.weight > 0
            self._designs[penalised] = (
                penalised_design(X)
                if penalised
                else unpenalised_design(X, self._sets.components(counted))
            )
        return self._designs[penalised]
