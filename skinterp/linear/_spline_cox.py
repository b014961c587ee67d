"""An additive Cox model on a cosine series of each column's rank ``r``, from 0 to 1.

::

    log risk = sum(b[j] * x[j] + sum(c[j, k] * cos(k * pi * r[j]) for k = 1..4) for columns j)

Source: our variant of Cox with penalised smooth terms, as with R survival's ``pspline``.
"""

import numpy as np

from skinterp._cox import fit_by_evidence
from skinterp._multiples import BaselineHazard, HazardMultiplier, log_risks, rank_knots, ranks
from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats

# The scale of each cosine of a column's rank, from the smoothest on. Under one ridge penalty,
# a smaller scale is a stronger pull toward 0.
_COSINE_SCALES = np.array([0.7, 0.3, 0.15, 0.1])
_STRAIGHT_SCALE = 0.5
# In standard deviations. An effect is level beyond, so that an outlier has no leverage.
_FARTHEST = 3.0


class SplineCox(HazardMultiplier):
    """A ridge Cox model of each cause, with a smooth effect of each numeric column.

    A member of the default `StackedSurvival`. Beside each column of more than two values stand
    a few cosines of its rank, so an effect may level off or turn, and needs no logarithm.
    """

    def _learn(self, X: Floats, cohort: Cohort, weight: Floats) -> Floats:
        knots = rank_knots(X, weight)
        self.curved_ = np.flatnonzero(np.count_nonzero(np.diff(knots), axis=1) > 1)
        self.knots_ = knots[self.curved_]
        terms = self._terms(X)
        self.centre_ = np.average(terms, axis=0, weights=weight)
        terms -= self.centre_
        self.coef_ = fit_by_evidence(terms, cohort.outcome, weight)
        baseline = BaselineHazard(cohort.outcome, weight, np.exp(log_risks(terms, self.coef_)))
        times, self.steps_ = baseline.steps(baseline.edges(1))
        return times

    def _multiples(self, X: Floats) -> Floats:
        return np.exp(log_risks(self._terms(X) - self.centre_, self.coef_))[:, :, None]

    def _terms(self, X: Floats) -> Floats:
        angle = np.pi * ranks(X[:, self.curved_], self.knots_)
        straight = X.copy()
        straight[:, self.curved_] = _STRAIGHT_SCALE * X[:, self.curved_].clip(-_FARTHEST, _FARTHEST)
        return np.hstack(
            [straight, *(s * np.cos(k * angle) for k, s in enumerate(_COSINE_SCALES, 1))]
        )
