"""The discrete losses for hundreds of anchors on a CPU, joined with the product before them.

The outputs are ``features @ matrix``, with few features and many columns. Given the factors, a
loss can skip the outputs that it does not need and do per-row arithmetic on the narrow side.
Values and gradients are those of `_losses`, for one cause without entry.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from skinterp.neural._labels import Labels
from skinterp.neural._losses import DeepHit, DiscreteLoss, MultiTaskLogistic

# exp2 takes half the time of exp.
_LOG2_E = 1 / math.log(2)
_FLOOR = -100.0
# One logarithm serves this many factors, each of which is at most 2 ** (120 / that).
_FACTORS = 4
_TILE_WIDTH = 128


class TiledHazards:
    """A hazard model, which reads nothing after a row's last interval."""

    def __init__(self, loss: DiscreteLoss) -> None:
        self.loss = loss

    def arrange(self, matrix: Tensor) -> Tensor:
        """Return the matrix as `evaluate` takes it."""
        spare = -matrix.shape[2] % _FACTORS
        return pad(matrix, (0, spare)) if spare else matrix

    def restore(self, slope: Tensor) -> Tensor:
        """Map the gradient in an arranged matrix back; columns may be left over at the end."""
        return slope

    def evaluate(
        self, features: Tensor, matrix: Tensor, labels: Labels, slopes: list[Tensor]
    ) -> Tensor:
        """Return each member's loss, and fill `slopes`: none, the features', or also the matrix's.

        Features have shape (n_members, n_rows, n_features), and the rows ascend in time.
        """
        interval, weight = labels.interval, labels.weight
        own_place = interval.mT.expand(-1, features.shape[2], -1)
        own_column = matrix.gather(2, own_place).mT
        own = (features * own_column).sum(2, keepdim=True)
        loss, own_slope = self.loss.loss_gradient(own, labels._replace(interval=interval * 0))

        # A tile is a run of intervals, with the rows that outlive the first of them.
        edges = [*range(0, matrix.shape[2], _TILE_WIDTH), matrix.shape[2]]
        reached = interval[..., 0].numpy()
        tops = np.searchsorted(reached.max(axis=0), edges[:-1], side="right").tolist()
        whole = np.searchsorted(reached.min(axis=0), edges[1:]).tolist()
        scaled, weighted, reach = features * _LOG2_E, features * weight, interval.to(weight.dtype)
        starts = torch.arange(edges[-1], dtype=weight.dtype, device=weight.device)
        hazard = torch.zeros_like(weight)
        for slope in slopes[:1]:
            slope.zero_()
        for left, right, top, middle in zip(edges, edges[1:], tops, whole, strict=False):
            columns = matrix[:, :, left:right]
            odds = torch.bmm(scaled[:, top:], columns).clamp_(_FLOOR, 120 / _FACTORS).exp2_()
            odds[:, : middle - top].mul_((reach[:, top:middle] - starts[left:right]).clamp_(0, 1))
            total = odds + 1
            products = total.unflatten(2, (_FACTORS, -1)).prod(2)
            hazard[:, top:].add_(products.log_().sum(2, keepdim=True))
            if slopes:
                slopes[0][:, top:].add_(torch.bmm(odds.div_(total), columns.mT))
            for slope in slopes[1:]:
                slope[:, :, left:right] = torch.bmm(weighted[:, top:].mT, odds)
        if slopes:
            slopes[0].mul_(weight).addcmul_(own_column, own_slope)
        for slope in slopes[1:]:
            slope.scatter_add_(2, own_place, (features * own_slope).mT)
        return loss.add_(hazard.mul_(weight).sum((1, 2)))


