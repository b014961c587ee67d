"""The discrete losses for hundreds of anchors on a CPU, joined with the product before them.

The outputs are ``features @ matrix``, with few features and many columns. Given the factors, a
loss can skip the outputs that it does not need and do per-row arithmetic on the narrow side.
Values and gradients are those of `_losses`, for one cause without entry.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from skinterp.neural._labels import Labels, map_columns
from skinterp.neural._losses import DeepHit, DiscreteLoss, MultiTaskLogistic

# exp2 takes half the time of exp.
_LOG2_E = 1 / math.log(2)
_FLOOR = -100.0
# One logarithm serves this many factors, each of which is at most 2 ** (120 / that).
_FACTORS = 4
# The calls of one more tile cost as much as this many outputs, and this many more per member.
_TILE_COST, _MEMBER_COST = 12_000, 1000
_TILE_STEP = 32
# Products and reductions over a ragged last axis take up to seven times as long.
_ROW_STEP = 32


class Scratch:
    """Memory that is used again; fresh memory would be mapped page by page at every step."""

    def __init__(self) -> None:
        self.space = torch.empty(0, dtype=torch.float32, device="cpu")

    def pair(self, *shape: int) -> tuple[Tensor, ...]:
        """Return two arrays of that shape, which the next call overwrites."""
        size = 2 * math.prod(shape)
        if len(self.space) < size:
            self.space = self.space.new_empty(size)
        return self.space[:size].view(2, *shape).unbind()


class TiledHazards:
    """A hazard model, which reads nothing after a row's last interval."""

    def __init__(self, loss: DiscreteLoss) -> None:
        self.loss = loss
        self.scratch = Scratch()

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

        Features have shape (n_members, n_rows, n_features), and the rows ascend in time. The last
        feature is 1, and has no slope.
        """
        interval, weight = labels.interval, labels.weight
        own_place = interval.mT.expand(-1, features.shape[2], -1)
        own_column = matrix.gather(2, own_place).mT
        own = (features * own_column).sum(2, keepdim=True)
        loss, own_slope = self.loss.loss_gradient(own, labels._replace(interval=interval * 0))

        scaled, weighted = features * _LOG2_E, (features * weight).mT
        reach, varying = interval.to(weight.dtype), matrix[:, :-1].mT
        starts = torch.arange(matrix.shape[2], dtype=weight.dtype, device=weight.device)
        hazard = torch.zeros_like(weight)
        for slope in slopes[:1]:
            slope.zero_()
        for left, right, top, middle in _tiles(interval, matrix.shape[2]):
            odds, total = self.scratch.pair(len(matrix), reach.shape[1] - top, right - left)
            torch.bmm(scaled[:, top:], matrix[:, :, left:right], out=odds)
            odds.clamp_(_FLOOR, 120 / _FACTORS).exp2_()
            odds[:, : middle - top].mul_((reach[:, top:middle] - starts[left:right]).clamp_(0, 1))
            products = torch.add(odds, 1, out=total).unflatten(2, (_FACTORS, -1)).prod(2)
            hazard[:, top:].add_(products.log_().sum(2, keepdim=True))
            if slopes:
                slopes[0][:, top:].add_(torch.bmm(odds.div_(total), varying[:, left:right]))
            for slope in slopes[1:]:
                slope[:, :, left:right] = torch.bmm(weighted[:, :, top:], odds)
        if slopes:
            slopes[0].mul_(weight).addcmul_(own_column[..., :-1], own_slope)
        for slope in slopes[1:]:
            slope.scatter_add_(2, own_place, (features * own_slope).mT)
        return loss.add_(hazard.mul_(weight).sum((1, 2)))


def _tiles(interval: Tensor, n_intervals: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield runs of intervals as ``(left, right, top, middle)``.

    In every member, the rows before `top` end before the run, and those from `middle` after it.
    """
    reached, edges = interval.numpy()[..., 0], [*range(0, n_intervals, _TILE_STEP), n_intervals]
    tops = reached.max(axis=0).searchsorted(edges, side="right").tolist()
    middles = reached.min(axis=0).searchsorted(edges).tolist()
    affordable = 2 * (_TILE_COST / len(reached) + _MEMBER_COST)
    left, top = 0, tops[0]
    for right, next_top, middle in zip(edges, tops, middles, strict=True):
        if right == n_intervals or (next_top - top) * (right - left) > affordable:
            yield left, right, top, max(top, middle)
            left, top = right, next_top


class SegmentedMasses:
    """A softmax model, which reads only sums of mass between the last intervals of the rows.

    Segment s holds the intervals after that of row s - 1, up to that of row s. Arrays here
    have the row as their last axis, so that those sums are sums of whole vectors.
    """

    def __init__(self, loss: DiscreteLoss) -> None:
        self.cumulates = isinstance(loss, MultiTaskLogistic)
        self.ranker = loss if isinstance(loss, DeepHit) and loss.ranking_weight else None
        self.scratch = Scratch()

    def arrange(self, matrix: Tensor) -> Tensor:
        """Return the matrix of the logits, with one for "later"."""
        logits = matrix.new_empty(*matrix.shape[:2], matrix.shape[2] + 1)
        if self.cumulates:
            logits[..., 0] = 0
            torch.neg(matrix, out=logits[..., 1:])
            return logits.cumsum_(2)
        logits[..., :-1], logits[..., -1] = matrix, 0
        return logits

    def restore(self, slope: Tensor) -> Tensor:
        """Map the gradient in an arranged matrix back; columns may be left over at the end."""
        return slope.cumsum_(2) if self.cumulates else slope

    def evaluate(
        self, features: Tensor, matrix: Tensor, labels: Labels, slopes: list[Tensor]
    ) -> Tensor:
        """Do as `TiledHazards.evaluate` does."""
        n_given = features.shape[1]
        if spare := -n_given % _ROW_STEP:
            rows = torch.arange(n_given + spare, device=features.device).clamp_(max=n_given - 1)
            features = features.index_select(1, rows)
            labels = map_columns(lambda column: column.index_select(1, rows), labels)
            labels.weight[:, n_given:] = 0
        interval, fraction, event, weight = (column.mT for column in labels[:4])
        (n_members, n_rows, _), n_logits = features.shape, matrix.shape[2]
        odds, spread = self.scratch.pair(n_members, n_logits, n_rows)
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
            slopes[0].copy_(torch.bmm(matrix[:, :-1], odds).mT[:, :n_given])
        for slope in slopes[1:]:
            torch.bmm(features.mT, odds.mT, out=slope)
        return loss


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
