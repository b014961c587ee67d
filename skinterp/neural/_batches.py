"""Training rows on the device, served as one batch per member."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from skinterp._data._checks import Ints
from skinterp.neural._labels import Labels

Batch = tuple[Tensor, Labels]

# Many batches are gathered in one call, up to about this many values.
_BLOCK_VALUES = 1 << 20


class Table:
    """Inputs and labels by ascending time, followed by a filler row that has no weight."""

    def __init__(self, inputs: NDArray[np.float32], labels: Labels, device: torch.device) -> None:
        self.device = device
        self.filler = len(inputs)
        self.inputs = torch.from_numpy(inputs).to(device)
        self.interval = torch.from_numpy(np.append(labels.interval, labels.interval[-1])).to(device)
        self.weight = np.append(labels.weight / labels.weight.mean(), 0.0)
        columns = np.stack([np.append(labels.fraction, 1), np.append(labels.event, 0), self.weight])
        self.columns = torch.from_numpy(columns.astype(np.float32)).to(device)

    def batches(self, dealt: Ints) -> Iterator[Batch]:
        """Yield the batches of `dealt`, with weights that sum to 1 per batch on average."""
        n_batches, n_members, size = dealt.shape
        total = self.weight[dealt].sum(axis=(0, 2))
        scale = (n_batches / np.maximum(total, 1e-30)).astype(np.float32)
        share = torch.from_numpy(scale).to(self.device)[:, None, None]
        step = max(1, _BLOCK_VALUES // (n_members * size * (self.inputs.shape[1] + 5)))
        for start in range(0, n_batches, step):
            rows = torch.from_numpy(dealt[start : start + step].ravel()).to(self.device)
            shape = (-1, n_members, size, 1)
            inputs = self.inputs.index_select(0, rows.clamp(max=self.filler - 1))
            inputs = inputs.view(*shape[:3], self.inputs.shape[1])
            interval = self.interval.index_select(0, rows).view(shape)
            fraction, event, weight = self.columns.index_select(1, rows).view(3, *shape)
            labels = map(Labels, interval, fraction, event, weight * share)
            yield from zip(inputs, labels, strict=True)
