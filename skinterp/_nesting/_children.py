"""The one way to find what an estimator holds. No wrapper has to be listed here."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator


def children(estimator: Any, *, fitted: bool = False) -> list[Any]:
    """List the estimators and splitters that an estimator holds directly.

    Those are its arguments, also inside lists and dicts: a Pipeline's steps, a stack's members,
    the candidates of a search. With `fitted`, what ``fit`` has added is listed too.
    """
    if not is_estimator(estimator):
        return []
    # Not getattr or get_params alone: a frozen estimator answers for whatever it holds.
    held = vars(estimator) if fitted else estimator.get_params(deep=False)
    return list(_parts(held))


def descendants(estimator: Any, *, fitted: bool = False, thaw: bool = True) -> Iterator[Any]:
    """Yield an estimator and all that it holds, outside in; frozen ones are opened if `thaw`."""
    yield estimator
    if thaw or not isinstance(estimator, FrozenEstimator):
        for child in children(estimator, fitted=fitted):
            yield from descendants(child, fitted=fitted, thaw=thaw)


def is_estimator(candidate: Any) -> bool:
    """Tell an instance of an estimator from its class, and from other arguments."""
    return hasattr(candidate, "get_params") and not isinstance(candidate, type)


def is_search(estimator: Any) -> bool:
    """Recognise a search by its arguments, as its base class is private."""
    return not isinstance(estimator, FrozenEstimator) and all(
        hasattr(estimator, name) for name in ("estimator", "refit", "cv")
    )


def is_frozen(estimator: Any) -> bool:
    """Tell whether fitting may leave a survival model inside as it is."""
    return any(
        hasattr(part, "predict")
        for frozen in descendants(estimator, thaw=False)
        if isinstance(frozen, FrozenEstimator)
        for part in children(frozen)
    )


def _parts(held: Any) -> Iterator[Any]:
    if is_estimator(held) or (hasattr(held, "get_n_splits") and not isinstance(held, type)):
        yield held
    elif isinstance(held, dict):
        yield from _parts(list(held.values()))
    elif isinstance(held, list | tuple) or (isinstance(held, np.ndarray) and held.dtype == object):
        for item in held.ravel() if isinstance(held, np.ndarray) else held:
            yield from _parts(item)
