"""Peak memory of a process that fits the forest to a registry, and predicts all its rows."""

import pandas as pd

from benchmarks.harness import peak_memory, save
from benchmarks.neural.simulated import simulate
from skinterp import SurvivalForest

N_ROWS, N_COLUMNS = 100_000, 20


def fit_and_predict() -> None:
    X, y = simulate(N_ROWS, N_COLUMNS)
    SurvivalForest(random_state=0).fit(X, y).predict_survival_function(X, times=[0.5, 1, 2])


def main() -> None:
    peak = peak_memory(fit_and_predict)[1]
    row = {"rows": N_ROWS, "columns": N_COLUMNS, "peak_mb": round(peak)}
    save(pd.DataFrame([row]), "accuracy_memory")


if __name__ == "__main__":
    main()
