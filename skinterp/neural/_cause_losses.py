"""Competing causes under any discrete loss, by factoring the likelihood.

The outputs hold one run of intervals per cause. An event of any cause has the output
``z[k] = logsumexp(z[:, k])``, and is of cause c with the chance ``exp(z[c, k] - z[k])``. The
likelihood is the product of the two, so each loss stays what it is for one cause.

Source: for DeepHit this is the likelihood of pycox's ``nll_pmf_cr``, one softmax over causes and
intervals. Factoring it, to serve the other losses, is our own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from skinterp._utils._arguments import Floats
from skinterp.neural._labels import Labels, map_columns
from skinterp.neural._losses import DeepHit, DiscreteLoss, Loss, MultiTaskLogistic

if TYPE_CHECKING:
    from torch import Tensor


class Causes(Loss):
    """The model `any_cause`, with ``n_causes * n_intervals`` outputs."""

    def __init__(self, any_cause: DiscreteLoss, n_causes: int) -> None:
        self.any_cause = any_cause
        self.n_causes = n_causes

    def curves(self, outputs: Floats) -> tuple[Floats, Floats]:
        """Return survival, and incidences with the cause as the last axis but one."""
        logits = self._by_cause(outputs)
        total = logsumexp(logits, axis=-2, keepdims=True)
        survival = self.any_cause.survival(total)
        shares = np.exp(logits - total)
        # Far from the training rows, the logits are too large for their differences to be exact.
        shares /= shares.sum(axis=-2, keepdims=True)
        drops = -np.diff(survival, prepend=1.0)
        return survival[..., 0, :], np.minimum(np.cumsum(drops * shares, axis=-1), 1.0)

    def outputs_for(self, hazard: Floats) -> Floats:
        """Return the outputs that give these chances, of shape (n_causes, n_intervals)."""
        total = hazard.sum(axis=0)
        return (self.any_cause.outputs_for(total) + np.log(hazard / total)).ravel()

    def directions(self, basis: Floats, hazard: Floats) -> Floats:
        """Return the changes that add each row of `basis` to the log hazard of each cause.

        Under a softmax, a cause also takes from the later intervals of every cause. That part
        grows with the hazard ratio and not with its log, so one more row per cause frees it.
        """
        taken = np.array([self.any_cause.directions(basis, own) - basis for own in hazard])
        taken = np.tile(taken, self.n_causes)
        changes = np.kron(np.eye(self.n_causes), basis) + taken.reshape(-1, hazard.size)
        return np.vstack([changes, taken[:, 0]]) if self.any_cause.by_mass else changes

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        logits = outputs.unflatten(2, (self.n_causes, -1))
        largest = logits.amax(2, keepdim=True)
        # The floor keeps denormal numbers, which are slow, out of the products.
        shares = (logits - largest).clamp_(min=-40.0).exp_()
        total = shares.sum(2, keepdim=True)
        shares.div_(total)
        total = total.log_().add_(largest)[:, :, 0]

        loss, slope = self._any_cause_loss(total, labels)
        failed = labels.event * labels.weight
        own = labels.interval + labels.cause * total.shape[2]
        surprise = total.gather(2, labels.interval).sub_(outputs.gather(2, own))
        loss.add_(surprise.mul_(failed).sum((1, 2)))
        gradient = shares * slope.scatter_add_(2, labels.interval, failed)[:, :, None]
        self._add_ranking(total, shares, labels, loss, gradient)
        return loss, gradient.flatten(2).scatter_add_(2, own, failed.neg_())

    def _any_cause_loss(self, total: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        # The ranking term compares each cause's incidences, and not their sum.
        likelihood = DeepHit() if isinstance(self.any_cause, DeepHit) else self.any_cause
        return likelihood.loss_gradient(total, labels)

    def _add_ranking(
        self, total: Tensor, shares: Tensor, labels: Labels, loss: Tensor, gradient: Tensor
    ) -> None:
        import torch

        model = self.any_cause
        if not (isinstance(model, DeepHit) and model.ranking_weight):
            return
        chances = torch.nn.functional.pad(total, (0, 1)).softmax(2)[:, :, None, :-1]
        mass = (shares * chances).transpose(1, 2).contiguous()
        # Each cause of each member is ranked as a member of its own.
        each = map_columns(lambda column: column.repeat_interleave(self.n_causes, 0), labels)
        cause = torch.arange(len(each.cause), device=total.device)[:, None, None] % self.n_causes
        # Nobody outlives the interval of their own event, whatever its cause.
        each.fraction.mul_(1 - each.event)
        each.event.mul_(each.cause == cause)
        ranking, slope = model.ranking(mass.flatten(0, 1), each)
        weight = model.ranking_weight / self.n_causes
        loss.add_(ranking.view(-1, self.n_causes).sum(1), alpha=weight)
        slope = slope.flip(2).cumsum_(2).flip(2).view(mass.shape).mul_(mass)
        slope.addcmul_(mass, slope.sum((1, 3), keepdim=True), value=-1)
        gradient.add_(slope.transpose(1, 2), alpha=weight / model.ranking_sigma)

    def _by_cause(self, outputs: Floats) -> Floats:
        return outputs.reshape(*outputs.shape[:-1], self.n_causes, -1)


class MultiTaskCauses(Causes):
    """N-MTLR: a cause's logit k is the sum of its outputs from k on."""

    def __init__(self, n_causes: int) -> None:
        super().__init__(DeepHit(), n_causes)

    def curves(self, outputs: Floats) -> tuple[Floats, Floats]:
        logits = np.cumsum(self._by_cause(outputs)[..., ::-1], axis=-1)[..., ::-1]
        return super().curves(logits.reshape(outputs.shape))

    def outputs_for(self, hazard: Floats) -> Floats:
        return self._differences(super().outputs_for(hazard))

    def directions(self, basis: Floats, hazard: Floats) -> Floats:
        return self._differences(super().directions(basis, hazard))

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        shape = (self.n_causes, -1)
        logits = outputs.unflatten(2, shape).flip(3).cumsum_(3).flip(3)
        loss, gradient = super().loss_gradient(logits.flatten(2), labels)
        return loss, gradient.unflatten(2, shape).cumsum_(3).flatten(2)

    def _differences(self, logits: Floats) -> Floats:
        return -np.diff(self._by_cause(logits), append=0.0).reshape(logits.shape)


def with_causes(loss: DiscreteLoss, n_causes: int) -> DiscreteLoss | Causes:
    """Return the model of `loss` for that many causes."""
    if n_causes <= 1:
        return loss
    if isinstance(loss, MultiTaskLogistic):
        return MultiTaskCauses(n_causes)
    return Causes(loss, n_causes)


def output_curves(model: DiscreteLoss | Causes, outputs: Floats) -> tuple[Floats, Floats | None]:
    """Return survival and, if there are several causes, their incidences."""
    return model.curves(outputs) if isinstance(model, Causes) else (model.survival(outputs), None)
