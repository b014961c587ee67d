"""Time per epoch on METABRIC beside pycox: the same network, batches and single thread."""

import warnings
from functools import partial

import pandas as pd
import torch

from benchmarks.harness import save, time_side_by_side
from benchmarks.neural.paper import plain_network
from benchmarks.neural.protocol import LOSSES, split
from benchmarks.neural.rivals import Pycox

EPOCHS = 20


def ours(data, loss: str, anchors: int, members: int):
    """Time all of `fit`, validation included; no member may stop early."""
    # The paper counts time 0 as an anchor, and these counts do not.
    model = plain_network(
        loss, anchors + 1, n_estimators=members, max_epochs=EPOCHS, patience=EPOCHS, random_state=0
    )
    return partial(model.fit, data.X_train, data.y_train)


def theirs(data, loss: str, anchors: int):
    """Time only the training loop of a network with as many outputs."""
    with warnings.catch_warnings(action="ignore"):
        return partial(Pycox(loss, data.X_train, data.y_train, n_cuts=anchors).fit, EPOCHS)


def measure(loss: str, anchors: int) -> dict:
    data = split("metabric", 0)
    work = {
        "pycox": theirs(data, loss, anchors),
        "one": ours(data, loss, anchors, 1),
        "ten": ours(data, loss, anchors, 10),
    }
    seconds = time_side_by_side(work)
    epoch = {f"{label}_ms": 1000 * value / EPOCHS for label, value in seconds.items()}
    return {"loss": loss, "anchors": anchors} | epoch


def main() -> None:
    torch.set_num_threads(1)
    cases = [(loss, anchors) for anchors in (10, 100, 1000) for loss in LOSSES]
    rows = [measure(*case) for case in [("deepsurv", 0), *cases]]
    save(pd.DataFrame(rows).round(2), "neural_speed")


if __name__ == "__main__":
    main()
