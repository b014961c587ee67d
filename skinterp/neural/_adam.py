"""Adam on one flat buffer, with an L2 penalty on the matrices.

A step is ``-rate * m / (sqrt(v) + epsilon)``, for bias-corrected running means ``m`` of the
gradient and ``v`` of its square. Source: the documentation of ``torch.optim.Adam``.
"""

from typing import Any

import torch
from torch import Tensor

from skinterp.neural._network import Networks

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# The weights and moments of a dead unit decay into denormal numbers, on which a CPU is many
# times slower. They are set to 0 well before.
_FLUSH_STEPS, _NEGLIGIBLE = 64, 1e-15
# Adam moves every weight by about the learning rate, so a unit's output moves in proportion
# to its number of inputs. With thousands of columns the first step would overshoot.
_WIDEST_AT_FULL_RATE = 64


class Adam:
    """Takes the steps of ``torch.optim.Adam``, with ``weight_decay`` on all but intercepts.

    A layer with more than 64 inputs takes proportionally smaller ones.
    """

    mean: Tensor
    square: Tensor
    matrices: Tensor
    matrix_slopes: Tensor
    wide_slopes: list[Tensor]

    def __init__(self, networks: Networks, learning_rate: float, penalty: float) -> None:
        self.learning_rate = learning_rate
        self.penalty = penalty
        # A recorded step would replay a Python number, so a GPU keeps the count itself.
        flat = networks.flat
        self.n_steps: Any = 0 if flat.is_cpu else flat.new_zeros((), dtype=torch.float64)
        self._attach(networks, torch.zeros_like(networks.flat), torch.zeros_like(networks.flat))

    def step(self) -> None:
        """Move the weights against the gradient that the networks hold."""
        self.n_steps += 1
        flat, gradient = self.networks.flat, self.networks.gradient
        if self.penalty:
            self.matrix_slopes.add_(self.matrices, alpha=self.penalty)
        self.mean.lerp_(gradient, 1 - _BETA1)
        self.square.lerp_(gradient.mul_(gradient), 1 - _BETA2)
        unbias = (1 - _BETA2**self.n_steps) ** 0.5
        # The gradient is spent, so its buffer and views now hold the divisor of the step.
        size = torch.sqrt(self.square, out=gradient).add_(_EPSILON * unbias)
        for part in self.wide_slopes:
            part.mul_(part.shape[1] / _WIDEST_AT_FULL_RATE)
        rate = self.learning_rate * unbias / (1 - _BETA1**self.n_steps)
        if not flat.is_cpu:
            flat.addcdiv_(self.mean, size.div_(rate), value=-1)
            return
        flat.addcdiv_(self.mean, size, value=-rate)
        if self.n_steps % _FLUSH_STEPS == 0:
            flat.copy_(flat.hardshrink(_NEGLIGIBLE))
            self.mean = self.mean.hardshrink(_NEGLIGIBLE)
            self.square = self.square.hardshrink(_NEGLIGIBLE**2)

    def keep(self, members: Tensor) -> None:
        """Go on with only some of the members."""
        layout = self.networks.layout
        buffers = (self.networks.flat, self.mean, self.square)
        flat, mean, square = (layout.select(buffer, members) for buffer in buffers)
        self._attach(Networks(layout, flat), mean, square)

    def _attach(self, networks: Networks, mean: Tensor, square: Tensor) -> None:
        self.networks, self.mean, self.square = networks, mean, square
        n_penalised = sum(
            matrix.numel() for matrix in networks.arrays[: networks.layout.n_matrices]
        )
        self.matrices = networks.flat[:n_penalised]
        self.matrix_slopes = networks.gradient[:n_penalised]
        self.wide_slopes = [
            part for part in networks.slopes if part.shape[1] > _WIDEST_AT_FULL_RATE
        ]
