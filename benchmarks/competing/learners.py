"""One adapter per learner. It fits, and returns what gives incidences: (causes, rows, times)."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
import torchtuples
from hazardous import SurvivalBoost
from pycox.models import DeepHit, DeepHitSingle
from sklearn.model_selection import train_test_split
from torch import nn

from benchmarks.neural.rivals import BestWeights
from skinterp import (
    CauseSpecific,
    InterpolatedSurvival,
    NeuralDiscreteSurvival,
    RidgeCox,
    SurvivalCurves,
)

Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]
N_CUTS = 10


def causes_of(y: np.ndarray) -> list[str]:
    return [name.removeprefix("cause:") for name in y.dtype.names if name.startswith("cause:")]


def _codes(y: np.ndarray) -> np.ndarray:
    """Return 0 for a censored row, else the position of its cause, from 1."""
    return sum(k * y[f"cause:{name}"] for k, name in enumerate(causes_of(y), 1))


def _incidences(curves: SurvivalCurves, times: np.ndarray) -> np.ndarray:
    return np.array([curves.incidence(times, cause) for cause in curves.causes])


def network(X: np.ndarray, y: np.ndarray, seed: int) -> Predict:
    model = InterpolatedSurvival(NeuralDiscreteSurvival(), random_state=seed).fit(X, y)
    return lambda rows, times: _incidences(model.predict_survival_function(rows), times)


def cox(X: np.ndarray, y: np.ndarray, _seed: int) -> Predict:
    model = CauseSpecific(RidgeCox(ties="efron")).fit(X, y)
    return lambda rows, times: _incidences(model.predict_survival_function(rows), times)


def survival_boost(X: np.ndarray, y: np.ndarray, seed: int) -> Predict:
    outcome = pd.DataFrame({"event": _codes(y), "duration": y["time"]})
    model = SurvivalBoost(show_progressbar=False, random_state=seed).fit(X, outcome)
    return lambda rows, times: model.predict_cumulative_incidence(rows, times).swapaxes(0, 1)[1:]


def deephit(X: np.ndarray, y: np.ndarray, seed: int) -> Predict:
    """Train pycox's DeepHit with the network and settings of the single-event benchmark."""
    torch.manual_seed(seed)
    codes, causes = _codes(y), causes_of(y)
    transform = DeepHitSingle.label_transform(N_CUTS, "quantiles")
    interval, seen = transform.fit_transform(y["time"].astype(float), y["event"].astype(float))
    target, cuts = (interval, (codes * seen).astype("int64")), transform.cuts
    layers = nn.Sequential(
        *(nn.Linear(X.shape[1], 32), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(32, 32), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(32, len(causes) * len(cuts)), nn.Unflatten(1, (len(causes), len(cuts)))),
    )
    model = DeepHit(layers, torchtuples.optim.Adam(0.01), device="cpu", alpha=0.5, sigma=0.1)
    parts = train_test_split(np.arange(len(y)), test_size=0.2, stratify=codes, random_state=seed)
    train, held = ((X[p].astype("float32"), tuple(column[p] for column in target)) for p in parts)
    model.fit(*train, 128, 300, [BestWeights()], False, val_data=held)

    def predict(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        at_cuts = model.predict_cif(rows.astype("float32")).astype(float)
        lines = np.array([np.interp(times, cuts, unit) for unit in np.eye(len(cuts))])
        return (at_cuts.swapaxes(1, 2) @ lines).clip(0, 1)

    return predict


LEARNERS = {"network": network, "cox": cox, "survivalboost": survival_boost, "deephit": deephit}
