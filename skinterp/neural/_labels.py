"""Outcomes as the discrete losses see them: a few numbers per row, whatever the anchors."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from skinterp._outcome._risk_sets import RiskSets
from skinterp._utils._arguments import Bools, Floats
from skinterp.neural._time_axis import CohortHazard

Columns = TypeVar("Columns", bound=tuple[Any, ...])


class Labels(NamedTuple):
    """Arrays of shape (n_rows,) or, in a batch, tensors of shape (n_members, n_rows, 1).

    Attributes
    ----------
    interval
        The interval in which follow-up ends, counted from 0.
    fraction
        The part of that interval that has passed by then.
    event
        1 for an event of any cause, and 0 for a censoring.
    weight
        The case weight. Rows that only fill up a batch have 0.
    span
        The last part of `fraction`, somewhere in which an event happened. None if every time
        is exact.
    entry
        The intervals, whole and in part, that had passed at entry. None without entry.
    cause
        The cause of an event, counted from 0. None for one kind of event.
    """

    interval: Any
    fraction: Any
    event: Any
    weight: Any
    span: Any = None
    entry: Any = None
    cause: Any = None


def map_columns(function: Callable[[Any], Any], labels: Columns) -> Columns:
    """Apply a function to each column that a tuple of labels has."""
    mapped: list[Any] = [None if column is None else function(column) for column in labels]
    return type(labels)(*mapped)


def interval_labels(
    cohort: CohortHazard, ends: Floats, *, by_mass: bool = False, exact: bool = False
) -> Labels:
    """Place each row in the intervals ``(previous end, end]``; the first includes time 0.

    An end at 0 makes that instant an interval. Whoever is followed past the last end is
    censored there.

    A part of an interval is a share of its length, unless times are coarse or rows enter late.
    Length then misleads: a censoring in whole years has lived through all of that year's events,
    and an age scale starts long before anyone is seen. The part is then the share of the cohort's
    hazard in the interval or, `by_mass`, of the fall of its curve. Without covariates, that makes
    Kaplan-Meier's curve the most likely one. With `exact`, length counts in any case.
    """
    outcome = cohort.outcome
    sets = RiskSets(outcome, ends)
    starts = np.append(0.0, ends[:-1])
    hazard_before = np.append(0.0, cohort(ends[:-1]))
    hazard_within = cohort(ends) - hazard_before
    by_cohort = (not exact and (cohort.is_coarse or outcome.entry is not None)) | (ends == 0)
    by_cohort &= hazard_within > 0

    def part(times: Floats, interval: Any, before: bool = False) -> Floats:
        times, counted = np.minimum(times, ends[-1]), by_cohort[interval]
        passed, whole = times - starts[interval], (ends - starts)[interval]
        own = interval[counted]
        hazards = [cohort(times[counted], before=before) - hazard_before[own], hazard_within[own]]
        passed[counted], whole[counted] = np.expm1(np.negative(hazards)) if by_mass else hazards
        return np.divide(passed, whole, out=np.ones_like(passed), where=whole != 0)

    last = len(ends) - 1
    on_an_end = outcome.time == np.append(np.nan, ends)[sets.stop]
    interval = np.minimum(sets.stop - on_an_end, last)
    event = outcome.event & (outcome.time <= ends[-1])
    labels = Labels(interval, part(outcome.time, interval), event.astype(np.float64), cohort.weight)
    if by_cohort.any():
        span = labels.fraction - part(outcome.time, interval, before=True)
        labels = labels._replace(span=span * event)
    if outcome.entry is not None:
        first = np.minimum(sets.first, last)
        labels = labels._replace(entry=first + part(outcome.entry, first))
    if outcome.cause is not None:
        labels = labels._replace(cause=(outcome.cause - 1) * event)
    return labels


def observed_intervals(labels: Labels, n_intervals: int) -> Bools:
    """Tell in which intervals anyone is at risk, for labels with entry."""
    entering = np.bincount(labels.entry.astype(np.intp), minlength=n_intervals + 1)
    leaving = np.bincount(labels.interval + 1, minlength=n_intervals + 1)
    return np.cumsum(entering - leaving)[:-1] > 0
