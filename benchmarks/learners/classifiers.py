"""How far the curves of each classifier lie from a simulated truth."""

import time
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import save
from skinterp import ClassifierSurvival, KaplanMeier, RidgeCox, make_target, tabular_pipeline

N_COLUMNS, N_NEW = 10, 4000


def _interactions(X, strength: float):
    return 0.5 * X[:, 0] + strength * (X[:, 1] * X[:, 2] + np.sign(X[:, 3]) * X[:, 4])


TRUTHS = {
    "linear": lambda X: 0.7 * X[:, 0] - 0.5 * X[:, 1] + 0.3 * X[:, 2],
    "interactions": partial(_interactions, strength=0.45),
    "strong interactions": partial(_interactions, strength=0.7),
}
LIGHTGBM = {"n_estimators": 300, "num_leaves": 8, "reg_lambda": 10, "verbose": -1, "n_jobs": 1}
MODELS = {
    "logistic regression": lambda: ClassifierSurvival(LogisticRegression()),
    "the default": lambda: ClassifierSurvival(random_state=0),
    "LightGBM": lambda: ClassifierSurvival(LGBMClassifier(**LIGHTGBM), random_state=0),
    "spline Cox": lambda: tabular_pipeline(RidgeCox(1.0), splines=True),
}
ROWS = 20_000


def simulate(truth: str, n_rows: int, rng):
    """Draw Weibull times of shape 1.3, of which about 40% are censored."""
    X = rng.normal(size=(n_rows, N_COLUMNS))
    risk = np.exp(TRUTHS[truth](X))
    event, censoring = (rng.exponential(1 / risk)) ** (1 / 1.3), rng.uniform(0, 2.5, n_rows)
    return X, make_target(np.minimum(event, censoring), event <= censoring), risk


def measure(truth: str, name: str) -> dict:
    rng = np.random.default_rng(0)
    (X, y, _), (new, _, risk) = simulate(truth, ROWS, rng), simulate(truth, N_NEW, rng)
    times = np.linspace(*np.percentile(y["time"][y["event"]], [10, 90]), 50)
    start = time.process_time()
    model = MODELS[name]().fit(X, y)
    seconds = time.process_time() - start
    error = model.predict_survival_function(new, times=times) - np.exp(-np.outer(risk, times**1.3))
    mean = model.predict_survival_function(X, times=times).mean(axis=0)
    gap = np.abs(mean - KaplanMeier().fit(X, y).predict_survival_function(X[:1], times=times))
    scores = {"error": np.abs(error).mean(), "mean gap": gap.mean(), "largest gap": gap.max()}
    return {"truth": truth, "model": name} | scores | {"seconds": seconds}


def main() -> None:
    rows = [measure(truth, name) for truth in TRUTHS for name in MODELS]
    save(pd.DataFrame(rows).round(4), "learners_classifiers")


if __name__ == "__main__":
    main()
