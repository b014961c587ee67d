"""Cox's partial likelihood, for one batch per member.

::

    loss = sum(w[i] * (log(sum(w[j] * exp(z[j]) for j at risk at t[i])) - z[i]) for events i)

Source: DeepSurv, as in section 3 of Archetti, Stranieri and Matteucci (2023); for ties, `_cox`.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import EventSets
from skinterp._utils._arguments import Floats
from skinterp.neural._network import Objective

_TINY = 1e-300
# Log risks further than this below the largest would leave a risk set empty in float64.
_WIDEST_RANGE = 600.0
# Below this share of their risk set, tied events take a series: the gamma functions would cancel.
_SMALL_SHARE = 1e-4


class Slots(NamedTuple):
    """Each row's place in the `EventSets`: arrays or, in a batch, tensors, as in `Labels`.

    Attributes
    ----------
    stop, event, weight
        A row is at risk up to the slot ``stop - 1``, in which its event falls.
    count
        The events that a row stands for in Efron's rule. None for Breslow's, or without ties.
    first
        The slot from which it is at risk. None if that is the first for all rows.
    until, log_observed
        For Fine and Gray's risk sets: the slot before which the row is retained, and the log of
        the chance of being observed at its own time.
    """

    stop: Any
    event: Any
    weight: Any
    count: Any = None
    first: Any = None
    until: Any = None
    log_observed: Any = None


def slot_labels(outcome: Outcome, weight: Floats, count: Floats | None) -> Slots:
    """Describe the risk sets of an outcome, with its entry times, strata and competing events."""
    sets = EventSets(outcome, weight)
    first = sets.first if sets.first.max() > 1 else None
    if count is not None and np.bincount(sets.stop, count * outcome.event).max() <= 1:
        count = None
    slots = Slots(sets.stop, outcome.event.astype(np.float64), weight, count, first)
    if len(sets.retained) == 0:
        return slots
    until, log_observed = sets.stop.copy(), sets.log_observed[sets.stop - 1]
    until[sets.retained], log_observed[sets.retained] = sets.until, sets.log_observed_at_exit
    return slots._replace(until=until, log_observed=log_observed)


class CoxLoss(Objective):
    """Minus the log partial likelihood, with Breslow's or Efron's rule for ties.

    The rows of a batch must come by ascending `stop`, and are each other's risk sets.
    """

    def loss_gradient(self, outputs: Tensor, labels: Slots) -> tuple[Tensor, Tensor]:
        sets = _BatchSets(labels)
        weight = labels.weight[..., 0].double()
        failed = weight * labels.event[..., 0]
        log_risk = outputs[..., 0].double()
        log_risk = (log_risk - log_risk.amax(1, keepdim=True)).clamp_(min=-_WIDEST_RANGE)
        risk = log_risk.exp().mul_(weight)
        at_risk = sets.at_risk(risk)
        # Risk sets are measured in rows of average weight, so that the loss keeps its usual
        # size however the trainer scales the weights.
        unit = (weight.sum(1, keepdim=True) + _TINY) / weight.sign().sum(1, True).clamp_(min=1)

        if labels.count is None:
            hazard = sets.while_at_risk(failed / at_risk.clamp_(min=_TINY))
        else:
            hazard = _efron(risk, at_risk, failed, labels.count[..., 0], sets)
        loss = at_risk.div_(unit).log_().mul_(failed).addcmul_(failed, log_risk, value=-1)
        gradient = hazard.mul_(risk).sub_(failed)
        return loss.sum(1).to(outputs.dtype), gradient.to(outputs.dtype)[..., None]


class _BatchSets:
    """The risk sets of a batch, in which a slot is the run of rows that stop at it."""

    def __init__(self, labels: Slots) -> None:
        stop = labels.stop[..., 0].contiguous()

        def place(slot: Tensor) -> Tensor:
            return torch.searchsorted(stop, slot[..., 0].contiguous(), right=True)

        self.run_start, self.run_end = torch.searchsorted(stop, stop), place(labels.stop)
        self.entry = None if labels.first is None else place(labels.first)
        self.until = None if labels.until is None else place(labels.until)
        if self.until is not None:
            self.observed = labels.log_observed[..., 0].double().exp().clamp_(min=_TINY)
            self.retained = (self.until > self.run_end) / self.observed

    def at_risk(self, risk: Tensor) -> Tensor:
        """Sum `risk` over the risk set of each row's event."""
        total = _sum_from(risk).gather(1, self.run_start)
        if self.entry is not None:
            total.sub_(_sum_from(_tally(self.entry, risk)).gather(1, self.run_start + 1))
        if self.until is not None:
            held = risk * self.retained
            change = _tally(self.run_end, held).sub_(_tally(self.until, held))
            total.addcmul_(change.cumsum_(1)[:, :-1].clamp_(min=0), self.observed)
        # Rounding in the subtraction must not take a row out of its own risk set.
        return total if self.entry is None else total.maximum(risk)

    def while_at_risk(self, increment: Tensor) -> Tensor:
        """Sum the increments of the events at which each row is at risk."""
        running = _running(increment)
        hazard = running.gather(1, self.run_end)
        if self.entry is not None:
            hazard.sub_(running.gather(1, self.entry))
        if self.until is not None:
            running = _running(increment * self.observed)
            later = running.gather(1, self.until).sub_(running.gather(1, self.run_end))
            hazard.addcmul_(later, self.retained)
        return hazard


