"""Calibration by a Cox model of the predicted risks: its slope, and the smooth curve.

Follow-up is cut at the horizon, and the one covariate is z = log(-log(1 - risk)), with a
restricted cubic spline for the curve. Ties are Efron's; competing causes make it Fine and Gray's
model, whose influences take the censoring curve as known.

With the curve's observed risk ``f(risk)``, ``ICI = mean |f(risk) - risk|``.

Source: lifelines' ``survival_probability_calibration``, which has a parametric baseline.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import fdtrc, softmax

from skinterp._cox import UnpenalisedFit, fit_unpenalised
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import weighted_quantile
from skinterp._utils._arguments import Floats, Ints
from skinterp.metrics._calibration import observed_over_expected
from skinterp.metrics._follow_up import FollowUp
from skinterp.metrics._score import Score, undefined
from skinterp.metrics._slope import EQUAL_PREDICTORS, RISK_MARGIN
from skinterp.metrics._window import percentile

_KNOTS = (0.1, 0.5, 0.9)
_LEVELS = np.array([0.5, 0.9])
# A quantile is rough on a small scale, so its derivatives are differences: over this much of
# its level, and over this many standard errors of the curve.
_LEVEL_STEP, _CURVE_STEP = 0.05, 0.5
_NO_MAXIMUM = "too few events for the Cox model of the risks"


def hazard_slope(
    rows: FollowUp,
    risk: Floats,
    survival: Floats | None,
    time: float,
    fold: Ints | None = None,
    *,
    influence: bool = False,
) -> Score:
    """Return the coefficient of z, with a baseline per fold.

    Where survival has rounded to 0, z is unknown. To leave out such rows biases nothing, as they
    are chosen by the covariate; any value in its place would.
    """
    z, sets = _log_hazard(risk, survival), rows.sets(fold)
    weight = rows.weight * (risk < 1 if survival is None else survival > 0)
    if not (weight.any() and _varies(z, weight, sets)):
        weight = rows.weight
    if not _varies(z, weight, sets):
        return undefined("the risks are all equal")
    outcome = replace(_cut(rows.outcome, time), stratum=sets)
    fit = fit_unpenalised(z[:, None], outcome, weight)
    if not _is_determined(fit, weight):
        return undefined(_NO_MAXIMUM)
    return Score(float(fit.coef[0]), _on_coef(fit, weight)[:, 0] if influence else None)


def calibration_errors(
    rows: FollowUp, risk: Floats, time: float, *, influence: bool = False
) -> list[Score]:
    """Return the mean, median and 90th percentile of the risks' distance from the smooth curve."""
    weight, z = rows.weight, _log_hazard(risk)
    if not _varies(z, weight):
        observed = observed_over_expected(rows, np.ones(len(rows)), time, influence=influence)
        miss = observed.value - np.average(risk, weights=weight)
        on_miss = None if observed.influence is None else np.copysign(1, miss) * observed.influence
        return [Score(float(abs(miss)), on_miss)] * 3
    curve = _Curve(rows.outcome, weight, z, time)
    if not curve.is_determined:
        return [undefined(_NO_MAXIMUM)] * 3
    log_hazard = curve.log_hazard(z)
    gap = _risk(log_hazard) - risk
    distance, counted = np.abs(gap), weight > 0
    values = [float(np.average(distance, weights=weight))]
    values += [percentile(distance[counted], weight[counted], level) for level in _LEVELS]
    if not influence:
        return [Score(value) for value in values]

    share = weight / weight.sum()
    columns, on_curve = curve.influence()
    derivative = share * np.sign(gap) * np.exp(log_hazard - np.exp(log_hazard))
    on_mean = share * (distance - values[0]) + on_curve @ (derivative @ columns)

    def quantiles(shift: Floats) -> Floats:
        moved = _risk(log_hazard + columns @ shift)
        return weighted_quantile(np.abs(moved - risk), weight, _LEVELS)

    # Along the principal axes of the curve's uncertainty, each one standard error long.
    on_axes, errors, axes = np.linalg.svd(on_curve, full_matrices=False)
    steps = _CURVE_STEP * errors[:, None] * axes
    slopes = np.array([quantiles(step) - quantiles(-step) for step in steps]) / (2 * _CURVE_STEP)
    low, high = weighted_quantile(distance, weight, [_LEVELS - _LEVEL_STEP, _LEVELS + _LEVEL_STEP])
    above = distance[:, None] > np.array(values[1:])
    direct = share[:, None] * (above - share @ above) * (high - low) / (2 * _LEVEL_STEP)
    # The diagonal is one of the curves that the spline can give, so its parameters can be tested.
    tilt: Any = np.linalg.lstsq(columns, curve.log_hazard(z, limit=np.inf) - z)[0]
    pvalue = _wald_pvalue(tilt, on_curve[counted], rows.outcome[counted].units())
    influences = [on_mean, *(direct + on_axes @ slopes).T]
    return [Score(*each, zero_pvalue=pvalue) for each in zip(values, influences, strict=True)]


def smooth_curve(
    outcome: Outcome, weight: Floats, risk: Floats, time: float, n_points: int = 100
) -> tuple[Floats, Floats] | None:
    """Return risks from the 1st to the 99th percentile, and the observed risk at each.

    The result is None where the risks are all equal, or the events too few.
    """
    if not _varies(z := _log_hazard(risk), weight):
        return None
    curve = _Curve(outcome, weight, z, time)
    if not curve.is_determined:
        return None
    low, high = weighted_quantile(risk, weight, [0.01, 0.99])
    predicted = np.linspace(low, high, n_points)
    return predicted, _risk(curve.log_hazard(_log_hazard(np.append(predicted, risk))[:n_points]))


