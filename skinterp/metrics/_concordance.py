"""Harrell's and Uno's concordance, and Wolbers' form of each for competing causes.

`_pairs` has the equation and its source.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, check_number
from skinterp._utils._held_out import is_held_out
from skinterp.curves import SurvivalCurves
from skinterp.metrics._curve_ends import last_supported, readable_for
from skinterp.metrics._follow_up import FollowUp, read_follow_up, resolve_cause
from skinterp.metrics._metric_inputs import holds_curves, read_curves, read_outcome
from skinterp.metrics._pairs import comparable_cases, harrell, uno
from skinterp.metrics._predictions import read_ranking, survival_of
from skinterp.metrics._score import Score
from skinterp.metrics._window import spell


def concordance_index(
    y: Any, risk: Any, *, sample_weight: ArrayLike | None = None, cause: Any = None
) -> float:
    r"""Return Harrell's concordance: the share of comparable pairs that the risks put in order.

    A pair (i, j) is comparable when i has the event and j is followed for longer, or is
    censored at that same time. Equal risks count one half:

    .. math:: C = \frac{\sum_{(i, j)} w_i w_j (1[r_i > r_j] + 1[r_i = r_j] / 2)}
                       {\sum_{(i, j)} w_i w_j}

    With causes it is Wolbers' concordance: a row that ended in another cause can never have
    this one, so it outlasts every case. With entry times, and so for (start, stop] rows, an
    event is paired only with the rows at risk at its time. It takes O(n log n) time.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    risk : array-like of shape (n_samples,) or SurvivalCurves
        Higher means an earlier event. Curves are ranked by the area above them.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    float
        0.5 is chance and 1 a perfect ranking.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import concordance_index
    >>> y = make_target([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
    >>> concordance_index(y, [5, 1, 4, 3, 2])
    0.625
    """
    outcome, weight = read_outcome(y, sample_weight, risk)
    name = resolve_cause(outcome, cause, risk)
    focused = outcome.focus(name)
    return _value(harrell(focused, weight, read_ranking(risk, focused, name)))


def concordance_index_ipcw(
    y: Any,
    risk: Any,
    *,
    tau: float | None = None,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> float:
    r"""Return Uno's concordance, which does not depend on how much censoring there is.

    It is :func:`concordance_index` with each pair (i, j) weighted by
    :math:`1[T_i < \tau] / G(T_i-)^2`, where G is the chance of being uncensored.

    With causes, a case i is also paired with each j that ended in another cause by then, with
    weight :math:`1 / (G(T_i-) G(T_j-))`. With entry times, time and `tau` count from entry,
    and curves are ranked by their risk within `tau` of entry, or within the latest event time,
    as far as they go.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    risk : array-like of shape (n_samples,) or SurvivalCurves
        Higher means an earlier event. Curves are ranked by the area above them.
    tau : float, default=None
        Only events before this time count. The latest events carry the largest weights, so
        a `tau` at which many are still followed gives a steadier estimate.
    y_train : structured array or table, default=None
        Outcomes from which to estimate G, unweighted. By default G comes from `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    float
        0.5 is chance and 1 a perfect ranking.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import concordance_index_ipcw
    >>> y = make_target([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
    >>> round(concordance_index_ipcw(y, [5, 1, 4, 3, 2]), 5)
    0.67568
    """
    if tau is not None:
        check_number("tau", tau, low=0, high=np.inf)
    asked = None if tau is None else np.array([tau], dtype=np.float64)
    rows = read_follow_up(y, sample_weight, cause, risk, asked, y_train)
    if rows.entry is not None and holds_curves(risk):
        ranking = risk_since_entry(read_curves(risk, len(rows), "risk"), rows, tau)
    else:
        ranking = read_ranking(risk, rows.outcome, rows.cause)
    time, counted = rows.outcome.time, comparable_cases(rows.outcome, rows.weight)
    if tau is not None:
        if counted.any() and tau <= (first := time[counted].min()):
            raise ValueError(f"tau must be after the first event, at {spell(first)}; got {tau}.")
        counted &= time < tau
    if (time[counted] > rows.censoring.exhausted_at).any():
        end = spell(rows.censoring.exhausted_at)
        raise ValueError(
            f"y has events after follow-up in y_train ends; the last usable time is {end}. "
            f"Pass tau={end} or less."
        )
    return _value(uno(rows, ranking, counted))


def risk_since_entry(curves: SurvivalCurves, rows: FollowUp, tau: float | None) -> Floats:
    """Rank by the risk within some time of entry; a curve's area says nothing of that time."""
    events = rows.outcome.event & (rows.weight > 0)
    horizon = rows.outcome.time[events].max(initial=0.0) if tau is None else tau
    if (last := last_supported(readable_for(curves, rows.entry), rows)) > 0 or is_held_out():
        # A ranking needs no more than a time that the curves support.
        curves, horizon = curves._held(), min(horizon, last if last > 0 else np.inf)
    return -survival_of(curves, rows, np.array([horizon]))[:, 0]


def _value(score: Score) -> float:
    if score.reason is not None:
        raise ValueError(
            "y holds no comparable pair: concordance needs an event, and another subject "
            "who was followed for longer."
        )
    return score.value
