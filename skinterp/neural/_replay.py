"""Passes over the batches on a GPU, with one step recorded as a CUDA graph and replayed.

A step of a small network is about eighty kernels, each of which takes longer to launch than to
run. A graph launches them all at once, but fixes every address and every Python number. So all
that changes from step to step is read from tensors, at a position that the step itself advances.
The arithmetic and the random draws are those of the plain loop. For the gain, see
``docs/benchmarks/neural.md``.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skinterp._utils._arguments import Floats, Ints
from skinterp.neural._batches import Table
from skinterp.neural._network import Dropout

# torch records one graph at a time in a process.
_RECORDING = threading.Lock()


@cache
def _side_stream(device: torch.device) -> Any:
    """Return the stream to record on: the default one cannot be, and each new one takes memory."""
    return torch.cuda.Stream(device)


def release(passes: dict[Any, "ReplayedPass"]) -> None:
    """Drop recorded passes, whose memory torch would otherwise keep and never use again."""
    if passes:
        with _RECORDING:
            passes.clear()
            torch.cuda.empty_cache()


class ReplayedPass:
    """Sums `loss_of` over batches of one shape. `dropout` is what it draws `n_masks` masks from."""

    def __init__(
        self,
        table: Table,
        loss_of: Callable[[Tensor, Any], Tensor],
        shape: tuple[int, ...],
        dropout: Dropout | None,
        n_masks: int,
    ) -> None:
        self.table, self.loss_of, self.dropout = table, loss_of, dropout
        device = table.device
        self.batches = torch.empty(shape, dtype=torch.int64, device=device)
        self.starts = self.batches.new_empty(shape[0], n_masks, 1)
        self.position = self.batches.new_zeros(1)
        self.share = torch.empty(shape[1], 1, 1, dtype=torch.float32, device=device)
        self.total = torch.zeros(shape[1], dtype=torch.float64, device=device)
        self.graph: Any = None

    def mean_loss(self, batches: Ints) -> Floats:
        """Take a step for each batch, and return each member's mean loss."""
        self.batches.copy_(torch.from_numpy(batches))
        self.share.copy_(self.table.shares(self.batches))
        if self.dropout is not None:
            starts = self.dropout.rng.random(self.starts.shape) * self.dropout.slack
            self.starts.copy_(torch.from_numpy(starts.astype(np.int64)))
        self.position.zero_()
        self.total.zero_()
        n_left = len(batches)
        with torch.cuda.device(self.table.device):
            if self.graph is None:
                with _RECORDING:
                    self._record()
                n_left -= 1
            for _ in range(n_left):
                self.graph.replay()
        return self.total.cpu().numpy() / len(batches)

    def _record(self) -> None:
        """Take the first step, which lets the libraries set themselves up, and record the next."""
        stream, self.graph = _side_stream(self.table.device), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step()
            self.graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._step()
            finally:
                self.graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)

    def _step(self) -> None:
        if self.dropout is not None:
            self.dropout.starts = list(self.starts.index_select(0, self.position)[0])
        (batch,) = self.table.gather(self.batches.index_select(0, self.position), self.share)
        self.total.add_(self.loss_of(*batch))
        self.position.add_(1)
