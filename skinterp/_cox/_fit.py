"""A whole penalised Cox fit: coordinates, choice of the penalty, coefficients and baseline."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skinterp._cox._baseline import read_baseline
from skinterp._cox._design import SolverDesign, centre, penalised_design, unpenalised_design
from skinterp._cox._inner_folds import Folds
from skinterp._cox._lasso import LassoPath, transposed
from skinterp._cox._likelihood import LikelihoodPoint, PartialLikelihood
from skinterp._cox._newton import NewtonSolver
from skinterp._cox._penalty import Penalty
from skinterp._cox._refinement import solve_in_mixed_precision
from skinterp._cox._search import (
    LassoFolds,
    RidgeFolds,
    Trial,
    lasso_alphas,
    ridge_alphas,
    try_until_worse,
)
from skinterp._cox._ties import resolve_ties
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._risk_sets import EventSets
from skinterp._utils._arguments import Bools, Floats


class Solution(NamedTuple):
    """The coefficients of the cohort's columns, and the likelihood there."""

    coef: Floats
    point: LikelihoodPoint
    n_iter: int
    converged: bool


class RidgeProblem:
    """A cohort to be fitted at any ridge penalty. It changes ``cohort.X``.

    The columns marked `exempt` are not penalised.
    """

    l1_ratio = 0.0

    def __init__(
        self, cohort: Cohort, ties: str, tol: float, max_iter: int, exempt: Bools | None = None
    ) -> None:
        self.cohort, self.tol, self.max_iter = cohort, tol, max_iter
        self.ties = resolve_ties(ties, cohort.has_counts)
        self._share = cohort.subject_weight()
        self.mean = centre(cohort.X, self._share)
        self._sets = EventSets(cohort.outcome, cohort.weight)
        self.likelihood = self._likelihood(cohort.weight, cohort.count)
        exempt = np.zeros(cohort.X.shape[1], dtype=np.bool_) if exempt is None else exempt
        self.penalty = Penalty(cohort, self.l1_ratio, exempt)

    def automatic_alphas(self) -> tuple[Floats, float]:
        """Return a path scaled to the data, and the penalty below which a search may settle."""
        return ridge_alphas(self.penalty)

    def search(self, alphas: Floats | None, folds: Folds) -> list[Trial]:
        """Cross-validate the descending penalties given, or else the automatic ones."""
        if alphas is None:
            alphas, settles_below = self.automatic_alphas()
            fit = self.fold_fits(folds).fit
            return list(try_until_worse(fit, alphas.tolist(), self.penalty, settles_below))
        trials: list[Trial] = []
        if positive := alphas[alphas > 0].tolist():
            trials += map(self.fold_fits(folds).fit, positive)
        if alphas[-1] == 0:
            trials.append(self._ridge_folds(folds, self._unpenalised).fit(0.0))
        return trials

    def fold_fits(self, folds: Folds) -> RidgeFolds | LassoFolds:
        """Return the folds, to be fitted at positive penalties."""
        return self._ridge_folds(folds, self._penalised)

    def solve(self, alpha: float, guess: Floats | None = None) -> Solution:
        """Fit all rows; `guess` is the ``coef`` of a trial at this penalty."""
        design = self._penalised if alpha > 0 else self._unpenalised
        # Only the exact Hessian tells an infinite coefficient from one that has converged.
        solver = NewtonSolver(design.columns, self.likelihood, exact=alpha == 0)
        if guess is not None:
            solver.try_start(guess[None], design.ridge(alpha))
        converged = solve_in_mixed_precision(solver, design, alpha, self.tol, self.max_iter)
        solver.switch_to(design.columns)
        return Solution(design.expand(solver.coef[0]), solver.point, solver.n_iter, converged)

    def exempt_are_finite(self) -> bool:
        """Tell whether the exempt columns have finite effects, which no other column can change."""
        if not self.penalty.exempt.any():
            return True
        design = self._without_penalty(self.cohort.X[:, np.flatnonzero(self.penalty.exempt)])
        return NewtonSolver(design.columns, self.likelihood, exact=True).solve(0.0, 1e-6, 100)

    def baseline(self, solution: Solution) -> tuple[Floats, Floats]:
        """Return the distinct times, and there the log cumulative hazard of the `mean` row."""
        times, log_baseline = read_baseline(self.cohort.outcome, solution.point)
        return times, log_baseline + np.average(solution.point.predictor[0], weights=self._share)

    def _likelihood(self, weight: Floats, count: Any) -> PartialLikelihood:
        return PartialLikelihood(self.cohort.outcome, weight, count, self.ties, self._sets)

    def _ridge_folds(self, folds: Folds, design: SolverDesign) -> RidgeFolds:
        train, whole = (self._likelihood(*rows) for rows in folds)
        # Ranking penalties needs half the digits that reporting coefficients does.
        return RidgeFolds(design, train, whole, self.tol**0.5, self.max_iter)

    @cached_property
    def _penalised(self) -> SolverDesign:
        return penalised_design(self.cohort.X, self.penalty)

    @cached_property
    def _unpenalised(self) -> SolverDesign:
        return self._without_penalty(self.cohort.X)

    def _without_penalty(self, X: Floats) -> SolverDesign:
        return unpenalised_design(X, self._sets.components(self.cohort.weight > 0))


class LassoProblem(RidgeProblem):
    """The same with a positive `l1_ratio`. The penalty 0 is still Newton's unpenalised fit."""

    def __init__(
        self, cohort: Cohort, ties: str, tol: float, max_iter: int, exempt: Bools, l1_ratio: float
    ) -> None:
        self.l1_ratio = l1_ratio
        super().__init__(cohort, ties, tol, max_iter, exempt)

    def automatic_alphas(self) -> tuple[Floats, float]:
        return lasso_alphas(self.penalty, self._path.alpha), 0.0

    def fold_fits(self, folds: Folds) -> LassoFolds:
        train = list(map(self._likelihood, *folds.train))
        path = LassoPath(self._columns, train, self.penalty, self.tol**0.5, self.max_iter)
        return LassoFolds(path, self._likelihood(*folds.whole))

    def solve(self, alpha: float, guess: Floats | None = None) -> Solution:
        """Fit all rows, starting from the last solution; so ask in descending order."""
        if alpha == 0:
            return super().solve(alpha, guess)
        converged, (solver,) = self._path.move_to(alpha), self._path.solvers
        return Solution(solver.coef.copy(), solver.point, solver.n_iter, converged)

    @cached_property
    def _columns(self) -> Any:
        return transposed(self.cohort.X)

    @cached_property
    def _path(self) -> LassoPath:
        # On correlated columns the log-risks are far less accurate than the optimality conditions.
        tol = self.tol / 100
        return LassoPath(self._columns, [self.likelihood], self.penalty, tol, self.max_iter)
