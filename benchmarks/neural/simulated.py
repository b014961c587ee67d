"""A large simulated cohort, and the time of a fit on it."""

import time

import numpy as np

from skinterp import make_target


def simulate(n_rows: int, n_columns: int = 50):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    failure = rng.exponential(np.exp(-0.7 * X[:, 0] - 0.5 * np.abs(X[:, 1])))
    censoring = rng.exponential(2, n_rows)
    return X, make_target(np.minimum(failure, censoring), failure <= censoring)


def timed_fit(model, n_rows: int) -> dict[str, float]:
    """Return the seconds of all of `fit`, and the concordance on 5,000 further rows."""
    X, y = simulate(n_rows + 5000)
    # The first fit in a process imports torch and starts the device.
    model.fit(X[:200], y[:200])
    start = time.perf_counter()
    model.fit(X[:n_rows], y[:n_rows])
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "concordance": model.score(X[n_rows:], y[n_rows:])}
