"""Preparing tables with blanks, beside scikit-learn's median fill and scaler."""

import argparse

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import save, time_side_by_side
from skinterp import make_target, tabular_pipeline

# Rows, columns, and the share of blanks.
TABLES = [(100_000, 50, 0.1), (300, 20_000, 0.1), (300, 20_000, 0.0)]


def measure(n_rows: int, n_columns: int, blank: float) -> dict:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    y = make_target(rng.exponential(np.exp(values[:, 0] / 2)), rng.random(n_rows) < 0.7)
    table = pd.DataFrame(values).mask(rng.random(values.shape) < blank).add_prefix("x")
    prepare = tabular_pipeline(None)["prepare"]
    medians = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    work = {
        "fit": lambda: prepare.fit_transform(table, y),
        "new": lambda: prepare.transform(table),
        "fit_medians": lambda: medians.fit_transform(table),
        "new_medians": lambda: medians.transform(table),
    }
    return {"rows": n_rows, "columns": n_columns, "blank": blank} | time_side_by_side(work)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    now = pd.DataFrame([measure(*table) for table in TABLES])
    save(now, "tables_speed")
    print(now.to_string(index=False))


if __name__ == "__main__":
    main()
