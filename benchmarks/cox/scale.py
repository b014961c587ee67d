"""Time and peak memory of large fits, each in a process of its own and on one thread."""

import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.harness import peak_memory, peak_so_far, save
from skinterp import RandomProjectionCox, RidgeCox
from skinterp.datasets import make_nonlinear_survival

# Label, model, rows, columns and the simulated risk.
CASES = (
    ("wide", RandomProjectionCox(5000, random_state=0), 1234, 13_669, "f3"),
    ("rows", RandomProjectionCox(500, random_state=0), 20_000, 5, "f1"),
    ("rows", RandomProjectionCox(500, random_state=0), 200_000, 5, "f1"),
    ("tall", RidgeCox(alpha=1.0), 1_000_000, 50, "f3"),
    ("tall", RidgeCox(), 1_000_000, 50, "f3"),
)


def fit(model, n_rows: int, n_columns: int, function: str) -> dict:
    before = peak_so_far()
    X, y = make_nonlinear_survival(n_rows, n_columns, function=function, random_state=0)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
    tried = np.size(model.cv_results_["alpha"]) if model.cv_results_ else 0
    return {"seconds": seconds, "penalties": tried, "start_mb": before}


def main() -> None:
    rows = []
    for case, model, n_rows, n_columns, function in tqdm(CASES):
        result, peak = peak_memory(fit, model, n_rows, n_columns, function)
        size = {"case": case, "model": repr(model), "rows": n_rows, "columns": n_columns}
        rows.append({**size, **result, "peak_mb": peak})
    save(pd.DataFrame(rows), "cox_scale")


if __name__ == "__main__":
    main()
