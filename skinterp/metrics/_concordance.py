"""Harrell's and Uno's concordance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._data._checks import Bools, Floats, Ints, check_number
from skinterp._data._outcome import Outcome
from skinterp.metrics._censoring import Censoring
from skinterp.metrics._inputs import read_outcome, read_risk
from skinterp.metrics._ranks import mass_later, mass_later_and_below, rank_risks
from skinterp.metrics._window import spell


def concordance_index(y: Any, risk: Any, *, sample_weight: ArrayLike | None = None) -> float:
    r"""Return Harrell's concordance: the share of comparable pairs that the risks put in order.

    A pair (i, j) is comparable when i has the event and j is followed for longer, or is
    censored at that same time. Equal risks count one half:

    .. math:: C = \frac{\sum_{(i, j)} w_i w_j (1[r_i > r_j] + 1[r_i = r_j] / 2)}
                       {\sum_{(i, j)} w_i w_j}

    It takes O(n log n) time.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    risk : array-like of shape (n_samples,) or SurvivalCurves
        Higher means an earlier event. Curves are ranked by the area above them.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.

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
    outcome, weight = read_outcome(y, sample_weight)
    return _concordance(outcome, read_risk(risk, len(outcome)), weight, weight * outcome.event)


def concordance_index_ipcw(
    y: Any,
    risk: Any,
    *,
    tau: float | None = None,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    r"""Return Uno's concordance, which does not depend on how much censoring there is.

    It is :func:`concordance_index` with each pair (i, j) weighted by
    :math:`1[T_i < \tau] / G(T_i-)^2`, where G is the chance of being uncensored.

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
    outcome, weight = read_outcome(y, sample_weight)
    risk = read_risk(risk, len(outcome))
    counted = leads_a_pair(outcome, weight)
    if tau is not None:
        check_number("tau", tau, low=0, high=np.inf)
        if counted.any() and tau <= (first := outcome.time[counted].min()):
            raise ValueError(f"tau must be after the first event, at {spell(first)}; got {tau}.")
        counted &= outcome.time < tau
    censoring = Censoring(outcome, weight, y_train)
    if (outcome.time[counted] > censoring.exhausted_at).any():
        end = spell(censoring.exhausted_at)
        raise ValueError(
            f"y has events after follow-up in y_train ends; the last usable time is {end}. "
            f"Pass tau={end} or less."
        )
    event_weight = weight * counted * censoring.of_events(outcome) ** 2
    return _concordance(outcome, risk, weight, event_weight)


def stages(outcome: Outcome) -> Ints:
    """Order the rows so that an event is comparable with exactly those at a later stage."""
    return 2 * np.unique(outcome.time, return_inverse=True)[1] + ~outcome.event


def leads_a_pair(outcome: Outcome, weight: Floats) -> Bools:
    """Mark the events of positive weight that some row outlives."""
    return outcome.event & (weight > 0) & (mass_later(stages(outcome), weight) > 0)


def _concordance(outcome: Outcome, risk: Floats, weight: Floats, event_weight: Floats) -> float:
    stage = stages(outcome)
    comparable = event_weight @ mass_later(stage, weight)
    if comparable == 0:
        raise ValueError(
            "y holds no comparable pair: concordance needs an event, and another subject "
            "who was followed for longer."
        )
    concordant = event_weight @ mass_later_and_below(stage, rank_risks(risk), weight)
    return min(float(concordant / comparable), 1.0)