def _log_hazard(risk: Floats, survival: Floats | None = None) -> Floats:
    """Return z, from `survival` where that is given and 1 - survival has lost its digits.

    A risk of exactly 0 or 1, as a forest may give, lies as far out as any other, or as 1e-6 does.
    """
    with np.errstate(divide="ignore"):
        hazard = -np.log1p(-risk)
        z = np.log(hazard if survival is None else np.where(risk < 0.5, hazard, -np.log(survival)))
    finite = np.append(z[np.isfinite(z)], np.log(-np.log([RISK_MARGIN, 1 - RISK_MARGIN])))
    return np.asarray(np.clip(z, finite.min(), finite.max()))


class _Curve:
    """The observed cumulative hazard by the horizon, as a smooth function of the predicted risk."""

    def __init__(self, outcome: Outcome, weight: Floats, z: Floats, time: float) -> None:
        counted = weight > 0
        self._knots = [percentile(z[counted], weight[counted], level) for level in _KNOTS]
        # A score with few values may leave nothing to bend.
        inner = (z > z[counted].min() + EQUAL_PREDICTORS) & (
            z < z[counted].max() - EQUAL_PREDICTORS
        )
        self._bends = np.diff(self._knots).min() > EQUAL_PREDICTORS and inner[counted].any()
        self._weight, self._X = weight, self._columns(z)
        self._fit = fit_unpenalised(self._X, _cut(outcome, time), weight)
        self.is_determined = _is_determined(self._fit, weight)

    def log_hazard(self, z: Floats, limit: float = 100.0) -> Floats:
        """Return the log of the observed cumulative hazard at some predicted ones."""
        values = self._columns(z) @ self._fit.coef + self._fit.baseline()[1][-1]
        return np.minimum(values, limit)

    def influence(self) -> tuple[Floats, Floats]:
        """Return how each row's `log_hazard` moves with some parameters, and its influence on them.

        They are the height of the curve where that is independent of the coefficients, and those.
        """
        point = self._fit.derivatives.point
        terms = point.likelihood
        jump, part = softmax(point.log_hazard_steps()), terms.term_weight / point.denominator
        # An event adds its share of its own jump; a row at risk takes its share from each.
        adds = terms.event_weight * terms.to_rows(_ratio(jump, terms.slot_weight))
        takes = point.share_out(part * terms.to_terms(_ratio(jump, terms.from_terms(part))))[0]
        columns = np.column_stack([np.ones(len(takes)), self._X - takes @ self._X])
        return columns, np.column_stack([adds[0] - takes, _on_coef(self._fit, self._weight)])

    def _columns(self, z: Floats) -> Floats:
        if not self._bends:
            return z[:, None]
        first, middle, last = self._knots
        a, b, c = (np.maximum(z - knot, 0) ** 3 for knot in self._knots)
        bend = a - ((last - first) * b - (middle - first) * c) / (last - middle)
        return np.column_stack([z, bend / (last - first) ** 2])


def _wald_pvalue(estimate: Floats, influence: Floats, unit: Ints | None) -> float:
    """Test that some parameters are all 0, by Hotelling's T-squared over independent units."""
    if unit is not None and unit.any():
        influence = np.column_stack([np.bincount(unit, column) for column in influence.T])
    n_units, n_tested = influence.shape
    if n_units <= n_tested:
        return 1.0
    squared = estimate @ np.linalg.pinv(influence.T @ influence, hermitian=True) @ estimate
    return float(fdtrc(n_tested, n_units - n_tested, squared * (1 / n_tested - 1 / n_units)))


def _risk(log_hazard: Floats) -> Floats:
    return -np.expm1(-np.exp(np.minimum(log_hazard, 100.0)))


def _ratio(values: Floats, totals: Floats) -> Floats:
    return np.divide(values, totals, out=np.zeros_like(values), where=totals > 0)


def _cut(outcome: Outcome, time: float) -> Outcome:
    passed = outcome.time <= time
    competing = None if outcome.competing is None else outcome.competing & passed
    return Outcome(np.minimum(outcome.time, time), outcome.event & passed, competing=competing)


def _varies(z: Floats, weight: Floats, sets: Ints | None = None) -> bool:
    """Whether z differs between some two rows of one set."""
    sets, z = (np.zeros(len(z), dtype=np.intp) if sets is None else sets)[weight > 0], z[weight > 0]
    lowest = np.full(sets.max() + 1, np.inf)
    np.minimum.at(lowest, sets, z)
    return bool((z > lowest[sets] + EQUAL_PREDICTORS).any())


def _is_determined(fit: UnpenalisedFit, weight: Floats) -> bool:
    if not fit.converged or not weight[fit.outcome.event].any():
        return False
    # A direction that the likelihood cannot see is left at 0, and has no information.
    return bool(np.linalg.eigvalsh(fit.derivatives.information())[0] > 1e-9 * weight.mean())


def _on_coef(fit: UnpenalisedFit, weight: Floats) -> Floats:
    scores = weight[:, None] * fit.derivatives.score_residuals
    on_coef: Floats = scores @ np.linalg.inv(fit.derivatives.information())
    return on_coef
