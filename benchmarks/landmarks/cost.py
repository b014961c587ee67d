"""Time and memory of make_landmarks on five million visits, against a tenth of them."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import peak_memory, save, time_side_by_side
from skinterp import make_landmarks, make_target

N_PATIENTS, N_VISITS, N_COLUMNS, LANDMARKS = 500_000, 10, 5, range(5)


def registry(n_patients: int, library: str, order: str) -> tuple:
    """Ten visits a patient, with five numbers of which a fifth are blank."""
    rng = np.random.default_rng(0)
    end = rng.uniform(0.5, 12, n_patients)
    share = np.sort(rng.random((n_patients, N_VISITS)), axis=1)
    share[:, 0] = 0
    rows = np.arange(n_patients * N_VISITS)
    rows = rng.permutation(rows) if order == "shuffled" else rows
    columns = {"id": rows // N_VISITS, "year": (share * end[:, None]).ravel()[rows]}
    for j in range(N_COLUMNS):
        values = rng.normal(size=len(rows))
        columns[f"x{j}"] = np.where(rng.random(len(rows)) < 0.2, np.nan, values)
    y = make_target(end, rng.random(n_patients) < 0.4, group=np.arange(n_patients))
    return {"pandas": pd.DataFrame, "polars": pl.DataFrame}[library](columns), y


def build(visits: object, y: object) -> int:
    options = {"landmarks": LANDMARKS, "window": 5, "history": True}
    return len(make_landmarks(visits, y, subject="id", time="year", **options)[1])


def build_whole(library: str, order: str) -> int:
    return build(*registry(N_PATIENTS, library, order))


def main() -> None:
    rows = []
    for library, order in product(["pandas", "polars"], ["by patient", "shuffled"]):
        sizes = {"tenth": N_PATIENTS // 10, "whole": N_PATIENTS}
        seconds = time_side_by_side(
            {size: partial(build, *registry(n, library, order)) for size, n in sizes.items()},
            repeats=5,
        )
        n_rows, megabytes = peak_memory(build_whole, library, order)
        rows.append(
            {"library": library, "order": order, **seconds, "rows": n_rows, "mb": megabytes}
        )
    save(pd.DataFrame(rows), "landmarks_cost")


if __name__ == "__main__":
    main()
