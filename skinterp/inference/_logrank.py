"""The log-rank test.

The statistic is ``(O - E)' V^-1 (O - E)``. At each event time a group expects its share of those at
risk times the events, and ``V`` sums the hypergeometric covariances of those counts.

Source: the manual of R survival's ``survdiff``, at ``rho = 0``.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from skinterp._outcome._risk_sets import EventSets
from skinterp.exceptions import DataError
from skinterp.inference._sampling import Sampling, check_robust
from skinterp.inference._shared import (
    check_few_groups,
    chi_square,
    read_grouping,
    sum_over_spans,
)
from skinterp.inference._survival_table import read_weighted_outcome


class LogRankResult(NamedTuple):
    """A chi-square statistic, its degrees of freedom and its p-value."""

    statistic: float
    df: int
    pvalue: float


def logrank_test(
    y: Any,
    by: Any,
    *,
    strata: Any = None,
    cause: Any = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
) -> LogRankResult:
    """Test whether groups have the same hazard of the event.

    At each event time, the events of each group are set against its share of those at risk.
    With sampling weights or clusters, the variance is a sandwich: the robust score test of Cox's
    model.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events, with any entry times, subjects and causes.
    by : array-like of shape (n_samples,)
        The group of each row.
    strata : array-like of shape (n_samples,), default=None
        If given, rows are compared only within their stratum, such as a hospital.
    cause : str or int, default=None
        With causes, the one whose hazard is compared; by default the first. The other causes
        end follow-up. This is not Gray's test, which compares incidences.
    robust, groups, sample_weight
        As for `survival_table`.

    Returns
    -------
    named tuple
        ``statistic``, ``df`` and ``pvalue``. A group that is at risk at no event time adds no
        degree of freedom.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp.inference import logrank_test
    >>> X, y = load_gbsg2()
    >>> result = logrank_test(y, X["horTh"])
    >>> round(result.statistic, 2), result.df, round(result.pvalue, 4)
    (8.56, 1, 0.0034)
    """
    check_robust(robust)
    outcome, weight = read_weighted_outcome(y, "logrank_test", groups, sample_weight)
    outcome = outcome.censor_others(cause)
    group, labels = read_grouping(by, y, len(outcome), "by")
    check_few_groups(labels, len(outcome))
    if len(labels) < 2:
        raise ValueError(f"by holds only the group {labels[0]!r}; a test needs two or more.")
    if strata is not None:
        outcome = replace(outcome, stratum=read_grouping(strata, y, len(outcome), "strata")[0])

    sets, sampling = EventSets(outcome, weight), Sampling.of(outcome, weight, robust)
    size, last = len(sets.times), sets.stop - 1
    of_each = (weight * (group == g) for g in range(len(labels)))
    at_risk = np.array([sum_over_spans(sets.first, sets.stop, own, size) for own in of_each])
    total = at_risk.sum(axis=0)
    total[total <= 0] = 1.0
    share = at_risk / total
    events = np.bincount(last, weight * outcome.event, size)
    # The events of one time are drawn from those at risk without replacement.
    spread = events * (total - events) / (total if sampling.robust else np.maximum(total - 1, 1))
    variance = np.diag(share @ spread) - (share * spread) @ share.T
    excess = np.bincount(group, weight * outcome.event) - share @ events
    statistic, df = chi_square(excess, variance, 1e-12 * events.sum())
    if df == 0:
        raise ValueError(
            f"The groups cannot be compared: at none of the {outcome.event.sum()} event(s) were "
            f"rows of two groups at risk together{'' if strata is None else ' in one stratum'}."
        )
    if not sampling.robust:
        return LogRankResult(statistic, df, float(chdtrc(df, statistic)))

    hazard, member = events / total, group == np.arange(len(labels))[:, None]
    scores = member * (outcome.event - sets.while_at_risk(hazard)) - outcome.event * share[:, last]
    scores += [sets.while_at_risk(hazard * own) for own in share]
    # If whole clusters are compared, their common hazard costs one of them.
    held = sampling.sum_by_unit((member * weight).T) > 0
    result = LogRankResult(*sampling.score_test(scores.T, weight, int(held.sum(axis=1).max() == 1)))
    if np.isnan(result.pvalue) or result.df < df:
        raise DataError(
            f"{held.any(axis=1).sum()} clusters are too few to compare {len(labels)} groups. To "
            "compare rows within these clusters only, pass them as strata=, and leave out groups= "
            "and make_target's group=."
        )
    return result
