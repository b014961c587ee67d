"""Fitting any model, with the outcome and the weights in the form that it takes."""

from typing import Any

from sklearn import config_context, get_config
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skinterp._checks import check_outcome
from skinterp._nesting._children import descendants
from skinterp._nesting._declared import Declared
from skinterp._nesting._protocols import (
    is_estimator,
    is_search,
)
from skinterp._nesting._unwrap import final_models, final_step, innermost, is_shell
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.exceptions import DataError


def fit_outcome(estimator: Any, X: Any, outcome: Outcome, sample_weight: Floats | None) -> Any:
    """Fit to an outcome record; a model of another library refuses all but time and event."""
    for model in foreign_models(estimator):
        outcome.refuse_beyond((), type(model).__name__)
        outcome = outcome.with_group(None)
    # Pipelines, searches and scikit-survival's models take the outcome only as an array.
    return fit_weighted(estimator, X, outcome.to_array(), sample_weight)


def foreign_models(estimator: Any) -> list[Any]:
    """List the models of other libraries that a fit would hand the outcome to."""
    return [m for m in final_models(estimator) if not isinstance(m, Declared | FrozenEstimator)]


def target_for(estimator: Any, y: Any) -> Any:
    """Return `y` as an estimator takes it: without ``group`` for another library's model."""
    if not (foreign := foreign_models(estimator)) or (outcome := check_outcome(y)).group is None:
        return y
    if any(map(is_search, descendants(estimator, thaw=False))):
        raise DataError(
            f"y holds groups, which {type(foreign[0]).__name__} cannot take, so a search around "
            "it would not keep them whole. Put the search outside: "
            "GridSearchCV(tabular_pipeline(model), ..., cv=SurvivalKFold())."
        )
    return outcome.with_group(None).to_array()


def fit_weighted(estimator: Any, X: Any, y: Any, sample_weight: Floats | None) -> Any:
    """Fit, with the weights sent to the model inside, with or without metadata routing."""
    if sample_weight is None or isinstance(estimator, FrozenEstimator):
        return estimator.fit(X, y)
    model = innermost(estimator)
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(
            f"sample_weight was given, but {type(model).__name__}.fit does not take weights."
        )
    if not (get_config()["enable_metadata_routing"] or _needs_routing(estimator)):
        return estimator.fit(X, y, **{weight_argument(estimator): sample_weight})
    with config_context(enable_metadata_routing=True):
        _request_weights(estimator)
        return estimator.fit(X, y, sample_weight=sample_weight)


def weight_argument(estimator: Any) -> str:
    """Return the name under which ``fit`` takes weights for its model, without routing."""
    if _needs_routing(estimator):
        raise ValueError(
            "A search around a plain Pipeline would fit with sample_weight, but score without it. "
            "Call sklearn.set_config(enable_metadata_routing=True), or put the search last."
        )
    if has_fit_parameter(estimator, "sample_weight") or isinstance(estimator, FrozenEstimator):
        return "sample_weight"
    if isinstance(estimator, Pipeline):
        return f"{estimator.steps[-1][0]}__{weight_argument(estimator[-1])}"
    return weight_argument(estimator.estimator) if is_shell(estimator) else "sample_weight"


def _needs_routing(estimator: Any) -> bool:
    """Tell whether a search's scorer would miss the weights, as they go by a step's name."""
    search = final_step(estimator)
    return is_search(search) and weight_argument(search.estimator) != "sample_weight"


def _request_weights(estimator: Any) -> None:
    """Route as without routing: to the models, and to other steps only if they asked."""
    models = list(final_models(estimator))
    for part in filter(is_estimator, descendants(estimator, thaw=False)):
        requests = get_routing_for_object(part)
        if isinstance(part, FrozenEstimator) or not isinstance(requests, MetadataRequest):
            continue
        if any(part is model for model in models):
            part.set_fit_request(sample_weight=True)
            if "sample_weight" in requests.score.requests:
                part.set_score_request(sample_weight=True)  # for an inner search
        elif requests.fit.requests.get("sample_weight", 0) is None:
            part.set_fit_request(sample_weight=False)
