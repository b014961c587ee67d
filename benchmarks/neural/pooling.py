"""What pooling the intervals gains for the softmax losses, at 1,000 anchors on METABRIC."""

from functools import partial
from unittest.mock import patch

import pandas as pd
import torch

from benchmarks.harness import save, time_side_by_side
from benchmarks.neural.paper import plain_network
from benchmarks.neural.protocol import split
from skinterp import NeuralDiscreteSurvival


def fit(model, fewest_pooled: float) -> None:
    data = split("metabric", 0)
    with patch("skinterp.neural._wide._MANY_ANCHORS", fewest_pooled):
        model.set_params(n_estimators=10, max_epochs=2, random_state=0)
        model.fit(data.X_train, data.y_train)


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for loss in ("mtlr", "deephit"):
        default = NeuralDiscreteSurvival(loss, n_anchors=1000, anchors="uniform")
        for name, model in {"default": default, "paper": plain_network(loss, 1001)}.items():
            work = {"pooled": partial(fit, model, 0), "plain": partial(fit, model, float("inf"))}
            rows.append({"loss": loss, "network": name} | time_side_by_side(work))
    save(pd.DataFrame(rows).round(4), "neural_pooling")


if __name__ == "__main__":
    main()
