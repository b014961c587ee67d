"""A simulated cohort with competing causes, whose true incidences are known."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from skinterp._utils._arguments import Floats, check_number, check_seed, check_times
from skinterp.target import make_target

_RATE = 0.2  # of all causes together, where every log hazard ratio is 0
_LONGEST_FOLLOW_UP = 10.0


def make_competing_survival(
    n_samples: int = 1000,
    n_features: int = 5,
    *,
    n_causes: int = 2,
    nonlinear: bool = True,
    times: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Any, ...]:
    """Simulate a censored cohort in which several causes compete, with known incidences.

    Features are standard normal. Cause ``k`` (from 1) has the constant hazard
    ``h_k = 0.2 * exp(r_k) / n_causes``. With ``a`` and ``b`` the features numbered ``k`` and
    ``k + 1`` (from 1, and starting again after the last), ``r_k`` is ``0.8 * a - 0.5 * b``, or
    ``0.5 * a + 1.5 * (abs(b) - 0.8) + 0.5 * a * b`` if `nonlinear`. With ``h`` the sum of the
    hazards, the incidence of cause ``k`` by ``t`` is ``h_k / h * (1 - exp(-h * t))``.
    Censoring times are uniform from 0 to 10.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    n_features : int, default=5
        Number of columns, at least 2. Those past ``n_causes + 1`` are noise.
    n_causes : int, default=2
        Number of causes, which are named "1", "2" and so on.
    nonlinear : bool, default=True
        If false, a Cox model of each cause is the true model.
    times : array-like of shape (n_times,), default=None
        If given, also return the true incidences at these times.
    random_state : int, RandomState or None, default=None
        Seed of the draw.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : structured array of shape (n_samples,)
        The outcome, as ``make_target(..., causes=...)`` gives it.
    incidence : dict of ndarray of shape (n_samples, n_times)
        Only with `times`. The true incidences, by the name of the cause.

    Examples
    --------
    >>> from skinterp.datasets import make_competing_survival
    >>> X, y, incidence = make_competing_survival(200, times=[1, 5], random_state=0)
    >>> y.dtype.names, incidence["2"].shape
    (('event', 'time', 'cause:1', 'cause:2'), (200, 2))
    """
    check_number("n_samples", n_samples, low=1, integer=True)
    check_number("n_features", n_features, low=2, integer=True)
    check_number("n_causes", n_causes, low=1, integer=True)
    rng = check_seed(random_state)

    X = rng.standard_normal((n_samples, n_features))
    log_ratio = _log_hazard_ratios(X, n_causes, nonlinear)
    hazard, share = _RATE * np.exp(log_ratio).mean(axis=1), softmax(log_ratio, axis=1)
    event_time = rng.standard_exponential(n_samples) / hazard
    cause = 1 + (rng.random((n_samples, 1)) > share.cumsum(axis=1)[:, :-1]).sum(axis=1)
    censoring_time = rng.uniform(0, _LONGEST_FOLLOW_UP, n_samples)
    y = make_target(
        np.minimum(event_time, censoring_time),
        np.where(event_time <= censoring_time, cause, 0),
        causes=range(1, n_causes + 1),
        censored_value=0,
    )
    if times is None:
        return X, y
    any_cause = -np.expm1(-np.outer(hazard, check_times(times)))
    return X, y, {str(k + 1): share[:, [k]] * any_cause for k in range(n_causes)}


def _log_hazard_ratios(X: Floats, n_causes: int, nonlinear: bool) -> Floats:
    a, b = (X.take(np.arange(n_causes) + shift, axis=1, mode="wrap") for shift in (0, 1))
    return 0.5 * a + 1.5 * (np.abs(b) - 0.8) + 0.5 * a * b if nonlinear else 0.8 * a - 0.5 * b
