"""The Cox model that trees start from, with a penalty that takes no folds to choose."""

import numpy as np
from scipy.special import softmax

from skinterp._cox import RidgeProblem
from skinterp._outcome._cohort import merge_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.trees._hazards import Baseline

# Standard deviations of the log-risk that are thought possible, before the outcome is seen.
_SPREADS = np.geomspace(0.03, 3, 41)
_LARGEST_LOG_RISK = 15.0


def ridge_coefficients(X: Floats, outcome: Outcome, weight: Floats) -> Floats:
    """Fit a ridge Cox model to each cause; the shape is (n_columns, n_causes)."""
    null = Baseline(outcome, weight)
    observed, expected = (each[:, :, 0].T * weight for each in null.tally(null.edges(1)))
    coef = np.zeros((X.shape[1], len(observed)))
    for cause, name in enumerate(outcome.causes or (None,)):
        if observed[cause].any() and (alpha := penalty(X, observed[cause], expected[cause])):
            rows = merge_rows(X, outcome.censor_others(name), weight)
            coef[:, cause] = RidgeProblem(rows, "breslow", 1e-4, 100).solve(alpha).coef
    return coef


def penalty(X: Floats, observed: Floats, expected: Floats) -> float:
    """Return the ridge penalty that the data favour; 0 if no column varies among those at risk.

    A penalty ``a`` is a normal prior of variance ``1 / a``. Take the likelihood as quadratic,
    with the score ``u`` and the information ``d`` of the null model along each principal axis.
    The log of the evidence for ``a`` is then ``sum(u**2 / (d + a) - log(1 + d / a)) / 2``. The
    mean of ``log(a)`` under that evidence is steadier than a cross-validated best, and costs
    one decomposition.
    """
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


def log_risks(X: Floats, coef: Floats) -> Floats:
    """Return each cause's linear predictor of centred rows, of shape (n_rows, n_causes)."""
    return np.clip(X @ coef, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK)
