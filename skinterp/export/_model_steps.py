"""A fitted model's curves for one stratum, layer by layer, as steps of a program.

Each function takes the layer, the trial patients `X` as that layer is given them, and the same
patients as a vector `x`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skinterp._nesting import StratifiedRows, inside, is_shell, survival_tags, unwrap
from skinterp._outcome._times import TIED_TIMES, count_up_to, snap
from skinterp._utils._arguments import Floats
from skinterp.curves import Anchored, Continued
from skinterp.export._curve_steps import (
    BetweenAnchors,
    Curve,
    FromCauses,
    FromHazard,
    Spliced,
    compete,
)
from skinterp.export._form import curves_of
from skinterp.export._network_steps import network_curve
from skinterp.export._parametric_steps import parametric_curve
from skinterp.export._program import Vector
from skinterp.export._tail_steps import WithTail
from skinterp.export._term_steps import features
from skinterp.linear import RandomProjectionCox
from skinterp.meta._bootstrapped import BootstrappedSurvival
from skinterp.meta._cause_specific import CauseSpecific
from skinterp.meta._fine_gray import FineGray
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._recalibrated import LEAST_HAZARD, MOST_HAZARD, RecalibratedSurvival
from skinterp.meta._stratified import StratifiedSurvival
from skinterp.neural import NeuralDiscreteSurvival
from skinterp.parametric import ParametricSurvival

_ACTIVATIONS = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": lambda z: 2 / (1 + np.exp(-2 * z)) - 1,
    "relu": lambda z: np.maximum(z, 0),
}


def is_served(model: Any) -> bool:
    """Tell whether the model inside all wrappers can be written as a program."""
    other = (RandomProjectionCox, NeuralDiscreteSurvival)
    return survival_tags(model).coefficients or isinstance(model, other)


def model_curve(model: Any, X: Any, x: Vector) -> Curve:
    """Return the curve of any layer."""
    if is_shell(model):
        return model_curve(*unwrap(model, X), _prepared(model, x))
    if survival_tags(model).cox_type:
        return _proportional(model, X, _log_risk(model, x))
    match model:
        case NeuralDiscreteSurvival():
            return _joined(network_curve(model, x), model, X)
        case ParametricSurvival():
            return parametric_curve(model, x)
        case InterpolatedSurvival():
            return _joined(model_curve(model.estimator_, X, x), model, X)
        case StratifiedSurvival():
            return _stratified(model, X, x)
        case CauseSpecific():
            return _cause_specific(model, X, x)
        case RecalibratedSurvival():
            return _recalibrated(model, X, x)
        case FineGray() | BootstrappedSurvival():
            return model_curve(model.estimator_, X, x)
    raise ValueError(f"{type(model).__name__} cannot be exported.")


def _prepared(shell: Any, x: Vector) -> Vector:
    while is_shell(shell):
        for _, step in shell.steps[:-1] if isinstance(shell, Pipeline) else ():
            x = x if step in (None, "passthrough") else features(step, x)
        shell = inside(shell)
    return x


def _joined(source: Curve, model: Any, X: Any, members: Sequence[Curve] = ()) -> Curve:
    """Join a curve's values, or those of competing `members`, as the model's own curves do."""
    batch = curves_of(model, X)._batch
    if batch.method == "exact":
        return source
    anchored = batch.inside if isinstance(batch, Continued) else batch
    grid = next(anchored.pieces()).grid
    joined = BetweenAnchors(compete(members, grid.times) if members else source, grid)
    if grid.extrapolation == "exponential":
        return WithTail(joined, grid)
    return joined if anchored is batch else Spliced(joined, source, grid.times[-1])


def _log_risk(model: Any, x: Any) -> Vector:
    if isinstance(model, RandomProjectionCox):
        layer, model = model.projection_, model.cox_
        standard = (x - layer.mean_) / layer.scale_
        x = _ACTIVATIONS[layer._activation](standard.dot(layer.weights_) + layer.bias_)
    log_risk: Vector = (x - model.mean_).dot(model.coef_)
    return log_risk


def _proportional(model: Any, X: Any, log_risk: Any) -> Curve:
    """Scale the hazard of the first trial patient.

    It is read from the baseline: at a level without events, survival rounds to 1 and loses it.
    """
    pieces = curves_of(model, X)[:1]._held()._batch.pieces()
    first = next(piece.batch for piece in pieces if piece.rows.size)
    ratio = np.exp(log_risk - log_risk.trial[0])

    def hazard(times: Floats) -> Any:
        assert isinstance(first, Anchored)
        source = first.proportional_at(times)
        assert source is not None
        return ratio * np.exp(source.log_baseline + source.log_risk[0])

    return FromHazard(hazard)


def _stratified(model: StratifiedSurvival, X: Any, x: Vector) -> Curve:
    rows, stratum = model._split(X)
    if model._position is not None:
        x = x[np.delete(np.arange(len(x)), model._position)]
    (inner, rows), x = unwrap(model.estimator_, rows), _prepared(model.estimator_, x)
    if survival_tags(inner).cox_type:
        return _proportional(model, X, _log_risk(inner, x))
    return model_curve(inner, rows if stratum is None else StratifiedRows(rows, stratum), x)


def _cause_specific(model: CauseSpecific, X: Any, x: Vector) -> Curve:
    never = FromHazard(lambda times: x.program.constant(0 * times))
    members = [
        never if each is None else model_curve(each, X, x) for each in model.estimators_.values()
    ]
    return _competing(members, model, X)


def _competing(members: list[Curve], model: Any, X: Any) -> Curve:
    return members[0] if len(members) == 1 else _joined(FromCauses(members), model, X, members)


def _recalibrated(model: RecalibratedSurvival, X: Any, x: Vector) -> Curve:
    inner = model_curve(model.estimator_, X, x)
    known, anchors = curves_of(model.estimator_, X).causes, model.unique_times_
    is_endless = curves_of(model, X).extrapolation == "exact"

    def member(cause: str | None, deciles: Floats, slope: float, log_baseline: Floats) -> Curve:
        whole = cause is None or len(known) < 2
        hazard = inner.hazard(deciles) if whole else inner.cause_hazard(known.index(cause), deciles)
        mean = np.minimum(hazard, MOST_HAZARD).running()[-1] / len(deciles)
        mean = np.maximum(mean, LEAST_HAZARD)
        ratio, baseline = np.exp(slope * np.log(mean)), np.append(0, np.exp(log_baseline))
        steps = FromHazard(
            lambda times: ratio * baseline[count_up_to(anchors, snap(times, anchors, TIED_TIMES))]
        )
        if not is_endless:
            return steps
        # Past the last anchor, the hazard goes on in proportion to that of the formula inside.
        formula = inner.closed_form(0 if whole else known.index(cause))
        factor = steps.hazard(anchors[-1:]) / formula.hazard(anchors[-1:])
        return Spliced(steps, FromHazard(lambda times: factor * formula.hazard(times)), anchors[-1])

    parts = model._causes, model._deciles, model._slopes, model._log_baselines
    return _competing(list(map(member, *parts)), model, X)
