"""Slow, literal versions of the Cox formulas, and the data to try them on."""

import numpy as np
import pytest
from scipy.special import logsumexp

from skinterp import make_target

# For tests of other things on `tied_cohort`, whose larger sizes rightly draw this warning.
HEAVY_TIES = pytest.mark.filterwarnings("ignore:The times are heavily tied")

# The data of Therneau's validation vignette: features, outcome and weights.
SET_1 = (
    np.array([[1.0], [1], [1], [0], [0], [0]]),
    make_target([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1]),
    None,
)
SET_3 = (
    np.array([[2.0], [0], [1], [1], [0], [1], [0], [1], [0]]),
    make_target([1, 1, 2, 2, 2, 2, 3, 4, 5], [1, 0, 1, 1, 1, 0, 0, 1, 0]),
    np.array([1.0, 2, 3, 4, 3, 2, 1, 2, 1]),
)


def tied_cohort(n_rows=60, n_columns=3, seed=0):
    """Features, an outcome with every kind of tie, and uneven weights."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    time = np.floor(4 * rng.exponential(np.exp(-X[:, 0])))
    return X, make_target(time, rng.random(n_rows) < 0.7), rng.uniform(0.2, 3, n_rows)


def terms(y, weight, log_risk, ties):
    """Yield the time, weight and log denominator of each event's term."""
    for time in np.unique(y["time"][y["event"] & (weight > 0)]):
        tied = (y["time"] == time) & y["event"] & (weight > 0)
        for rank in range(tied.sum()):
            removed = rank / tied.sum() if ties == "efron" else 0
            share = weight * (y["time"] >= time) * (1 - removed * tied)
            yield time, weight[tied].mean(), logsumexp(log_risk[share > 0], b=share[share > 0])


def loss(y, weight, log_risk, ties):
    own = np.sum(weight * y["event"] * log_risk)
    return sum(w * log_sum for _, w, log_sum in terms(y, weight, log_risk, ties)) - own


def log_cumulative_hazard(y, weight, log_risk, ties):
    time, w, log_sum = np.array(list(terms(y, weight, log_risk, ties))).T
    return [np.logaddexp.reduce((np.log(w) - log_sum)[time <= t]) for t in np.unique(y["time"])]


def derivatives(X, y, weight, coef):
    """Return the gradient and Hessian of Breslow's loss, one event at a time."""
    gradient, hessian = np.zeros(len(coef)), np.zeros((len(coef), len(coef)))
    for i in np.flatnonzero(y["event"]):
        at_risk = y["time"] >= y["time"][i]
        log_risk = X[at_risk] @ coef
        chance = weight[at_risk] * np.exp(log_risk - log_risk.max())
        chance /= chance.sum()
        mean = chance @ X[at_risk]
        gradient += weight[i] * (mean - X[i])
        hessian += weight[i] * (X[at_risk] - mean).T * chance @ (X[at_risk] - mean)
    return gradient, hessian


def distance_from_optimum(X, y, weight, alpha, coef):
    """Return the largest change of a log-risk that one exact Newton step would make."""
    gradient, hessian = derivatives(X, y, weight, coef)
    hessian += alpha * np.eye(len(coef))
    scale = np.sqrt(hessian.diagonal())
    step = np.linalg.solve(hessian / np.outer(scale, scale), (gradient + alpha * coef) / scale)
    return np.ptp(X @ (step / scale))
