"""Reach the model inside Pipelines, searches and frozen estimators, and read its curves."""

import copy
import inspect
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skinterp._checks import Floats, Ints, check_seed
from skinterp.curves import SurvivalCurves
from skinterp.curves._input import check_anchor_times, check_survival
from skinterp.curves._sources import Computed, Dense, Source

# Up to here a foreign model is read at once; past it, a copy is kept and read in blocks.
_EAGER_VALUES = 1 << 22


def predict_survival_function(estimator: Any, X: Any, *, times: ArrayLike | None = None) -> Any:
    """Predict survival curves through any nesting of Pipelines, searches and frozen models.

    Parameters
    ----------
    estimator : fitted estimator
        A model of skinterp or scikit-survival, alone or wrapped.
    X : array-like of shape (n_samples, n_features)
        Rows to predict, as the outermost estimator takes them.
    times : array-like of shape (n_times,), default=None
        If given, return the values at these times, in the order asked.

    Returns
    -------
    SurvivalCurves or ndarray of shape (n_samples, n_times)
        The curves, or their values if `times` is given.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, predict_survival_function, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> search = GridSearchCV(tabular_pipeline(RidgeCox()), {"model__alpha": [1, 100]}).fit(X, y)
    >>> predict_survival_function(search, X[:3], times=[365, 1825]).shape
    (3, 2)
    """
    model, features = unwrap(estimator, X)
    curves = model_curves(model, features)
    return curves if times is None else curves(times)


