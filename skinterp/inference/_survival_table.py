"""Kaplan-Meier and Aalen-Johansen estimates, with their limits and numbers at risk."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._outcome._cohort import as_listed
from skinterp._outcome._product_limit import cumulative_incidence, kaplan_meier, step_values
from skinterp._outcome._reading import check_outcome, check_pairing
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp._outcome._times import TIED_TIMES, snap
from skinterp._utils._arguments import Floats, Ints, check_times, check_weights
from skinterp.inference._shared import (
    PUBLIC_FIELDS,
    check_few_groups,
    normal_quantile,
    read_labels,
    sum_over_spans,
)
from skinterp.nonparametric._late_entry import warn_of_early_collapse

# By label, the positions of a group's rows of positive weight, and their weights.
Groups = dict[Any, tuple[Ints, Floats]]


def survival_table(
    y: Any,
    times: ArrayLike | None = None,
    *,
    by: Any = None,
    cause: Any = None,
    sample_weight: ArrayLike | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Tabulate observed survival, or with causes the incidence of one, with confidence limits.

    Survival is Kaplan and Meier's, with Greenwood's error. An incidence is Aalen and
    Johansen's, with the infinitesimal jackknife error, by subject. Limits are symmetric in
    ``log(-log(estimate))``, so they stay between 0 and 1.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events, with any entry times, subjects and causes.
    times : array-like of shape (n_times,), default=None
        When to read the curves, in the order asked. By default, at each time at which a row of
        the group ends.
    by : array-like of shape (n_samples,), default=None
        The group of each row.
    cause : str or int, default=None
        With causes, the one whose incidence is given; by default the first.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights. As in R, Greenwood's error counts a weight of 2 as two subjects, and the
        error of an incidence takes it as a sampling weight.
    level : float, default=0.95
        Coverage of the limits.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``time``, or by ``group`` and ``time``, with the columns ``at_risk`` (the
        weight still followed, including rows that end at that time), ``estimate``,
        ``standard_error``, ``lower`` and ``upper``. Past a group's follow-up the estimate is
        NaN, unless nobody was left. Once everybody has had the event there are no limits.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp.inference import survival_table
    >>> X, y = load_gbsg2()
    >>> survival_table(y, [1825], by=X["horTh"]).round(3)
                  at_risk  estimate  standard_error  lower  upper
    group time
    no    1825.0     63.0     0.437           0.030  0.378  0.494
    yes   1825.0     60.0     0.581           0.036  0.507  0.648
    """
    outcome = check_outcome(y)
    asked = None if times is None else read_times(times, outcome)
    outcome.refuse_beyond(PUBLIC_FIELDS, "survival_table")
    groups = split_groups(outcome, y, by, sample_weight)
    return tabulate_groups(outcome, groups, asked, cause, level)


def read_times(times: ArrayLike, outcome: Outcome) -> Floats:
    """Check times, in whose place `logrank_test` takes the groups."""
    if np.shape(times) == (len(outcome),) and not np.array_equal(times, outcome.time):
        n_distinct = len(pd.unique(np.asarray(times)))
        if 1 < n_distinct <= len(outcome) // 10:
            raise ValueError(
                f"times has a value for each row of y, and only {n_distinct} distinct ones. If "
                "those are groups, pass them as by=...; if they are times, list each once."
            )
    return check_times(times)


def split_groups(outcome: Outcome, y: Any, by: Any, sample_weight: ArrayLike | None) -> Groups:
    """Find the groups that have any weight; without `by` there is one, labelled None."""
    check_pairing(y, sample_weight, name="sample_weight")
    weight = check_weights(sample_weight, len(outcome))
    labels: list[Any] = [None]
    group = np.zeros(len(outcome), dtype=np.intp)
    if by is not None:
        group, labels = read_labels(by, y, len(outcome), "by")
        check_few_groups(labels, len(outcome))
    members = {label: np.flatnonzero((group == g) & (weight > 0)) for g, label in enumerate(labels)}
    return {label: (rows, weight[rows]) for label, rows in members.items() if len(rows)}


def tabulate_groups(
    outcome: Outcome, groups: Groups, asked: Floats | None, cause: Any, level: float
) -> pd.DataFrame:
    """Make the table of `survival_table` from checked arguments."""
    z, name, focused = normal_quantile(level), outcome.cause_name(cause), outcome.focus(cause)
    for rows, weight in groups.values():
        warn_of_early_collapse(as_listed(np.empty((len(rows), 0)), outcome[rows], weight))
    table = join_groups(
        {
            label: _tabulate(focused[rows], weight, asked, z, incidence=name is not None)
            for label, (rows, weight) in groups.items()
        }
    )
    table.attrs = {"cause": name, "level": level}
    return table


