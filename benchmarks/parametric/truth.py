"""How far each family is from a simulated truth, at three times the follow-up."""

from itertools import product

import numpy as np
import pandas as pd

from benchmarks.harness import save
from skinterp import ParametricSurvival, make_target

N_ROWS, REPEATS, SHAPE = 5000, 30, 1.4
TRUTHS, FAMILIES = ("weibull", "loglogistic"), ("weibull", "loglogistic", "lognormal", "spline")


def one_cohort(truth: str, seed: int) -> list[dict]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, 2))
    risk, noise = np.exp(X @ [0.5, -0.3]), rng.exponential(size=N_ROWS)
    time = ((noise if truth == "weibull" else np.expm1(noise)) / risk) ** (1 / SHAPE)
    end = np.median(time)
    scaled = risk * (3 * end) ** SHAPE
    survival = np.exp(-scaled) if truth == "weibull" else 1 / (1 + scaled)
    rows = []
    for family in FAMILIES:
        model = ParametricSurvival(family).fit(X, make_target(time.clip(max=end), time <= end))
        error = np.abs(model.predict_survival_function(X).at(3 * end) - survival)
        rows.append({"truth": truth, "family": family, "mean": error.mean(), "worst": error.max()})
    return rows


def main() -> None:
    rows = [row for case in product(TRUTHS, range(REPEATS)) for row in one_cohort(*case)]
    save(pd.DataFrame(rows), "parametric_truth")


if __name__ == "__main__":
    main()
