"""The same fits on a GPU and on the CPU beside it."""

import pandas as pd
import torch

from benchmarks.harness import save
from benchmarks.neural.simulated import timed_fit
from skinterp import DeepSurv, NeuralDiscreteSurvival

# The CPU's time is that of the better of these.
CPU_THREADS = (4, 16)
# Model, rows, anchors, hidden units and epochs; None is the default early stopping.
CASES = (
    ("logistic_hazard", 2_000, 20, 32, None),
    ("logistic_hazard", 200_000, 20, 32, None),
    ("logistic_hazard", 200_000, 20, 32, 3),
    ("logistic_hazard", 200_000, 20, 256, 1),
    ("logistic_hazard", 200_000, 1000, 32, 1),
    ("deephit", 200_000, 1000, 32, 1),
    ("deepsurv", 200_000, 0, 32, 5),
)


def measure(name: str, rows: int, anchors: int, units: int, epochs: int | None) -> dict:
    row = {"model": name, "rows": rows, "anchors": anchors, "units": units, "epochs": epochs}
    model = DeepSurv() if name == "deepsurv" else NeuralDiscreteSurvival(name, n_anchors=anchors)
    model.set_params(hidden_layer_sizes=(units, units), random_state=0)
    if epochs:
        model.set_params(max_epochs=epochs, patience=epochs)
    for device, choices in (("cuda", CPU_THREADS[:1]), ("cpu", CPU_THREADS)):
        results = []
        for threads in choices:
            torch.set_num_threads(threads)
            result = timed_fit(model.set_params(device=device), rows)
            results.append(result | {"threads": threads, "epochs": model.n_epochs_})
        best = min(results, key=lambda result: result["seconds"])
        row |= {f"{device}_{key}": value for key, value in best.items()}
    print(row, flush=True)
    return row


def main() -> None:
    hardware = (
        f"{torch.cuda.get_device_name()} against {' or '.join(map(str, CPU_THREADS))} threads of "
        f"its host, whichever is faster, torch {torch.__version__}"
    )
    save(pd.DataFrame(measure(*case) for case in CASES).round(4), "neural_gpu", hardware=hardware)


if __name__ == "__main__":
    main()
