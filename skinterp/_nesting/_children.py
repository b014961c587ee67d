"""The one way to find what an estimator holds. No wrapper has to be listed here."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from skinterp._nesting._protocols import (
    is_estimator,
    is_splitter,
    predicts,
)


def children(estimator: Any, *, fitted: bool = False) -> list[Any]:
    """List the estimators and splitters that an estimator holds directly.

    Those are its arguments, also inside lists and dicts: a Pipeline's steps, a stack's members,
    the candidates of a search. With `fitted`, what ``fit`` has added is listed too.
    """
    if not is_estimator(estimator):
        return []
    held = vars(estimator) if fitted else estimator.get_params(deep=False)
    return list(_parts(held))


def descendants(estimator: Any, *, fitted: bool = False, thaw: bool = True) -> Iterator[Any]:
    """Yield an estimator and all that it holds, outside in; frozen ones are opened if `thaw`."""
    yield estimator
    if thaw or not isinstance(estimator, FrozenEstimator):
        for child in children(estimator, fitted=fitted):
            yield from descendants(child, fitted=fitted, thaw=thaw)


def is_frozen(estimator: Any) -> bool:
    """Tell whether fitting may leave a survival model inside as it is."""
    return any(
        predicts(part)
        for frozen in descendants(estimator, thaw=False)
        if isinstance(frozen, FrozenEstimator)
        for part in children(frozen)
    )


def _parts(held: Any) -> Iterator[Any]:
    if is_estimator(held) or is_splitter(held):
        yield held
    elif isinstance(held, dict):
        yield from _parts(list(held.values()))
    elif isinstance(held, list | tuple) or (isinstance(held, np.ndarray) and held.dtype == object):
        for item in held.ravel() if isinstance(held, np.ndarray) else held:
            yield from _parts(item)
