"""The log-rank test."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from skinterp._outcome._reading import check_outcome
from skinterp._outcome._risk_sets import EventSets
from skinterp.inference._shared import (
    PUBLIC_FIELDS,
    check_few_groups,
    chi_square,
    read_labels,
    sum_over_spans,
)


class LogRankResult(NamedTuple):
    """A chi-square statistic, its degrees of freedom and its p-value."""

    statistic: float
    df: int
    pvalue: float


def logrank_test(y: Any, by: Any, *, strata: Any = None, cause: Any = None) -> LogRankResult:
    """Test whether groups have the same hazard of the event.

    At each event time, the events of each group are set against its share of those at risk.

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
    outcome = check_outcome(y)
    outcome.refuse_beyond(PUBLIC_FIELDS, "logrank_test")
    outcome = outcome.censor_others(cause)
    group, labels = read_labels(by, y, len(outcome), "by")
    check_few_groups(labels, len(outcome))
    if len(labels) < 2:
        raise ValueError(f"by holds only the group {labels[0]!r}; a test needs two or more.")
    if strata is not None:
        outcome = replace(outcome, stratum=read_labels(strata, y, len(outcome), "strata")[0])

    sets = EventSets(outcome, np.ones(len(outcome)))
    size = len(sets.times)
    at_risk = np.array(
        [
            sum_over_spans(sets.first, sets.stop, 1.0 * (group == g), size)
            for g in range(len(labels))
        ]
    )
    total = np.maximum(at_risk.sum(axis=0), 1)
    share = at_risk / total
    events = np.bincount(sets.stop[outcome.event] - 1, minlength=size)
    excess = np.bincount(group, outcome.event) - share @ events
    # The events of one time are drawn from those at risk without replacement.
    spread = events * (total - events) / np.maximum(total - 1, 1)
    variance = np.diag(share @ spread) - (share * spread) @ share.T
    statistic, df = chi_square(excess, variance, 1e-12 * max(spread.sum(), 1))
    if df == 0:
        raise ValueError(
            f"The groups cannot be compared: at none of the {outcome.event.sum()} event(s) were "
            f"rows of two groups at risk together{'' if strata is None else ' in one stratum'}."
        )
    return LogRankResult(statistic, df, float(chdtrc(df, statistic)))
