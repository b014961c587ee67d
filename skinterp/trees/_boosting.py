"""Gradient boosting of a piecewise exponential model, started from Cox's.

The Poisson log likelihood of a leaf is ``O * f - E * exp(f)``, for its observed and expected
events. Under a ridge penalty ``a``, Newton's step from ``f = 0`` is ``(O - E) / (E + a)``.

Source: the leaf weight in XGBoost's "Introduction to Boosted Trees", here for the Poisson loss.
"""

from typing import Any

import numpy as np

from skinterp._cox import fit_by_evidence
from skinterp._multiples import BaselineHazard, HazardMultiplier, log_risks
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats, check_number, check_seed
from skinterp.trees._trees import find_damage, flatten, sum_by_leaf, sum_over_trees

_N_INTERVALS = 5
_TREE = {"max_depth": 3, "min_samples_leaf": 10, "max_features": 0.4}
# Ridge penalties, in events, on a leaf's effect and on how that differs between intervals.
# They slow the learning of a small cohort, in place of early stopping.
_PENALTY = 150.0
_PENALTY_OVER_TIME = 150.0
# Newton's step overshoots where a few rows have far more events than expected.
_LARGEST_STEP = 2.0


class BoostedHazards(HazardMultiplier):
    """Gradient boosting of the hazard in five intervals, started from a ridge Cox model.

    The default `StackedSurvival` takes it for a table too large for `ClassifierSurvival`.
    Each tree is grown on the events that the model so far leaves unexplained, and its leaves take
    a Newton step on the Poisson likelihood.

    Parameters
    ----------
    n_estimators : int, default=20
        Number of trees, each three splits deep.
    learning_rate : float, default=0.4
        Share of the Newton step that is taken.
    random_state : int, RandomState or None, default=None
        Seeds the columns that each split may use.
    """

    def __init__(
        self, n_estimators: int = 20, *, learning_rate: float = 0.4, random_state: Any = None
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _check_arguments(self) -> None:
        check_number("n_estimators", self.n_estimators, low=1, integer=True)
        check_number("learning_rate", self.learning_rate, low=0, high=1, closed="right")

    def _learn(self, X: Floats, cohort: Cohort, weight: Floats) -> Floats:
        from sklearn.tree import DecisionTreeRegressor

        rng = check_seed(self.random_state)
        self.coef_ = fit_by_evidence(X, cohort.outcome, weight)
        baseline = BaselineHazard(cohort.outcome, weight, np.exp(log_risks(X, self.coef_)))
        edges = baseline.edges(_N_INTERVALS)
        tallies = np.stack(baseline.tally(edges), axis=1) * weight[:, None, None, None]
        observed, expected = tallies[:, 0], tallies[:, 1]
        columns = np.ascontiguousarray(X, dtype=np.float32)
        size = max(1, round(_TREE["min_samples_leaf"] * len(X) / weight.sum()))
        model = DecisionTreeRegressor(**_TREE | {"min_samples_leaf": size}, random_state=rng)
        grown, steps = [], []
        for _ in range(self.n_estimators):
            residuals = np.cumsum(observed - expected, axis=2).reshape(len(X), -1) / weight[:, None]
            tree = model.fit(columns, residuals, weight, check_input=False).tree_
            nodes = tree.apply(columns)
            step = self.learning_rate * _newton_step(sum_by_leaf(tree, nodes, tallies))
            expected *= np.exp(step)[np.cumsum(tree.children_left < 0)[nodes] - 1]
            grown.append(tree)
            steps.append(step)
        self.trees_, self.leaves_ = flatten(grown), np.concatenate(steps)
        times, self.steps_ = baseline.steps(edges)
        return times

    def _multiples(self, X: Floats) -> Floats:
        correction = sum_over_trees(self.trees_, self.leaves_, X.astype(np.float32))
        return np.exp(log_risks(X, self.coef_)[:, :, None] + correction)

    def _find_damage(self, n_intervals: int = 1) -> str | None:
        if not np.isfinite(self.leaves_).all():
            return "a leaf holds a value that is not finite"
        damage = find_damage(self.trees_, len(self.coef_), len(self.leaves_))
        return damage or super()._find_damage(self.leaves_.shape[2])


def _newton_step(sums: Floats) -> Floats:
    """Return each leaf's change of log-hazard: one part for all intervals, and one for each."""
    gradient, curvature = sums[:, 0] - sums[:, 1], sums[:, 1]
    damped = curvature + _PENALTY_OVER_TIME
    pooled_gradient, pooled_curvature = (
        _PENALTY_OVER_TIME * np.sum(part / damped, axis=2, keepdims=True)
        for part in (gradient, curvature)
    )
    shared = pooled_gradient / (pooled_curvature + _PENALTY)
    step: Floats = shared + (gradient - curvature * shared) / damped
    return step.clip(-_LARGEST_STEP, _LARGEST_STEP)
