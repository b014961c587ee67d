import numpy as np

from skinterp import make_target


def simulate(n=120, seed=0):
    """Proportional hazards in three columns, with censoring and times tied to whole days."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    event_time = np.ceil(rng.exponential(30 * np.exp(-X @ [1.0, -0.5, 0.0])))
    censoring_time = np.ceil(rng.uniform(0, 90, n))
    return X, make_target(np.minimum(event_time, censoring_time), event_time <= censoring_time)


def assert_valid_curves(values):
    assert np.all((values >= 0) & (values <= 1))
    assert np.all(np.diff(values, axis=1) <= 1e-14)
