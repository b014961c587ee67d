"""The same fits on a GPU and on the CPU beside it."""

import pandas as pd
import torch

from benchmarks.harness import save
from benchmarks.neural.simulated import timed_fit
from skinterp import DeepSurv, NeuralDiscreteSurvival

CPU_THREADS = 4
# Model, rows, anchors, hidden units and epochs.
CASES = (
    ("logistic_hazard", 2_000, 20, 32, 30),
    ("logistic_hazard", 200_000, 20, 32, 3),
    ("logistic_hazard", 200_000, 20, 256, 1),
    ("logistic_hazard", 200_000, 1000, 32, 1),
    ("deephit", 200_000, 1000, 32, 1),
    ("deepsurv", 200_000, 0, 32, 5),
)


def measure(name: str, rows: int, anchors: int, units: int, epochs: int) -> dict:
    row = {"model": name, "rows": rows, "anchors": anchors, "units": units, "epochs": epochs}
    model = DeepSurv() if name == "deepsurv" else NeuralDiscreteSurvival(name, n_anchors=anchors)
    model.set_params(
        hidden_layer_sizes=(units, units), max_epochs=epochs, patience=epochs, random_state=0
    )
    for device in ("cuda", "cpu"):
        result = timed_fit(model.set_params(device=device), rows)
        row |= {f"{device}_{key}": value for key, value in result.items()}
    print(row, flush=True)
    return row


def main() -> None:
    torch.set_num_threads(CPU_THREADS)
    hardware = (
        f"{torch.cuda.get_device_name()} against {CPU_THREADS} threads of its host, "
        f"torch {torch.__version__}"
    )
    save(pd.DataFrame(measure(*case) for case in CASES).round(4), "neural_gpu", hardware=hardware)


if __name__ == "__main__":
    main()
