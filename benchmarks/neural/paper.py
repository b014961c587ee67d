"""The networks, scores and tables of Archetti, Stranieri and Matteucci (2023).

``published.csv`` holds the figures of their Tables 3 to 14, which are under CC BY 4.0.
"""

from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.neural import rivals
from benchmarks.neural.protocol import PLAIN, censored_at_cuts, memory, split
from skinterp import DeepSurv, NeuralDiscreteSurvival, metrics

METHODS = ("step_bwd", "step_fwd", "linear", "pwe", "spline")
DISCRETE = ("deephit", "logistic_hazard", "mtlr")
# The paper counts time 0 as an anchor. DeepSurv has no choice of anchors, written as 0.
ANCHORS = (5, 10, 50, 100, 500, 1000)
NETWORKS = (("deepsurv", 0), *product(DISCRETE, ANCHORS))
CELL = ["cohort", "model", "anchors", "method", "metric"]
MODEL_NAMES = {
    "deepsurv": "DeepSurv",
    "deephit": "DeepHit",
    "logistic_hazard": "Logistic-Hazard",
    "mtlr": "N-MTLR",
}
METRIC_NAMES = {"ibs": "IBS", "auc": "AUC", "harrell": "concordance"}
# How far above the published cell the IBS at 5 and 10 anchors may lie.
MARGIN = 1.0
# The paper says 0.01; its authors' public code trains at this rate.
AUTHORS_RATE = 0.001


def plain_network(model: str, anchors: int, **changes):
    arguments = PLAIN | changes
    if model == "deepsurv":
        return DeepSurv(ties="breslow", **arguments)
    grid = {"n_anchors": anchors - 1, "anchors": "uniform", "time_basis": None}
    return NeuralDiscreteSurvival(model, ranking_weight=1.0, ranking_sigma=0.1, **grid, **arguments)


def as_described(data, seed: int, model: str, anchors: int):
    network = plain_network(model, anchors, random_state=seed)
    return network.fit(data.X_train, data.y_train).predict_survival_function(data.X_test)


def authors_conventions(data, seed: int, model: str, anchors: int):
    """Train at the authors' rate, with censorings rounded down and indicators left at 0 and 1."""
    network = plain_network(model, anchors, random_state=seed, learning_rate=AUTHORS_RATE)
    y = data.y_train
    if anchors:
        cuts = np.linspace(0, y["time"].max(), anchors)
        y = censored_at_cuts(y, cuts)
        network.set_params(anchors=cuts[1:])
    # No argument switches the scaling off. The numeric columns are standardised already.
    unscaled = np.zeros(data.X_train.shape[1]), np.ones(data.X_train.shape[1])
    with patch("skinterp.neural._ensemble.column_scaling", return_value=unscaled):
        return network.fit(data.X_train, y).predict_survival_function(data.X_test)


def pycox_itself(data, seed: int, model: str, anchors: int):
    return rivals.pycox(data, seed, model, anchors, "equidistant", AUTHORS_RATE)


def scores(data, curves) -> dict[str, float]:
    y, times, weights = data.y_test, data.times, {"y_train": data.y_train}
    survival = curves(times)
    hazard = -np.log(np.maximum(survival, 1e-300))
    # The AUC needs a sort per time, so it is read at every tenth.
    auc, _ = metrics.cumulative_dynamic_auc(y, hazard[:, 5::10], times[5::10], **weights)
    return {
        "ibs": metrics.integrated_brier_score(y, survival, times, **weights),
        "auc": auc.mean(),
        "harrell": metrics.concordance_index(y, hazard.sum(axis=1)),
        "uno": metrics.concordance_index_ipcw(y, hazard.sum(axis=1), **weights),
    }


@memory.cache
def one_fit(cohort: str, model: str, anchors: int, repeat: int, train) -> list[dict]:
    """Score the curves that `train` gives on one split."""
    data = split(cohort, repeat)
    curves = train(data, repeat, model, anchors)
    cell = {"cohort": cohort, "model": model, "anchors": anchors}
    return [
        cell | {"method": method, "metric": metric, "score": 100 * score}
        for method in METHODS
        for metric, score in scores(
            data, curves.with_method(method, extrapolation="to_zero")
        ).items()
    ]


def summarise(rows):
    cells = rows.groupby(CELL)["score"]
    return cells.agg(mean="mean", sd="std", repeats="size").round(3).reset_index()


def beside_published(ours: pd.DataFrame) -> pd.DataFrame:
    """Join our cells to the paper's, taking its concordance to be Harrell's."""
    published = pd.read_csv(Path(__file__).with_name("published.csv"))
    published.columns = ["cohort", "metric", "model", "anchors", "method", "paper", "paper_sd"]
    published = published.replace({"whas500": "whas461", "c_index": "harrell"})
    cells = published.fillna({"anchors": 0}).astype({"anchors": int}).merge(ours)
    cells["gap"] = cells["mean"] - cells["paper"]
    cells["differs"] = cells["gap"].abs() > cells["paper_sd"]
    bounded = cells.eval("metric == 'ibs' and method == 'linear' and anchors in (5, 10)")
    return cells.assign(bounded=bounded, too_high=bounded & (cells["gap"] > MARGIN))


def still_doubtful(study: pd.DataFrame, *controls: pd.DataFrame) -> pd.DataFrame:
    """Return the cells that miss the published figure, and that no control brings back to it."""
    cells = beside_published(study).query("differs or too_high").set_index(CELL)
    for control in controls:
        cells = cells.drop(
            beside_published(control).query("not (differs or too_high)").set_index(CELL).index,
            errors="ignore",
        )
    return cells.reset_index()
