"""A raw cohort with every kind of column."""

import numpy as np
import pandas as pd

from skinterp import make_target

TIMES = [0.3, 2, 4.5]


def spared(stages):
    """Rows among which some stages have no event, so that their coefficients are infinite."""
    X, y = cohort(blanks=False)
    return X, make_target(y["time"], y["event"] & ~X["stage"].isin(stages).to_numpy())


def cohort(n_rows=300, seed=0, *, causes=False, blanks=True):
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, n_rows).round()
    X = pd.DataFrame(
        {
            "age": age,
            "centre": rng.choice(["north", "south"], n_rows),
            "marker": np.exp(age / 20 + rng.normal(0, 0.3, n_rows)).round(1),
            "stage": rng.choice(["I", "II", "III"], n_rows),
            "treated": rng.integers(2, size=n_rows),
            "smoker": np.where(rng.random(n_rows) < 0.3, "x", None),
            "empty": np.nan,
        }
    )
    risk = (age - 60) / 15 + 0.7 * (X["stage"] == "III") - 0.5 * X["treated"]
    hazards = np.column_stack(
        [np.full(n_rows, 0.05), 0.15 * np.exp(risk), 0.08 * np.exp(-risk / 2)]
    )
    times = rng.weibull([1, 1.3, 0.8], hazards.shape) / hazards
    time, status = times.min(axis=1).clip(max=9), times.argmin(axis=1) * (times.min(axis=1) < 9)
    for name in ["age", "marker", "stage"] * blanks:
        X.loc[rng.random(n_rows) < 0.15, name] = np.nan
    if causes:
        return X, make_target(time, status, causes={"relapse": 1, "death": 2})
    return X, make_target(time, status == 1)
