"""Ridge Cox with the penalty from the marginal likelihood (empirical Bayes), which needs no folds.

A penalty ``a`` is a normal prior of variance ``1 / a``. Take the likelihood as quadratic, with the
score ``u`` and the information ``d`` of the null model along each principal axis. The log of the
marginal likelihood, or evidence, is then::

    sum(u**2 / (d + a) - log(1 + d / a)) / 2

The mean of ``log(a)`` under it is steadier than a cross-validated best, and costs one
decomposition.

Source: our adaptation to Cox of the evidence in scikit-learn's ``BayesianRidge`` (least squares).
"""

import numpy as np
from scipy.special import softmax

from skinterp._cox._fit import RidgeProblem
from skinterp._cox._likelihood import PartialLikelihood
from skinterp._outcome._cohort import Cohort, merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats

# Standard deviations of the log-risk that are thought possible, before the outcome is seen.
_SPREADS = np.geomspace(0.03, 3, 41)


def fit_by_evidence(X: Floats, outcome: Outcome, weight: Floats) -> Floats:
    """Return each cause's coefficients, of shape (n_columns, n_causes).

    Breslow's rule suits the callers, whose chance of an event at a time is a multiple of the risk.
    """
    names = outcome.causes or (None,)
    coef = np.zeros((X.shape[1], len(names)))
    for cause, name in enumerate(names):
        rows = merge_rows(X, outcome.censor_others(name), weight)
        if rows.outcome.event.any() and (alpha := _penalty(rows)):
            coef[:, cause] = RidgeProblem(rows, "breslow", 1e-4, 100).solve(alpha).coef
    return coef


def _penalty(rows: Cohort) -> float:
    """Return the penalty that the data favour; 0 if no column varies among those at risk."""
    null = PartialLikelihood(rows.outcome, rows.weight, rows.count, "breslow")
    X, observed = rows.X, rows.weight * rows.outcome.event
    expected = null.at(np.zeros((1, len(rows)))).expected[0].clip(0)
    root = np.sqrt(expected)
    scaled = (X - np.average(X, axis=0, weights=expected)) * root[:, None]
    residuals = np.divide(observed - expected, root, out=np.zeros(len(X)), where=root > 0)
    if X.shape[1] <= len(X):
        information, axes = np.linalg.eigh(scaled.T @ scaled)
        squares = np.square(residuals @ scaled @ axes)
    else:
        information, axes = np.linalg.eigh(scaled @ scaled.T)
        squares = np.square(residuals @ axes) * information
    variance = information.sum() / expected.sum()
    if variance < 1e-12:
        return 0.0
    alphas = (variance / np.square(_SPREADS))[:, None]
    evidence = np.sum(squares / (information + alphas) - np.log1p(information / alphas), axis=1)
    return float(np.exp(softmax(evidence / 2) @ np.log(alphas[:, 0])))
