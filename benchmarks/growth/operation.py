"""One use of a public name, with the work that prepares it kept apart from the work measured."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from benchmarks.growth.study import Study


class Operation(NamedTuple):
    """A public name without ``skinterp.``, one of its cases, and what makes the call ready."""

    name: str
    case: str
    prepare: Callable[[Study], Callable[[], object]]


def public(name: str) -> Any:
    return resolve_name(f"skinterp.{name}")


def call(name: str, case: str, arguments: Callable[[Study], tuple], **options: Any) -> Operation:
    """Call a public function; a method takes its object as the first argument."""
    return Operation(name, case, lambda s: partial(public(name), *arguments(s), **options))
