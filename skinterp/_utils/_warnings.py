"""Warnings as data, which a worker can hand back to its caller.

``warnings.catch_warnings`` swaps the filters of the whole process, so two threads that use it
can leave a warning switched off for good. Nothing here changes a filter.
"""

import re
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Raised = tuple[type[Warning], str]

_RECORD: ContextVar[list[Raised] | None] = ContextVar("recorded_warnings", default=None)
_LIBRARIES = {"skinterp", "sklearn", "joblib", "contextlib", "functools"}


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, or add to the record that this thread is keeping."""
    if (record := _RECORD.get()) is not None:
        record.append((category, message))
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)  # noqa: TID251


def warn_once(raised: Iterable[Raised]) -> None:
    """Raise the first of the warnings that differ in their counts alone."""
    first: dict[Raised, str] = {}
    for category, text in raised:
        first.setdefault((category, without_counts(text)), text)
    for (category, _), text in first.items():
        warn(text, category)


def without_counts(text: str) -> str:
    """Return a message without its numbers; digits in a name stay."""
    return re.sub(r"(?<![\w'])\d[\d.,]*(?![\w'])", "", text)


@contextmanager
def recording() -> Iterator[list[Raised]]:
    """Record this thread's warnings: all of ours, and others that the filters let through."""
    record: list[Raised] = []
    token = _RECORD.set(record)
    try:
        with _DISPLAY:
            yield record
    finally:
        _RECORD.reset(token)


@contextmanager
def ignoring(*categories: type[Warning]) -> Iterator[None]:
    """Drop this thread's warnings of some categories, and raise the others afterwards."""
    with recording() as record:
        yield
    warn_once(one for one in record if not issubclass(one[0], categories))


class _DivertedDisplay:
    """Stand in for ``warnings.showwarning`` while any thread records; others' are shown as ever."""

    def __init__(self) -> None:
        self._lock, self._n_recording = threading.Lock(), 0
        self._show: Any = warnings.showwarning

    def __call__(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if (record := _RECORD.get()) is None:
            self._show(message, category, *place, **more)
        else:
            record.append((category, str(message)))

    def __enter__(self) -> None:
        with self._lock:
            self._n_recording += 1
            if warnings.showwarning is not self:
                self._show, warnings.showwarning = warnings.showwarning, self

    def __exit__(self, *error: Any) -> None:
        with self._lock:
            self._n_recording -= 1
            if not self._n_recording and warnings.showwarning is self:
                warnings.showwarning = self._show


_DISPLAY = _DivertedDisplay()
