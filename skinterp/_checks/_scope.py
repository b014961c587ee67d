"""What an outer call has settled about a table, for the checks of the fits inside it.

Both switches hold in one thread, so a worker is sent them with its task.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd

from skinterp._outcome._record import Outcome
from skinterp._utils._frames import as_pandas, is_frame
from skinterp.exceptions import DataError

# From a table and its outcome, if there is one, to a message for each faulty column.
Check = Callable[[pd.DataFrame, Outcome | None], dict[str, str]]

_AS_IS: ContextVar[frozenset[str]] = ContextVar("as_is", default=frozenset())
_WHOLE: ContextVar[tuple[Any, Outcome] | None] = ContextVar("whole_table", default=None)
_FAULTS_SHOWN = 10


@contextmanager
def taken_as_is(columns: Iterable[Any]) -> Iterator[None]:
    """Exempt some columns from the checks of every fit inside."""
    token = _AS_IS.set(_AS_IS.get() | set(map(str, columns)))
    try:
        yield
    finally:
        _AS_IS.reset(token)


def exempt_columns() -> frozenset[str]:
    """Return the columns that an outer call takes as they are."""
    return _AS_IS.get()


@contextmanager
def part_of(X: Any, outcome: Outcome) -> Iterator[None]:
    """State that the fits inside get a fold or a resample of this table; the outermost counts."""
    token = _WHOLE.set(_WHOLE.get() or (X, outcome))
    try:
        yield
    finally:
        _WHOLE.reset(token)


def current_scope() -> tuple[Any, Any]:
    """Return both switches, for a worker to enter with `in_scope`."""
    return _AS_IS.get(), _WHOLE.get()


@contextmanager
def in_scope(as_is: frozenset[str], whole: tuple[Any, Outcome] | None) -> Iterator[None]:
    """Set both switches as they are in the thread that sent a task."""
    with taken_as_is(as_is), nullcontext() if whole is None else part_of(*whole):
        yield


def is_part() -> bool:
    """Return whether this thread is fitting a fold or a resample."""
    return _WHOLE.get() is not None


def whole_columns(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return those named columns that the table of which `table` is a part has, if it is one."""
    if not (names := list(names)):
        return pd.DataFrame()
    X, _ = _WHOLE.get() or (None, None)
    if not (is_frame(X) or (isinstance(X, np.ndarray) and X.shape[1:] == table.shape[1:])):
        return pd.DataFrame()
    whole = named_table(X)
    return whole[[name for name in names if name in whole]]


def named_table(X: Any) -> pd.DataFrame:
    """Hold a frame or an array in pandas, under the names that messages use: its own, or x0, x1."""
    table = as_pandas(X) if is_frame(X) else pd.DataFrame(X)
    if all(isinstance(name, str) for name in table.columns.tolist()):
        return table
    return table.set_axis([f"x{j}" for j in range(table.shape[1])], axis=1)


def refuse_faults(check: Check, table: pd.DataFrame, outcome: Outcome | None) -> None:
    """Raise for the columns that fail a check; in a fold, for those that fail it whole too."""
    faults = {k: fault for k, fault in check(table, outcome).items() if k not in _AS_IS.get()}
    if faults and (scope := _WHOLE.get()) and not (whole := whole_columns(table, faults)).empty:
        faults = {name: fault for name, fault in faults.items() if name not in whole}
        faults |= check(whole, None if outcome is None else scope[1])
    raise_faults(list(faults.values()))


def raise_faults(messages: list[str]) -> None:
    """Raise one error for all faulty columns, so that they can be mended at once."""
    if (n_more := len(messages) - _FAULTS_SHOWN) > 0:
        messages = [*messages[:_FAULTS_SHOWN], f"{n_more} more column(s) are refused."]
    if messages:
        raise DataError("\n".join(messages))