def join_groups(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """Put the tables of groups below each other."""
    if None in tables:
        return tables[None]
    return pd.concat(tables.values(), keys=list(tables), names=["group"])


def count_at_risk(outcome: Outcome, weight: Floats, times: Floats) -> Floats:
    """Return the weight at risk at times in any order."""
    distinct, position = np.unique(times, return_inverse=True)
    return RiskSets(outcome, distinct).at_risk(weight)[position] + 0.0  # never -0


def _tabulate(
    outcome: Outcome, weight: Floats, asked: Floats | None, z: float, *, incidence: bool
) -> pd.DataFrame:
    own, survival = kaplan_meier(outcome, weight)
    if incidence:
        estimate = cumulative_incidence(outcome, weight)[1]
        error = _jackknife_error(outcome, weight, survival, estimate)
    else:
        estimate, error = survival, _greenwood_error(outcome, weight, survival)
    # Where everybody has had the event, an error of 0 would claim certainty.
    error[(estimate >= 1 - 1e-14) if incidence else (estimate == 0)] = np.nan

    known = own if outcome.entry is None else np.union1d(own, outcome.entry)
    times = own if asked is None else snap(asked, known, TIED_TIMES)
    estimate = step_values(own, estimate, times, start=0.0 if incidence else 1.0)
    error = step_values(own, error, times, start=0.0)
    if survival[-1] > 0:
        estimate[times > own[-1]] = error[times > own[-1]] = np.nan
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        power = np.exp(z * np.where(error == 0, 0.0, error / -(estimate * np.log(estimate))))
        limits = np.where(np.isnan(error), np.nan, [estimate**power, estimate ** (1 / power)])
    columns = {
        "at_risk": count_at_risk(outcome, weight, times),
        "estimate": estimate,
        "standard_error": error,
        "lower": limits[0],
        "upper": limits[1],
    }
    return pd.DataFrame(columns, index=pd.Index(own if asked is None else asked, name="time"))


def _greenwood_error(outcome: Outcome, weight: Floats, survival: Floats) -> Floats:
    table = risk_table(outcome, weight)
    left = table.staying + table.censored
    return survival * np.sqrt(np.cumsum(table.events / table.at_risk * _inverse(left)))


def _jackknife_error(
    outcome: Outcome, weight: Floats, survival: Floats, incidence: Floats
) -> Floats:
    """Return the root sum of squares of the subjects' influences, at each distinct time.

    A subject's influence on the incidence F(t) is A(t) - F(t) B(t). While one of its rows is at
    risk, A and B fall by the row's weight times two curves that all rows share; then they jump,
    if the row ends in an event, and stay. So each sum of products is a few running sums.
    """
    unit = outcome.units()
    if unit is not None:
        order = np.lexsort((outcome.time, unit))
        outcome, weight, unit = outcome[order], weight[order], unit[order]
    table, sets = risk_table(outcome, weight), RiskSets(outcome)
    size, last = len(table.times), sets.stop - 1
    # What one more event adds to (A, B): as an event of any cause, and as one of this cause.
    of_any = np.array([incidence, np.ones(size)]) * _inverse(table.staying + table.censored)
    of_cause = np.array([np.append(1.0, survival[:-1]) / table.at_risk, np.zeros(size)])
    expected = (of_any * (table.events + table.competing) + of_cause * table.events) / table.at_risk
    fall = np.cumsum(np.column_stack([np.zeros(2), expected]), axis=1)
    jump = of_any[:, last] * outcome.ended + of_cause[:, last] * outcome.event
    gained = weight * (jump - fall[:, sets.stop] + fall[:, sets.first])

    earlier, until = np.zeros_like(gained), np.full(len(outcome), size)
    if unit is not None:
        running = np.cumsum(gained, axis=1) - gained
        earlier = running - running[:, np.searchsorted(unit, unit)]
        until[:-1] = np.where(unit[1:] == unit[:-1], sets.first[1:], size)
    during, after = earlier + weight * fall[:, sets.first], earlier + gained

    def followed(values: Floats) -> Floats:
        return sum_over_spans(sets.first, last, values, size)

    def products(i: int, j: int) -> Floats:
        total: Floats = (
            sum_over_spans(last, until, after[i] * after[j], size)
            + followed(during[i] * during[j])
            - fall[i, 1:] * followed(weight * during[j])
            - fall[j, 1:] * followed(weight * during[i])
            + fall[i, 1:] * fall[j, 1:] * followed(weight**2)
        )
        return total

    variance = products(0, 0) - 2 * incidence * products(0, 1) + incidence**2 * products(1, 1)
    return np.sqrt(np.where(incidence > 0, variance.clip(0), 0.0))


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
