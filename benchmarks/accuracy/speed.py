"""Time to fit: the forest beside scikit-survival's, and the stack beside the network."""

from functools import partial

import pandas as pd
import torch
from sksurv.ensemble import RandomSurvivalForest

from benchmarks.accuracy.learners import LEAF
from benchmarks.harness import save, time_side_by_side
from benchmarks.neural.simulated import simulate
from skinterp import NeuralDiscreteSurvival, StackedSurvival, SurvivalForest

N_COLUMNS = 20
FOREST_ROWS, STACK_ROWS = 10_000, 2000
THEIR_TREES = 4


def forests() -> dict[str, float]:
    """Their trees are grown one by one, so a few of them tell the time of a hundred."""
    X, y = simulate(FOREST_ROWS, N_COLUMNS)
    theirs = RandomSurvivalForest(THEIR_TREES, min_samples_leaf=LEAF, random_state=0)
    models = {"forest": SurvivalForest(random_state=0), "sksurv forest": theirs}
    seconds = time_side_by_side({k: partial(m.fit, X, y) for k, m in models.items()}, repeats=2)
    seconds["sksurv forest"] *= models["forest"].n_estimators / THEIR_TREES
    return seconds


def stack() -> dict[str, float]:
    X, y = simulate(STACK_ROWS, N_COLUMNS)
    models = {
        "network": NeuralDiscreteSurvival(random_state=0),
        "stack": StackedSurvival(random_state=0),
    }
    return time_side_by_side({name: partial(model.fit, X, y) for name, model in models.items()})


def main() -> None:
    torch.set_num_threads(1)
    save(pd.DataFrame([forests() | stack()]).round(3), "accuracy_speed")


if __name__ == "__main__":
    main()
