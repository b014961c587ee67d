"""Plain stand-ins for what a model holds and a file cannot, and the way back."""

import copy
import os
from collections.abc import Callable
from typing import Any

import narwhals as nw
import pandas as pd
from joblib import Memory
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skinterp._nesting import descendants
from skinterp._utils._migration import default_arguments
from skinterp.meta._pipeline import TabularPipeline
from skinterp.preprocessing import TablePreparer

_INDEX, _FRAME_LIBRARY = "skinterp:pandas.Index", "skinterp:narwhals.Implementation"


def portable_copy(estimator: Any) -> Any:
    """Copy a model, with plain values in place of references that a file cannot follow."""
    estimator = copy.deepcopy(estimator)
    for part in descendants(estimator, fitted=True):
        own = vars(part)
        if (memory := own.get("memory")) is not None:
            location = memory.location if isinstance(memory, Memory) else memory
            own["memory"] = None if location is None else os.fspath(location)
        if (requests := own.get("_metadata_request")) is not None:
            # A request points back to its estimator, only to name it in error messages.
            for request in (requests, *vars(requests).values()):
                if isinstance(getattr(request, "owner", None), BaseEstimator):
                    request.owner = type(request.owner).__name__
        own.update(_replace(own, _stand_in))
    return estimator


def restore(estimator: Any, format_version: int) -> Any:
    """Undo the stand-ins, and give scikit-learn's steps the arguments that they have gained."""
    for part in descendants(estimator, fitted=True):
        own = vars(part)
        own.update(_replace(own, _original))
        if type(part) is Pipeline and isinstance(part[0], TablePreparer):
            part.__class__ = TabularPipeline  # formats 1 and 2 hold scikit-learn's own
            if format_version < 3:
                part[0].unfamiliar = "raise"
        if isinstance(part, BaseEstimator):
            own.update(default_arguments(part.__class__) | own)
    return estimator


def unsaveable_part(estimator: Any) -> str | None:
    """Name an object of a library that skops is known to choke on without naming it."""
    found = []

    def note(value: Any) -> Any:
        kind = type(_stand_in(value))
        bases = (value if isinstance(value, type) else kind).__mro__
        if kind.__module__.startswith(("lifelines.", "pandas", "scipy.stats.")):
            found.append(f"it holds a {kind.__module__.partition('.')[0]} {kind.__name__}")
        elif any(base.__module__.startswith("torch.") for base in bases):
            found.append("it holds a torch network, which is code")
        return value

    for part in descendants(estimator, fitted=True):
        _replace(vars(part), note)
    return found[0] if found else None


def _replace(held: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to a value, and to all that its lists, tuples and dicts hold."""
    held = change(held)
    if type(held) is dict:
        return {key: _replace(value, change) for key, value in held.items()}
    if type(held) in (list, tuple):
        return type(held)(_replace(value, change) for value in held)
    return held


def _stand_in(value: Any) -> Any:
    # Column selections hold the first, and scikit-survival's OneHotEncoder both.
    if type(value) is pd.Index:
        return {_INDEX: value.to_numpy()}
    if isinstance(value, nw.Implementation):
        return {_FRAME_LIBRARY: value.value}
    return value


def _original(value: Any) -> Any:
    if type(value) is dict and _INDEX in value:
        return pd.Index(value[_INDEX])
    if type(value) is dict and _FRAME_LIBRARY in value:
        return nw.Implementation(value[_FRAME_LIBRARY])
    return value