class SegmentedMasses:
    """A softmax model, which reads only sums of mass between the last intervals of the rows.

    Segment s holds the intervals after that of row s - 1, up to that of row s. Arrays here
    have the row as their last axis, so that those sums are sums of whole vectors.
    """

    def __init__(self, loss: DiscreteLoss) -> None:
        self.cumulates = isinstance(loss, MultiTaskLogistic)
        self.ranker = loss if isinstance(loss, DeepHit) and loss.ranking_weight else None
        self.space = torch.empty(0, device="cpu")

    def arrange(self, matrix: Tensor) -> Tensor:
        """Return the matrix of the logits, with one for "later"."""
        return pad(matrix, (1, 0)).cumsum_(2).neg_() if self.cumulates else pad(matrix, (0, 1))

    def restore(self, slope: Tensor) -> Tensor:
        """Map the gradient in an arranged matrix back; columns may be left over at the end."""
        return slope.cumsum_(2) if self.cumulates else slope

    def evaluate(
        self, features: Tensor, matrix: Tensor, labels: Labels, slopes: list[Tensor]
    ) -> Tensor:
        """Do as `TiledHazards.evaluate` does."""
        interval, fraction, event, weight = (column.mT for column in labels[:4])
        (n_members, n_rows, _), n_logits = features.shape, matrix.shape[2]
        odds, spread = self._buffers(features, (n_members, n_logits, n_rows))
        torch.bmm(matrix.mT, (features * _LOG2_E).mT, out=odds)
        odds.sub_(odds.amax(1, keepdim=True)).clamp_(min=_FLOOR).exp2_()

        cells = torch.arange(n_members * n_logits, device=odds.device)
        starts = pad(interval[:, 0] + 1, (1, 0)).add_(cells[::n_logits, None]).flatten()
        sums = embedding_bag(cells, odds.flatten(0, 1), starts, mode="sum")
        sums = sums.view(n_members, n_rows + 1, n_rows)
        after = odds.new_ones(n_rows + 1, n_rows).tril_(-1)
        total, censored = sums.sum(1, keepdim=True), 1 - event
        own = odds.gather(1, interval).mul_(1 - fraction * censored)
        fitting = (sums * after).sum(1, keepdim=True).mul_(censored).add_(own)
        loss = (total.log() - fitting.log()).mul_(weight).sum((1, 2))

        pull = weight / fitting
        factor = torch.addcmul(weight / total, after, pull * censored, value=-1)
        if self.ranker is not None:
            _add_ranking(self.ranker, sums, total, labels, loss, factor if slopes else None)
        if slopes:
            segment = torch.bincount(starts[1:], minlength=len(cells)).cumsum_(0)
            torch.index_select(factor.flatten(0, 1), 0, segment, out=spread.flatten(0, 1))
            odds.mul_(spread).scatter_add_(1, interval, own.mul_(pull).neg_())
            slopes[0].copy_(torch.bmm(matrix, odds).mT)
        for slope in slopes[1:]:
            torch.bmm(features.mT, odds.mT, out=slope)
        return loss

    def _buffers(self, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        # Fresh memory of this size would be mapped page by page at every step.
        size = 2 * math.prod(shape)
        if len(self.space) < size:
            self.space = like.new_empty(size)
        return self.space[:size].view(2, *shape)


def _add_ranking(
    ranker: DeepHit,
    sums: Tensor,
    total: Tensor,
    labels: Labels,
    loss: Tensor,
    factor: Tensor | None,
) -> None:
    """Add the ranking term to `loss`, and its slope in each segment's odds to `factor`."""
    interval, fraction, event, weight = labels[:4]
    # Entry (i, j) pairs the event of row i with row j, which outlives it wholly or in part.
    pairs = sums[:, :-1].cumsum(1).div_(total)
    pairs.sub_(pairs.diagonal(dim1=1, dim2=2)[..., None].clone())
    pairs.mul_(_LOG2_E / ranker.ranking_sigma).exp2_()
    reach = fraction.addcmul(fraction, event, value=-1).add_(interval).mT
    pairs.mul_((reach - interval.to(reach.dtype)).clamp_(0, 1).mul_(weight.mT))
    as_failing = pairs.mul_(event * weight).sum(2)
    loss.add_(as_failing.sum(1), alpha=ranker.ranking_weight)
    if factor is not None:
        pairs.diagonal(dim1=1, dim2=2).sub_(as_failing)
        # A softmax ignores a shift, so the sum over earlier segments stands in for the later.
        earlier = pad(pairs, (0, 0, 1, 0)).cumsum_(1)
        earlier.sub_((earlier * sums).sum(1, keepdim=True).div_(total))
        factor.addcmul_(earlier, 1 / total, value=-ranker.ranking_weight / ranker.ranking_sigma)
