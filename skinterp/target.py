"""Build the outcome ``y`` from a time and an event column."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skinterp._data._checks import Bools
from skinterp._data._intervals import check_intervals
from skinterp._data._outcome import Outcome, spell_code
from skinterp._data._reading import (
    as_column,
    check_complete,
    codes_of,
    plain_spelling,
    read_event,
    read_labels,
    read_time,
)
from skinterp._data._times import tie_outcome
from skinterp.exceptions import DataQualityWarning

__all__ = ["make_target"]


def make_target(
    time: ArrayLike,
    event: ArrayLike,
    *,
    event_value: Any = None,
    causes: Any = None,
    censored_value: Any = None,
    entry: ArrayLike | None = None,
    subject: ArrayLike | None = None,
) -> NDArray[np.void]:
    """Join follow-up times and event codes into the outcome ``y``.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        Time to the event or to censoring, 0 or more, in any unit. Timedeltas become days.
    event : array-like of shape (n_samples,)
        How follow-up ended. Without `event_value` it must be boolean or 0/1, where true
        or 1 is the event. No other coding is guessed.
    event_value : scalar or list, default=None
        The code, or codes, that mark the event. Every other code is a censoring.

    Returns
    -------
    ndarray of shape (n_samples,)
        Structured array with the fields ``event`` (bool) and ``time`` (float), which
        scikit-survival takes too.

    Examples
    --------
    >>> from skinterp import make_target
    >>> y = make_target([5, 8, 2], ["Dead", "Alive", "Dead"], event_value="Dead")
    >>> y["time"], y["event"]
    (array([5., 8., 2.]), array([ True, False,  True]))
    """
    times, codes = as_column(time, "time"), as_column(event, "event")
    if len(times) != len(codes):
        raise ValueError(f"time has {len(times)} values, but event has {len(codes)}.")
    _check_same_order(time, event)
    durations = read_time(times, "time")
    if causes is None:
        events = read_event(codes, "event") if event_value is None else _match(codes, event_value)
        outcome = Outcome(durations, events)
    else:
        named = causes if isinstance(causes, Mapping) else {code: code for code in causes}
        cause = np.zeros(len(codes), dtype=np.intp)
        for position, own in enumerate(named.values(), start=1):
            cause[codes.isin(own if pd.api.types.is_list_like(own) else [own])] = position
        outcome = Outcome(durations, cause > 0, cause=cause, causes=tuple(map(spell_code, named)))
    if entry is not None:
        outcome = replace(outcome, entry=read_time(as_column(entry, "entry"), "entry"))
    if subject is not None:
        labels = read_labels(as_column(subject, "subject"), "subject")
        _, person, n_rows = np.unique(labels, return_inverse=True, return_counts=True)
        outcome = replace(outcome, subject=labels, subject_rows=n_rows[person])
    check_intervals(tie_outcome(outcome))
    return outcome.to_array()


def _check_same_order(time: Any, event: Any) -> None:
    if (
        isinstance(time, pd.Series)
        and isinstance(event, pd.Series)
        and not time.index.equals(event.index)
        and time.index.isin(event.index).all()
    ):
        raise ValueError(
            "time and event hold the same row labels in different orders, and rows are paired "
            "by position. Pass event.loc[time.index]."
        )


def _match(column: pd.Series, event_value: Any) -> Bools:
    check_complete(column, "event")
    wanted = list(event_value) if pd.api.types.is_list_like(event_value) else [event_value]
    codes = codes_of(column)
    found = [code for code in codes if code in wanted]
    if not found:
        raise ValueError(
            f"event_value={event_value!r} does not occur in event, which holds {codes[:10]}."
        )
    # "dead" beside "Dead" would silently become a censoring.
    spellings = set(map(plain_spelling, wanted))
    near = [code for code in codes if code not in wanted and plain_spelling(code) in spellings]
    if near:
        raise ValueError(
            f"event holds {near} beside {found}, which is spelt almost alike; pass "
            f"event_value={found + near} if they all mark the event."
        )
    absent = [code for code in wanted if code not in codes]
    if absent:
        censoring = [code for code in codes if code not in wanted]
        warnings.warn(
            f"event_value lists {absent}, which event does not hold; check the spelling. These "
            f"codes count as censored: {censoring[:10]}.",
            DataQualityWarning,
            stacklevel=3,
        )
    return column.isin(found).to_numpy(dtype=np.bool_)
