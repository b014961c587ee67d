"""The fixed last layer of a discrete model, between the network and its loss."""

from collections.abc import Iterator
from operator import itemgetter

import torch
from torch import Tensor

from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import row_blocks
from skinterp.neural._labels import Labels, map_columns
from skinterp.neural._losses import DiscreteLoss, Loss
from skinterp.neural._network import Objective


class Head(Objective):
    """The loss of ``offset + outputs @ basis``, or of ``offset + outputs`` without a basis."""

    def __init__(
        self, loss: Loss, offset: Floats, basis: Floats | None, device: torch.device
    ) -> None:
        self.loss = loss
        self.offset = torch.tensor(offset, dtype=torch.float32, device=device)
        self.basis = (
            None if basis is None else torch.tensor(basis, dtype=torch.float32, device=device)
        )

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        blocks = list(self._blocks(labels)) if outputs.is_cpu else []
        if len(blocks) <= 1:
            return self._loss_gradient(outputs, labels, len(self.offset))
        loss, gradient = outputs.new_zeros(len(outputs)), torch.zeros_like(outputs)
        for members, rows, width in blocks:
            some = itemgetter((members, rows))
            part, slope = self._loss_gradient(some(outputs), map_columns(some, labels), width)
            loss[members] += part
            gradient[members, rows, : slope.shape[2]] = slope
        return loss, gradient

    def _blocks(self, labels: Labels) -> Iterator[tuple[slice, slice, int]]:
        """Yield members, rows and the intervals that they need, in blocks that fit the cache.

        A loss passes a dozen times over its arrays, of which it holds two at once.
        """
        (n_members, n_rows, _), width = labels.interval.shape, len(self.offset)
        if isinstance(self.loss, DiscreteLoss) and not self.loss.by_mass:
            # A hazard is not read after a row's last interval, and the rows ascend in time.
            for rows in row_blocks(n_rows, 2 * n_members * width):
                yield slice(None), rows, int(labels.interval[:, rows].max()) + 1
        else:
            for members in row_blocks(n_members, 2 * n_rows * width):
                yield members, slice(None), width

    def _loss_gradient(self, outputs: Tensor, labels: Labels, width: int) -> tuple[Tensor, Tensor]:
        if self.basis is None:
            return self.loss.loss_gradient(outputs[..., :width] + self.offset[:width], labels)
        basis = self.basis[:, :width]
        outputs = outputs.contiguous()
        loss, gradient = self.loss.loss_gradient(
            (outputs @ basis).add_(self.offset[:width]), labels
        )
        # The product is faster with the long axis last in both factors.
        slope = basis.mm(gradient.flatten(0, 1).T).T
        return loss, slope.reshape(outputs.shape).contiguous()
