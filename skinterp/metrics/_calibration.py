"""Whether predicted risks come true: at one horizon, and over the whole curve."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from skinterp._data._checks import Bools, Floats, Ints, check_number
from skinterp._data._outcome import Outcome
from skinterp._data._product_limit import kaplan_meier, step_values
from skinterp._data._times import ROUNDING, weighted_quantile
from skinterp.metrics._censoring import Censoring
from skinterp.metrics._inputs import read_curves, read_horizon, read_outcome, read_survival
from skinterp.metrics._ranks import rank_risks
from skinterp.metrics._slope import calibration_slope
from skinterp.metrics._window import find_window


class CalibrationCurve(NamedTuple):
    """The result of `calibration_curve`."""

    predicted: Floats
    observed: Floats
    observed_over_expected: float
    slope: float


class DCalibration(NamedTuple):
    """The result of `d_calibration`."""

    statistic: float
    pvalue: float
    histogram: Floats


def calibration_curve(
    y: Any,
    survival: Any,
    time: float,
    *,
    n_bins: int = 10,
    sample_weight: ArrayLike | None = None,
) -> CalibrationCurve:
    r"""Compare the predicted risk of the event by `time`, ``p = 1 - S(time)``, with what happened.

    The slope is b in the logistic regression of the status at `time`,

    .. math:: \operatorname{logit} P(T \le t) = a + b \operatorname{logit} p,

    with censoring weights as in :func:`brier_score`, and p kept 1e-6 away from 0 and 1.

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
    outcome, weight, risk = read_horizon_risk(y, survival, time, sample_weight)
    groups = risk_groups(outcome, weight, risk, time, n_bins)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = observed_risk(outcome, weight, time) / np.average(risk, weights=weight)
    case, known_weight = status_at(outcome, weight, time)
    return CalibrationCurve(
        *group_risks(outcome, weight, risk, time, groups),
        float(ratio),
        calibration_slope(risk, case, known_weight, np.zeros(len(risk), dtype=np.intp))[0],
    )


def d_calibration(
    y: Any, curves: Any, *, n_bins: int = 10, sample_weight: ArrayLike | None = None
) -> DCalibration:
    r"""Test whether each subject's survival at their own event time, S(T), is uniform.

    An event adds its weight to the bin that holds S(T). A row censored at T spreads its
    weight evenly over (0, S(T)), where its value must lie. With bin totals :math:`h_b`
    and their mean :math:`\bar h`, the statistic is

    .. math:: \chi^2 = \sum_b (h_b - \bar h)^2 / \bar h

    on ``n_bins - 1`` degrees of freedom. Censoring flattens the histogram, so the test is
    conservative. It takes time as continuous: coarse step curves or heavily tied times can
    fail it for that reason alone.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    curves : SurvivalCurves
        Predicted curves.
    n_bins : int, default=10
        Bins of equal width on [0, 1].
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights. The test counts a weight of 2 as two subjects.

    Returns
    -------
    statistic : float
        Pearson's chi-square.
    pvalue : float
        Small where the curves are not calibrated.
    histogram : ndarray of shape (n_bins,)
        The weight in each bin, from low survival to high.

    Examples
    --------
    >>> from skinterp import SurvivalCurves, make_target
    >>> from skinterp.metrics import d_calibration
    >>> curves = SurvivalCurves([10], [[0.0]] * 3, method="linear")
    >>> d_calibration(make_target([1, 8, 2], [1, 1, 0]), curves, n_bins=2).histogram
    array([1.625, 1.375])
    """
    check_number("n_bins", n_bins, low=2, integer=True)
    outcome, weight = read_outcome(y, sample_weight)
    level = read_curves(curves, len(outcome), "curves").at(outcome.time)
    if np.isnan(level).any():
        raise ValueError(
            "curves are undefined (NaN) at some times in y; choose another extrapolation."
        )
    own_bin = np.minimum((level * n_bins * (1 + ROUNDING)).astype(np.intp), n_bins - 1)
    spreads = ~outcome.event & (own_bin > 0)
    per_lower_bin = np.divide(weight, level * n_bins, out=np.zeros(len(level)), where=spreads)
    kept = np.bincount(own_bin, weight - own_bin * per_lower_bin, minlength=n_bins)
    handed_down = np.bincount(own_bin, per_lower_bin, minlength=n_bins)
    histogram = kept + np.cumsum(handed_down[::-1])[::-1] - handed_down
    statistic = float(np.sum((histogram - histogram.mean()) ** 2) / histogram.mean())
    return DCalibration(statistic, float(chdtrc(n_bins - 1, statistic)), histogram)


def read_horizon_risk(
    y: Any, survival: Any, time: float, sample_weight: ArrayLike | None
) -> tuple[Outcome, Floats, Floats]:
    """Return the outcome, weight and risk by `time` of the rows of positive weight."""
    outcome, weight = read_outcome(y, sample_weight)
    horizon = read_horizon(time)
    find_window(outcome, weight).check(horizon, "time")
    risk = 1 - read_survival(survival, horizon, len(outcome))[:, 0]
    counted = weight > 0
    return outcome[counted], weight[counted], risk[counted]


def observed_risk(outcome: Outcome, weight: Floats, time: float) -> np.float64:
    """Return one minus the Kaplan-Meier survival at `time`."""
    return np.float64(1 - step_values(*kaplan_meier(outcome, weight), time))


def status_at(outcome: Outcome, weight: Floats, time: float) -> tuple[Bools, Floats]:
    """Mark the events by `time`, and weigh each known status for the unknown ones."""
    censoring = Censoring(outcome, weight)
    ended = outcome.time <= time
    inverse = np.where(ended, censoring.of_events(outcome), censoring.of_survivors(np.array(time)))
    return ended & outcome.event, weight * inverse


def risk_groups(
    outcome: Outcome, weight: Floats, risk: Floats, time: float, n_bins: int
) -> list[Ints]:
    """Split the rows by quantiles of risk into groups that are each followed to `time`."""
    check_number("n_bins", n_bins, low=1, integer=True)
    rank = rank_risks(risk).astype(np.float64)
    edges = weighted_quantile(rank, weight, np.arange(1, n_bins) / n_bins)
    bins = np.searchsorted(edges, rank)
    groups: list[Ints] = []
    waiting = np.empty(0, dtype=np.intp)
    # From the top down, as it is the groups at high risk that run out of subjects.
    for label in np.unique(bins)[::-1]:
        waiting = np.append(waiting, np.flatnonzero(bins == label))
        if _is_followed(outcome[waiting], time):
            groups.append(waiting)
            waiting = waiting[:0]
    groups[-1] = np.append(groups[-1], waiting)
    return groups[::-1]


def group_risks(
    outcome: Outcome, weight: Floats, risk: Floats, time: float, groups: list[Ints]
) -> tuple[Floats, Floats]:
    """Return the mean predicted risk and the observed risk of each group."""
    predicted = [np.average(risk[rows], weights=weight[rows]) for rows in groups]
    observed = [observed_risk(outcome[rows], weight[rows], time) for rows in groups]
    return np.array(predicted), np.array(observed)


def _is_followed(outcome: Outcome, time: float) -> bool:
    """Whether the Kaplan-Meier curve reaches `time`, or has fallen to 0 before it."""
    end = outcome.time.max()
    return bool(end >= time or outcome.event[outcome.time == end].all())
