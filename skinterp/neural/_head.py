"""The fixed last layer of a discrete model, between the network and its loss."""

from operator import itemgetter

import torch
from torch import Tensor

from skinterp._data._checks import Floats
from skinterp.neural._labels import Labels, map_columns
from skinterp.neural._losses import Loss

# A loss makes a dozen passes over rows x anchors. On a CPU they are faster on as few members
# at a time as fit in the cache.
_CACHED_VALUES = 1 << 17


class Head:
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
        """Return each member's weighted sum of losses, and its gradient in `outputs`."""
        n_members, n_rows, _ = outputs.shape
        step = max(1, _CACHED_VALUES // (n_rows * self.offset.shape[0]))
        if step >= n_members or not outputs.is_cpu:
            return self._loss_gradient(outputs, labels)
        loss, gradient = outputs.new_empty(n_members), torch.empty_like(outputs)
        for start in range(0, n_members, step):
            part = slice(start, start + step)
            some = map_columns(itemgetter(part), labels)
            loss[part], gradient[part] = self._loss_gradient(outputs[part], some)
        return loss, gradient

    def _loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        if self.basis is None:
            return self.loss.loss_gradient(outputs + self.offset, labels)
        loss, gradient = self.loss.loss_gradient((outputs @ self.basis).add_(self.offset), labels)
        # The product is faster with the long axis last in both factors.
        slope = self.basis.mm(gradient.flatten(0, 1).T).T
        return loss, slope.reshape(outputs.shape).contiguous()
