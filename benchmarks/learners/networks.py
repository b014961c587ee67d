"""TorchSurvival beside our own trainer on METABRIC, and beside pycox on images."""

import warnings

import numpy as np
import pandas as pd
import torch
import torchtuples
from pycox.models import LogisticHazard
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from benchmarks.harness import save
from benchmarks.neural.protocol import PLAIN, TEST_SHARE, Split, brier, split
from benchmarks.neural.rivals import BestWeights, _as_curves
from skinterp import NeuralDiscreteSurvival, TorchSurvival, make_target

REPEATS, N_ANCHORS = 10, 10


def metabric(repeat: int, init: str = "random") -> dict[str, float]:
    data = split("metabric", repeat)
    shared = {"n_anchors": N_ANCHORS - 1, "anchors": "uniform", "random_state": repeat}
    models = {
        "ours": TorchSurvival(learning_rate=PLAIN["learning_rate"], **shared),
        "other": NeuralDiscreteSurvival(time_basis=None, **PLAIN | {"init": init}, **shared),
    }
    return {name: _score(model, data) for name, model in models.items()}


def metabric_null(repeat: int) -> dict[str, float]:
    return metabric(repeat, "null")


def convolution(n_outputs: int) -> nn.Module:
    """Return the network of the gallery's example."""
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(144, 32), nn.ReLU(), nn.Linear(32, n_outputs)),
    )


def digits(repeat: int) -> dict[str, float]:
    table, rng = load_digits(), np.random.default_rng(repeat)
    event = rng.exponential(5 * np.exp((4.5 - table.target) / 3))
    censoring = rng.uniform(0, 20, len(event))
    y = make_target(np.minimum(event, censoring), event <= censoring)
    images = (table.images[:, None] / 16).astype(np.float32)
    X, X_test, y, y_test = train_test_split(images, y, test_size=TEST_SHARE, random_state=repeat)
    times = np.linspace(*np.percentile(y_test["time"], [25, 75]), 100)
    data = Split(X, y, X_test, y_test, times)
    model = TorchSurvival(convolution, n_anchors=N_ANCHORS, random_state=repeat)
    return {"ours": _score(model, data), "other": _pycox(data, repeat, model.learning_rate)}


def _score(model, data: Split) -> float:
    return brier(data, model.fit(data.X_train, data.y_train).predict_survival_function(data.X_test))


def _pycox(data: Split, seed: int, rate: float) -> float:
    """Train with our module, rate, batches, validation share and patience; cuts include 0."""
    torch.manual_seed(seed)
    y = data.y_train
    with warnings.catch_warnings(action="ignore"):
        labels = LogisticHazard.label_transform(N_ANCHORS + 1, "quantiles")
        target = labels.fit_transform(y["time"].astype("float32"), y["event"].astype("float32"))
        parts = train_test_split(
            np.arange(len(y)), test_size=0.2, stratify=y["event"], random_state=seed
        )
        train, held = ((data.X_train[r], tuple(column[r] for column in target)) for r in parts)
        model = LogisticHazard(
            convolution(labels.out_features), torchtuples.optim.Adam(rate), "cpu"
        )
        model.fit(*train, 128, 300, [BestWeights()], False, val_data=held)
        return brier(data, _as_curves(labels.cuts, model.predict_surv(data.X_test)))


def main() -> None:
    torch.set_num_threads(1)
    rows = [
        {"data": run.__name__, "repeat": repeat} | run(repeat)
        for run in (metabric_null, metabric, digits)
        for repeat in range(REPEATS)
    ]
    save(pd.DataFrame(rows).round(4), "learners_networks")


if __name__ == "__main__":
    main()
