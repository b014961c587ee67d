"""The softmax losses at hundreds of anchors on a CPU, on intervals that are pooled first.

A row's likelihood reads three masses: before, in and after its last interval. The ranking term
reads those between the last intervals of the batch's rows, the *segments*. So `_losses` is called
on the pools, each with the logit ``log(sum(exp(z_k)))``, and a pool's gradient is shared among its
intervals in proportion to ``exp(z_k)``.

At 1,000 anchors, ten members train 1.5 to 2 times as fast for it; see
``docs/benchmarks/neural.md``.
"""

import math
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import row_blocks
from skinterp.neural._head import Head
from skinterp.neural._labels import Labels, map_columns
from skinterp.neural._losses import (
    TINY,
    DeepHit,
    DiscreteLoss,
    Loss,
    MultiTaskLogistic,
    mass_loss_gradient,
)
from skinterp.neural._network import Dropout, Networks

_MANY_ANCHORS = 256
# exp2 takes half the time of exp.
_LOG2_E = 1 / math.log(2)
# Products and reductions over a ragged last axis take up to seven times as long.
_ROW_STEP = 32


def choose_head(
    loss: Loss, offset: Floats, basis: Floats | None, labels: Labels, device: torch.device
) -> Head:
    """Return the faster of the two heads."""
    poolable = isinstance(loss, DiscreteLoss) and loss.by_mass and labels.entry is None
    wide = poolable and len(offset) >= _MANY_ANCHORS and device.type == "cpu"
    return (PooledHead if wide else Head)(loss, offset, basis, device)


class PooledHead(Head):
    """The loss of `Head`, for one cause without entry.

    The logits are ``features @ matrix``, and are formed with the row as their last axis, so that
    the sums over segments are sums of whole vectors.
    """

    def __init__(
        self, loss: Loss, offset: Floats, basis: Floats | None, device: torch.device
    ) -> None:
        super().__init__(loss, offset, basis, device)
        self.cumulates = isinstance(loss, MultiTaskLogistic)
        # Fresh memory would be mapped page by page at every step.
        self.scratch = self.offset.new_empty(0)
        if self.basis is not None:
            self.fixed = self._for_logits(torch.vstack([self.basis, self.offset])[None])

    def evaluate(
        self,
        networks: Networks,
        inputs: Tensor,
        labels: Any,
        dropout: Dropout | None,
        *,
        learn: bool,
    ) -> Tensor:
        (n_members, n_rows, _), n_anchors = inputs.shape, len(self.offset)
        if n_rows > 2 * n_anchors:
            # There would be far more segments than intervals.
            return super().evaluate(networks, inputs, labels, dropout, learn=learn)
        if self.basis is None:
            features, matrix = networks.factors(inputs, dropout)
            matrix[:, -1].add_(self.offset)
            matrix = self._for_logits(matrix)
            factors = [features[..., :-1], matrix]
        else:
            features = pad(networks.forward(inputs, dropout), (0, 1), value=1.0)
            matrix, factors = self.fixed.expand(n_members, -1, -1), [features[..., :-1]]

        slopes = [factor.new_empty(factor.shape) for factor in factors] if learn else []
        loss = features.new_empty(n_members)
        # Most calls are on the small pools, so blocks that overflow the cache are faster here.
        for members in row_blocks(n_members, n_rows * n_anchors // 8):
            some = itemgetter(members)
            loss[members] = self._pooled_loss(
                some(features), some(matrix), map_columns(some, labels), list(map(some, slopes))
            )
        if learn and self.basis is None:
            matrix_slope = slopes[1].cumsum_(2) if self.cumulates else slopes[1]
            networks.backward_factors(slopes[0], matrix_slope[..., :-1])
        elif learn:
            networks.backward(slopes[0])
        return loss

    def _for_logits(self, matrix: Tensor) -> Tensor:
        """Turn the matrix of the outputs into that of the logits, with one for "later"."""
        return pad(matrix, (1, 0)).cumsum_(2).neg_() if self.cumulates else pad(matrix, (0, 1))

    def _pooled_loss(
        self, features: Tensor, matrix: Tensor, labels: Labels, slopes: list[Tensor]
    ) -> Tensor:
        """Return each member's loss, and fill `slopes`: none, the features', or also the matrix's.

        The rows ascend in time. The last feature is 1, and has no slope.
        """
        n_given = features.shape[1]
        if spare := -n_given % _ROW_STEP:
            rows = torch.arange(n_given + spare, device=features.device).clamp_(max=n_given - 1)
            features = features.index_select(1, rows)
            labels = map_columns(lambda column: column.index_select(1, rows), labels)
            labels.weight[:, n_given:] = 0
        (n_members, n_rows, _), n_logits = features.shape, matrix.shape[2]
        odds, spread = self.scratch.resize_(2, n_members, n_logits, n_rows)
        torch.bmm(matrix.mT, (features * _LOG2_E).mT, out=odds)
        odds.sub_(odds.amax(1, keepdim=True)).clamp_(min=math.log2(TINY)).exp2_()

        # Segment s holds the intervals after that of row s - 1, up to that of row s.
        interval = labels.interval.mT
        cells = torch.arange(n_members * n_logits, device=odds.device)
        starts = pad(interval[:, 0] + 1, (1, 0)).add_(cells[::n_logits, None]).flatten()
        sums = embedding_bag(cells, odds.flatten(0, 1), starts, mode="sum")
        sums = sums.view(n_members, n_rows + 1, n_rows)
        is_after = odds.new_ones(n_rows + 1, n_rows).tril_(-1)
        total, after = sums.sum(1, keepdim=True), (sums * is_after).sum(1, keepdim=True)
        own = odds.gather(1, interval)
        # The likelihood needs no more of the earlier mass than its part of the total.
        pools = torch.cat([(total - after - own).clamp_(min=1e-7 * total), own, after], 1)
        middle = labels._replace(interval=torch.ones_like(labels.interval))
        loss, gradient = mass_loss_gradient((pools / total).mT, middle)

        early_rate, own_rate, late_rate = gradient.mT.div(pools).split(1, dim=1)
        rate = torch.addcmul(early_rate, is_after, late_rate - early_rate)
        if isinstance(self.loss, DeepHit) and self.loss.ranking_weight:
            segment = torch.searchsorted(interval[:, 0], interval[:, 0])[..., None]
            mass = sums.div_(total).mT.contiguous()
            ranking, slope = self.loss.weighted_ranking(mass, labels._replace(interval=segment))
            loss.add_(ranking)
            rate.addcdiv_(slope.mT, total)
        if slopes:
            segment = torch.bincount(starts[1:], minlength=len(cells)).cumsum_(0)
            torch.index_select(rate.flatten(0, 1), 0, segment, out=spread.flatten(0, 1))
            odds.mul_(spread).scatter_add_(1, interval, own.mul_(own_rate - early_rate))
            slopes[0].copy_(torch.bmm(matrix[:, :-1], odds).mT[:, :n_given])
        for slope in slopes[1:]:
            torch.bmm(features.mT, odds.mT, out=slope)
        return loss
