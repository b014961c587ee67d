"""Time to fit the stack, beside the network."""

from functools import partial

import pandas as pd
import torch

from benchmarks.harness import save, time_side_by_side
from benchmarks.neural.simulated import simulate
from skinterp import NeuralDiscreteSurvival, StackedSurvival

ROWS, N_COLUMNS = 2000, 20


def main() -> None:
    torch.set_num_threads(1)
    X, y = simulate(ROWS, N_COLUMNS)
    models = {"network": NeuralDiscreteSurvival, "stack": StackedSurvival}
    work = {name: partial(make(random_state=0).fit, X, y) for name, make in models.items()}
    save(pd.DataFrame([time_side_by_side(work)]).round(3), "accuracy_stack_speed")


if __name__ == "__main__":
    main()
