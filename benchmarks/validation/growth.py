"""How the time of `validate` and `compare` grows with ten times the rows."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox, compare, make_target, validate

SIZES = (10_000, 100_000)
N_COLUMNS, HORIZON = 20, 1.0


def simulate(n_rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Draw a cohort with continuous times, one curved effect and about 40% censoring."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, N_COLUMNS))
    log_hazard = X @ np.linspace(0.3, -0.3, N_COLUMNS) + 0.2 * X[:, 0] ** 2
    event_time, censoring = rng.exponential(np.exp(-log_hazard)), rng.uniform(0, 2.2, n_rows)
    return X, make_target(np.minimum(event_time, censoring), event_time <= censoring)


def work(n_rows: int) -> dict:
    X, y = simulate(n_rows)
    model = RidgeCox(1.0).fit(*simulate(n_rows, seed=1))
    risks = 1 - model.predict_survival_function(X, times=[HORIZON])[:, 0]
    quiet = {"horizon": HORIZON, "baselines": False, "random_state": 0, "verbose": False}
    return {
        "`validate`, a Cox model": partial(validate, model, X, y, horizon=HORIZON),
        "`validate`, an array of risks": partial(validate, risks, None, y, horizon=HORIZON),
        "`by`, 10 subgroups": partial(
            validate(risks, None, y, horizon=HORIZON).by, np.arange(n_rows) % 10
        ),
        "`compare`, a Cox model": partial(compare, {"Cox": RidgeCox(1.0)}, X, y, **quiet),
    }


def main() -> None:
    small, large = map(work, SIZES)
    rows = []
    for name in small:
        calls = {"small_seconds": small[name], "large_seconds": large[name]}
        repeats = 1 if "compare" in name else 3
        rows.append({"work": name, "repeats": repeats, **time_side_by_side(calls, repeats=repeats)})
    save(table := pd.DataFrame(rows), "validation_growth")
    print(table.assign(ratio=table.large_seconds / table.small_seconds).to_string(index=False))


if __name__ == "__main__":
    main()
