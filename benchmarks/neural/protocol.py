"""Splits and scores as in Archetti, Stranieri and Matteucci (2023) and their public code."""

import argparse
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tqdm import tqdm

from benchmarks.cohorts import load_cohort
from skinterp import SurvivalCurves, make_target
from skinterp.metrics import integrated_brier_score

PAPER_COHORTS = ("whas461", "gbsg2", "metabric", "tcga_brca")
CONTROL_COHORT = "whas461_undated"
OTHER_COHORTS = ("veterans", "pbc", "colon", "rott2", "nwtco", "flchain", "support2")
TEST_SHARE = 0.2
LOSSES = ("logistic_hazard", "mtlr", "deephit", "pc_hazard")
PLAIN = {
    "n_estimators": 1,
    "linear_path": False,
    "alpha": 0,
    "init": "random",
    "batch_size": 128,
    "hidden_layer_sizes": (32, 32),
    "dropout": 0.1,
    "learning_rate": 0.01,
    "patience": 10,
}

# A run that is stopped goes on where it was. After a change to the code, delete the folder.
memory = Memory(Path(__file__).parents[1] / ".cache", verbose=0)


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    times: np.ndarray


@lru_cache(maxsize=64)
def split(cohort: str, repeat: int) -> Split:
    """Hold out 20%, stratified on the event, less those outside the training range of times."""
    X, y = load_cohort(cohort)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=TEST_SHARE, stratify=y["event"], random_state=repeat
    )
    inside = (y_test["time"] > y_train["time"].min()) & (y_test["time"] < y_train["time"].max())
    X_test, y_test = X_test[inside], y_test[inside]
    numbers = list(X.select_dtypes("number"))
    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ).fit(X_train)
    times = np.linspace(*np.percentile(y_test["time"], [25, 75]), 1000)
    return Split(prepare.transform(X_train), y_train, prepare.transform(X_test), y_test, times)


def censored_at_cuts(y: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Round each censored time down to a cut, as pycox's labels do."""
    rounded = cuts[np.searchsorted(cuts, y["time"], side="right") - 1]
    return make_target(np.where(y["event"], y["time"], rounded), y["event"])


def brier(data: Split, curves: SurvivalCurves) -> float:
    """Return the integrated Brier score x 100, with linear interpolation."""
    linear = curves.with_method("linear")
    return 100 * integrated_brier_score(data.y_test, linear, data.times, y_train=data.y_train)


@memory.cache
def own_score(cohort: str, repeat: int, model) -> float:
    data = split(cohort, repeat)
    return brier(data, model.fit(data.X_train, data.y_train).predict_survival_function(data.X_test))


def run(
    job: Callable[..., list[dict]],
    cases: Iterable[tuple],
    description: str,
    *parents: argparse.ArgumentParser,
) -> pd.DataFrame:
    """Gather the rows that `job` returns for each case, as many at once as ``--jobs`` says."""
    parser = argparse.ArgumentParser(description=description, parents=parents)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes; -1 for all cores")
    cases = list(cases)
    parallel = Parallel(parser.parse_args().jobs, return_as="generator")
    results = parallel(delayed(job)(*case) for case in cases)
    return pd.DataFrame(row for rows in tqdm(results, total=len(cases)) for row in rows)
