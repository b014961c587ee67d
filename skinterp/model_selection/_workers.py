"""Running fits at once, as if they had run in the caller's own thread."""

from collections.abc import Callable, Iterable
from typing import Any

import joblib
from sklearn import config_context, get_config

from skinterp._checks import current_scope, in_scope
from skinterp._utils._warnings import Raised, recording


def run_tasks(
    function: Callable[..., Any],
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    bar: Any = None,
) -> list[tuple[Any, list[Raised]]]:
    """Return ``function(*task)`` for each task, with its warnings, from the active joblib backend.

    scikit-learn's own ``Parallel`` rewrites the process's warning filters in each task.
    """
    parallel, setting = _ParallelWithBar(n_jobs=n_jobs), (get_config(), current_scope())
    parallel.bar = bar
    return list(parallel(joblib.delayed(_run)(function, task, *setting) for task in tasks))


def _run(
    function: Callable[..., Any], task: tuple[Any, ...], config: dict[str, Any], scope: Any
) -> tuple[Any, list[Raised]]:
    with config_context(**config), in_scope(*scope), recording() as raised:
        return function(*task), raised


class _ParallelWithBar(joblib.Parallel):
    """Report to a progress bar on any joblib backend; not all can yield results as they come."""

    bar: Any

    def print_progress(self) -> None:
        if self.bar is not None:
            self.bar.update(self.n_completed_tasks - self.bar.n)
