"""Build the outcome ``y`` from a time and an event column."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skinterp._checks import (
    as_column,
    check_complete,
    check_intervals,
    check_name,
    count_moved_rows,
    listed,
    name_causes,
    read_event,
    read_labels,
    read_status,
    read_time,
    refuse_coded_times,
)
from skinterp._outcome._record import Outcome, group_sizes
from skinterp._outcome._times import tie_outcome
from skinterp._utils._frames import as_series, is_series
from skinterp.exceptions import DataError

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
    group: ArrayLike | None = None,
    as_is: bool = False,
) -> NDArray[np.void]:
    """Join follow-up times and event codes into the outcome ``y``.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        Time to the event or to censoring, 0 or more, in any unit. Timedeltas become days.
    event : array-like of shape (n_samples,)
        How follow-up ended. Unless its codes are named below, it must be boolean or 0/1, where
        true or 1 is the event, and must not have a name such as ``CNSR`` or ``censor``. No other
        coding is guessed. Letter case and stray spaces make no new code.
    event_value : scalar or list, default=None
        The code that marks the event, or several codes that make one event.
    causes : list or dict, default=None
        In place of `event_value`, for events that compete: their codes, or each one's name with
        its code or codes. The first is the cause of interest. A code's name is ``str(code)``.
    censored_value : scalar or list, default=None
        The code, or codes, of a censoring; any code that is listed nowhere is then an error.
        Without it, exactly one code must be left, which is the censoring. Alone, it must leave one
        code, which is the event. List NaN if a blank means no event, and pass ``[]`` if nobody
        was censored.
    entry : array-like of shape (n_samples,), default=None
        When each row came under observation, on the clock of `time`. The row is at risk on
        ``(entry, time]``, so `entry` must be the smaller.
    subject : array-like of shape (n_samples,), default=None
        The person to whom each ``(entry, time]`` row belongs, where features change over time.
        A person's rows must not overlap, and only the last may end in an event.
    group : array-like of shape (n_samples,), default=None
        Labels of related rows, such as a patient's two eyes, a family or a patient's landmarks.
        Every fold, resample and standard error keeps a group together.
    as_is : bool, default=False
        Take times such as 9999 as real. Otherwise one that looks like a code is refused.

    Returns
    -------
    ndarray of shape (n_samples,)
        Structured array with the fields ``event`` (bool, of any cause) and ``time`` (float),
        which scikit-survival takes too. Then come, if asked for, ``entry``, ``subject`` with
        ``subject_rows`` (that person's number of rows), ``group`` with ``group_rows``, and a
        boolean ``cause:<name>`` per cause.

    Examples
    --------
    >>> from skinterp import make_target
    >>> y = make_target([5, 8, 2], ["Dead", "Alive", "Dead"], event_value="Dead")
    >>> y["time"], y["event"]
    (array([5., 8., 2.]), array([ True, False,  True]))
    >>> causes = {"relapse": 1, "death": [2, 3]}
    >>> y = make_target([65, 78, 52], [1, 0, 3], causes=causes, entry=[60, 70, 50])
    >>> y.dtype.names
    ('event', 'time', 'entry', 'cause:relapse', 'cause:death')
    """
    columns = _aligned(time=time, event=event, entry=entry, subject=subject, group=group)
    durations, status = read_time(columns["time"], "time"), columns["event"]
    if event_value is None and causes is None and censored_value is None:
        outcome = Outcome(durations, read_event(status, "event"))
        label = as_series(event).name if is_series(event) else None
        check_name(label, f"event (column {label!r})", "make_target(time, event")
    else:
        outcome = _by_codes(durations, status, event_value, causes, censored_value)
    if entry is not None:
        outcome = replace(outcome, entry=read_time(columns["entry"], "entry"))
    if subject is not None:
        labels = read_labels(columns["subject"], "subject")
        outcome = replace(outcome, subject=labels, subject_rows=group_sizes(labels))
    if group is not None:
        labels = read_labels(columns["group"], "group")
        outcome = replace(outcome, group=labels, group_rows=group_sizes(labels))
    check_intervals(tie_outcome(outcome))
    if not as_is:
        refuse_coded_times(outcome)
    return replace(outcome, as_is=bool(as_is)).to_array()


def _aligned(time: Any, **others: Any) -> dict[str, pd.Series]:
    """Return the columns that were given, if they can be paired by position."""
    given, columns = {"time": time}, {"time": as_column(time, "time")}
    for name, values in others.items():
        if values is None and name != "event":
            continue
        columns[name] = as_column(values, name)
        if len(columns[name]) != len(columns["time"]):
            raise ValueError(
                f"time has {len(columns['time'])} values, but {name} has {len(columns[name])}."
            )
        for earlier, first in given.items():
            if count_moved_rows(first, values):
                raise DataError(
                    f"{earlier} and {name} hold the same row labels in different orders, and rows "
                    f"are paired by position. Pass {name}.loc[{earlier}.index]."
                )
        given[name] = values
    return columns


def _by_codes(
    time: Any, status: pd.Series, event_value: Any, causes: Any, censored: Any
) -> Outcome:
    if event_value is not None and causes is not None:
        raise ValueError(
            "Pass event_value or causes, not both: event_value merges its codes into one event, "
            "and causes keeps them apart."
        )
    if censored is None or not any(map(pd.isna, listed(censored))):
        check_complete(status, "event")
    if causes is None:
        events = [] if event_value is None else [listed(event_value)]
        return Outcome(time, read_status(status, events, censored, "event_value") > 0)
    named = name_causes(causes)
    cause = read_status(status, list(named.values()), censored, "causes")
    return Outcome(time, cause > 0, cause=cause, causes=tuple(named))
