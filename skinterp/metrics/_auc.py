"""The cumulative/dynamic area under the ROC curve.

``AUC(t) = P(r_i > r_j | T_i <= t < T_j)``, with each pair weighted for censoring.

Source: scikit-survival's ``cumulative_dynamic_auc``; with causes, ``Score`` of R's riskRegression.
"""

from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import read_risks, refuse_falling_risk, refuse_reversed
from skinterp._utils._arguments import Floats, Ints, check_times
from skinterp.metrics._follow_up import FollowUp, read_follow_up
from skinterp.metrics._metric_inputs import holds_curves, read_curves
from skinterp.metrics._predictions import survival_of
from skinterp.metrics._ranks import mass_below, rank_risks
from skinterp.metrics._score import Score, undefined

# Columns fetched together: a row-major matrix is read a cache line, not a value, at a time.
_COLUMNS = 8


def cumulative_dynamic_auc(
    y: Any,
    risk: Any,
    times: ArrayLike,
    *,
    y_train: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> tuple[Floats, float]:
    r"""Return how well the risks tell those with the event by each time from those without.

    Cases i have the event by t and weigh :math:`v_i = w_i / G(T_i-)`, where G is the chance
    of being uncensored. Controls j are followed past t. Equal risks count one half:

    .. math:: AUC(t) = \frac{\sum_i \sum_j v_i w_j (1[r_i > r_j] + 1[r_i = r_j] / 2)}
                            {\sum_i v_i \sum_j w_j}

    With causes, a row that ended in another cause by t is a control too; it weighs
    :math:`w_j / G(T_j-)`, against :math:`w_j / G(t)` for those followed past t. With entry
    times, t counts from entry, and curves are read given survival to entry.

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
    cause : str or int, default=None
        With competing causes, the one to score; None is the first.

    Returns
    -------
    auc : ndarray of shape (n_times,)
        The AUC at each time; 0.5 is chance.
    mean_auc : float
        Their mean, each weighted by the rise of the observed risk in `y` since the time
        before, as in scikit-survival.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.metrics import cumulative_dynamic_auc
    >>> y = make_target([1, 2, 3, 4], [1, 1, 1, 0])
    >>> cumulative_dynamic_auc(y, [4, 2, 3, 1], [1.5, 2.5])
    (array([1.  , 0.75]), 0.875)
    """
    grid = check_times(times)
    rows = read_follow_up(y, sample_weight, cause, risk, grid, y_train)
    rows.window(needs_pairs=True).check(grid)
    if is_survival := holds_curves(risk):
        values = survival_of(read_curves(risk, len(rows), "risk"), rows, grid)
    elif (values := read_risks(risk, len(rows), len(grid))).ndim == 2 and len(grid) > 1:
        refuse_falling_risk(values, grid)
    else:
        refuse_reversed(values.ravel(), *rows.status(grid.max()), "risk", "survival")
    mean, auc = auc_over_time(rows, values, grid, is_survival=is_survival)
    if mean.reason is not None:
        raise ValueError(f"The AUC is not defined, as y holds {mean.reason} in one stratum.")
    return auc, mean.value


def auc_over_time(
    rows: FollowUp,
    risk: Floats,
    times: Floats,
    fold: Ints | None = None,
    *,
    is_survival: bool = False,
    influence: bool = False,
) -> tuple[Score, Floats]:
    """Return the mean AUC, and that at each time, which is NaN where there is no pair.

    `risk` has one value per row, or a column per time. With `is_survival` a higher value is a
    lower risk; 1 - S would round small survivals into ties.
    """
    pairs = _Pairs(rows, rows.sets(fold), influence)
    distinct, first = np.unique(times, return_index=True)
    rises = np.zeros(len(times))
    rises[first] = np.diff(rows.observed(distinct), prepend=0.0)
    auc, by_survivors = np.zeros(len(times)), np.zeros((len(times), len(rows.censoring.members)))
    for column, ranks in zip(range(len(times)), pairs.ranks(risk, is_survival), strict=False):
        auc[column], by_survivors[column] = pairs.score(ranks, times[column], rises[column])
    total = rises[~np.isnan(auc)].sum()
    if total == 0:
        return undefined("no pair of a case and a control"), auc
    mean = min(float(np.nansum(rises * auc) / total), 1.0)
    if not influence:
        return Score(mean), auc
    by_ended, by_surviving = np.empty((2, len(rows)))
    by_ended[pairs.order], by_surviving[pairs.order] = pairs.by_ended, pairs.by_surviving
    # The observed risk rises by the weight of the cases since the time before.
    excess = np.append(np.nan_to_num(auc - mean)[first], 0.0)
    case_share = rows.outcome.event * rows.inverse * rows.weight / rows.weight.sum()
    by_ended += case_share * excess[np.searchsorted(distinct, rows.outcome.time)]
    through_censoring = rows.censoring.influence(by_ended, times, by_survivors.T)
    return Score(mean, (by_ended + by_surviving + through_censoring) / total), auc


class _Pairs:
    """Cases against controls, with the rows in order of their set and then of time.

    In each set, the rows that ended by a time are then its head, and the survivors its tail.
    `by_ended` and `by_surviving` gather the derivatives by each row's log weight in either role.
    """

    def __init__(self, rows: FollowUp, sets: Ints | None, influence: bool) -> None:
        outcome, order, bounds = rows.outcome, np.argsort(rows.outcome.time), [0, len(rows)]
        if sets is not None:
            order = order[np.argsort(sets[order], kind="stable")]
            bounds = [0, *np.cumsum(np.bincount(sets))]
        self.order, self.sets = order, [slice(*ends) for ends in pairwise(bounds)]
        self.time, self.weight = outcome.time[order], rows.weight[order]
        ended = rows.weight * rows.inverse
        self.cases = (ended * outcome.event)[order]
        self.others = None if outcome.competing is None else (ended * outcome.competing)[order]
        self.censoring, self.influence = rows.censoring, influence
        self.stratum = None if self.censoring.stratum is None else self.censoring.stratum[order]
        self.by_ended, self.by_surviving = np.zeros((2, len(rows) if influence else 0))

    def ranks(self, risk: Floats, is_survival: bool) -> Iterator[list[Ints]]:
        """Yield the ranks within each set at each time; without end if the risk is fixed."""
        if risk.ndim == 1:
            fixed = -risk[self.order] if is_survival else risk[self.order]
            yield from repeat([rank_risks(fixed[part]) for part in self.sets])
        for start in range(0, risk.shape[1], _COLUMNS):
            columns = risk[self.order, start : start + _COLUMNS].T.astype(np.float64, order="C")
            for column in np.negative(columns, out=columns) if is_survival else columns:
                yield [rank_risks(column[part]) for part in self.sets]

    def score(self, ranks: list[Ints], time: float, share: float) -> tuple[float, Floats]:
        """Return the AUC, and the derivatives of `share` times it by each log of 1 / G(time)."""
        inverse = self.censoring.of_survivors(time)
        won, n_pairs, kept = 0.0, 0.0, []
        for part, rank in zip(self.sets, ranks, strict=True):
            n_passed = int(np.searchsorted(self.time[part], time, side="right"))
            head = slice(part.start, part.start + n_passed)
            tail = slice(head.stop, part.stop)
            passed, alive = rank[:n_passed], rank[n_passed:]
            survivors = (
                self.weight[tail] * inverse[0 if self.stratum is None else self.stratum[tail]]
            )
            below, n_controls = mass_below(alive, survivors, len(rank)), survivors.sum()
            if self.others is not None:
                below += mass_below(passed, self.others[head], len(rank))
                n_controls += self.others[head].sum()
            beaten = below[passed]
            won += float(self.cases[head] @ beaten)
            n_pairs += self.cases[head].sum() * n_controls
            kept.append((head, tail, passed, alive, survivors, beaten, n_controls))
        by_survivors = np.zeros(len(inverse))
        if n_pairs == 0:
            return np.nan, by_survivors
        auc = min(won / n_pairs, 1.0)
        for head, tail, passed, alive, survivors, beaten, n_controls in kept * self.influence:
            cases = self.cases[head] * (share / n_pairs)
            as_control = (1 - auc) * cases.sum()
            as_control -= mass_below(passed, cases, len(passed) + len(alive))
            self.by_ended[head] += cases * (beaten - auc * n_controls)
            survivors *= as_control[alive]
            self.by_surviving[tail] += survivors
            if self.stratum is None:
                by_survivors += survivors.sum()
            else:
                by_survivors += np.bincount(self.stratum[tail], survivors, len(inverse))
            if self.others is not None:
                self.by_ended[head] += self.others[head] * as_control[passed]
        return auc, by_survivors
