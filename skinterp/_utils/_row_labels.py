"""The labels of a frame's rows, which predictions keep."""

import weakref
from typing import Any

import pandas as pd

from skinterp._utils._arguments import Floats

# By the identity of an array, while it lives. A Pipeline hands its model the prepared array and
# nothing else, and that must stay a plain ndarray. A slice or a copy of it has no labels.
_CARRIED: dict[int, pd.Index] = {}


def row_labels(X: Any) -> pd.Index | None:
    """Return the index of a pandas frame, or of the one that an array was prepared from."""
    return X.index if isinstance(X, pd.DataFrame) else _CARRIED.get(id(X))


def carry_labels(X: Any, prepared: Floats) -> Floats:
    """Let an array that was made from the rows of X answer `row_labels` as X does."""
    if (labels := row_labels(X)) is not None:
        _CARRIED[id(prepared)] = labels
        weakref.finalize(prepared, _CARRIED.pop, id(prepared))
    return prepared
