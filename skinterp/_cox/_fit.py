"""A whole ridge Cox fit: coordinates, choice of the penalty, coefficients and baseline."""

from dataclasses import dataclass, replace

import numpy as np

from skinterp._cox._baseline import read_baseline
from skinterp._cox._columns import RoughColumns
from skinterp._cox._design import Design, centre, penalised_design, unpenalised_design
from skinterp._cox._folds import Folds
from skinterp._cox._likelihood import Evaluation, PartialLikelihood
from skinterp._cox._newton import FEW_COLUMNS, NewtonSolver
from skinterp._cox._search import FoldFits, Trial, search_path
from skinterp._cox._ties import resolve_ties
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._risk_sets import EventSets
from skinterp._utils._arguments import Floats

# Sizes of X at which a copy in single precision saves time, and is worth its memory.
_ROUGH_VALUES = range(1 << 19, 1 << 27)


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted model, whose log-risk is ``(x - mean) @ coef``."""

    coef: Floats
    mean: Floats
    times: Floats
    log_baseline: Floats
    log_likelihood: float
    n_iter: int
    converged: bool
    point: Evaluation


def is_bulky(X: Floats) -> bool:
    """Tell a tall array of many columns, whose fit is spent on passes over its values."""
    dense = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return dense and FEW_COLUMNS < X.shape[1] <= len(X) and X.size >= _ROUGH_VALUES.start


class RidgeProblem:
    """A cohort to be fitted at any penalty.

    It changes ``cohort.X``, unless that is read-only. `once` says that no search will come, and
    one fit at a positive penalty.
    """

    def __init__(
        self, cohort: Cohort, ties: str, tol: float, max_iter: int, *, once: bool = False
    ) -> None:
        self.ties = resolve_ties(ties, cohort.has_counts)
        self.tol = tol
        self.max_iter = max_iter
        self._share = cohort.subject_weight()
        rough = once and is_bulky(cohort.X) and cohort.X.size in _ROUGH_VALUES
        X, self._mean, self._rough = centre(cohort.X, self._share, rough=rough)
        self.cohort = replace(cohort, X=X)
        self._sets = EventSets(cohort.outcome, cohort.weight)
        self._designs: dict[bool, Design] = {}

    def search(self, alphas: Floats | None, folds: Folds) -> list[Trial]:
        """Cross-validate the penalties given, or else a path, from the largest down."""
        if alphas is None:
            return list(search_path(self._fold_fits(folds, penalised=True), self.cohort))
        trials: list[Trial] = []
        descending = np.unique(alphas)[::-1]
        for penalised in (True, False):
            if chosen := descending[(descending > 0) == penalised].tolist():
                trials += map(self._fold_fits(folds, penalised).fit, chosen)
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
            solver.try_step(guess[None], design.columns.forward(guess[None]), alpha)
        if self._rough is None:
            converged = solver.solve(alpha, self.tol, self.max_iter)
        else:
            rough = RoughColumns(self._rough)
            converged = solver.solve_from_rough(rough, alpha, self.tol, self.max_iter)

        coef = design.expand(solver.coef[0])
        times, log_baseline = read_baseline(cohort.outcome, solver.point)
        mean_risk = np.average(solver.point.predictor[0], weights=self._share)
        return Solution(
            coef,
            self._mean,
            times,
            log_baseline + mean_risk,
            log_likelihood=-float(solver.point.loss[0]),
            n_iter=solver.n_iter,
            converged=converged,
            point=solver.point,
        )

    def _fold_fits(self, folds: Folds, penalised: bool) -> FoldFits:
        X = self._design(penalised).columns
        return FoldFits(X, self.cohort, self._sets, folds, self.ties, self.tol, self.max_iter)

    def _design(self, penalised: bool) -> Design:
        if penalised not in self._designs:
            X, counted = self.cohort.X, self.cohort.weight > 0
            self._designs[penalised] = (
                penalised_design(X)
                if penalised
                else unpenalised_design(X, self._sets.islands(counted))
            )
        return self._designs[penalised]
