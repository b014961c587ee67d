"""Simulated registries, shared by the benchmarks of their speed and memory."""

import numpy as np
import pandas as pd
from scipy import sparse

from skinterp import make_target

N_ROWS = 100_000
N_COLUMNS = 20
N_STRATA = 1000
COLUMNS = [f"x{j}" for j in range(N_COLUMNS)]


def registry(n_rows: int) -> pd.DataFrame:
    """Continuous times, with an entry time, one of two causes and a centre for every row."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_COLUMNS))
    entry = rng.uniform(0, 1, n_rows)
    wait = rng.exponential(np.exp(-X @ rng.normal(0, 0.15, N_COLUMNS)))
    end = rng.uniform(0, 3, n_rows)
    return pd.DataFrame(X, columns=COLUMNS).assign(
        entry=entry,
        time=entry + np.minimum(wait, end) + 1e-6,
        cause=(wait <= end) * rng.choice([1, 2], n_rows, p=[0.7, 0.3]),
        centre=rng.integers(N_STRATA, size=n_rows),
    )


def visits(n_rows: int, per_subject: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """(start, stop] rows; the last of a subject decides whether it has the event."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_COLUMNS))
    lengths = rng.uniform(0.1, 1, (n_rows // per_subject, per_subject))
    wait = rng.exponential(np.exp(-X[per_subject - 1 :: per_subject] @ np.full(N_COLUMNS, 0.15)))
    event = np.zeros(lengths.shape, dtype=bool)
    event[:, -1] = wait < lengths[:, -1]
    lengths[:, -1] = np.minimum(lengths[:, -1], wait + 1e-6)
    edges = np.pad(lengths.cumsum(axis=1), ((0, 0), (1, 0)))
    subject = np.arange(n_rows) // per_subject
    stop, start = edges[:, 1:].ravel(), edges[:, :-1].ravel()
    return X, make_target(stop, event.ravel(), entry=start, subject=subject)


def claims(n_rows: int, n_codes: int = 20_000) -> tuple[sparse.csr_array, np.ndarray]:
    """Draw indicators of billing codes, 0.1% of them set; one code in ten has an effect."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_codes), density=0.001, format="csr", rng=rng)
    X.data[:] = 1.0
    effect = rng.normal(0, 0.5, n_codes) * (rng.random(n_codes) < 0.1)
    wait, end = rng.exponential(np.exp(-X @ effect)), rng.uniform(0, 2, n_rows)
    return X, make_target(np.minimum(wait, end), wait <= end)
