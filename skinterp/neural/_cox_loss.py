"""Cox's partial likelihood for a stack of batches."""

import torch
from torch import Tensor

from skinterp.neural._labels import Labels

_TINY = 1e-300
# Log risks further than this below the largest would leave a risk set empty in float64.
_WIDEST_RANGE = 600.0


class PartialLikelihood:
    """Minus the log partial likelihood, with Breslow's or Efron's rule for ties.

    The rows of a batch must come by ascending time, and are each other's risk sets.
    """

    def __init__(self, ties: str) -> None:
        self.ties = ties

    def loss_gradient(self, outputs: Tensor, labels: Labels) -> tuple[Tensor, Tensor]:
        """Return each member's weighted sum of losses, and its gradient in `outputs`."""
        time = labels.interval[..., 0].contiguous()
        first = torch.searchsorted(time, time)
        last = torch.searchsorted(time, time, right=True).sub_(1)
        weight = labels.weight[..., 0].double()
        failed = weight * labels.event[..., 0]
        log_risk = outputs[..., 0].double()
        log_risk = (log_risk - log_risk.amax(1, keepdim=True)).clamp_(min=-_WIDEST_RANGE)
        risk = log_risk.exp().mul_(weight)
        at_risk = _sum_from(risk).gather(1, first)
        # Risk sets are measured in rows of average weight, so that the loss keeps its usual
        # size however the trainer scales the weights.
        unit = (weight.sum(1, keepdim=True) + _TINY) / weight.sign().sum(1, True).clamp_(min=1)

        if self.ties == "breslow":
            term_weight = failed
            hazard = (failed / at_risk.clamp_(min=_TINY)).cumsum_(1).gather(1, last)
        else:
            term_weight, hazard = _efron(risk, at_risk, failed, first, last)
        loss = at_risk.div_(unit).log_().mul_(term_weight).addcmul_(failed, log_risk, value=-1)
        gradient = hazard.mul_(risk).sub_(failed)
        return loss.sum(1).to(outputs.dtype), gradient.to(outputs.dtype)[..., None]


def _efron(
    risk: Tensor, at_risk: Tensor, failed: Tensor, first: Tensor, last: Tensor
) -> tuple[Tensor, Tensor]:
    """Thin `at_risk` in place; return each term's weight and each row's cumulative hazard.

    The l-th of d tied events sees a risk set from which l / d of each of them has gone, and
    counts with their mean weight.
    """

    def over_ties(values: Tensor) -> Tensor:
        return torch.zeros_like(values).scatter_add_(1, first, values).gather(1, first)

    is_event = failed.sign()
    n_tied = over_ties(is_event).clamp_(min=1)
    earlier = is_event.cumsum(1).sub_(is_event)
    gone = (earlier - earlier.gather(1, first)).div_(n_tied).mul_(is_event)
    at_risk.addcmul_(gone, over_ties(risk * is_event), value=-1).clamp_(min=_TINY)
    term_weight = over_ties(failed).div_(n_tied).mul_(is_event)
    increment = term_weight / at_risk
    hazard = increment.cumsum(1).gather(1, last)
    return term_weight, hazard.addcmul_(is_event, over_ties(gone * increment), value=-1)


def _sum_from(values: Tensor) -> Tensor:
    return values.flip(1).cumsum_(1).flip(1)
