"""Whether predicted risks by one horizon come true.

``O / E = F(t) / mean(risk)``, where F is the product-limit risk; and the same two in risk groups.

Source: ``val.surv`` of R's rms.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from skinterp._outcome._product_limit import cumulative_incidence, step_values
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, are_counts
from skinterp.metrics._confidence import estimate_of
from skinterp.metrics._follow_up import FollowUp, read_follow_up
from skinterp.metrics._metric_inputs import read_horizon
from skinterp.metrics._predictions import read_survival
from skinterp.metrics._risk_groups import risk_groups
from skinterp.metrics._score import Score
from skinterp.metrics._slope import calibration_slope


class CalibrationCurve(NamedTuple):
    """The result of `calibration_curve`."""

    predicted: Floats
    observed: Floats
    observed_over_expected: float
    slope: float


def calibration_curve(
    y: Any,
    survival: Any,
    time: float,
    *,
    n_bins: int = 10,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> CalibrationCurve:
    r"""Compare the predicted risk of the event by `time`, ``p = 1 - S(time)``, with what happened.

    The slope is b in the logistic regression of the status at `time`,

    .. math:: \operatorname{logit} P(T \le t) = a + b \operatorname{logit} p,

    with censoring weights as in :func:`brier_score`, and p kept 1e-6 away from 0 and 1.
    With causes, p is the incidence of `cause`, and observed risks are Aalen and Johansen's.
    With entry times, `time` counts from entry, and curves are read given survival to entry.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    survival : SurvivalCurves or array-like of shape (n_samples,) or (n_samples, 1)
        Predicted curves, or survival (not risk) at `time`.
    time : float
        The horizon, within follow-up.
    n_bins : int, default=10
        Groups of equal weight, by predicted risk. Fewer remain where risks are tied, and a
        group whose follow-up ends before `time` joins its neighbour.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    predicted : ndarray of shape (n_groups,)
        Mean predicted risk of each group, ascending.
    observed : ndarray of shape (n_groups,)
        One minus the Kaplan-Meier survival of each group.
    observed_over_expected : float
        The Kaplan-Meier risk of all rows over their mean predicted risk. Above 1, the model
        predicts too few events.
    slope : float
        Ideally 1. Below 1 the risks are too extreme, above 1 too timid. It is NaN where all
        risks or all known statuses are equal, and infinite where the risks separate them.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import calibration_curve
    >>> y = make_target([1, 5, 5, 5, 1, 1, 1, 5], [1, 0, 0, 0, 1, 1, 1, 0])
    >>> result = calibration_curve(y, [0.9] * 4 + [0.1] * 4, 3)
    >>> result.predicted, result.observed
    (array([0.1, 0.9]), array([0.25, 0.75]))
    >>> round(result.observed_over_expected, 3), round(result.slope, 3)
    (1.0, 0.5)
    """
    time = read_horizon(time).item()
    rows, risk = _read(y, survival, time, sample_weight, cause)
    return CalibrationCurve(
        *calibration_groups(*_counted(rows, risk), time, n_bins)[:2],
        observed_over_expected(rows, risk, time).value,
        calibration_slope(rows, risk, time).value,
    )


def observed_over_expected(
    rows: FollowUp, risk: Floats, time: float, *, influence: bool = False
) -> Score:
    """Return the observed risk by `time` over the mean predicted risk."""
    case, known_weight = rows.status(time)
    observed, expected = known_weight * case, rows.weight * risk
    if not expected.any():
        return Score(np.inf if observed.any() else np.nan, None, "every predicted risk is 0")
    # The cases' weights sum to the product-limit estimate.
    observed, expected = observed / expected.sum(), expected / expected.sum()
    ratio = float(observed.sum())
    if not influence:
        return Score(ratio)
    return Score(ratio, rows.with_censoring(observed, time) - ratio * expected)


def read_horizon_risk(
    y: Any, survival: Any, time: float, sample_weight: ArrayLike | None, cause: Any = None
) -> tuple[Outcome, Floats, Floats]:
    """Return the follow-up, weight and risk by `time` of the rows of positive weight."""
    return _counted(*_read(y, survival, time, sample_weight, cause))


def observed_risk(outcome: Outcome, weight: Floats, time: float) -> np.float64:
    """Return one minus the Kaplan-Meier survival at `time`, or Aalen and Johansen's incidence."""
    return np.float64(step_values(*cumulative_incidence(outcome, weight), time, start=0.0))


def calibration_groups(
    outcome: Outcome, weight: Floats, risk: Floats, time: float, n_bins: int
) -> tuple[Floats, Floats, Floats]:
    """Return each group's predicted and observed risk, and the 95% limits of the latter."""
    found = []
    for rows in risk_groups(outcome, weight, risk, time, n_bins):
        observed = observed_risk(outcome[rows], weight[rows], time)
        limits = _limits(outcome[rows], weight[rows], time, observed)
        found.append([np.average(risk[rows], weights=weight[rows]), observed, *limits])
    table = np.array(found)
    return table[:, 0], table[:, 1], table[:, 2:]


def _read(
    y: Any, survival: Any, time: float, sample_weight: ArrayLike | None, cause: Any
) -> tuple[FollowUp, Floats]:
    horizon = read_horizon(time)
    rows = read_follow_up(y, sample_weight, cause, survival, horizon)
    rows.window().check(horizon, "time")
    return rows, 1 - read_survival(survival, rows, horizon)[:, 0]


def _counted(rows: FollowUp, risk: Floats) -> tuple[Outcome, Floats, Floats]:
    counted = rows.weight > 0
    return rows.outcome[counted], rows.weight[counted], risk[counted]


def _limits(outcome: Outcome, weight: Floats, time: float, risk: float) -> Floats:
    """Return limits on the log-log scale, by the infinitesimal jackknife.

    For independent rows with counts as weights, that is Greenwood's variance.
    """
    unit, counts = outcome.units(), are_counts(weight)
    unit = unit if unit is not None and unit.any() else None  # one hospital is a population
    # That variance is 0 where none or all had the event; the binomial limit is not.
    if risk == 0 or risk > 1 - 1e-12:
        known = weight * (outcome.ended | (outcome.time >= min(time, outcome.time.max())))
        if unit is not None:
            known = np.bincount(unit, known).astype(np.float64)
        size = known.sum() if counts and unit is None else known.sum() ** 2 / (known @ known)
        bound = 0.025 ** (1 / size)
        return np.array([0, 1 - bound] if risk == 0 else [bound, 1])
    rows, ones = FollowUp(outcome, weight, asked=np.array([time])), np.ones(len(weight))
    score: Any = observed_over_expected(rows, ones, time, influence=True)
    margin = ndtri(0.975) * np.linalg.norm(score.influence / np.sqrt(weight if counts else 1))
    if unit is not None:
        margin = estimate_of(score, unit, weight).margin()
    hazard = -np.log1p(-risk)
    spread = min(margin / ((1 - risk) * hazard), 100)
    return -np.expm1(-hazard * np.exp([-spread, spread]))
