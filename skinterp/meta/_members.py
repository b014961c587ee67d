"""The members of the default stack."""

from typing import Any

import numpy as np

from skinterp._outcome._cohort import Cohort
from skinterp._utils._arguments import Floats
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.neural import NeuralDiscreteSurvival
from skinterp.trees import SurvivalForest
from skinterp.trees._base import HazardMultiplier
from skinterp.trees._boosting import BoostedHazards
from skinterp.trees._hazards import Baseline
from skinterp.trees._ranks import rank_knots, ranks
from skinterp.trees._ridge import log_risks, ridge_coefficients

# The scale of each cosine of a column's rank, from the smoothest on. Under one ridge penalty,
# a smaller scale is a stronger pull toward 0.
_COSINE_SCALES = np.array([0.7, 0.3, 0.15, 0.1])
_STRAIGHT_SCALE = 0.5
# In standard deviations. An effect is level beyond, so that an outlier has no leverage.
_FARTHEST = 3.0


def default_members(*, light: bool = False) -> dict[str, Any]:
    """Return four models that bend in different ways, and all take causes and entry.

    With `light`, the ensembles are smaller. That is enough to choose four weights, and halves
    the time of a fit.
    """
    network = NeuralDiscreteSurvival(n_estimators=3) if light else NeuralDiscreteSurvival()
    return {
        "cox": SplineCox(),
        "network": InterpolatedSurvival(network, method="kaplan_meier"),
        "forest": SurvivalForest(15 if light else 100),
        "boosting": BoostedHazards(),
    }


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
        self.coef_ = ridge_coefficients(terms, cohort.outcome, weight)
        baseline = Baseline(cohort.outcome, weight, np.exp(log_risks(terms, self.coef_)))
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
