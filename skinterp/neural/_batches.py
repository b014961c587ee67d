"""Training rows on the device, served as one batch per member."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from skinterp._utils._arguments import Ints
from skinterp._utils._blocks import row_blocks
from skinterp.neural._labels import map_columns

Batch = tuple[Tensor, Any]


class Table:
    """Inputs and labels in the order of time, then padding: the last row without its weight.

    The labels are a named tuple of columns, one of which is ``weight``.
    """

    def __init__(self, inputs: NDArray[np.float32], labels: Any, device: torch.device) -> None:
        self.device = device
        self.padding = len(inputs)
        self.inputs = torch.from_numpy(inputs).to(device)
        weight = np.append(labels.weight / labels.weight.mean(), 0.0)
        filled = map_columns(lambda column: np.append(column, column[-1]), labels)
        self.labels = map_columns(self._to_device, filled._replace(weight=weight))
        self.weight = torch.from_numpy(weight).to(device)

    def load(self, batches: Ints) -> Iterator[Batch]:
        """Yield the rows of `batches`, of shape (n_batches, n_members, size)."""
        rows = self._to_device(batches)
        share = self.shares(rows)
        for some in row_blocks(len(rows), rows[0].numel() * self.inputs.shape[1]):
            yield from self.gather(rows[some], share)

    def shares(self, batches: Tensor) -> Tensor:
        """Return each member's factor on the weights, by which a batch sums to 1 on average."""
        total = self.weight.take(batches).sum((0, 2)).clamp_(min=1e-30)
        return (len(batches) / total).float()[:, None, None]

    def gather(self, batches: Tensor, share: Tensor) -> Iterator[Batch]:
        """Copy some batches out in one call per column."""
        rows = batches.ravel()
        inputs = self.inputs.index_select(0, rows.clamp(max=self.padding - 1))
        labels = map_columns(lambda c: c.index_select(0, rows).view(*batches.shape, 1), self.labels)
        labels.weight.mul_(share)
        columns = (repeat(None) if column is None else column for column in labels)
        return zip(inputs.view(*batches.shape, -1), map(type(labels), *columns), strict=True)

    def _to_device(self, values: NDArray[Any]) -> Tensor:
        single = values.astype(np.float32) if values.dtype.kind == "f" else values
        return torch.from_numpy(np.ascontiguousarray(single)).to(self.device)
