"""The Brier score under censoring, and its mean over time.

``BS(t) = E[(1[T > t] - S(t)) ** 2]``, with each known status weighted for censoring.

Source: ``Score`` of R's riskRegression, whose values the tests hold.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import row_blocks
from skinterp.metrics._follow_up import FollowUp
from skinterp.metrics._over_time import read_over_time
from skinterp.metrics._score import Score, undefined
from skinterp.metrics._window import trapezoid_weights


def brier_score(
    y: Any,
    survival: Any,
    times: ArrayLike,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> Floats:
    r"""Return the mean squared error of predicted survival at each time.

    Rows censored by then drop out, and the others stand in for them through G, the chance
    of being uncensored:

    .. math:: BS(t) = \frac{1}{\sum_i w_i} \sum_i w_i \left(
        \frac{1[T_i \le t, \delta_i = 1] S_i(t)^2}{G(T_i-)}
        + \frac{1[T_i > t] (1 - S_i(t))^2}{G(t)} \right)

    With causes, S is one minus the incidence of `cause`, and a row that ended in another cause
    is known not to have had it. With entry times, t counts from entry, and curves are read
    given survival to entry. Where follow-up is cut at t, those censored there survived it.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    survival : SurvivalCurves or array-like of shape (n_samples, n_times)
        Predicted curves, or their values at `times`.
    times : float or array-like of shape (n_times,)
        Times within follow-up, in any order.
    y_train : structured array or table, default=None
        Outcomes from which to estimate G, unweighted. By default G comes from `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    ndarray of shape (n_times,)
        Lower is better; predicting 0.5 for everyone scores 0.25.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import brier_score
    >>> y = make_target([1, 2, 3, 4], [1, 0, 1, 1])
    >>> brier_score(y, [[0.2], [0.5], [0.8], [1.0]], [2.5])
    array([0.025])
    """
    return brier_over_time(*read_over_time(y, survival, times, y_train, sample_weight, cause))[1]


def integrated_brier_score(
    y: Any,
    survival: Any,
    times: ArrayLike | None = None,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> float:
    r"""Return the mean of :func:`brier_score` over a window, by the trapezoid rule.

    .. math:: IBS = \frac{1}{t_{max} - t_{min}} \int_{t_{min}}^{t_{max}} BS(t) \, dt

    Where the window has no width, it is the Brier score at that one time.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    survival : SurvivalCurves or array-like of shape (n_samples, n_times)
        Predicted curves, or their values at `times`.
    times : array-like of shape (n_times,), default=None
        Times within follow-up, in any order. By default, 100 even steps from the 10th to
        the 90th percentile of the event times in `y`, or to the end of the curves if that is
        earlier; `survival` must then be curves.
    y_train : structured array or table, default=None
        Outcomes from which to estimate censoring, unweighted. By default it comes from `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    float
        Lower is better.

    Examples
    --------
    >>> from skinterp import SurvivalCurves, make_target
    >>> from skinterp.metrics import integrated_brier_score
    >>> y = make_target([1, 2, 3, 4], [1, 0, 1, 1])
    >>> curves = SurvivalCurves([4], [[0.0], [0.5], [0.3], [0.6]], method="linear")
    >>> round(integrated_brier_score(y, curves), 3)
    0.124
    """
    read = read_over_time(y, survival, times, y_train, sample_weight, cause)
    return brier_over_time(*read)[0].value


def brier_over_time(
    rows: FollowUp, survival: Floats, times: Floats, *, influence: bool = False
) -> tuple[Score, Floats]:
    """Return the mean Brier score over the span of `times`, and the score at each."""
    outcome, span = rows.outcome, trapezoid_weights(times)
    weight = rows.weight / rows.weight.sum()
    ended_weight, survivor_weight = weight * rows.inverse, rows.censoring.of_survivors(times)
    of_ended, of_survivors = np.zeros(len(times)), np.zeros_like(survivor_weight)
    by_ended, by_surviving = np.zeros((2, len(rows) if influence else 0))
    for stratum, part in _blocks(rows, len(times)):
        alive = (outcome.time[part, None] > times).astype(np.float64)
        spared = alive
        if outcome.competing is not None:
            spared = np.maximum(alive, outcome.competing[part, None])
        error = np.square(survival[part] - spared)
        alive *= error
        error -= alive
        of_survivors[stratum] += weight[part] @ alive
        of_ended += ended_weight[part] @ error
        if influence:
            by_ended[part] = error @ span
            by_surviving[part] = alive @ (span * survivor_weight[stratum])
    of_survivors *= survivor_weight
    brier = of_ended + of_survivors.sum(axis=0)
    mean = float(span @ brier)
    if not influence:
        return Score(mean), brier
    by_ended *= ended_weight
    direct = by_ended + weight * (by_surviving - mean)
    through_censoring = rows.censoring.influence(by_ended, times, of_survivors * span)
    return Score(mean, direct + through_censoring), brier


def _blocks(rows: FollowUp, n_times: int) -> Iterator[tuple[int, Any]]:
    """Yield blocks of rows that stay in the cache, each with its stratum of censoring."""
    if rows.censoring.stratum is None:
        return ((0, part) for part in row_blocks(len(rows), n_times))
    return (
        (stratum, members[part])
        for stratum, members in enumerate(rows.censoring.members)
        for part in row_blocks(len(members), n_times)
    )


def skill(loss: Score, null: Score) -> Score:
    """Return the share of a null model's loss that a model removes."""
    if not null.value > 0:
        return undefined("every known status is the same")
    ratio = loss.value / null.value
    if loss.influence is None or null.influence is None:
        return Score(1 - ratio)
    return Score(1 - ratio, (ratio * null.influence - loss.influence) / null.value)