def unwrap(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the fitted model inside all wrappers, and `X` as it reaches that model."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator, X)
    if isinstance(estimator, Pipeline):
        check_is_fitted(estimator)
        # Step by step: a slice that ends in a stateless step does not count as fitted.
        for _, step in estimator.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        return unwrap(estimator[-1], X)
    if is_search(estimator):
        check_is_fitted(estimator)
        if not hasattr(estimator, "best_estimator_"):
            raise ValueError("The search holds no model to predict with, as it has refit=False.")
        return unwrap(estimator.best_estimator_, X)
    if _is_scorer_wrapper(estimator):
        check_is_fitted(estimator)
        return unwrap(estimator.estimator_, X)
    return estimator, X


def final_step(estimator: Any) -> Any:
    """Return the last step of nested Pipelines, or the estimator itself."""
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def innermost(estimator: Any) -> Any:
    """Return the model, fitted or not, inside all wrappers; of a fitted search, its choice."""
    step = final_step(estimator)
    wraps = isinstance(step, FrozenEstimator) or is_search(step) or _is_scorer_wrapper(step)
    # Not getattr: a frozen estimator answers for whatever it holds.
    return innermost(vars(step).get("best_estimator_", step.estimator)) if wraps else step


def layers(estimator: Any) -> Iterator[Any]:
    """Yield an estimator, then whatever it wraps, from the outside in."""
    yield estimator
    inner = (
        estimator[-1] if isinstance(estimator, Pipeline) else getattr(estimator, "estimator", None)
    )
    if inner is not None:
        yield from layers(inner)


def is_search(estimator: Any) -> bool:
    """Recognise a search by its arguments, as its base class is private."""
    return not isinstance(estimator, FrozenEstimator) and all(
        hasattr(estimator, name) for name in ("estimator", "refit", "cv")
    )


def check_gives_curves(model: Any) -> None:
    """Refuse a model that only ranks subjects."""
    if model is None or isinstance(model, str):
        raise ValueError(
            f"Expected a survival model; got {model!r}. If a search fills the last step of a "
            "Pipeline, put any of its candidates there to begin with."
        )
    name = type(model).__name__
    if type(model).__module__.startswith("lifelines."):
        raise ValueError(
            f"{name} is not a scikit-learn estimator; pass LifelinesSurvival({name}())."
        )
    if not hasattr(model, "predict_survival_function"):
        raise ValueError(
            f"{name} cannot give survival curves: it has no predict_survival_function. Choose a "
            "model that has one, such as a Cox model, a survival forest or a network."
        )


def model_curves(model: Any, X: Any) -> SurvivalCurves:
    """Return the curves of a fitted model that is not wrapped in anything."""
    check_gives_curves(model)
    if hasattr(model, "_curves"):
        curves: SurvivalCurves = model._curves(X)
        return curves
    X = X if hasattr(X, "shape") else np.asarray(X)
    if "return_array" not in inspect.signature(model.predict_survival_function).parameters:
        return as_curves(model.predict_survival_function(X))
    rows = np.arange(X.shape[0])
    times = as_curves(model.predict_survival_function(_safe_indexing(X, rows[:1]))).times
    if len(rows) * len(times) <= _EAGER_VALUES:
        return SurvivalCurves(times, model.predict_survival_function(X, return_array=True))
    # Copies, so that the curves stay as they are when the model is refitted or X is edited.
    read = partial(_read_foreign, copy.deepcopy(model), copy.deepcopy(X), len(times))
    return SurvivalCurves._from_source(times, Computed(read, rows, len(times)))


def as_curves(survival: SurvivalCurves | Sequence[Any]) -> SurvivalCurves:
    """Gather scikit-survival's step functions into one batch, which is 1 before their start."""
    if isinstance(survival, SurvivalCurves):
        return survival
    if len(survival) == 0 or not all(callable(f) and hasattr(f, "x") for f in survival):
        raise ValueError(
            "Expected SurvivalCurves or a sequence of step functions, one per subject; got "
            f"{type(survival).__name__}."
        )
    times = check_anchor_times(survival[0].x)
    if not all(np.array_equal(function.x, times) for function in survival):
        raise ValueError("The step functions must share their times, as those of one model do.")
    values = [_step_heights(function) for function in survival]
    return SurvivalCurves(times, values)


def fit_weighted(estimator: Any, X: Any, y: Any, sample_weight: Floats | None) -> Any:
    """Fit, with the weights sent to the model inside, with or without metadata routing."""
    if sample_weight is None or isinstance(estimator, FrozenEstimator):
        return estimator.fit(X, y)
    model = innermost(estimator)
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(
            f"sample_weight was given, but {type(model).__name__}.fit does not take weights."
        )
    if not get_config()["enable_metadata_routing"]:
        return estimator.fit(X, y, **{_weight_argument(estimator): sample_weight})
    _request_weights(estimator, model)
    return estimator.fit(X, y, sample_weight=sample_weight)


def seeded_clone(estimator: Any, random_state: Any) -> Any:
    """Clone an estimator, and seed whatever in it has ``random_state=None``."""
    estimator = clone(estimator)
    if random_state is None:
        return estimator
    # An integer is passed on as it is, so that wrapping a model does not change its draw.
    seed = random_state
    if not isinstance(seed, int | np.integer):
        seed = check_seed(random_state).randint(np.iinfo(np.int32).max)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    # A frozen estimator's set_params returns nothing.
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    return estimator


def _is_scorer_wrapper(estimator: Any) -> bool:
    return type(estimator).__module__ == "sksurv.metrics"


def _step_heights(function: Any) -> Floats:
    # scikit-survival keeps a * y + b, and calling it searches once per time in Python.
    heights = getattr(function, "a", 1.0) * function.y + getattr(function, "b", 0.0)
    return np.asarray(heights)


def _read_foreign(model: Any, X: Any, n_times: int, rows: Ints) -> Source:
    values = model.predict_survival_function(_safe_indexing(X, rows), return_array=True)
    return Dense(check_survival(values, n_times))


def _weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{_weight_argument(estimator[-1])}"
    if not (is_search(estimator) or _is_scorer_wrapper(estimator)):
        return "sample_weight"
    argument = _weight_argument(estimator.estimator)
    if is_search(estimator) and argument != "sample_weight":
        warnings.warn(
            "A search around a Pipeline fits with sample_weight, but scores without it. Put the "
            "search inside the Pipeline, or call sklearn.set_config(enable_metadata_routing=True).",
            stacklevel=2,
        )
    return argument


def _request_weights(estimator: Any, model: Any) -> None:
    """Route as without routing: to the model, and to other steps only if they asked."""
    for candidate in [model, *_models_in_grids(estimator)]:
        candidate.set_fit_request(sample_weight=True)
        if hasattr(candidate, "set_score_request"):
            candidate.set_score_request(sample_weight=True)  # for an inner search
    for step in estimator.get_params().values():
        if step is not model and hasattr(step, "set_fit_request"):
            requests = get_routing_for_object(step)
            if hasattr(requests, "fit") and requests.fit.requests.get("sample_weight", 0) is None:
                step.set_fit_request(sample_weight=False)


def _models_in_grids(estimator: Any) -> Iterator[Any]:
    """Yield the models that inner searches may put in the place of their own."""
    for search in filter(is_search, layers(estimator)):
        grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", [])
        for grid in [grids] if isinstance(grids, dict) else grids:
            for values in (v for v in grid.values() if isinstance(v, list | tuple)):
                yield from (v for v in values if hasattr(v, "predict_survival_function"))
