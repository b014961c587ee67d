"""The cumulative/dynamic area under the ROC curve."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._data._checks import Floats, Ints, check_times
from skinterp._data._outcome import Outcome
from skinterp._data._product_limit import kaplan_meier, step_values
from skinterp.metrics._censoring import Censoring
from skinterp.metrics._inputs import read_outcome, read_risk_over_time
from skinterp.metrics._ranks import mass_below, rank_risks
from skinterp.metrics._window import find_window

# Columns fetched together: a row-major matrix is read a cache line, not a value, at a time.
_COLUMNS = 8


def cumulative_dynamic_auc(
    y: Any,
    risk: Any,
    times: ArrayLike,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Floats, float]:
    r"""Return how well the risks tell those with the event by each time from those without.

    Cases i have the event by t and weigh :math:`v_i = w_i / G(T_i-)`, where G is the chance
    of being uncensored. Controls j are followed past t. Equal risks count one half:

    .. math:: AUC(t) = \frac{\sum_i \sum_j v_i w_j (1[r_i > r_j] + 1[r_i = r_j] / 2)}
                            {\sum_i v_i \sum_j w_j}

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    risk : array-like of shape (n_samples,) or (n_samples, n_times), or SurvivalCurves
        Higher means an earlier event. Curves are ranked by ``1 - S(t)`` at each time.
    times : float or array-like of shape (n_times,)
        Times from the first event to before the end of follow-up, in any order.
    y_train : structured array or table, default=None
        Outcomes from which to estimate G, unweighted. By default G comes from `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights; a weight of 2 is the same as the row appearing twice.

    Returns
    -------
    auc : ndarray of shape (n_times,)
        The AUC at each time; 0.5 is chance.
    mean_auc : float
        Their mean, each weighted by the drop of the Kaplan-Meier curve of `y` since the
        time before, as in scikit-survival.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import cumulative_dynamic_auc
    >>> y = make_target([1, 2, 3, 4], [1, 1, 1, 0])
    >>> cumulative_dynamic_auc(y, [4, 2, 3, 1], [1.5, 2.5])
    (array([1.  , 0.75]), 0.875)
    """
    outcome, weight = read_outcome(y, sample_weight)
    grid = check_times(times)
    censoring = Censoring(outcome, weight, y_train)
    find_window(outcome, weight, censoring.exhausted_at, needs_pairs=True).check(grid)
    risk = read_risk_over_time(risk, grid, len(outcome))

    # In order of time, cases come from the head of the rows and controls are their tail.
    order = np.argsort(outcome.time)
    case_weight = (weight * censoring.of_events(outcome))[order]
    control_weight = weight[order]
    splits = np.searchsorted(outcome.time[order], grid, side="right")
    auc = np.empty(len(grid))
    for column, (split, rank) in enumerate(zip(splits, ranks_by_time(risk, order), strict=False)):
        cases, controls = case_weight[:split], control_weight[split:]
        beaten = mass_below(rank[split:], controls, len(rank))[rank[:split]]
        auc[column] = min(cases @ beaten / (cases.sum() * controls.sum()), 1.0)
    return auc, float(np.average(auc, weights=_survival_drops(outcome, weight, grid)))


def ranks_by_time(risk: Floats, rows: Ints) -> Iterator[Ints]:
    """Yield the ranks of some rows at each time; without end if the risk is fixed."""
    if risk.ndim == 1:
        yield from repeat(rank_risks(risk[rows]))
    for start in range(0, risk.shape[1], _COLUMNS):
        for column in risk[rows, start : start + _COLUMNS].T.copy():
            yield rank_risks(column)


def _survival_drops(outcome: Outcome, weight: Floats, times: Floats) -> Floats:
    distinct, first = np.unique(times, return_index=True)
    drops = np.zeros(len(times))
    drops[first] = -np.diff(step_values(*kaplan_meier(outcome, weight), distinct), prepend=1.0)
    return drops
