"""One adapter per rival: from a split to survival curves for its test rows."""

import numpy as np
import torch
import torchtuples
from pycox import models
from sklearn.model_selection import train_test_split
from sksurv.ensemble import RandomSurvivalForest
from torch import nn

from benchmarks.neural.protocol import OTHER_COHORTS, Split, brier, memory, split
from skinterp import SurvivalCurves

PYCOX = {
    "deepsurv": models.CoxPH,
    "logistic_hazard": models.LogisticHazard,
    "mtlr": models.MTLR,
    "deephit": models.DeepHitSingle,
    "pc_hazard": models.PCHazard,
}
# Cuts include time 0. The paper's two best grids serve on its own cohorts; elsewhere times
# are skewed, and quantiles are fairer to pycox.
PAPER_GRIDS = ((5, "equidistant"), (10, "equidistant"))
OTHER_GRIDS = ((10, "quantiles"),)


class Pycox:
    """A pycox model on the paper's network, with its data converted ahead of training."""

    def __init__(self, name, X, y, *, n_cuts=10, scheme="equidistant", seed=0, rate=0.01):
        torch.manual_seed(seed)
        kind = PYCOX[name]
        target = (y["time"].astype("float32"), y["event"].astype("float32"))
        self.cuts, n_outputs = None, 1
        if name != "deepsurv":
            transform = kind.label_transform(n_cuts, scheme)
            target = transform.fit_transform(*target)
            self.cuts, n_outputs = transform.cuts, transform.out_features
        network = nn.Sequential(
            *(nn.Linear(X.shape[1], 32), nn.ReLU(), nn.Dropout(0.1)),
            *(nn.Linear(32, 32), nn.ReLU(), nn.Dropout(0.1)),
            nn.Linear(32, n_outputs),
        )
        options = {"alpha": 0.5, "sigma": 0.1} if name == "deephit" else {}
        self.model = kind(network, torchtuples.optim.Adam(rate), device="cpu", **options)
        parts = train_test_split(
            np.arange(len(y)), test_size=0.2, stratify=y["event"], random_state=seed
        )
        self.train, self.validation = (
            (X[rows].astype("float32"), tuple(column[rows] for column in target)) for rows in parts
        )

    def fit(self, epochs, callbacks=None):
        self.model.fit(*self.train, 128, epochs, callbacks, False, val_data=self.validation)
        return self

    def curves(self, X):
        if self.cuts is None:
            self.model.compute_baseline_hazards()
            frame = self.model.predict_surv_df(X.astype("float32"))
            return _as_curves(frame.index, frame.to_numpy().T)
        return _as_curves(self.cuts, self.model.predict_surv(X.astype("float32")))


class BestWeights(torchtuples.callbacks.Callback):
    """Early stopping as pycox's own, but without a checkpoint file in the working directory."""

    def __init__(self, patience=10):
        self.patience, self.best, self.waited = patience, np.inf, 0

    def on_epoch_end(self):
        loss = self.model.val_metrics.scores["loss"]["score"][-1]
        self.waited += 1
        if loss < self.best:
            self.best, self.waited = loss, 0
            self.state = {key: value.clone() for key, value in self.model.net.state_dict().items()}
        return self.waited >= self.patience

    def on_fit_end(self):
        self.model.net.load_state_dict(self.state)


def pycox(
    data: Split, seed: int, name: str, n_cuts: int, scheme: str, rate: float = 0.01
) -> SurvivalCurves:
    options = {"n_cuts": n_cuts, "scheme": scheme, "seed": seed, "rate": rate}
    model = Pycox(name, data.X_train, data.y_train, **options)
    return model.fit(300, [BestWeights()]).curves(data.X_test)


def forest(data: Split, seed: int) -> SurvivalCurves:
    """Grow 100 trees with leaves of 15, on times rounded up to at most 200 quantiles."""
    y = data.y_train.copy()
    grid = np.unique(np.quantile(y["time"], np.arange(1, 201) / 200, method="inverted_cdf"))
    y["time"] = grid[np.searchsorted(grid, y["time"])]
    model = RandomSurvivalForest(min_samples_leaf=15, random_state=seed).fit(data.X_train, y)
    values = model.predict_survival_function(data.X_test, return_array=True)
    return _as_curves(model.unique_times_, values)


@memory.cache
def score(cohort: str, repeat: int, rival, *arguments) -> float:
    data = split(cohort, repeat)
    return brier(data, rival(data, repeat, *arguments))


def scores(cohort: str, repeat: int) -> dict[str, float]:
    found = {
        "forest": score(cohort, repeat, forest),
        "pycox deepsurv": score(cohort, repeat, pycox, "deepsurv", 0, ""),
    }
    for n_cuts, scheme in OTHER_GRIDS if cohort in OTHER_COHORTS else PAPER_GRIDS:
        for name in ("logistic_hazard", "mtlr", "deephit"):
            found[f"pycox {name} {n_cuts}"] = score(cohort, repeat, pycox, name, n_cuts, scheme)
    return found


def _as_curves(times, values) -> SurvivalCurves:
    # Rounding in float32 can leave a curve a hair outside [0, 1], or rising.
    values = np.minimum.accumulate(np.clip(values.astype(float), 0, 1), axis=1)
    return SurvivalCurves(np.asarray(times, dtype=float), values)
