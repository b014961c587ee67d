"""Bringing an object that an earlier release stored up to date, as it is loaded."""

import inspect
from functools import cache
from typing import Any

from skinterp import _stored


class Migrating:
    """Mixin for each class that a saved model may hold; list it before ``BaseEstimator``.

    Files and pickles both restore an object through ``__setstate__``, so one migration serves
    the two. It also runs on copies and on what is sent to a worker, so each step must be cheap
    and must leave a present-day state as it is.
    """

    def __reduce__(self) -> str | tuple[Any, ...]:
        # A pickle knows the class by its stored name; a user's subclass has none.
        name = type(self).__name__
        if name in _stored.__all__ and _stored.__getattr__(name) is type(self):
            return _stored.blank, (name,), self.__getstate__()
        return object.__new__, (type(self),), self.__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An argument that the writer did not know takes its default.
        vars(self).update(default_arguments(type(self)) | self._upgrade(dict(state)))  # type: ignore[arg-type]
        self._check_state()

    def _upgrade(self, state: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes that this release expects, given those that were stored.

        Convert fitted attributes here, and set a new argument whose default is not what
        earlier releases did.
        """
        return state

    def _check_state(self) -> None:
        """Raise a ValueError if the restored arrays, if there are any, do not fit together."""


@cache
def default_arguments(cls: type) -> dict[str, Any]:
    """Return the default of each constructor argument that has one."""
    arguments = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in arguments if each.default is not each.empty}
