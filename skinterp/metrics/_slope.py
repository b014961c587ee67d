"""The calibration slope: a weighted logistic regression with an intercept per stratum.

``logit P(T <= t) = a + b logit(risk)``, by Newton's method with step halving.

Source: ``val.prob`` of R's rms, here with censoring weights.
"""

import numpy as np
from scipy.special import expit, logit

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.metrics._follow_up import FollowUp
from skinterp.metrics._score import Score, undefined

# A forest can predict a risk of exactly 0 or 1, which has no logit.
RISK_MARGIN = 1e-6
# Logits or log-hazards closer than this differ by rounding alone.
EQUAL_PREDICTORS = 1e-9
_MAX_ITER = 200
_TOLERANCE = 1e-20


def calibration_slope(
    rows: FollowUp, risk: Floats, time: float, fold: Ints | None = None, *, influence: bool = False
) -> Score:
    """Return the slope of the status at `time` on the logit of `risk`, within folds."""
    case, weight = rows.status(time)
    sets = rows.sets(fold)
    stratum = np.zeros(len(risk), dtype=np.intp) if sets is None else sets
    # A stratum with one status alone is fitted by its intercept, and says nothing of the slope.
    mixed = (np.bincount(stratum, weight * case) > 0) & (np.bincount(stratum, weight * ~case) > 0)
    used = (weight > 0) & mixed[stratum]
    x = logit(np.clip(risk[used], RISK_MARGIN, 1 - RISK_MARGIN))
    case, stratum = case[used], np.unique(stratum[used], return_inverse=True)[1]
    rising, falling = _separates(x, case, stratum), _separates(-x, case, stratum)
    if rising and falling:
        return undefined(
            "the risks are all equal" if used.any() else "every known status is the same"
        )
    if rising or falling:
        return Score(np.inf if rising else -np.inf, None, "the risks separate the cases fully")
    direct = np.zeros(len(risk))
    slope, direct[used] = _newton(x, case, weight[used] / weight[used].sum(), stratum)
    return Score(slope, rows.with_censoring(direct, time) if influence else None)


def _separates(x: Floats, case: Bools, stratum: Ints) -> bool:
    """Whether, in every stratum, no case lies below a non-case."""
    lowest_case, highest_other = np.full((2, stratum.max(initial=0) + 1), [[np.inf], [-np.inf]])
    np.minimum.at(lowest_case, stratum[case], x[case])
    np.maximum.at(highest_other, stratum[~case], x[~case])
    return bool(np.all(lowest_case >= highest_other - EQUAL_PREDICTORS))


def _newton(x: Floats, case: Bools, weight: Floats, stratum: Ints) -> tuple[float, Floats]:
    def loss(eta: Floats) -> float:
        # Summed pairwise: over many equal terms, a dot product rounds by more than is allowed.
        return float(np.sum(weight * np.logaddexp(0, np.where(case, -eta, eta))))

    slope = 0.0
    eta = logit(np.bincount(stratum, weight * case) / np.bincount(stratum, weight))[stratum]
    for _ in range(_MAX_ITER):
        fitted = expit(eta)
        residual, curvature = weight * (case - fitted), weight * fitted * expit(-eta)
        total = np.maximum(np.bincount(stratum, curvature), np.finfo(np.float64).tiny)
        # Centred within strata, x is orthogonal to the intercepts, so each has a step of its own.
        centred = x - (np.bincount(stratum, curvature * x) / total)[stratum]
        derivative = residual * centred / (curvature @ centred**2)
        step = derivative.sum() * centred + (np.bincount(stratum, residual) / total)[stratum]
        size, allowed = 1.0, loss(eta) * (1 + 1e-14)
        while loss(eta + size * step) > allowed:
            size /= 2
        eta, slope = eta + size * step, slope + size * float(derivative.sum())
        if residual @ step < _TOLERANCE:
            break
    return slope, derivative
