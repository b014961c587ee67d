"""Peak memory of fits to (start, stop] rows and to sparse codes, each in a process of its own."""

import time

import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.cox.registries import claims, visits
from benchmarks.harness import peak_memory, save
from skinterp import RandomProjectionCox, RidgeCox

DATA = {"(start, stop] rows": (visits, 1_000_000), "sparse codes, 0.1% filled": (claims, 200_000)}
VISITS, CLAIMS = DATA
CASES = (
    (VISITS, RidgeCox(0)),
    (VISITS, RidgeCox()),
    (CLAIMS, RidgeCox()),
    (CLAIMS, RandomProjectionCox(random_state=0)),
)


def fit(data: str, model) -> dict:
    simulate, n_rows = DATA[data]
    X, y = simulate(n_rows)
    with threadpool_limits(1):
        start = time.process_time()
        model.fit(X, y).predict(X)
    return {"rows": n_rows, "columns": X.shape[1], "seconds": time.process_time() - start}


def main() -> None:
    rows = []
    for data, model in tqdm(CASES):
        result, peak = peak_memory(fit, data, model)
        rows.append({"data": data, "model": repr(model), **result, "peak_mb": peak})
    save(pd.DataFrame(rows), "cox_registry_memory")


if __name__ == "__main__":
    main()
