"""Whether whole curves come true: the distribution of survival at each row's own time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from skinterp._outcome._record import Outcome
from skinterp._outcome._times import ROUNDING
from skinterp._utils._arguments import Bools, Floats, check_number
from skinterp.curves import SurvivalCurves
from skinterp.metrics._follow_up import TAKEN, FollowUp, resolve_cause
from skinterp.metrics._inputs import read_curves, read_outcome
from skinterp.metrics._plausibility import warn_if_past_follow_up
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
    weight evenly over (0, S(T)), where its value must lie. With bin totals :math:`h_b`
    and their mean :math:`\bar h`, the statistic is

    .. math:: \chi^2 = \sum_b (h_b - \bar h)^2 / \bar h

    on ``n_bins - 1`` degrees of freedom. Censoring flattens the histogram, so the test is
    conservative. It takes time as continuous: coarse step curves or heavily tied times can
    fail it for that reason alone.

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
        Case weights. The test counts a weight of 2 as two subjects.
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
    level, is_exact, weight = _levels(batch, outcome.focus(name), name, weight)
    if np.isnan(level).any():
        raise ValueError(
            "curves are undefined (NaN) at some times in y; choose another extrapolation."
        )
    own_bin = np.minimum((level * n_bins * (1 + ROUNDING)).astype(np.intp), n_bins - 1)
    spreads = ~is_exact & (own_bin > 0)
    per_lower_bin = np.divide(weight, level * n_bins, out=np.zeros(len(level)), where=spreads)
    kept = np.bincount(own_bin, weight - own_bin * per_lower_bin, minlength=n_bins)
    handed_down = np.bincount(own_bin, per_lower_bin, minlength=n_bins)
    histogram = kept + np.cumsum(handed_down[::-1])[::-1] - handed_down
    statistic = float(np.sum((histogram - histogram.mean()) ** 2) / histogram.mean())
    return DCalibration(statistic, float(chdtrc(n_bins - 1, statistic)), histogram)


def _levels(
    curves: SurvivalCurves, outcome: Outcome, name: str | None, weight: Floats
) -> tuple[Floats, Bools, Floats]:
    """Return levels, whether each is exact or an upper limit, and their weights."""
    cause = cause_in(curves, outcome, name)
    if outcome.entry is not None or outcome.competing is not None:
        check_conditional(curves, outcome)
    warn_if_past_follow_up(curves, FollowUp(outcome, weight), np.inf, asked=False)
    if outcome.entry is not None:
        counted = weight > 0
        curves, outcome, weight = curves[counted], outcome[counted], weight[counted]
        entry = np.asarray(outcome.entry)
        check_entry(curves, entry, curves.at(np.minimum(entry, curves.times[-1])))
        curves = curves.conditional(entry)
    free = curves.at(outcome.time)
    if cause is None:
        return free, outcome.event, weight
    own = 1 - curves._incidence_at(outcome.time, cause)
    final = 1 - curves.incidence(max(curves.times[-1], outcome.time.max()), cause)[:, 0]
    # A censored row has density 1 / free between its final and its own level, and the rest of
    # its weight below: an even spread under its own level, corrected by one under the final.
    share = np.divide(own, free, out=outcome.event * 1.0, where=~outcome.ended & (free > ROUNDING))
    is_exact = np.append(outcome.event, np.zeros_like(outcome.event))
    return np.append(own, final), is_exact, np.append(weight * share, weight * (1 - share))
