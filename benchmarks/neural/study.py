"""The study of Archetti, Stranieri and Matteucci (2023), with its plain network."""

from itertools import product

import numpy as np

from benchmarks.harness import save
from benchmarks.neural.protocol import PAPER_COHORTS, PLAIN, memory, run, split
from skinterp import DeepSurv, NeuralDiscreteSurvival, metrics

METHODS = ("step_bwd", "step_fwd", "linear", "pwe", "spline")
DISCRETE = ("deephit", "logistic_hazard", "mtlr")
# The paper counts time 0 as an anchor. DeepSurv has no choice of anchors, written as 0.
ANCHORS = (5, 10, 50, 100, 500, 1000)
NETWORKS = (("deepsurv", 0), *product(DISCRETE, ANCHORS))
REPEATS = 30


def plain_network(model: str, anchors: int, **changes):
    arguments = PLAIN | changes
    if model == "deepsurv":
        return DeepSurv(**arguments)
    grid = {"n_anchors": anchors - 1, "anchors": "uniform", "time_basis": None}
    return NeuralDiscreteSurvival(model, ranking_weight=1.0, ranking_sigma=0.1, **grid, **arguments)


def scores(data, curves) -> dict[str, float]:
    y, times, weights = data.y_test, data.times, {"y_train": data.y_train}
    survival = curves(times)
    hazard = -np.log(np.maximum(survival, 1e-300))
    return {
        "ibs": metrics.integrated_brier_score(y, survival, times, **weights),
        "auc": metrics.cumulative_dynamic_auc(y, hazard, times, **weights)[0].mean(),
        "harrell": metrics.concordance_index(y, hazard.sum(axis=1)),
        "uno": metrics.concordance_index_ipcw(y, hazard.sum(axis=1), **weights),
    }


@memory.cache
def one_fit(cohort: str, model: str, anchors: int, repeat: int, changes: dict) -> list[dict]:
    data = split(cohort, repeat)
    network = plain_network(model, anchors, random_state=repeat, **changes)
    curves = network.fit(data.X_train, data.y_train).predict_survival_function(data.X_test)
    cell = {"cohort": cohort, "model": model, "anchors": anchors}
    return [
        cell | {"method": method, "metric": metric, "score": 100 * score}
        for method in METHODS
        for metric, score in scores(
            data, curves.with_method(method, extrapolation="to_zero")
        ).items()
    ]


def summarise(rows):
    cells = rows.groupby(["cohort", "model", "anchors", "method", "metric"])["score"]
    return cells.agg(mean="mean", sd="std", repeats="size").round(3).reset_index()


def main() -> None:
    grid = product(range(REPEATS), PAPER_COHORTS, NETWORKS)
    cases = [(cohort, *network, repeat, {}) for repeat, cohort, network in grid]
    save(summarise(run(one_fit, cases, __doc__)), "neural_study")


if __name__ == "__main__":
    main()
