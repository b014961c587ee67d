"""Time and memory of one epoch, up to a million rows x 50 columns with 1,000 anchors."""

import pandas as pd
import torch

from benchmarks.harness import peak_memory, save
from benchmarks.neural.simulated import timed_fit
from skinterp import NeuralDiscreteSurvival

# Loss, members and rows. DeepHit is here for its ranking term, with one member to save time.
CASES = (
    *(("logistic_hazard", 10, rows) for rows in (62_500, 250_000, 1_000_000)),
    *(("deephit", 1, rows) for rows in (250_000, 1_000_000)),
)


def one_epoch(loss: str, members: int, rows: int) -> dict[str, float]:
    torch.set_num_threads(1)
    model = NeuralDiscreteSurvival(
        loss, n_anchors=1000, n_estimators=members, max_epochs=1, random_state=0
    )
    return timed_fit(model, rows)


def main() -> None:
    results = []
    for loss, members, rows in CASES:
        result, peak = peak_memory(one_epoch, loss, members, rows)
        results.append({"loss": loss, "members": members, "rows": rows, "peak_mb": peak} | result)
    save(pd.DataFrame(results).round(3), "neural_scale")


if __name__ == "__main__":
    main()
