"""The peak memory of `compare` on a registry, with its default times and folds."""

import argparse
import time

import pandas as pd

from benchmarks.harness import peak_memory, save
from benchmarks.validation.growth import HORIZON, N_COLUMNS, simulate
from skinterp import NeuralDiscreteSurvival, RidgeCox, compare


def run(n_rows: int, max_epochs: int, baselines: bool) -> dict:
    X, y = simulate(n_rows)
    models = {"Cox": RidgeCox(), "Network": NeuralDiscreteSurvival(max_epochs=max_epochs)}
    start = time.process_time()
    result = compare(models, X, y, horizon=HORIZON, baselines=baselines, random_state=0)
    seconds = time.process_time() - start
    print(result)
    if result.failures:
        raise RuntimeError(result.failures)
    return {"models": ", ".join(result.scores.index), "cpu_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--max-epochs", type=int, default=NeuralDiscreteSurvival().max_epochs)
    parser.add_argument("--no-baselines", dest="baselines", action="store_false")
    options = parser.parse_args()
    row, peak = peak_memory(run, options.rows, options.max_epochs, options.baselines)
    sizes = {"rows": options.rows, "columns": N_COLUMNS, "max_epochs": options.max_epochs}
    save(table := pd.DataFrame([sizes | row | {"peak_mb": peak}]), "validation_million")
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
