"""Slow, literal versions of the Cox formulas, and the data to try them on."""

import numpy as np
from scipy.special import logsumexp

from skinterp import make_target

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


def terms(y, weight, ties):
    """Yield the time and weight of each event's term, and how much each row counts in it."""
    counts = ties == "auto" and (weight % 1 == 0).all()
    for time in np.unique(y["time"][y["event"] & (weight > 0)]):
        tied = (y["time"] == time) & y["event"] & (weight > 0)
        n_tied = int(weight[tied].sum() if counts else tied.sum())
        for rank in range(n_tied):
            removed = 0 if ties == "breslow" else rank / n_tied
            share = weight * (y["time"] >= time) * (1 - removed * tied)
            yield time, weight[tied].sum() / n_tied, share


def log_sum(log_risk, share):
    return logsumexp(log_risk[share > 0], b=share[share > 0])


def loss(y, weight, log_risk, ties="auto"):
    own = np.sum(weight * y["event"] * log_risk)
    return sum(w * log_sum(log_risk, share) for _, w, share in terms(y, weight, ties)) - own


def log_cumulative_hazard(y, weight, log_risk, ties):
    steps = [(t, np.log(w) - log_sum(log_risk, share)) for t, w, share in terms(y, weight, ties)]
    time, step = np.array(steps).T
    return [np.logaddexp.reduce(step[time <= t]) for t in np.unique(y["time"])]


def derivatives(X, y, weight, coef, ties="auto"):
    """Return the gradient and Hessian of the loss, one term at a time."""
    gradient, hessian = -(weight * y["event"]) @ X, np.zeros((len(coef), len(coef)))
    for _, w, share in terms(y, weight, ties):
        rows = X[share > 0]
        chance = share[share > 0] * np.exp(rows @ coef - (rows @ coef).max())
        chance /= chance.sum()
        mean = chance @ rows
        gradient += w * mean
        hessian += w * (rows - mean).T * chance @ (rows - mean)
    return gradient, hessian


def distance_from_optimum(X, y, weight, alpha, coef):
    """Return the largest change of a log-risk that one exact Newton step would make."""
    gradient, hessian = derivatives(X, y, weight, coef)
    hessian += alpha * np.eye(len(coef))
    scale = np.sqrt(hessian.diagonal())
    step = np.linalg.solve(hessian / np.outer(scale, scale), (gradient + alpha * coef) / scale)
    return np.ptp(X @ (step / scale))


def fine_gray_weight(outcome, weight, start, stop):
    """K(stop) / K(start), as the product of the censoring curve and the entry curve."""
    time, ratio = outcome.time, 1.0
    entry = -np.ones(len(time)) if outcome.entry is None else outcome.entry
    for v in np.arange(start, stop):
        staying = weight @ ((entry < v) & (time > v))
        ratio *= staying / (staying + weight @ ((time == v) & ~outcome.ended))
        ratio /= 1 - weight @ (entry == v) / (weight @ ((entry <= v) & (v < time)))
    return ratio


def literal(outcome, weight, log_risk, ties):
    """Return the loss, its gradient and its Hessian, one term at a time."""
    n_rows, time = len(outcome), outcome.time
    stratum = np.zeros(n_rows) if outcome.stratum is None else outcome.stratum
    entry = -np.ones(n_rows) if outcome.entry is None else outcome.entry
    failed = weight * outcome.event
    loss, gradient, hessian = -failed @ log_risk, -failed, np.zeros((n_rows, n_rows))
    for s, t in set(zip(stratum[failed > 0], time[failed > 0], strict=True)):
        own = weight * (stratum == s)
        share = own * (entry < t) * (t <= time)
        for i in np.flatnonzero(own * outcome.ended * ~outcome.event * (time < t)):
            share[i] = own[i] * fine_gray_weight(outcome, own, time[i], t)
        tied = (own > 0) & outcome.event & (time == t)
        for rank in range(tied.sum()):
            with np.errstate(divide="ignore"):
                logs = log_risk + np.log(share * (1 - tied * rank / tied.sum() * (ties == "efron")))
            term, chance = weight[tied].mean(), np.exp(logs - logsumexp(logs))
            loss, gradient = loss + term * logsumexp(logs), gradient + term * chance
            hessian += term * (np.diag(chance) - np.outer(chance, chance))
    return loss, gradient, hessian
