"""The elastic-net penalty, from which some columns may be exempt.

It is ``alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) / 2 * |b|^2)`` over the other columns.

Source: the vignette ``glmnet`` of R's glmnet, whose ``alpha`` is our `l1_ratio`.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skinterp._cox._inner_folds import count_subjects
from skinterp._cox._matrices import in_double
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Bools, Floats

# An exempt column keeps a ridge of this share of its curvature. That is below any tolerance, yet
# leaves one finite optimum where exempt columns are collinear, or a fold has no event in a level.
_VAGUE = 1e-11
# Past this many events, a tolerance that went on shrinking would be lost in rounding.
_MOST_FAILING = 1e6


class Penalty:
    """Each column's share of the penalty, and its scale in a centred cohort."""

    def __init__(self, cohort: Cohort, l1_ratio: float, exempt: Bools) -> None:
        self.cohort, self.l1_ratio, self.exempt = cohort, l1_ratio, exempt
        self.n_events = float(cohort.weight @ cohort.outcome.event)

    def lasso(self, alpha: float) -> Floats:
        """Return the factor of each ``|b|``."""
        return np.where(self.exempt, 0.0, alpha * self.l1_ratio)

    def ridge(self, alpha: float) -> Floats:
        """Return the factor of each ``b**2 / 2``."""
        return np.where(self.exempt, self._vague, alpha * (1 - self.l1_ratio))

    @cached_property
    def variance(self) -> Floats:
        """The variance of each column; 0 if it is constant. Times `n_events`, its curvature."""
        X: Any = self.cohort.X
        share = self.cohort.subject_weight()
        share = share / share.sum()
        if sparse.issparse(X):
            mean, square = share @ X, share @ X.power(2)
        else:
            mean, square = np.zeros((2, X.shape[1]))
            for rows, block in in_double(X):
                mean += share[rows] @ block
                square += share[rows] @ np.square(block)
        variance = square - np.square(mean)
        if not (variance > 1e-200).any() and (X.max() or X.min()):
            raise ValueError(
                "X holds values that differ by 1e-100 at most, too little to tune alpha. Scale X."
            )
        return np.where(variance > 1e-200, variance, 0.0)

    def gradient_errors(self) -> Floats:
        """Return about the standard error of each column's gradient; inf if it is constant."""
        per_deviation = self.n_events / np.sqrt(min(self.n_failing, _MOST_FAILING))
        return np.where(self.variance > 0, per_deviation * np.sqrt(self.variance), np.inf)

    @cached_property
    def n_failing(self) -> int:
        """The number of subjects with an event, whatever their weights sum to."""
        return int(count_subjects(self.cohort)[self.cohort.outcome.event].sum())

    def penalised_variances(self) -> Floats:
        """Return those of the penalised columns that vary; a lone 1 if there is none."""
        variance = self.variance[~self.exempt & (self.variance > 0)]
        return variance if variance.size else np.ones(1)

    @cached_property
    def _vague(self) -> Floats | float:
        if not self.exempt.any():
            return 0.0
        return np.where(self.variance > 0, _VAGUE * self.n_events * self.variance, 1.0)
