"""The discrete-time likelihoods: logistic hazard, piecewise constant hazard, DeepHit and N-MTLR.

Each maps outputs ``z`` to a curve ``S``. A row censored at ``t`` costs ``-log(S(t) / S(entry))``,
and an event in interval k costs ``-log((S[k - 1] - S[k]) / S(entry))``, or its log density.
Sources: section 3 of Archetti, Stranieri and Matteucci (2023), and the documentation of pycox.

Curves are NumPy, and torch is imported only by a loss. Gradients are written out because
recording a graph costs more than the arithmetic of a small network.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Protocol

import numpy as np
from scipy.special import logit, softmax

from skinterp._utils._arguments import Floats, check_choice, check_number
from skinterp.neural._labels import Labels

if TYPE_CHECKING:
    from torch import Tensor

# Keeps logarithms and quotients finite in float32.
TINY = 1e-30
# Past this, softplus is the identity and the sigmoid is 1, even in float64.
_SATURATED = 40.0


class Loss(Protocol):
    """The loss of a discrete model."""

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        """Return each member's weighted sum of losses, and its gradient in `outputs`.

        `outputs` has shape (n_members, n_rows, n_outputs), and is left unchanged.
        """


class DiscreteLoss(Loss, ABC):
    """A model with one output per interval between anchors."""

    method = "linear"
    # Whether part of an interval takes that part of its chance, and not of its hazard.
    by_mass = False

    @abstractmethod
    def survival(self, outputs: Floats) -> Floats:
        """Return the survival at the anchors, which run along the last axis."""

    @abstractmethod
    def outputs_for(self, hazard: Floats) -> Floats:
        """Return the outputs that give each interval this chance of an event."""

    def directions(self, basis: Floats, hazard: Floats) -> Floats:
        """Return the changes of the outputs that add each row of `basis` to the log hazard."""
        return basis


class LogisticHazard(DiscreteLoss):
    """The chance of an event in interval k, given survival to it, is ``sigmoid(z_k)``."""

    def survival(self, outputs: Floats) -> Floats:
        return np.cumprod(1 / (1 + np.exp(np.minimum(outputs, 700.0))), axis=-1)

    def outputs_for(self, hazard: Floats) -> Floats:
        return logit(hazard)

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        if labels.entry is not None:
            # A row may see only a sliver of its last interval, so the time of its event matters.
            # Both models give the same curve for the same outputs.
            return PiecewiseConstantHazard().loss_gradient(outputs, labels)
        interval, fraction, event, weight = labels[:4]
        at_risk = _passed(interval + fraction.maximum(event), outputs).mul_(weight)
        softplus, hazard = _softplus_and_sigmoid(outputs)
        pull = -event * weight
        loss = softplus.mul_(at_risk).sum(2, keepdim=True)
        loss.addcmul_(outputs.gather(2, interval), pull)
        return loss.sum((1, 2)), hazard.mul_(at_risk).scatter_add_(2, interval, pull)


class PiecewiseConstantHazard(DiscreteLoss):
    """The hazard is constant inside interval k, and sums to ``softplus(z_k)`` over it."""

    method = "pwe"

    def survival(self, outputs: Floats) -> Floats:
        return np.exp(-np.cumsum(np.logaddexp(0.0, outputs), axis=-1))

    def outputs_for(self, hazard: Floats) -> Floats:
        # softplus(logit(h)) = -log(1 - h).
        return logit(hazard)

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        interval, fraction, event, weight = labels[:4]
        exposure = _passed(interval + fraction, outputs)
        if labels.entry is not None:
            exposure.sub_(_passed(labels.entry, outputs)).clamp_(min=0)
        exposure.mul_(weight)
        rate, slope = _softplus_and_sigmoid(outputs)
        # The logarithm of a small rate needs its relative precision, hence log1p.
        own = outputs.gather(2, interval).clamp_(min=-_SATURATED)
        own_rate = own.clamp(max=_SATURATED).exp_().log1p_().maximum(own)
        pull = -event * weight
        loss = rate.mul_(exposure).sum(2, keepdim=True).addcmul_(own_rate.log(), pull)
        if labels.span is not None:
            gain, elasticity = _within_span(own_rate * labels.span)
            loss.addcmul_(gain, pull)
            pull.mul_(elasticity)
        pull.mul_(own.sigmoid_()).div_(own_rate)
        return loss.sum((1, 2)), slope.mul_(exposure).scatter_add_(2, interval, pull)


class DeepHit(DiscreteLoss):
    """A softmax over the intervals and "later", whose logit is 0, with a ranking term."""

    by_mass = True

    def __init__(self, ranking_weight: float = 0.0, ranking_sigma: float = 0.1) -> None:
        self.ranking_weight = ranking_weight
        self.ranking_sigma = ranking_sigma

    def survival(self, outputs: Floats) -> Floats:
        return _softmax_survival(outputs)

    def outputs_for(self, hazard: Floats) -> Floats:
        log_survival = np.append(0.0, np.cumsum(np.log1p(-hazard)))
        return np.log(hazard) + log_survival[:-1] - log_survival[-1]

    def directions(self, basis: Floats, hazard: Floats) -> Floats:
        # The derivative of `outputs_for` in the logits of the hazards.
        later = np.cumsum((basis * hazard)[:, ::-1], axis=1)[:, ::-1] - basis * hazard
        return basis + later

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        logits = _with_column(outputs)
        logits[..., :-1] = outputs
        mass = logits.softmax(2).clamp_(min=TINY)
        loss, gradient = mass_loss_gradient(mass, labels)
        if self.ranking_weight:
            ranking, slope = self.weighted_ranking(mass, labels)
            loss.add_(ranking)
            gradient.addcmul_(mass, slope)
        return loss, gradient[..., :-1]

    def weighted_ranking(self, mass: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        """Return the ranking term's part of the loss, and its slope in the logits over `mass`."""
        ranking, slope = self.ranking(mass, labels)
        # A softmax ignores a shift, so minus the sum over earlier intervals can stand in for the
        # sum over this and later ones.
        slope.sub_(slope.cumsum(2))
        slope.sub_((slope * mass).sum(2, keepdim=True))
        return ranking * self.ranking_weight, slope.mul_(self.ranking_weight / self.ranking_sigma)

    def ranking(self, mass: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        """Return the sum of ``w_i w_j exp((F_j - F_i) / sigma)``, and its slope in ``F / sigma``.

        F is the running sum of `mass`, read at i's event. The exponential factorises, so the pairs
        reduce to two sums per interval: over those who fail in it and over those who outlive it.
        """
        interval, fraction, event, weight = labels[:4]
        if labels.entry is not None:
            # F runs from time 0. Ranking a late entrant by it would bend the hazard before its
            # entry, which its likelihood does not hold in place.
            weight = weight * (1 - labels.entry).clamp_(min=0)
        # Centred on 1/2, neither factor overflows before their product does.
        risk = mass.cumsum(2).sub_(0.5).div_(self.ranking_sigma).exp_()
        failing = (event * weight).div_(risk.gather(2, interval))
        follow_up = fraction.addcmul(fraction, event, value=-1).add_(interval)
        outliving = risk.mul_(_passed(follow_up, mass)).mul_(weight)
        all_outliving = outliving.sum(1, keepdim=True)
        all_failing = all_outliving.new_zeros(all_outliving.shape)
        all_failing.scatter_add_(2, interval.mT, failing.mT)
        own = failing.mul_(all_outliving.mT.gather(1, interval)).neg_()
        slope = outliving.mul_(all_failing).scatter_add_(2, interval, own)
        return (all_failing * all_outliving).sum((1, 2)), slope


class MultiTaskLogistic(DiscreteLoss):
    """N-MTLR: the softmax of DeepHit, whose logit k is the sum of the outputs from k on."""

    by_mass = True

    def survival(self, outputs: Floats) -> Floats:
        return _softmax_survival(np.cumsum(outputs[..., ::-1], axis=-1)[..., ::-1])

    def outputs_for(self, hazard: Floats) -> Floats:
        return -np.diff(DeepHit().outputs_for(hazard), append=0.0)

    def directions(self, basis: Floats, hazard: Floats) -> Floats:
        return -np.diff(DeepHit().directions(basis, hazard), append=0.0)

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        # Less the sum of all outputs, logit k is minus the sum of those before k.
        logits = _with_column(outputs)
        logits[..., 1:].sub_(outputs)
        mass = logits.cumsum_(2).softmax(2).clamp_(min=TINY)
        loss, gradient = mass_loss_gradient(mass, labels)
        return loss, gradient.cumsum_(2)[..., :-1]


LOSSES: dict[str, type[DiscreteLoss]] = {
    "logistic_hazard": LogisticHazard,
    "mtlr": MultiTaskLogistic,
    "deephit": DeepHit,
    "pc_hazard": PiecewiseConstantHazard,
}


def make_loss(name: str, ranking_weight: float = 0.0, ranking_sigma: float = 0.1) -> DiscreteLoss:
    """Check the arguments of a loss, and return it."""
    check_choice("loss", name, LOSSES)
    check_number("ranking_weight", ranking_weight, low=0)
    # A pair can cost exp(1 / sigma), whose square the optimiser must hold in float32.
    check_number("ranking_sigma", ranking_sigma, low=0.02)
    if name == "deephit":
        return DeepHit(float(ranking_weight), float(ranking_sigma))
    return LOSSES[name]()


def _passed(follow_up: Tensor, outputs: Tensor) -> Tensor:
    """Return the part of each interval that lies before `follow_up`, counted in intervals."""
    import torch

    starts = torch.arange(outputs.shape[2], dtype=outputs.dtype, device=outputs.device)
    return (follow_up - starts).clamp_(0.0, 1.0)


def _within_span(hazard: Tensor) -> tuple[Tensor, Tensor]:
    """Correct the likelihood of an event that fell anywhere in a span with this much hazard.

    That multiplies the density at the span's end by ``expm1(hazard) / hazard``. Return the log of
    the factor, and the slope in the log rate of the log of the rate times the factor.
    """
    hazard = hazard.clamp(min=TINY)
    elasticity = hazard.div(hazard.neg().expm1_()).neg_()
    return hazard.sub_(elasticity.log()), elasticity


def _softplus_and_sigmoid(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Compute both from one exponential."""
    odds = outputs.clamp(-_SATURATED, _SATURATED).exp_()
    total = odds + 1
    sigmoid = odds.div_(total)
    return total.log_().clamp_(min=outputs), sigmoid


def _with_column(outputs: Tensor) -> Tensor:
    n_members, n_rows, n_outputs = outputs.shape
    return outputs.new_zeros((n_members, n_rows, n_outputs + 1))


def mass_loss_gradient(mass: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
    """Return minus the log of the mass that fits each outcome, and its gradient in the logits."""
    interval, fraction, event, weight = labels[:4]
    # A censored row fits the rest of its interval and all later ones; an event, its own.
    follow_up = (interval + fraction).add_(event, alpha=mass.shape[2])
    fitting = mass.addcmul(mass, _passed(follow_up, mass), value=-1)
    fitting.scatter_add_(2, interval, mass.gather(2, interval).mul_(event))
    likelihood = fitting.sum(2, keepdim=True)
    gradient = fitting.div_(-likelihood)
    likelihood.log_()
    if labels.entry is not None:
        # Given survival to entry, only the mass after it is shared out.
        mass = mass.addcmul(mass, _passed(labels.entry, mass), value=-1)
        entering = mass.sum(2, keepdim=True)
        mass.div_(entering)
        likelihood.sub_(entering.log_())
    return likelihood.mul_(weight).sum((1, 2)).neg_(), gradient.add_(mass).mul_(weight)


def _softmax_survival(logits: Floats) -> Floats:
    mass = softmax(np.concatenate([logits, np.zeros_like(logits[..., :1])], axis=-1), axis=-1)
    # Summed from the end, a small survival keeps its precision.
    return np.minimum(np.cumsum(mass[..., :0:-1], axis=-1)[..., ::-1], 1.0)
