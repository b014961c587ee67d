"""The Brier score under censoring, and its mean over time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._data._checks import Floats, check_times
from skinterp._data._outcome import Outcome
from skinterp._data._times import snap
from skinterp.metrics._censoring import Censoring
from skinterp.metrics._inputs import holds_curves, read_curves, read_outcome, read_survival
from skinterp.metrics._window import default_times, find_window, trapezoid_weights

# Values per block of rows, so that the intermediate arrays stay in the cache.
_BLOCK = 1 << 15


def brier_score(
    y: Any,
    survival: Any,
    times: ArrayLike,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
) -> Floats:
    r"""Return the mean squared error of predicted survival at each time.

    Rows censored by then drop out, and the others stand in for them through G, the chance
    of being uncensored:

    .. math:: BS(t) = \frac{1}{\sum_i w_i} \sum_i w_i \left(
        \frac{1[T_i \le t, \delta_i = 1] S_i(t)^2}{G(T_i-)}
        + \frac{1[T_i > t] (1 - S_i(t))^2}{G(t)} \right)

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
    outcome, weight = read_outcome(y, sample_weight)
    return _brier(
        outcome, weight, Censoring(outcome, weight, y_train), survival, check_times(times)
    )


def integrated_brier_score(
    y: Any,
    survival: Any,
    times: ArrayLike | None = None,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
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
        the 90th percentile of the event times in `y`; `survival` must then be curves.
    y_train : structured array or table, default=None
        Outcomes from which to estimate censoring, unweighted. By default it comes from `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.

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
    outcome, weight = read_outcome(y, sample_weight)
    censoring = Censoring(outcome, weight, y_train)
    if times is not None:
        grid = check_times(times)
    elif holds_curves(survival):
        survival = read_curves(survival, len(outcome), "survival")
        window = find_window(outcome, weight, censoring.exhausted_at)
        grid = snap(default_times(outcome, weight, window), survival.times)
    else:
        raise ValueError("times must be given when survival is an array: one per column.")
    return float(trapezoid_weights(grid) @ _brier(outcome, weight, censoring, survival, grid))


def _brier(
    outcome: Outcome, weight: Floats, censoring: Censoring, survival: Any, times: Floats
) -> Floats:
    find_window(outcome, weight, censoring.exhausted_at).check(times)
    values = read_survival(survival, times, len(outcome))
    event_weight = weight * censoring.of_events(outcome)
    of_events, of_survivors = np.zeros((2, len(times)))
    step = max(1, _BLOCK // len(times))
    for start in range(0, len(outcome), step):
        rows = slice(start, start + step)
        alive = (outcome.time[rows, None] > times).astype(np.float64)
        error = np.square(values[rows] - alive)
        alive *= error
        error -= alive
        of_survivors += weight[rows] @ alive
        of_events += event_weight[rows] @ error
    return (of_events + of_survivors * censoring.of_survivors(times)) / weight.sum()