def _efron(
    risk: Tensor, at_risk: Tensor, failed: Tensor, count: Tensor, sets: _BatchSets
) -> Tensor:
    """Thin `at_risk` in place, and return each row's cumulative hazard.

    The l-th of d tied events sees a risk set from which l / d of each of them has gone. Each event
    takes the geometric mean of those d sets.
    """

    def over_ties(values: Tensor) -> Tensor:
        return _tally(sets.run_start, values).gather(1, sets.run_start)

    is_event = failed.sign()
    tied_risk = over_ties(risk * is_event)
    at_risk.clamp_(min=tied_risk).clamp_(min=_TINY)
    log_kept, gone = _efron_means(over_ties(is_event * count).clamp_(min=1), tied_risk / at_risk)
    increment = failed / at_risk
    hazard = sets.while_at_risk(increment.addcmul(increment, gone * tied_risk / at_risk))
    hazard.sub_(over_ties(increment).mul_(gone).mul_(is_event))
    at_risk.mul_(log_kept.exp_())
    return hazard


def _efron_means(d: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """Return the means of ``log(1 - u share)`` and ``u / (1 - u share)`` over ``u = l / d``, l < d.

    With ``a = d / share``, the product of the d factors is ``Gamma(a + 1) / Gamma(a - d + 1)``
    over ``a ** d``. So the cost does not depend on d, which need not be whole.
    """
    a = d / share.clamp(min=_SMALL_SHARE)
    top, bottom = a + 1, a - d + 1
    log_kept = (top.lgamma() - bottom.lgamma()) / d - a.log()
    gone = ((top.digamma() - bottom.digamma()) * a / d - 1) * a / d
    mean, mean_square = (d - 1) / (2 * d), (d - 1) * (2 * d - 1) / (6 * d * d)
    is_small = (share < _SMALL_SHARE) | (d == 1)
    return (
        log_kept.where(~is_small, -share * (mean + share * mean_square / 2)),
        gone.where(~is_small, mean + share * mean_square),
    )


def _tally(place: Tensor, values: Tensor) -> Tensor:
    return values.new_zeros((len(values), values.shape[1] + 1)).scatter_add_(1, place, values)


def _running(values: Tensor) -> Tensor:
    return torch.nn.functional.pad(values, (1, 0)).cumsum_(1)


def _sum_from(values: Tensor) -> Tensor:
    return values.flip(1).cumsum_(1).flip(1)
