"""D-calibration: under the true curves, survival at a row's own time, S(T), is uniform.

Source: SurvivalEVAL's ``d_calibration``, for untied times and one cause.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from skinterp._outcome._record import Outcome
from skinterp._outcome._times import ROUNDING, TIED_TIMES
from skinterp._utils._arguments import Floats, are_counts, check_number
from skinterp.curves import SurvivalCurves
from skinterp.metrics._curve_ends import readable_for
from skinterp.metrics._follow_up import TAKEN, resolve_cause
from skinterp.metrics._metric_inputs import read_curves, read_outcome
from skinterp.metrics._predictions import cause_in, check_conditional, check_entry, refuse_strata


class DCalibration(NamedTuple):
    """The result of `d_calibration`."""

    statistic: float
    pvalue: float
    histogram: Floats


def d_calibration(
    y: Any,
    curves: Any,
    *,
    n_bins: int = 10,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> DCalibration:
    r"""Test whether each subject's survival at their own event time, S(T), is uniform.

    An event adds its weight to the bin that holds S(T). A row censored at T spreads its
    weight evenly over (0, S(T)), where its value must lie. Events that share a time, as in
    whole years, happened since the event time before, and are spread over that fall of S. With bin
    totals :math:`h_b` and their mean :math:`\bar h`, the statistic is

    .. math:: \chi^2 = \sum_b (h_b - \bar h)^2 / \bar h

    on ``n_bins - 1`` degrees of freedom. Censoring flattens the histogram, so the test is
    conservative. Fractional weights and the groups of `y` divide the statistic by their design
    effect (Rao and Scott's first-order correction).

    A row that is followed past the end of its curve is censored there.
    With entry times, S is conditional on survival to entry. With causes, S is one minus the
    incidence of `cause`, and a row that ended in another cause is spread below the end of its
    curve. A censored row is spread as the model expects, which needs curves of every cause.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    curves : SurvivalCurves
        Predicted curves.
    n_bins : int, default=10
        Bins of equal width on [0, 1].
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights. If all are whole, the test counts a weight of 2 as two subjects.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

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
    outcome, weight = read_outcome(y, sample_weight, curves)
    outcome.refuse_beyond(TAKEN, "d_calibration")
    refuse_strata(outcome)
    name = resolve_cause(outcome, cause, curves)
    batch = read_curves(curves, len(outcome), "curves")
    counted = weight > 0
    outcome, weight = outcome[counted], weight[counted]
    shares = _shares(batch[counted], outcome.focus(name), name, weight, n_bins)
    histogram = weight @ shares
    statistic = np.sum((histogram - histogram.mean()) ** 2) / histogram.mean()
    statistic /= _design_effect(shares, outcome, weight)
    return DCalibration(float(statistic), float(chdtrc(n_bins - 1, statistic)), histogram)


def _shares(
    curves: SurvivalCurves, outcome: Outcome, name: str | None, weight: Floats, n_bins: int
) -> Floats:
    """Return each row's share in each bin."""
    cause = cause_in(curves, outcome, name)
    if outcome.entry is not None or outcome.competing is not None:
        check_conditional(curves, outcome)
    end = readable_for(curves, outcome.entry) + (0 if outcome.entry is None else outcome.entry)
    curves, seen = curves._held(), outcome.time <= end * (1 + TIED_TIMES)
    competing = None if outcome.competing is None else outcome.competing & seen
    time = np.where(seen, outcome.time, end)
    outcome = replace(outcome, time=time, event=outcome.event & seen, competing=competing)
    if outcome.entry is not None:
        check_entry(curves.at(outcome.entry))
        curves = curves.conditional(outcome.entry)

    def level(times: Floats) -> Floats:
        return curves.at(times) if cause is None else 1 - curves._incidence_at(times, cause)

    own, since = level(outcome.time), _start_of_ties(outcome, weight)
    top = np.where(since < 0, 1.0, level(since.clip(0)))
    shares = _spread(own * outcome.event, top, n_bins)
    if cause is None:
        return shares
    free = curves.at(outcome.time)
    final = level(np.full(len(own), max(curves.times[-1], outcome.time.max())))
    # A censored row has density 1 / free between its final and its own level, and the rest of
    # its weight below: an even spread under its own level, corrected by one under the final.
    part = np.divide(own, free, out=outcome.event * 1.0, where=~outcome.ended & (free > ROUNDING))
    return part[:, None] * shares + (1 - part[:, None]) * _spread(0 * final, final, n_bins)


def _start_of_ties(outcome: Outcome, weight: Floats) -> Floats:
    """Return each row's own time; for tied events, the event time before it, or -1 if none."""
    times, step = np.unique(outcome.time[outcome.ended], return_inverse=True)
    counts = np.bincount(step, weight[outcome.ended] if are_counts(weight) else None, len(times))
    since = outcome.time.copy()
    since[outcome.ended] = np.where(counts > 1, np.append(-1.0, times)[:-1], times)[step]
    return np.where(outcome.event, since, outcome.time)


def _spread(low: Floats, high: Floats, n_bins: int) -> Floats:
    """Share each row among the bins, evenly from `low` to `high`, or at once where they meet."""
    edges, low = np.arange(1, n_bins) / n_bins, low[:, None] * (1 + ROUNDING)
    below = np.clip((edges - low) / np.maximum(high[:, None] - low, 1e-300), 0, 1)
    return np.diff(below, prepend=0.0, append=1.0)


def _design_effect(shares: Floats, outcome: Outcome, weight: Floats) -> float:
    """Return the variance of the histogram, over what it would be if the weights counted rows."""
    unit = outcome.units()
    if unit is None and are_counts(weight):
        return 1.0
    deviation = shares - np.average(shares, axis=0, weights=weight)
    summed = weight[:, None] * deviation
    if unit is not None and unit.any():
        summed = np.column_stack([np.bincount(unit, column) for column in summed.T])
        summed *= np.sqrt(len(summed) / (len(summed) - 1))
    as_counts = weight @ np.square(deviation).sum(axis=1)
    return float(np.square(summed).sum() / as_counts) if summed.any() else 1.0
