"""The simulated cohorts of Branders, Frénay and Dupont."""

from typing import Any

import numpy as np

from skinterp._utils._arguments import check_choice, check_number, check_seed
from skinterp.target import make_target

_RISK_FUNCTIONS = {
    "f1": lambda X, slopes: np.square(X).sum(axis=1),
    "f2": lambda X, slopes: np.exp(-np.square(X)).sum(axis=1),
    "f3": lambda X, slopes: X @ slopes,
}


def make_nonlinear_survival(
    n_samples: int = 1000,
    n_features: int = 5,
    *,
    function: str = "f1",
    return_risk: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Any, ...]:
    """Simulate a censored cohort whose log hazard is a known function of the features.

    Features are standard normal, and the true log-risk is ``r = 1.5 * f(x) / sd(f)``, with
    the standard deviation taken over the rows drawn. Event times are exponential with mean
    ``20000 * exp(-r)``; censoring times are Weibull with shape 2.5 and scale 2914.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows, at least 2.
    n_features : int, default=5
        Number of columns. ``"f1"`` and ``"f2"`` are not centred, so more columns mean fewer
        censored rows.
    function : {"f1", "f2", "f3"}, default="f1"
        ``sum(x**2)``, ``sum(exp(-x**2))``, or ``sum(a * x)`` with standard normal ``a``.
    return_risk : bool, default=False
        Also return the true log-risk.
    random_state : int, RandomState or None, default=None
        Seed of the draw.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The features.
    y : structured array of shape (n_samples,)
        ``event`` and ``time``.
    risk : ndarray of shape (n_samples,)
        Only with `return_risk`. The true curve is ``exp(-t * exp(risk) / 20000)``.

    Examples
    --------
    >>> from skinterp.datasets import make_nonlinear_survival
    >>> X, y, risk = make_nonlinear_survival(200, function="f2", return_risk=True, random_state=0)
    >>> X.shape, y.dtype.names, round(float(risk.std()), 3)
    ((200, 5), ('event', 'time'), 1.5)
    """
    check_number("n_samples", n_samples, low=2, integer=True)
    check_number("n_features", n_features, low=1, integer=True)
    check_choice("function", function, _RISK_FUNCTIONS)
    rng = check_seed(random_state)

    X = rng.standard_normal((n_samples, n_features))
    values = _RISK_FUNCTIONS[function](X, rng.standard_normal(n_features))
    risk = 1.5 * values / values.std()
    event_time = 20000 * np.exp(-risk) * rng.standard_exponential(n_samples)
    censoring_time = 2914 * rng.weibull(2.5, n_samples)
    y = make_target(np.minimum(event_time, censoring_time), event_time <= censoring_time)
    return (X, y, risk) if return_risk else (X, y)
