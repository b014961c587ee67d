"""The model inside Pipelines, searches and frozen estimators.

Those are *shells*: they predict with the model inside as it is. Our own wrappers change its
curves, so each counts as a model here.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from sksurv.metrics import (
    as_concordance_index_ipcw_scorer,
    as_cumulative_dynamic_auc_scorer,
    as_integrated_brier_score_scorer,
)

from skinterp._nesting._children import children
from skinterp._nesting._protocols import (
    is_estimator,
    is_search,
    predicts,
)
from skinterp._nesting._strata import StratifiedRows

_SCORING = (
    as_concordance_index_ipcw_scorer,
    as_cumulative_dynamic_auc_scorer,
    as_integrated_brier_score_scorer,
)


def is_shell(estimator: Any) -> bool:
    """Tell whether an estimator only hands on the predictions of the one inside."""
    return isinstance(estimator, (Pipeline, FrozenEstimator, *_SCORING)) or is_search(estimator)


def inside(shell: Any) -> Any:
    """Return what a shell predicts with, or before its fit what it was given."""
    if isinstance(shell, Pipeline):
        return shell.steps[-1][1]
    own = vars(shell)  # A frozen estimator would answer for whatever it holds.
    return own.get("best_estimator_", own.get("estimator_", shell.estimator))


def unwrap(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the fitted model inside all shells, and `X` as it reaches that model."""
    if isinstance(X, StratifiedRows):
        model, rows = unwrap(estimator, X.X)
        return model, replace(X, X=rows)
    while is_shell(estimator):
        if not isinstance(estimator, FrozenEstimator):
            check_is_fitted(estimator)
        if is_search(estimator) and not estimator.refit:
            raise ValueError("The search holds no model to predict with, as it has refit=False.")
        if isinstance(estimator, Pipeline):
            # Step by step: a slice that ends in a stateless step does not count as fitted.
            for _, step in estimator.steps[:-1]:
                X = X if step in (None, "passthrough") else step.transform(X)
        estimator = inside(estimator)
    return estimator, X


def final_step(estimator: Any) -> Any:
    """Return the last step of nested Pipelines, or the estimator itself."""
    return final_step(inside(estimator)) if isinstance(estimator, Pipeline) else estimator


def innermost(estimator: Any) -> Any:
    """Return the model, fitted or not, inside all shells; of a fitted search, its choice."""
    return innermost(inside(estimator)) if is_shell(estimator) else estimator


def final_models(estimator: Any) -> Iterator[Any]:
    """Yield each model that a fit may hand the outcome to; a frozen one is yielded unopened."""
    if isinstance(estimator, FrozenEstimator) or not is_shell(estimator):
        yield estimator
        return
    for child in [inside(estimator)] if isinstance(estimator, Pipeline) else children(estimator):
        if is_estimator(child) and (is_shell(child) or predicts(child)):
            yield from final_models(child)


def layers(estimator: Any) -> Iterator[Any]:
    """Yield an estimator, then whatever it wraps, from the outside in."""
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from layers(estimator[-1])
    elif (
        is_estimator(estimator)
        and (inner := estimator.get_params(deep=False).get("estimator")) is not None
    ):
        yield from layers(inner)
