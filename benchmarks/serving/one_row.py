"""One row through `tabular_pipeline`, beside the bare model."""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox, make_target, tabular_pipeline

N_ROWS = 200
# Columns, how many of them are text, the share of blanks, and the turns of which the best counts.
TABLES = [(50, 0, 0.0, 200), (50, 0, 0.1, 200), (50, 10, 0.0, 200), (20_000, 0, 0.0, 3)]


def measure(n_columns: int, n_text: int, blank: float, repeats: int) -> dict:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(N_ROWS, n_columns)) + rng.normal(size=(N_ROWS, 1))
    y = make_target(rng.exponential(np.exp(values[:, -1])), rng.random(N_ROWS) < 0.7)
    numbers = pd.DataFrame(values).add_prefix("x")
    text = {f"x{j}": rng.choice(["low", "middle", "high"], N_ROWS) for j in range(n_text)}
    table = numbers.mask(rng.random(values.shape) < blank).assign(**text)
    pipeline, bare = tabular_pipeline(RidgeCox(10)).fit(table, y), RidgeCox(10).fit(numbers, y)
    on_array = RidgeCox(10).fit(values, y)
    calls = {
        "pipeline": (pipeline, table[:1]),
        "bare_frame": (bare, numbers[:1]),
        "bare_array": (on_array, values[:1]),
    }
    work = {
        label: partial(model.predict_survival_function, row, times=[1.0])
        for label, (model, row) in calls.items()
    }
    seconds = time_side_by_side(work, repeats=repeats)
    return {"columns": n_columns, "text": n_text, "blank": blank, **seconds}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = [measure(*table) for table in TABLES]
    save(pd.DataFrame(rows), "serving_one_row")
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main()
