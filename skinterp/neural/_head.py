"""The fixed last layer of a discrete model, between the network and its loss."""

from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from skinterp._utils._arguments import Floats
from skinterp.neural._labels import Labels, map_columns
from skinterp.neural._losses import DiscreteLoss, Loss
from skinterp.neural._network import Dropout, Objective, OutputLoss, Stack
from skinterp.neural._wide import SegmentedMasses, TiledHazards

# A loss makes a dozen passes over rows x anchors. On a CPU they are faster on as few members
# at a time as fit in the cache.
_CACHED_VALUES = 1 << 17
_MANY_ANCHORS = 256
# The most rows x anchors that the wide losses take at once, unless one member has more.
_WIDE_VALUES = 1 << 21


def choose_head(
    loss: Loss, offset: Floats, basis: Floats | None, labels: Labels, device: torch.device
) -> Objective:
    """Return the faster of the two heads."""
    plain = isinstance(loss, DiscreteLoss) and labels.entry is None
    wide = plain and len(offset) >= _MANY_ANCHORS and device.type == "cpu"
    return (WideHead if wide else Head)(loss, offset, basis, device)


class Head(OutputLoss):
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


class WideHead(Head):
    """The same loss, computed from the factors of its outputs; see `_wide`."""

    def __init__(
        self, loss: Any, offset: Floats, basis: Floats | None, device: torch.device
    ) -> None:
        super().__init__(loss, offset, basis, device)
        self.wide = SegmentedMasses(loss) if loss.by_mass else TiledHazards(loss)
        if self.basis is not None:
            self.fixed = self.wide.arrange(torch.vstack([self.basis, self.offset])[None])

    def evaluate(
        self, stack: Stack, inputs: Tensor, labels: Any, dropout: Dropout | None, *, learn: bool
    ) -> Tensor:
        (n_members, n_rows, _), n_anchors = inputs.shape, len(self.offset)
        if isinstance(self.wide, SegmentedMasses) and n_rows > 2 * n_anchors:
            # There would be far more segments than intervals.
            return super().evaluate(stack, inputs, labels, dropout, learn=learn)
        if self.basis is None:
            features, matrix = stack.factors(inputs, dropout)
            matrix[:, -1].add_(self.offset)
            matrix = self.wide.arrange(matrix)
            factors = [features[..., :-1], matrix]
        else:
            features = pad(stack.forward(inputs, dropout), (0, 1), value=1.0)
            matrix, factors = self.fixed.expand(n_members, -1, -1), [features[..., :-1]]

        slopes = [factor.new_empty(factor.shape) for factor in factors] if learn else []
        loss = features.new_empty(n_members)
        step = max(1, _WIDE_VALUES // (n_rows * n_anchors))
        for start in range(0, n_members, step):
            some = itemgetter(slice(start, start + step))
            loss[start : start + step] = self.wide.evaluate(
                some(features), some(matrix), map_columns(some, labels), list(map(some, slopes))
            )
        if learn and self.basis is None:
            stack.backward_factors(slopes[0], self.wide.restore(slopes[1])[..., :n_anchors])
        elif learn:
            stack.backward(slopes[0])
        return loss
