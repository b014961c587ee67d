"""A population with proportional hazards and about 40% censoring."""

import numpy as np
from scipy.special import ndtr

from skinterp import make_target

EFFECTS = np.array([0.8, -0.6, 0.4, 0.0, 0.0])


def rate(X, level=1.0, effect=1.0):
    return 0.1 * level * np.exp(effect * X[:, : len(EFFECTS)] @ EFFECTS)


def true_risk(X, times, **shift):
    return -np.expm1(-np.outer(rate(X, **shift), times))


def draw(n_rows, seed, n_columns=5, **shift):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    time, end = rng.exponential(1 / rate(X, **shift)), rng.uniform(0, 25, n_rows)
    return X, make_target(np.minimum(time, end), time <= end)


def draw_groups(n_groups, size, seed):
    """Rows of a group share 30% of the variance of their columns and of their luck."""
    rng, group = np.random.default_rng(seed), np.arange(n_groups).repeat(size)
    shared, own = rng.normal(size=(n_groups, 6)), rng.normal(size=(len(group), 6))
    X, luck = np.hsplit(np.sqrt(0.3) * shared[group] + np.sqrt(0.7) * own, [5])
    time, end = -np.log(ndtr(luck[:, 0])) / rate(X), rng.uniform(0, 25, len(group))
    return X, make_target(np.minimum(time, end), time <= end, group=group)
