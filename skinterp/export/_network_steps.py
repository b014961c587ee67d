"""The ensemble of a `NeuralDiscreteSurvival`, as steps of a program."""

from functools import reduce
from typing import Any

import numpy as np

from skinterp.export._curve_steps import AtAnchors, rise
from skinterp.export._program import Vector
from skinterp.neural import NeuralDiscreteSurvival


def network_curve(model: NeuralDiscreteSurvival, features: Vector) -> AtAnchors:
    """Return the mean of the members' curves."""
    x, observed = (features - model.mean_) / model.scale_, model._observed_causes
    members = [_member(model, _outputs(model, x, m)) for m in range(len(model.coefs_[0]))]
    survival, *learnt = (reduce(np.add, own) / len(members) for own in zip(*members, strict=True))
    masses = [learnt.pop(0) if seen else 0 * survival for seen in observed]
    return AtAnchors(model.unique_times_, survival, masses if len(observed) > 1 else ())


def _outputs(model: NeuralDiscreteSurvival, x: Any, member: int) -> Any:
    *hidden, (coef, intercept) = zip(model.coefs_, model.intercepts_, strict=True)
    units = x
    for own, bias in hidden:
        units = np.maximum(units.dot(own[member]) + bias[member, 0], 0)
    outputs = units.dot(coef[member]) + intercept[member, 0]
    if model.linear_coefs_ is not None:
        outputs = outputs + x.dot(model.linear_coefs_[member])
    return (outputs if model.basis_ is None else outputs.dot(model.basis_)) + model.offset_


def _member(model: NeuralDiscreteSurvival, outputs: Any) -> list[Any]:
    """Return survival at the anchors, then each learnt cause's part of its drops."""
    size = len(model.unique_times_)
    logits = [outputs[start : start + size] for start in range(0, len(outputs), size)]
    if model.loss_ == "mtlr":
        logits = [own[::-1].running()[::-1] for own in logits]
    total = reduce(np.logaddexp, logits)
    if model.loss_ in ("logistic_hazard", "pc_hazard"):
        survival = np.exp(-np.logaddexp(total, 0).running())
    else:  # a softmax over the intervals, and one more logit of 0 for outliving them
        from_here = outputs.program.join([total, 0])[::-1].running(np.logaddexp)[::-1]
        survival = np.exp(from_here[1:] - from_here[0])
    return [survival, *(np.exp(own - total) * rise(1 - survival) for own in logits)]
