"""Time to fit: the forest beside scikit-survival's."""

from functools import partial

import pandas as pd
import torch
from sksurv.ensemble import RandomSurvivalForest

from benchmarks.accuracy.learners import LEAF
from benchmarks.harness import save, time_side_by_side
from benchmarks.neural.simulated import simulate
from skinterp import SurvivalForest

N_COLUMNS = 20
FOREST_ROWS = 10_000
THEIR_TREES = 4


def forests() -> dict[str, float]:
    """Their trees are grown one by one, so a few of them tell the time of a hundred."""
    X, y = simulate(FOREST_ROWS, N_COLUMNS)
    theirs = RandomSurvivalForest(THEIR_TREES, min_samples_leaf=LEAF, random_state=0)
    models = {"forest": SurvivalForest(random_state=0), "sksurv forest": theirs}
    seconds = time_side_by_side({k: partial(m.fit, X, y) for k, m in models.items()}, repeats=2)
    seconds["sksurv forest"] *= models["forest"].n_estimators / THEIR_TREES
    return seconds


def main() -> None:
    torch.set_num_threads(1)
    save(pd.DataFrame([forests()]).round(3), "accuracy_speed")


if __name__ == "__main__":
    main()
