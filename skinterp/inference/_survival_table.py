"""Kaplan-Meier and Aalen-Johansen estimates, with their limits and numbers at risk.

Greenwood's variance is ``S**2 * sum(d / (n * (n - d)))``, for ``d`` events among ``n`` at risk;
`_jackknife` has the other. An estimate ``p`` has the log-log limits
``p ** exp(+-z * error / (p * log(p)))``.

Source: the manual of R survival's ``survfit.formula``.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import check_outcome, check_pairing
from skinterp._outcome._product_limit import cumulative_incidence, kaplan_meier, step_values
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp._outcome._times import TIED_TIMES, snap
from skinterp._utils._arguments import (
    Floats,
    Ints,
    are_counts,
    check_number,
    check_times,
    check_weights,
)
from skinterp._utils._warnings import warn
from skinterp.curves import thin_risk_sets
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.inference._jackknife import incidence_error
from skinterp.inference._sampling import Sampling, check_robust
from skinterp.inference._shared import (
    PUBLIC_FIELDS,
    check_few_groups,
    check_level,
    quantile,
    read_grouping,
)
from skinterp.model_selection import with_groups

# By label, the positions of a group's rows of positive weight, and their weights.
Groups = dict[Any, tuple[Ints, Floats]]


def survival_table(
    y: Any,
    times: ArrayLike | None = None,
    *,
    by: Any = None,
    cause: Any = None,
    conditional: float | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Tabulate observed survival, or with causes the incidence of one, with confidence limits.

    Survival is Kaplan and Meier's, with Greenwood's error. An incidence is Aalen and
    Johansen's. Its error, and that of survival under sampling weights or clusters, is the
    infinitesimal jackknife's. Limits are symmetric in ``log(-log(estimate))``, so they stay
    between 0 and 1. Until the first event they are the exact binomial ones of those at risk.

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
    conditional : float, default=None
        Describe those who are free of every event at this time, on the same clock.
    robust : bool, default=None
        By default whole weights count patients, and if any is fractional they are sampling
        weights. True takes any as sampling weights, and False any as counts.
    groups : array-like of shape (n_samples,), default=None
        Clusters of related rows; by default the ``group`` of `y`. With fewer than 25, errors are
        the delete-a-cluster jackknife's, and limits are from Student's t.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights.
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
    outcome, weight = read_weighted_outcome(y, "survival_table", groups, sample_weight, conditional)
    asked = None if times is None else read_times(times, outcome)
    return tabulate_groups(outcome, split_groups(y, by, weight), asked, cause, robust, level)


def read_weighted_outcome(
    y: Any, who: str, groups: Any, sample_weight: ArrayLike | None, conditional: float | None = None
) -> tuple[Outcome, Floats]:
    """Return the outcome with its clusters, and the weights; 0 if a row ends by `conditional`."""
    outcome = check_outcome(y)
    outcome.refuse_beyond(PUBLIC_FIELDS, who)
    check_pairing(y, groups, name="groups")
    check_pairing(y, sample_weight, name="sample_weight")
    outcome, weight = with_groups(outcome, groups), check_weights(sample_weight, len(outcome))
    if conditional is None:
        return outcome, weight
    check_number("conditional", conditional, low=0)
    weight = weight * (outcome.time > conditional)
    if not weight.any():
        raise DataError(
            f"Nobody is followed past conditional={conditional:g}: the last time in y is "
            f"{outcome.time.max():g}."
        )
    entry = np.zeros(len(outcome)) if outcome.entry is None else outcome.entry
    return replace(outcome, entry=np.maximum(entry, conditional)), weight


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


def split_groups(y: Any, by: Any, weight: Floats) -> Groups:
    """Find the groups that have any weight; without `by` there is one, labelled None."""
    labels: list[Any] = [None]
    group = np.zeros(len(weight), dtype=np.intp)
    if by is not None:
        group, labels = read_grouping(by, y, len(weight), "by")
        check_few_groups(labels, len(weight))
    members = {label: np.flatnonzero((group == g) & (weight > 0)) for g, label in enumerate(labels)}
    return {label: (rows, weight[rows]) for label, rows in members.items() if len(rows)}


def tabulate_groups(
    outcome: Outcome,
    groups: Groups,
    asked: Floats | None,
    cause: Any,
    robust: bool | None,
    level: float,
) -> pd.DataFrame:
    """Make the table of `survival_table` from checked arguments."""
    check_level(level)
    check_robust(robust)
    name, focused = outcome.cause_name(cause), outcome.focus(cause)
    if robust is None:  # One fractional weight settles it for every group.
        robust = not all(are_counts(weight) for _, weight in groups.values())
    tables = {}
    for label, (rows, weight) in groups.items():
        own = focused[rows]
        refuse_collapse(own, weight, np.inf if asked is None else asked.max(), label)
        sampling = None
        if label is not None and own.group is not None and (own.group == own.group[0]).all():
            warn(
                f"The rows of {label!r} are all in one cluster, so its errors and limits are NaN. "
                "To describe each cluster alone, leave out groups= and make_target's group=.",
                DataQualityWarning,
            )
        else:
            sampling = Sampling.of(own, weight, robust)
        tables[label] = _tabulate(own, weight, sampling, asked, level, incidence=name is not None)
    table = join_groups(tables)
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


def refuse_collapse(outcome: Outcome, weight: Floats, last: float, label: Any) -> None:
    """Refuse to read, up to `last`, a curve that a few early entrants have decided."""
    found = thin_risk_sets(outcome, weight)
    if found.size and found[0] <= last:
        size = count_at_risk(outcome, np.ones(len(outcome)), found[:1])[0]
        raise DataError(
            f"The curve{'' if label is None else f' of {label!r}'} collapses at time "
            f"{found[0]:g}, on a risk set of {size:.0f} row(s), before "
            f"{np.sum(outcome.entry >= found[0]):,} more enter; all its later values would inherit "
            f"that. Describe those who reach a later time, with conditional={float(found[-1])!r} "
            "or more."
        )


def _tabulate(
    outcome: Outcome,
    weight: Floats,
    sampling: Sampling | None,
    asked: Floats | None,
    level: float,
    *,
    incidence: bool,
) -> pd.DataFrame:
    own, survival = kaplan_meier(outcome, weight)
    risk = cumulative_incidence(outcome, weight)[1]
    estimate, start = (risk, 0.0) if incidence else (survival, 1.0)
    if sampling is None:
        error = size = np.full(len(own), np.nan)
    elif incidence or sampling.robust:
        error, size = incidence_error(outcome, weight, sampling, survival, risk)
    else:
        error, size = _greenwood_error(outcome, weight, survival)
    # Where everybody has had the event, an error of 0 would claim certainty.
    error[(estimate >= 1 - 1e-14) if incidence else (estimate == 0)] = np.nan

    known = own if outcome.entry is None else np.union1d(own, outcome.entry)
    times = own if asked is None else snap(asked, known, TIED_TIMES)
    estimate = step_values(own, estimate, times, start=start)
    error = step_values(own, error, times, start=np.nan if sampling is None else 0.0)
    if survival[-1] > 0:
        estimate[times > own[-1]] = error[times > own[-1]] = np.nan
    z = quantile(level, np.inf if sampling is None else sampling.df)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        power = np.exp(z * np.where(error == 0, 0.0, error / -(estimate * np.log(estimate))))
        limits = np.where(np.isnan(error), np.nan, [estimate**power, estimate ** (1 / power)])
    # No event among n is no certainty: Clopper and Pearson's limit of the risk is 1 - tail^(1/n).
    origin = 0.0 if outcome.entry is None else outcome.entry.min()
    eventless = (step_values(own, risk, times, start=0.0) == 0) & (times > origin) & (error == 0)
    spared = ((1 - level) / 2) ** (1 / size[np.searchsorted(own[:-1], times[eventless])])
    limits[int(incidence), eventless] = 1 - spared if incidence else spared
    columns = {
        "at_risk": count_at_risk(outcome, weight, times),
        "estimate": estimate,
        "standard_error": error,
        "lower": limits[0],
        "upper": limits[1],
    }
    return pd.DataFrame(columns, index=pd.Index(own if asked is None else asked, name="time"))


def _greenwood_error(outcome: Outcome, weight: Floats, survival: Floats) -> tuple[Floats, Floats]:
    """Return the error and the number at risk, at each distinct time."""
    table = risk_table(outcome, weight)
    left = table.staying + table.censored
    steps = np.divide(table.events / table.at_risk, left, out=np.zeros_like(left), where=left > 0)
    return survival * np.sqrt(np.cumsum(steps)), table.at_risk
