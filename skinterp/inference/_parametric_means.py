"""The mean of a parametric model's predictions, and each row's influence on it.

A row acts on the mean directly, by ``(its prediction - the mean) / total weight``, and through
the parameters of each cause, whose gradient is taken by finite differences (the delta method).

Source: the delta method of R flexsurv's ``standsurv`` vignette, to which we add the direct term.
"""

from collections.abc import Callable, Mapping

import numpy as np

from skinterp._utils._arguments import Bools, Floats
from skinterp.curves import SurvivalCurves, combine_causes
from skinterp.inference._assigned import direct_influence
from skinterp.inference._families import Parametric
from skinterp.inference._table_fit import Fit

# In standard errors: small beside any curvature, and large beside the error of an integral.
_STEP = 0.01


def parametric_mean(
    fits: Mapping[str | None, Fit],
    features: Floats,
    averaged: Bools,
    read: Callable[[SurvivalCurves], Floats],
) -> tuple[Floats, Floats]:
    """Return the mean of what is `read` from the curves of `features`, and the rows' influences."""

    def predict(changed: Fit | None = None, shift: Floats | float = 0.0) -> Floats:
        curves = {}
        for cause, fit in fits.items():
            assert isinstance(fit.family, Parametric)
            curves[str(cause)] = fit.family.curves(
                features, fit.parameters + shift * (fit is changed)
            )
        return read(curves["None"] if None in fits else combine_causes(curves))

    weight = next(iter(fits.values())).weight
    share = weight * averaged / (weight @ averaged)
    mean, influence = direct_influence(predict(), weight, averaged)
    for fit in fits.values():
        steps = _STEP * np.sqrt(np.diag(fit.precision.inverse))
        moved = np.flatnonzero(steps)
        rises = np.array([share @ predict(fit, shift) - mean for shift in np.diag(steps)[moved]])
        influence += fit.influence[:, moved] @ (rises / steps[moved, None])
    return mean, influence
