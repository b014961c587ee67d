"""The switch that marks the scoring of held-out rows.

scikit-learn turns an error in a fold into NaN, and then picks its first candidate. So while
this is on, an unfamiliar row is predicted, and a curve holds its last value past its end.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_HELD_OUT = ContextVar("held_out", default=False)


@contextmanager
def scoring_held_out() -> Iterator[None]:
    """Turn the switch on, in this thread alone."""
    token = _HELD_OUT.set(True)
    try:
        yield
    finally:
        _HELD_OUT.reset(token)


def is_held_out() -> bool:
    """Return whether this thread is scoring held-out rows."""
    return _HELD_OUT.get()
