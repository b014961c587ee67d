"""How each accepted form of ``y`` becomes an outcome record."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skinterp._checks._codes import refuse_coded_times
from skinterp._checks._intervals import check_intervals
from skinterp._checks._scope import is_part
from skinterp._checks._status import CODES_SHOWN, check_name, coding_advice
from skinterp._outcome._record import ARRAY_NAMES, CAUSE_PREFIX, Outcome, spell_code
from skinterp._outcome._times import tie_outcome
from skinterp._utils._arguments import Bools, Floats, check_times
from skinterp._utils._frames import as_pandas, as_series, is_frame, is_series
from skinterp._utils._held_out import is_held_out
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataError, UncensoredTargetWarning


def check_outcome(y: Any, name: str = "y") -> Outcome:
    """Read a structured array, a two-column frame or array, or times alone.

    Times that differ by round-off come back tied.
    """
    if isinstance(y, Outcome):
        return y
    outcome = _read(y, name)
    if isinstance(y, np.ndarray) and "as_is" in (y.dtype.metadata or ()):
        return replace(outcome, as_is=True)
    if not (is_part() or is_held_out()):
        refuse_coded_times(outcome)
    return outcome


def _read(y: Any, name: str) -> Outcome:
    if _is_plain_array(y):
        event, time = y.dtype.names
        _check_event_name(event, time, name, event_first=True)
        times = check_times(y[time], f"The time in {name} (column {time!r})")
        return tie_outcome(Outcome(times, y[event].copy()))
    columns = _split_columns(y, name)
    if len(columns) == 1:
        return tie_outcome(_uncensored(columns[0], name))
    if len(columns) == 2:
        event, time = _event_first(columns, name)
        _check_event_name(event.name, time.name, name)
        return tie_outcome(_time_and_event(event, time, name))
    outcome = tie_outcome(_by_name({column.name: column for column in columns}, name))
    check_intervals(outcome)
    return outcome


def is_outcome(y: Any) -> bool:
    """Tell times with events from whatever else a Pipeline may be given as ``y``."""
    if is_frame(y):
        return bool(y.shape[1] > 1)
    return isinstance(y, np.ndarray) and (y.dtype.names is not None or y.shape[1:] == (2,))


def check_pairing(X: Any, y: Any, name: str = "y") -> None:
    """Raise if pandas' labels would pair the rows otherwise than their positions do."""
    if moved := count_moved_rows(X, y):
        raise DataError(
            f"X and {name} hold the same row labels in different orders ({moved} of {len(X)} rows "
            f"differ), and rows are paired by position. Pass {name}.loc[X.index]; if the "
            "positions are right, reset both indexes."
        )


def count_moved_rows(first: Any, second: Any) -> int:
    """Count the rows whose labels differ, if two pandas objects hold the same set of labels."""
    if not all(isinstance(part, pd.DataFrame | pd.Series) for part in (first, second)):
        return 0
    if len(first) != len(second) or first.index.equals(second.index):
        return 0
    ours, theirs = first.index.to_flat_index(), second.index.to_flat_index()
    codes = pd.factorize(np.concatenate([ours.astype(object), theirs.astype(object)]))[0] + 1
    ours, theirs = np.split(codes, 2)
    same_labels = np.array_equal(np.bincount(ours), np.bincount(theirs))
    return int(np.sum(ours != theirs)) if same_labels else 0


def _is_plain_array(y: Any) -> bool:
    """Tell the usual form, a boolean field and then a number, which needs no pandas."""
    if type(y) is not np.ndarray or y.ndim != 1 or not y.size or y.dtype.names is None:
        return False
    return [y.dtype[field].kind for field in y.dtype.names] == ["b", "f"]


def _check_event_name(event: Any, time: Any, name: str, *, event_first: bool = False) -> None:
    call = f"make_target({name}[{time!r}], {name}[{event!r}]"
    check_name(event, f"Column {event!r} of {name}", call, event_first=event_first)


def _time_and_event(event: pd.Series, time: pd.Series, name: str) -> Outcome:
    return Outcome(
        read_time(time, f"The time in {name} (column {time.name!r})"),
        read_event(event, f"The event in {name} (column {event.name!r})"),
    )


def _by_name(columns: dict[Any, pd.Series], name: str) -> Outcome:
    """Read a wider table, which must have the names that make_target gives."""
    causes = [label for label in columns if str(label).startswith(CAUSE_PREFIX)]
    if set(columns) - {*ARRAY_NAMES.values(), *causes} != {"event", "time"}:
        raise DataError(
            f"{name} must have two columns, a time and an event; it has {len(columns)}: "
            f"{list(columns)[:CODES_SHOWN]}. Build it with make_target(time, event), which also "
            "takes entry=, subject=, group= and causes=."
        )
    outcome = _time_and_event(columns["event"], columns["time"], name)
    readers = {"entry": read_time, "subject": read_labels, "group": read_labels}
    extras: dict[str, Any] = {
        field: readers[field](columns[label], f"The {field} in {name}")
        if field in readers
        else columns[label].to_numpy()
        for field, label in ARRAY_NAMES.items()
        if label in columns
    }
    if causes:
        marks = np.array([read_event(columns[c], f"Field {c!r} of {name}") for c in causes])
        if (wrong := marks.sum(axis=0) != outcome.event).any():
            raise DataError(
                f"In {wrong.sum()} row(s) of {name} the cause fields do not match the event: an "
                "event has one cause, and a censoring none. Rebuild it with make_target."
            )
        extras["cause"] = (marks.argmax(axis=0) + 1) * outcome.event
        extras["causes"] = tuple(label.removeprefix(CAUSE_PREFIX) for label in causes)
    return replace(outcome, **extras)


