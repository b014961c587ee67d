"""The data sets, folds and models that the Cox benchmarks share."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.cohorts import load_cohort
from skinterp import (
    RandomNonlinearProjection,
    RandomProjectionCox,
    RidgeCox,
    make_target,
    tabular_pipeline,
)
from skinterp.exceptions import DataQualityWarning
from skinterp.model_selection import SurvivalKFold

FLCHAIN = "flchain_circulatory"
DRAWS = ("uniform", "mixed")
COMPONENTS = (100, 200, 500, 1000, 2000, 5000)
N_FOLDS = 10


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def concordance(self, model) -> float:
        return model.fit(self.X_train, self.y_train).score(self.X_test, self.y_test)


def prepare(X_train, X_test=None) -> tuple[np.ndarray, np.ndarray]:
    """Impute, scale and encode as `tabular_pipeline` does, learning from the training rows."""
    with warnings.catch_warnings(action="ignore", category=DataQualityWarning):
        step = tabular_pipeline(RidgeCox())["prepare"]
        train = np.asarray(step.fit_transform(X_train))
        return train, train if X_test is None else np.asarray(step.transform(X_test))


def projected_flchain(n_components: int = 500) -> tuple[np.ndarray, np.ndarray]:
    """Return flchain with projections of the published draw."""
    X, y = load_cohort(FLCHAIN)
    projection = RandomNonlinearProjection(n_components, projection="uniform", random_state=0)
    return projection.fit_transform(prepare(X)[0]), y


def sparse_truth(n_rows: int, n_columns: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Simulate independent normal columns, of which the first ten have effects of ±0.5."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    time = rng.exponential(np.exp(-X[:, :10] @ np.resize([0.5, -0.5], 10)))
    end = rng.exponential(3, n_rows)
    return X, make_target(np.minimum(time, end), time <= end)


def cohort_splits(name: str, seed: int = 0) -> Iterator[Split]:
    X, y = load_cohort(name)
    for train, test in SurvivalKFold(N_FOLDS, shuffle=True, random_state=seed).split(X, y):
        X_train, X_test = prepare(X.iloc[train], X.iloc[test])
        yield Split(X_train, y[train], X_test, y[test])


def sweep(split: Split, components: tuple[int, ...], seed: int) -> Iterator[dict]:
    """Score tuned linear Cox, then both draws at each number of projections."""
    yield {"model": "linear", "n_components": 0, "concordance": split.concordance(RidgeCox())}
    for draw in DRAWS:
        for n_components in components:
            model = RandomProjectionCox(n_components, projection=draw, random_state=seed)
            score = split.concordance(model)
            yield {"model": draw, "n_components": n_components, "concordance": score}
