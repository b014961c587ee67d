"""Restricted means of Kaplan and Meier's curve, with the infinitesimal jackknife's errors.

With the hazards ``h`` of the cause and ``a`` of any event at the distinct times ``t``, the time
lost to the cause by a horizon is ``sum(S(t-) * h * (horizon - t))``. Its derivative by ``h`` is
``S(t-) * (horizon - t)``, and by ``a`` minus all later terms over ``1 - a``. A row moves each
hazard by ``(its events - hazard) / weight at risk`` while it is at risk. For plain rows the
variance that follows is Greenwood's, as in R's ``summary(survfit, rmean=)``.

Source: the manual of R survival's ``residuals.survfit``, for the jackknife of a restricted mean.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._outcome._product_limit import kaplan_meier
from skinterp._outcome._record import Outcome
from skinterp._outcome._risk_sets import RiskSets, risk_table
from skinterp._outcome._times import TIED_TIMES
from skinterp._utils._arguments import Floats, are_counts, check_number, check_times
from skinterp.exceptions import DataError
from skinterp.inference._means import GroupMeans, Moments, tabulate_means
from skinterp.inference._sampling import Sampling, check_robust
from skinterp.inference._shared import check_level
from skinterp.inference._survival_table import read_weighted_outcome, refuse_collapse, split_groups

# A longer stretch at the start in which nobody is followed would count as one without events.
_UNSEEN_SHARE = 0.05


def restricted_means(
    y: Any,
    horizon: ArrayLike,
    *,
    by: Any = None,
    cause: Any = None,
    conditional: float | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    level: float = 0.95,
) -> GroupMeans:
    """Compare groups by their mean time free of the event up to a horizon, without a model.

    That is the area under the Kaplan-Meier curve. With competing causes it is the time lost to
    one of them: the area under its incidence. Nothing is assumed of how the hazards relate.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events, with any entry times, subjects and causes.
    horizon : float or array-like of shape (n_times,)
        Within the follow-up of every group.
    by : array-like of shape (n_samples,), default=None
        The group of each row. Groups are sorted, or in the order of a categorical's levels, and
        the others are set against the first.
    cause : str or int, default=None
        With causes, the one whose lost time is given; by default the first.
    conditional : float, default=None
        Count from this time on, among those who are then free of every event. With late entry on
        a clock such as age, it is needed.
    robust : bool, default=None
        By default whole weights count patients, and if any is fractional they are sampling
        weights. True takes any as sampling weights, and False any as counts.
    groups : array-like of shape (n_samples,), default=None
        Clusters of related rows; by default the ``group`` of `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights.
    level : float, default=0.95
        Coverage of the limits.

    Returns
    -------
    GroupMeans
        Its ``estimates`` and ``contrasts`` are in the unit of `y`. Without `by` the one value is
        ``"all"``. A group without an event by the horizon has no limits.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp.inference import restricted_means
    >>> X, y = load_gbsg2()
    >>> days = restricted_means(y, 1825, by=X["horTh"])
    >>> days.contrasts[["estimate", "lower", "upper"]].round()
                  estimate  lower  upper
    value time
    yes   1825.0     149.0   54.0  245.0
    """
    check_level(level)
    check_robust(robust)
    outcome, weight = read_weighted_outcome(
        y, "restricted_means", groups, sample_weight, conditional
    )
    times = read_horizons(horizon, "horizon", conditional)
    name, focused = outcome.cause_name(cause), outcome.focus(cause)
    robust = not are_counts(weight) if robust is None else robust
    members = split_groups(y, by, weight)
    span, samplings = times - (conditional or 0), []

    def of_group(label: Any) -> tuple[Floats, Floats]:
        rows, own = members[label]
        _check_followed(focused[rows], own, times, label, conditional)
        influence = np.zeros((len(outcome), len(times)))
        lost, influence[rows] = _time_lost(focused[rows], own, times)
        samplings.append(
            Sampling.of(outcome, np.bincount(rows, own, len(outcome)).astype(float), robust)
        )
        return span - lost if name is None else lost, samplings[-1].totals(influence)

    found = Moments.from_totals(map(of_group, members), np.inf)
    df = np.array([[each.df] for each in samplings])
    # Welch and Satterthwaite's, but no more than all the clusters have.
    with np.errstate(divide="ignore", invalid="ignore"):
        parts = found.variance**2 / df
        welch = (found.variance + found.variance[0]) ** 2 / (parts + parts[0])
    contrast_df = np.fmin(welch, max(Sampling.of(outcome, weight, robust).df, df.max()))
    labels = ["all" if label is None else label for label in members]
    found = found._replace(df=df, contrast_df=contrast_df)
    tables = tabulate_means([found], labels, times, most=span, level=level)
    column = by.name if isinstance(by, pd.Series) else None
    return GroupMeans(
        *tables, "restricted_mean" if name is None else "time_lost", column, name, level
    )


def read_horizons(times: ArrayLike, name: str, conditional: float | None) -> Floats:
    """Return distinct times in the order asked, none before the count starts."""
    asked: Floats = pd.unique(check_times(times, name))
    if conditional is not None:
        check_number("conditional", conditional, low=0)
    if asked.min() < (conditional or 0):
        raise ValueError(
            f"{name} is on the clock of y, so it must not precede conditional={conditional:g}; "
            f"got {asked.min():g}."
        )
    return asked


def _check_followed(
    outcome: Outcome, weight: Floats, times: Floats, label: Any, conditional: float | None
) -> None:
    """Refuse times at which these rows say nothing of the hazard."""
    who, last = "y" if label is None else repr(label), outcome.time.max()
    if times.max() > last * (1 + TIED_TIMES) and kaplan_meier(outcome, weight)[1][-1] > 0:
        raise DataError(
            f"Time {times.max():g} lies past the follow-up of {who}, which ends at {last:g}. Ask "
            "for an earlier time, in the unit of y."
        )
    refuse_collapse(outcome, weight, times.max(), label)
    refuse_late_start(outcome, weight, times, label, conditional)


def refuse_late_start(
    outcome: Outcome, weight: Floats, times: Floats, label: Any, conditional: float | None
) -> None:
    """Refuse to count from a time long before anybody is followed."""
    start = conditional or 0
    first = start if outcome.entry is None else float(outcome.entry[weight > 0].min())
    if first - start > _UNSEEN_SHARE * (times.max() - start):
        raise DataError(
            f"Nobody in {'y' if label is None else repr(label)} enters before {first:g}, so the "
            "events up to then are unknown. Count from a time at which many are followed: "
            f"conditional={first!r} or more."
        )


def _time_lost(outcome: Outcome, weight: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Return the time lost to the event by each horizon, and each row's influence on it."""
    table, sets = risk_table(outcome, weight), RiskSets(outcome)
    at_risk, left = table.at_risk[:, None], (table.staying + table.censored)[:, None]
    hazard, any_hazard = table.events[:, None] / at_risk, 1 - left / at_risk
    before = np.append(1.0, kaplan_meier(outcome, weight)[1][:-1])[:, None]
    worth = before * (times - table.times[:, None]).clip(0)
    later = np.cumsum((worth * hazard)[::-1], axis=0)[::-1]
    of_cause = worth / at_risk
    of_any = -(later - worth * hazard) / np.where(left > 0, left, np.inf)
    expected = np.cumsum(of_cause * hazard + of_any * any_hazard, axis=0)
    expected, last = np.vstack([np.zeros(len(times)), expected]), sets.stop - 1
    own = of_cause[last] * outcome.event[:, None] + of_any[last] * outcome.ended[:, None]
    return later[0], own - (expected[sets.stop] - expected[sets.first])
