"""The curves of a `ParametricSurvival`, as steps of a program."""

from typing import Any

import numpy as np

from skinterp._utils._arguments import Floats
from skinterp.export._curve_steps import TINY, FromHazard
from skinterp.export._program import Vector
from skinterp.parametric import LEAST_SLOPE, LINKS, ParametricSurvival

_PROBITS = np.linspace(-10, 10, 4001)


def parametric_curve(model: ParametricSurvival, x: Any) -> FromHazard:
    """Add the patient's shift and tilt to the spline, which is tabulated."""
    if model._varying.size:
        limits = np.repeat([[-np.inf], [np.inf]], len(x), axis=1)
        limits[:, model._varying] = model._range
        x = np.minimum(np.maximum(x, limits[0]), limits[1])
    x, average = x - model.mean_, model._formula(model.mean_[None])

    def hazard(times: Floats) -> Any:
        log_time = np.log(times.clip(TINY))
        eta = x.dot(model.coef_) + average.spline(log_time)[0]
        if model._varying.size:
            tilt = np.maximum(x.dot(model.time_coef_), least_tilt(model))
            eta = eta + tilt * (log_time - average.centre)
        link = _normal if model.scale_ == "normal" else LINKS[model.scale_].cumulative_hazard
        return link(np.minimum(eta, 600)) * (times > 0)

    return FromHazard(hazard)


def least_tilt(model: ParametricSurvival) -> float:
    """Return the floor on what time-varying effects add to the slope in log time."""
    return LEAST_SLOPE - float(model._formula(model.mean_[None]).spline.slope_bounds().min())


def _normal(eta: Any) -> Any:
    """Look the cumulative hazard up in a table of its logarithm."""
    table: Vector = eta.program.constant(np.log(LINKS["normal"].cumulative_hazard(_PROBITS)))
    place = (eta - _PROBITS[0]) / (_PROBITS[1] - _PROBITS[0])
    place = np.minimum(np.maximum(place, 0), len(_PROBITS) - 2)
    below = np.floor(place)
    return np.exp(table[below] + (place - below) * (table[below + 1] - table[below]))
