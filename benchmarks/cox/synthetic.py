"""The paper's first experiment: f1, f2 and f3, with 200 rows to train and 800 to test."""

from itertools import product

import pandas as pd
from tqdm import tqdm

from benchmarks.cox.problems import COMPONENTS, Split, sweep
from benchmarks.harness import save
from skinterp.datasets import make_nonlinear_survival
from skinterp.metrics import concordance_index

N_TRAIN = 200


def main() -> None:
    rows = []
    for function, run in tqdm(list(product(("f1", "f2", "f3"), range(10)))):
        X, y, risk = make_nonlinear_survival(function=function, return_risk=True, random_state=run)
        split = Split(X[:N_TRAIN], y[:N_TRAIN], X[N_TRAIN:], y[N_TRAIN:])
        ceiling = concordance_index(split.y_test, risk[N_TRAIN:])
        truth = {"model": "truth", "n_components": 0, "concordance": ceiling}
        scores = [truth, *sweep(split, COMPONENTS, seed=1000 + run)]
        rows += [{"data": function, "run": run, **score} for score in scores]
    save(pd.DataFrame(rows), "cox_synthetic")


if __name__ == "__main__":
    main()
