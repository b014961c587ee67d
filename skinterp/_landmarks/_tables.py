"""Landmarking: one row for each subject and each time at which a prediction is wanted.

The row of a subject who is still at risk at the landmark ``s`` holds ``x(s)``, the values known
then, and the outcome ``min(T - s, window)``. A model of the stacked rows, with ``s`` as a column,
estimates ``P(T <= s + t | T > s, x(s))``: van Houwelingen's landmark supermodel.

Source: the README of the R package dynamicLM.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from skinterp._checks import (
    check_outcome,
    check_outcome_of_visits,
    check_rows_of_landmarks,
    read_labels,
    refuse_outcome_in_visits,
)
from skinterp._landmarks._as_of import Visits, read_landmarks
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import ROUNDING, TIED_TIMES
from skinterp._utils._arguments import Floats, Ints
from skinterp.exceptions import DataError


def make_landmarks(
    visits: Any,
    y: Any,
    *,
    subject: Any,
    time: Any,
    landmarks: ArrayLike,
    window: Any = None,
    history: bool = False,
    as_is: Sequence[Any] = (),
) -> tuple[Any, NDArray[np.void]]:
    """Turn repeated visits into a cohort on which any model can predict again at each visit.

    A subject gets a row at each landmark at which they are at risk and have had a visit. It
    holds only what was known then: each column's last value, carried past blank visits.

    Parameters
    ----------
    visits : frame of shape (n_visits, n_columns)
        Of pandas, polars or pyarrow, in any order. Every column but `subject` and `time` becomes
        a feature. One that gives away the outcome, such as the final status, is refused.
    y : structured array of shape (n_subjects,)
        From ``make_target(time, event, group=subject_labels)``, perhaps with causes and entry.
    subject : str
        The column of `visits` that holds those labels.
    time : str
        The column that holds each visit's time, on the clock of `y`. Timedeltas become days.
    landmarks : array-like of shape (n_landmarks,)
        The times of prediction. A visit at a landmark is known at it.
    window : float, default=None
        Follow-up is censored this long after each landmark. None keeps all of it.
    history : bool, default=False
        For each column of numbers, add ``<name>_change``, the change per unit of time between
        its last two values (0 after one), and ``<name>_age``, the time since its last value.
    as_is : list of str, default=()
        Columns that seem to give away the outcome, but were known at each visit.

    Returns
    -------
    X : frame of shape (n_rows, n_features)
        Of the library of `visits`: its columns, ``landmark`` and any history. The rows go
        landmark by landmark, and within each in the order of `y`.
    y : structured array of shape (n_rows,)
        Time since the landmark. Its ``group`` is the subject, so no fold splits a patient and
        errors count patients.

    See Also
    --------
    landmark_features : The same row, for a patient in care now.

    Examples
    --------
    >>> import pandas as pd
    >>> from skinterp import make_landmarks, make_target
    >>> visits = pd.DataFrame({"id": [1, 1, 2], "year": [0, 0.5, 0], "bili": [1.0, 4.0, 2.0]})
    >>> y = make_target([1.5, 6], [1, 0], group=[1, 2])
    >>> X, y = make_landmarks(visits, y, subject="id", time="year", landmarks=[0, 1], window=3)
    >>> X.assign(id=y["group"], time=y["time"], event=y["event"])
       bili  landmark  id  time  event
    0   1.0       0.0   1   1.5   True
    1   2.0       0.0   2   3.0  False
    2   4.0       1.0   1   0.5   True
    3   2.0       1.0   2   3.0  False
    """
    outcome = check_outcome(y)
    outcome.refuse_beyond({"causes", "entry"}, "make_landmarks")
    times = np.unique(read_landmarks(landmarks, "landmarks"))
    window = np.inf if window is None else _read_window(window)
    table = Visits(visits, subject, time)
    person = np.zeros(0, np.intp) if outcome.group is None else _find(outcome.group, table)
    latest = table.time[np.cumsum(np.bincount(table.person)) - 1]
    check_outcome_of_visits(outcome, person, table.labels, latest[person])
    first = table.first_visits(person[person >= 0])
    refuse_outcome_in_visits(first, outcome[person >= 0], as_is)

    reached = times[:, None] * (1 + ROUNDING)
    at_risk = outcome.time > reached
    if outcome.entry is not None:
        at_risk &= outcome.entry <= reached
    landmark, rows = np.nonzero(at_risk)
    visit = table.last_visit(person[rows], times[landmark])
    seen = visit >= 0
    check_rows_of_landmarks(times, landmark[seen], outcome[rows[~seen]])
    rows, at = rows[seen], times[landmark[seen]]
    X = table.features(visit[seen], at, _read_history(history))
    stacked = replace(outcome[rows], group_rows=np.bincount(rows)[rows])
    return X, _restart(stacked, at, window).to_array()


def landmark_features(
    visits: Any, *, subject: Any, time: Any, at: Any, history: bool = False
) -> Any:
    """Return what is known of patients at a time, as the rows that `make_landmarks` makes.

    Parameters
    ----------
    visits : frame of shape (n_visits, n_columns)
        With the columns that `make_landmarks` was given. Visits after `at` are not used.
    subject : str
        The column that holds the subjects' labels.
    time : str
        The column that holds each visit's time.
    at : float, array-like of shape (n_times,), or dict or pandas.Series by subject
        The time since the start of follow-up, several such times, or each subject's own.
    history : bool, default=False
        As in `make_landmarks`.

    Returns
    -------
    frame of shape (n_rows, n_features)
        For each time in turn, a row for each subject who had had a visit by then, sorted by
        their labels. With a time by subject, the rows are those of `at`, in its order. A pandas
        frame has the labels as its index.

    Examples
    --------
    >>> import pandas as pd
    >>> from skinterp import landmark_features
    >>> visits = pd.DataFrame({"id": 7, "year": [0, 0.5, 1], "bili": [1.0, 4.0, None]})
    >>> landmark_features(visits, subject="id", time="year", at=1.25, history=True).loc[7]
    bili           4.00
    landmark       1.25
    bili_change    6.00
    bili_age       0.75
    Name: 7, dtype: float64
    """
    table = Visits(visits, subject, time)
    if by_subject := isinstance(at, Mapping | pd.Series):
        at = pd.Series(at)
        times = read_landmarks(at, "at")
        person = _find(read_labels(at.index.to_series(), "The index of at"), table)
    else:
        times = read_landmarks(at, "at")
        person = np.tile(np.arange(len(table.labels)), len(times))
        times = times.repeat(len(table.labels))
    seen = (visit := table.last_visit(person, times)) >= 0
    if not (seen.all() if by_subject else seen.any()):
        who = at.index[~seen] if by_subject else table.subjects
        raise DataError(
            f"{len(who):,} subject(s) have no visit by the time in at=, such as "
            f"{who[:5].tolist()}, so nothing is known of them. A Series or dict must be indexed "
            "by subject; pass a list for times that apply to every subject."
        )
    X = table.features(visit[seen], times[seen], _read_history(history))
    return X.set_axis(table.subjects[person[seen]]) if isinstance(X, pd.DataFrame) else X


def _find(labels: NDArray[Any], table: Visits) -> Ints:
    """Return the position of each label among the subjects of the visits, or -1."""
    known = table.labels
    if not {labels.dtype.kind, known.dtype.kind} <= set("iu"):
        labels, known = labels.astype(str), known.astype(str)
    return np.asarray(pd.Index(known).get_indexer(labels))


def _restart(outcome: Outcome, at: Floats, window: float) -> Outcome:
    """Count time from each row's landmark, and censor it at the end of the window."""
    since = outcome.time - at
    within = since <= window * (1 + TIED_TIMES)
    return replace(
        outcome,
        time=np.where(since < window * (1 - TIED_TIMES), since, window),
        event=outcome.event & within,
        cause=None if outcome.cause is None else outcome.cause * within,
        entry=None,
    )


def _read_window(window: Any) -> float:
    if np.ndim(window) or not (length := read_landmarks(window, "window")[0]):
        raise ValueError(f"window must be one positive time, or None; got {window!r}.")
    return float(length)


def _read_history(history: Any) -> bool:
    if not isinstance(history, bool | np.bool_):
        raise ValueError(f"history must be True or False; got {history!r}.")
    return bool(history)
