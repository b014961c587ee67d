"""The table of hazard ratios and the test of proportional hazards, in units of one fit."""

import numpy as np
import pandas as pd

from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox, StratifiedSurvival, make_target, tabular_pipeline
from skinterp.inference import hazard_ratios, proportional_hazards_test

N_ROWS, N_COLUMNS = 100_000, 20


def measure(design: str, model, X, y, **options) -> dict:
    seconds = time_side_by_side(
        {
            "fit": lambda: model.fit(X, y),
            "table": lambda: hazard_ratios(model, X, y, **options),
            "test": lambda: proportional_hazards_test(model, X, y),
        }
    )
    return {"design": design, **seconds}


def main() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_COLUMNS))
    event = rng.exponential(np.exp(X @ rng.normal(0, 0.15, N_COLUMNS)))
    end = rng.exponential(2, N_ROWS)
    time, seen = np.minimum(event, end), event < end
    y, days = make_target(time, seen), make_target(np.ceil(365 * time), seen)
    entry = rng.random(N_ROWS)
    late = make_target(entry + time, seen, entry=entry)
    table, efron = pd.DataFrame(X).add_prefix("x"), RidgeCox(0, ties="efron")
    centres = table.assign(centre=rng.integers(50, size=N_ROWS))
    rows = [
        measure("array, continuous times", RidgeCox(0), X, y),
        measure("array, whole days, Efron", efron, X, days),
        measure("array, robust errors", RidgeCox(0), X, y, robust=True),
        measure("`tabular_pipeline`", tabular_pipeline(RidgeCox(0)), table, y),
        measure("entry and 50 strata", StratifiedSurvival(efron, by="centre"), centres, late),
    ]
    save(pd.DataFrame(rows), "inference_speed")
    print(pd.DataFrame(rows).eval("fits = (table + test) / fit").round(2))


if __name__ == "__main__":
    main()