def read_labels(column: pd.Series, name: str) -> NDArray[Any]:
    """Return the labels of subjects or groups as integers or text, which an array can hold."""
    if column.dtype.kind in "iu":
        return column.to_numpy()
    codes, names = pd.factorize(column)
    labels: NDArray[Any] = np.array([*(spell_code(each).strip() for each in names), ""])[codes]
    if (missing := labels == "").any():
        raise DataError(
            f"{name} holds {missing.sum()} missing value(s), the first at position "
            f"{missing.argmax()}; give every row its label."
        )
    return labels


def as_column(values: Any, name: str, label: Any = None) -> pd.Series:
    """Hold one column of any library's making in a Series of its natural type."""
    array = np.asarray(as_series(values) if is_series(values) else values)
    if array.ndim != 1:
        raise DataError(f"{name} must be one-dimensional; got shape {array.shape}.")
    if array.size == 0:
        raise DataError(f"{name} is empty; it must hold at least one subject.")
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported in {name}.")
    if isinstance(values, list | tuple):
        # NumPy would spell a NaN among strings as the text "nan".
        array = np.array(values, dtype=object)
    return pd.Series(array, name=label).infer_objects()


def read_time(column: pd.Series, name: str) -> Floats:
    """Return durations as numbers; timedeltas are counted in days."""
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    kind = pd.api.types.infer_dtype(column)
    if kind.startswith("date"):
        raise DataError(f"{name} holds dates; pass durations, such as end_date - start_date.")
    if kind == "boolean":
        order = "" if "entry" in name else "; make_target takes the time first, then the event"
        raise DataError(f"{name} holds booleans, not durations{order}.")
    if kind == "string":
        raise DataError(
            f"{name} holds text such as {column.dropna().iloc[0]!r}; convert it to numbers, "
            "for example with pandas.to_numeric."
        )
    dtype = np.float64 if column.dtype.kind in "iuf" else object
    return check_times(column.to_numpy(na_value=np.nan, dtype=dtype), name)


def read_event(column: pd.Series, name: str) -> Bools:
    """Return a boolean or 0/1 column as booleans, and never guess another coding."""
    check_complete(column, name)
    if not _is_binary(column):
        raise DataError(f"{name} {coding_advice(column)}")
    return column.to_numpy(dtype=np.bool_, copy=True)


def check_complete(column: pd.Series, name: str) -> None:
    """Refuse missing event codes, which are neither an event nor a censoring."""
    missing = column.isna().to_numpy()
    if missing.any():
        raise DataError(
            f"{name} holds {missing.sum()} missing (NaN) value(s), the first at position "
            f"{missing.argmax()}; drop those rows or fill in their status."
        )


def _split_columns(y: Any, name: str) -> list[pd.Series]:
    if y is None:
        raise DataError(
            f"A survival model requires {name} to be passed, but the target {name} is None."
        )
    if is_frame(y):
        return [as_column(values, name, label) for label, values in as_pandas(y).items()]
    if is_series(y):
        return [as_column(y, name, as_series(y).name)]
    array = np.asarray(y)
    if array.dtype.names is not None:
        return [as_column(array[label], name, label) for label in array.dtype.names]
    if array.ndim == 2:
        return [as_column(values, name, position) for position, values in enumerate(array.T)]
    return [as_column(array, name)]


def _uncensored(column: pd.Series, name: str) -> Outcome:
    if _is_binary(column):
        raise DataError(
            f"{name} holds only booleans or 0 and 1 in its {len(column)} sample(s), so it is the "
            "event column alone. Pass the times too: make_target(time, event)."
        )
    if isinstance(column.name, str):
        raise DataError(
            f"{name} is the one column {column.name!r}, which does not say who was censored. Pass "
            "make_target(time, event); if every event was seen, give an event column of True."
        )
    time = read_time(column, name)
    warn(
        f"{name} holds times alone, so every event is taken as observed. If any subject is "
        "censored, pass make_target(time, event).",
        UncensoredTargetWarning,
    )
    return Outcome(time, np.ones(len(time), dtype=np.bool_))


def _event_first(columns: list[pd.Series], name: str) -> list[pd.Series]:
    # A boolean type settles it even where the times happen to be 0 and 1.
    for could_be_event in (_is_boolean, _is_binary):
        first, second = map(could_be_event, columns)
        if first != second:
            return columns if first else columns[::-1]
    if first:
        raise DataError(
            f"Both columns of {name} hold only booleans or 0 and 1, so either could be the "
            "event. Say which with make_target(time, event)."
        )
    likeliest = min(columns, key=lambda column: (column.dtype.kind in "iufm", column.nunique()))
    raise DataError(
        f"Neither column of {name} is boolean or 0/1, so neither can be taken as the event. "
        f"Column {likeliest.name!r} {coding_advice(likeliest)}"
    )


def _is_boolean(column: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(column) == "boolean")


def _is_binary(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        return False
    present = column.dropna()
    return len(present) > 0 and bool(((present == 0) | (present == 1)).all())
