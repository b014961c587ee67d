"""Many small networks as one batched product, with the backward pass written out."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skinterp.neural._weights import Weights


class Dropout:
    """Masks cut at random places from one long draw.

    Drawing every mask afresh would cost more than the layers themselves. Rows are shuffled
    and the cut moves, so each row still meets a fresh mask.
    """

    def __init__(
        self, rate: float, largest: int, rng: np.random.Generator, device: torch.device
    ) -> None:
        self.rng = rng
        # A recorded step cannot draw, so it is handed the places of its cuts on the device.
        self.starts: list[Tensor] = []
        self.slack = max(largest, 1 << 14)
        kept = rng.random(largest + self.slack, dtype=np.float32) >= rate
        self.pool = torch.from_numpy(kept * np.float32(1 / (1 - rate))).to(device)

    def mask(self, hidden: Tensor) -> Tensor:
        """Return a mask for a contiguous tensor: 0 where dropped, and 1 on average."""
        if self.starts:
            return self.pool.unfold(0, hidden.numel(), 1)[self.starts.pop(0)].view_as(hidden)
        start = int(self.rng.random() * self.slack)
        return self.pool.as_strided(hidden.shape, hidden.stride(), start)


class BufferLayout:
    """Where each array of an ensemble lies in one flat buffer.

    The arrays are the layers' matrices, the linear path if any, then the intercepts. With all
    of them in one buffer, the optimiser makes a few calls per step, not a few per array.
    """

    def __init__(self, weights: Weights) -> None:
        self.n_layers = len(weights.coefs)
        self.has_linear = weights.linear is not None
        self.n_matrices = self.n_layers + self.has_linear
        self.shapes = [array.shape[1:] for array in self.arrays(weights)]
        self.sizes = [math.prod(shape) for shape in self.shapes]

    @staticmethod
    def arrays(weights: Weights) -> list[np.ndarray]:
        """List the arrays in the order of the buffer."""
        linear = [] if weights.linear is None else [weights.linear]
        return [*weights.coefs, *linear, *weights.intercepts]

    def weights(self, arrays: list[np.ndarray]) -> Weights:
        """Undo `arrays`."""
        linear = arrays[self.n_layers] if self.has_linear else None
        return Weights(arrays[: self.n_layers], arrays[self.n_matrices :], linear)

    def views(self, flat: Tensor) -> list[Tensor]:
        """Return the arrays, of shape (n_members, n_inputs, n_units), as views of `flat`."""
        n_members = len(flat) // sum(self.sizes)
        parts = flat.split_with_sizes([n_members * size for size in self.sizes])
        return [part.view(-1, *shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def select(self, flat: Tensor, members: Tensor) -> Tensor:
        """Return the buffer of some of the members."""
        return flatten([view[members] for view in self.views(flat)])


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """Copy tensors into one buffer."""
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


class Objective(ABC):
    """What the trainer minimises."""

    @abstractmethod
    def loss_gradient(self, outputs: Tensor, labels: Any) -> tuple[Tensor, Tensor]:
        """Return each member's weighted sum of losses, and its gradient in `outputs`."""

    def evaluate(
        self,
        networks: "Networks",
        inputs: Tensor,
        labels: Any,
        dropout: Dropout | None,
        *,
        learn: bool,
    ) -> Tensor:
        """Return each member's weighted sum of losses; to `learn`, fill ``networks.gradient``."""
        loss, slope = self.loss_gradient(networks.forward(inputs, dropout), labels)
        if learn:
            networks.backward(slope)
        return loss


class Networks:
    """ReLU networks whose weights are the buffer `flat`, and whose gradient is `gradient`."""

    def __init__(self, layout: BufferLayout, flat: Tensor) -> None:
        self.layout = layout
        self.flat = flat
        self.gradient = torch.zeros_like(flat)
        self.arrays = layout.views(flat)
        self.slopes = layout.views(self.gradient)
        self.transposed = [matrix.mT for matrix in self.arrays[: layout.n_layers]]
        self.inputs: list[Tensor] = []
        self.gates: list[Tensor] = []

    def forward(self, inputs: Tensor, dropout: Dropout | None = None) -> Tensor:
        """Map (n_members, n_rows, n_features) to outputs, keeping what `backward` needs."""
        layout, arrays = self.layout, self.arrays
        hidden = self._hidden(inputs, dropout)
        outputs = torch.baddbmm(arrays[-1], hidden, arrays[layout.n_layers - 1])
        return outputs.baddbmm_(inputs, arrays[layout.n_layers]) if layout.has_linear else outputs

    def backward(self, slope: Tensor) -> None:
        """Fill `gradient`, given the gradient in the outputs of the last forward pass."""
        if self.layout.has_linear:
            torch.bmm(self.inputs[0].mT, slope, out=self.slopes[self.layout.n_layers])
        self._backward_from(self.layout.n_layers - 1, slope)

    def factors(self, inputs: Tensor, dropout: Dropout | None = None) -> tuple[Tensor, Tensor]:
        """Return new features and a new matrix, whose product is what `forward` gives.

        The last feature is 1.
        """
        hidden = self._hidden(inputs, dropout)
        features = [hidden, *[inputs] * self.layout.has_linear, torch.ones_like(hidden[..., :1])]
        return torch.cat(features, 2), torch.cat(self._last(self.arrays), 1)

    def backward_factors(self, feature_slope: Tensor, matrix_slope: Tensor) -> None:
        """Fill `gradient`, given the gradients in the last `factors`."""
        last = self._last(self.slopes)
        heights = [slope.shape[1] for slope in last]
        for slope, found in zip(last, matrix_slope.split_with_sizes(heights, 1), strict=True):
            slope.copy_(found)
        if self.gates:
            slope = self.gates[-1].mul_(feature_slope[..., : heights[0]])
            self._backward_from(self.layout.n_layers - 2, slope)

    def _last(self, arrays: list[Tensor]) -> list[Tensor]:
        return [*arrays[self.layout.n_layers - 1 : self.layout.n_matrices], arrays[-1]]

    def _hidden(self, inputs: Tensor, dropout: Dropout | None) -> Tensor:
        layout, arrays = self.layout, self.arrays
        self.inputs, self.gates, hidden = [inputs], [], inputs
        for layer in range(layout.n_layers - 1):
            hidden = torch.baddbmm(arrays[layout.n_matrices + layer], hidden, arrays[layer])
            gate = hidden.relu_().sign()
            if dropout is not None:
                hidden.mul_(gate.mul_(dropout.mask(hidden)))
            self.inputs.append(hidden)
            self.gates.append(gate)
        return hidden

    def _backward_from(self, last: int, slope: Tensor) -> None:
        for layer in range(last, -1, -1):
            torch.bmm(self.inputs[layer].mT, slope, out=self.slopes[layer])
            torch.sum(slope, 1, keepdim=True, out=self.slopes[self.layout.n_matrices + layer])
            if layer:
                slope = torch.bmm(slope, self.transposed[layer]).mul_(self.gates[layer - 1])
