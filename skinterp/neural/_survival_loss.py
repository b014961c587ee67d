"""The discrete-time losses as a torch module, for any network and training loop."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.function import once_differentiable

from skinterp._checks import check_outcome
from skinterp._outcome._record import Outcome, spell_code
from skinterp._utils._arguments import Floats, are_counts, check_times, check_weights
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError
from skinterp.neural._cause_losses import output_curves, with_causes
from skinterp.neural._discrete_time import with_all_causes
from skinterp.neural._labels import Labels, interval_labels
from skinterp.neural._losses import Loss, make_loss
from skinterp.neural._time_axis import CohortHazard


class SurvivalLoss(torch.nn.Module):
    """The loss of a discrete-time survival model, for a training loop of your own.

    Call it as ``criterion(outputs, target)``, where the network's `outputs` have the shape
    (batch, `n_outputs`) and `target` is those rows of ``criterion.encode(y)``. The result is the
    mean negative log likelihood, as `NeuralDiscreteSurvival` minimises it. A slice of ``y``
    itself also serves as a target; it is slower, and takes its times as exact.

    Parameters
    ----------
    anchors : array-like of shape (n_intervals,)
        Increasing times, each the end of an interval. Follow-up is censored at the last. Begin
        with 0 only if there are events at that time.
    loss : {"logistic_hazard", "mtlr", "deephit", "pc_hazard"}, default="logistic_hazard"
        How the outputs become a curve; see `NeuralDiscreteSurvival`.
    causes : sequence, default=()
        The competing causes, as they were given to `make_target`. The outputs then hold one run
        of intervals per cause.
    ranking_weight, ranking_sigma : float, default=0.02 and 0.1
        Weight and scale of DeepHit's ranking term.

    Attributes
    ----------
    n_outputs : int
        The number of outputs that the network must give for each row.

    Examples
    --------
    >>> import torch
    >>> from skinterp import make_target
    >>> from skinterp.neural import SurvivalLoss
    >>> criterion = SurvivalLoss([1, 2])
    >>> target = criterion.encode(make_target([0.5, 2.0], [True, False]))
    >>> outputs = torch.zeros(2, criterion.n_outputs, requires_grad=True)
    >>> round(criterion(outputs, target).item(), 4)  # the mean of -log(1/2) and -log(1/4)
    1.0397
    >>> criterion.curves(outputs)([1, 2])
    array([[0.5 , 0.25],
           [0.5 , 0.25]])
    """

    def __init__(
        self,
        anchors: ArrayLike,
        loss: str = "logistic_hazard",
        *,
        causes: Sequence[Any] = (),
        ranking_weight: float = 0.02,
        ranking_sigma: float = 0.1,
    ) -> None:
        super().__init__()
        times = anchors.detach().cpu().numpy() if isinstance(anchors, Tensor) else anchors
        self.anchors = check_times(times, "anchors")
        if np.ndim(times) != 1 or self.anchors[-1] == 0 or (np.diff(self.anchors) <= 0).any():
            raise ValueError(f"anchors must be increasing times that end after 0; got {anchors!r}.")
        self.loss, self.causes = loss, tuple(map(spell_code, causes))
        self.n_outputs = len(self.anchors) * max(len(self.causes), 1)
        self._any_cause = make_loss(loss, ranking_weight, ranking_sigma)
        self._model = with_causes(self._any_cause, len(self.causes))

    def encode(self, y: Any, sample_weight: ArrayLike | None = None) -> Tensor:
        """Turn the outcome of the whole training set into a tensor that a DataLoader can slice.

        Parameters
        ----------
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, with any causes, entry times and subjects; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. They are scaled to a mean of 1.

        Returns
        -------
        torch.Tensor of shape (n_samples, 7)
        """
        outcome = self._checked(y)
        weight = check_weights(sample_weight, len(outcome))
        if outcome.event.any() and (first := outcome.time[outcome.event].min()) > self.anchors[-1]:
            raise DataError(
                f"anchors end at {self.anchors[-1]:g}, before the first event at {first:g}, so "
                "there is nothing to learn. Give anchors in the unit of the times in y."
            )
        return self._encoded(outcome, weight, exact=False)

    def forward(self, outputs: Tensor, target: Any) -> Tensor:
        """Return the mean loss of a batch.

        Parameters
        ----------
        outputs : torch.Tensor of shape (batch, n_outputs)
            The network's outputs, without a last activation.
        target : torch.Tensor of shape (batch, 7), or structured array of shape (batch,)
            The same rows of `encode`'s result, or of ``y``.

        Returns
        -------
        torch.Tensor
            A scalar, which can be differentiated once.
        """
        self._check_outputs(outputs.shape)
        if not isinstance(target, Tensor):
            outcome = self._checked(target)
            target = self._encoded(outcome, np.ones(len(outcome)), exact=True)
        if target.shape != (len(outputs), len(Labels._fields)):
            raise ValueError(
                f"target must be the same {len(outputs)} rows of encode(y) as the outputs are of "
                f"X; got a tensor of shape {tuple(target.shape)}."
            )
        # Half precision cannot hold the losses' floors.
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        with torch.autocast(outputs.device.type, enabled=False):
            loss: Tensor = _KnownGradient.apply(outputs, self._model, _decoded(target, outputs))
        return loss

    def curves(self, outputs: Tensor | ArrayLike) -> SurvivalCurves:
        """Turn a network's outputs into survival curves, which end at the last anchor.

        Parameters
        ----------
        outputs : torch.Tensor or array-like of shape (n_samples, n_outputs)

        Returns
        -------
        SurvivalCurves
            Joined by straight lines or, for ``"pc_hazard"``, by a constant hazard.
        """
        if isinstance(outputs, Tensor):
            outputs = outputs.detach().cpu().double().numpy()
        values = np.asarray(outputs, dtype=np.float64)
        self._check_outputs(values.shape)
        if not np.isfinite(values).all():
            raise ValueError("outputs must be finite; if training diverged, lower its rate.")
        source = with_all_causes(*output_curves(self._model, values), (True,) * len(self.causes))
        method = self._any_cause.method
        return SurvivalCurves._from_source(self.anchors, source, method=method, causes=self.causes)

    def _checked(self, y: Any) -> Outcome:
        outcome = check_outcome(y)
        outcome.refuse_beyond({"causes", "entry", "subject"}, "SurvivalLoss")
        if outcome.causes != self.causes:
            raise DataError(
                f"y has the causes {list(outcome.causes)}, but the loss has {list(self.causes)}. "
                f"Build it as SurvivalLoss(anchors, causes={list(outcome.causes)})."
            )
        return outcome if len(self.causes) > 1 else replace(outcome, cause=None, causes=())

    def _encoded(self, outcome: Outcome, weight: Floats, *, exact: bool) -> Tensor:
        """Return a column per label, NaN for those that the outcome does not have."""
        cohort = CohortHazard(outcome, weight if are_counts(weight) else weight / weight.mean())
        labels = interval_labels(cohort, self.anchors, by_mass=self._any_cause.by_mass, exact=exact)
        labels = labels._replace(weight=weight / weight.mean())
        columns = [np.full(len(outcome), np.nan) if each is None else each for each in labels]
        return torch.from_numpy(np.column_stack(columns))

    def _check_outputs(self, shape: Sequence[int]) -> None:
        if len(shape) != 2 or shape[1] != self.n_outputs or shape[0] == 0:
            raise ValueError(
                f"The network must give outputs of shape (batch, {self.n_outputs}), one for each "
                f"interval and cause; got {tuple(shape)}."
            )


class _KnownGradient(torch.autograd.Function):
    """Hand autograd the gradient that each of our losses computes along with its value."""

    @staticmethod
    def forward(context: Any, outputs: Tensor, model: Loss, labels: Labels) -> Tensor:
        loss, gradient = model.loss_gradient(outputs[None], labels)
        context.save_for_backward(gradient[0])
        return loss.sum()

    @staticmethod
    @once_differentiable
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        return slope * context.saved_tensors[0], None, None


def _decoded(target: Tensor, outputs: Tensor) -> Labels:
    """Return the labels of one batch, whose weights sum to 1 on average."""
    columns = target.to(outputs).T[:, None, :, None]
    absent = target[0].isnan().tolist()
    labels = Labels._make(None if gone else c for c, gone in zip(columns, absent, strict=True))
    return labels._replace(
        interval=labels.interval.long(),
        weight=labels.weight / len(target),
        cause=None if labels.cause is None else labels.cause.long(),
    )
