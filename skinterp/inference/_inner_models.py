"""The models with coefficients inside any nesting of wrappers, and the rows as each saw them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skinterp._nesting import descendants, inside, is_search, is_shell, survival_tags
from skinterp._outcome._record import Outcome
from skinterp._utils._frames import is_frame
from skinterp.meta._fine_gray import FineGray
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._stratified import StratifiedSurvival

# A search over these leaves the coefficients as they are.
_CURVE_ARGUMENTS = {"method", "n_anchors", "anchors", "extrapolation"}


@dataclass(frozen=True, eq=False)
class InnerModel:
    """A fitted model, or None for a cause without events, with its own `X` and `outcome`.

    Attributes
    ----------
    table : array-like
        The user's rows as they reached the first of the `steps`, so without a column of strata.
    names : list of str
        What the user calls the columns of `table`.
    steps : tuple
        The fitted transformers between `table` and `X`.
    search : str or None
        What chose this fit by looking at the outcome.
    """

    model: Any
    X: Any
    outcome: Outcome
    table: Any
    names: list[str]
    steps: tuple[Any, ...] = ()
    search: str | None = None
    cause: str | None = None
    is_fine_gray: bool = False


def find_models(model: Any, X: Any, outcome: Outcome) -> list[InnerModel]:
    """Follow the rows through `model`, to one model or to one for each cause."""
    if len(shape := np.shape(X)) != 2:
        raise ValueError(f"X must be the table that the model was fitted to; got shape {shape}.")
    names = [str(name) for name in X.columns] if is_frame(X) else [f"x{j}" for j in range(shape[1])]
    return list(_open(InnerModel(model, X, outcome, X, names)))


def _open(outer: InnerModel) -> Iterator[InnerModel]:
    layer, tags = outer.model, survival_tags(outer.model)
    if not (layer is None or tags.coefficients or tags.keeps_effects or is_shell(layer)):
        raise ValueError(
            f"Effects, their tests and residuals belong to a model with coefficients, and "
            f"{type(layer).__name__} is not one. Fit RidgeCox(alpha=0) or ParametricSurvival(), "
            "bare or inside tabular_pipeline or CauseSpecific; RidgeCox also inside "
            "StratifiedSurvival or FineGray."
        )
    if not (layer is None or isinstance(layer, FrozenEstimator)):
        check_is_fitted(layer)
    if layer is None or tags.coefficients:
        yield outer
    elif isinstance(layer, Pipeline):
        yield from _open(replace(_transform(outer, layer.steps[:-1]), model=inside(layer)))
    elif is_shell(layer):
        search = type(layer).__name__ if is_search(layer) and _changes_fit(layer) else outer.search
        yield from _open(replace(outer, model=inside(layer), search=search))
    else:
        outer = replace(outer, is_fine_gray=outer.is_fine_gray or isinstance(layer, FineGray))
        for model, X, outcome, cause in layer._inner_fits(outer.X, outer.outcome):
            inner = replace(outer, model=model, X=X, outcome=outcome, cause=cause or outer.cause)
            if isinstance(layer, StratifiedSurvival) and not outer.steps:
                inner = replace(inner, table=X, names=_without_strata(outer.names, layer.by, X))
            yield from _open(inner)


def _without_strata(names: list[str], by: Any, X: Any) -> list[str]:
    if is_frame(X):
        return [str(name) for name in X.columns]
    return names if np.shape(X)[1] == len(names) else np.delete(names, by).tolist()


def _transform(inner: InnerModel, steps: list[tuple[str, Any]]) -> InnerModel:
    for _, step in steps:
        if isinstance(step, Pipeline):
            inner = _transform(inner, step.steps)
        elif step not in (None, "passthrough"):
            inner = replace(inner, X=step.transform(inner.X), steps=(*inner.steps, step))
            for part in filter(_selects_by_outcome, descendants(step, fitted=True, thaw=False)):
                inner = replace(inner, search=type(part).__name__)
    return inner


def _selects_by_outcome(step: Any) -> bool:
    """Recognise another library's selector by scikit-learn's conventions."""
    if isinstance(step, FrozenEstimator) or "get_support" not in dir(step):
        return False
    scores = {"estimator", "score_func"} & set(step.get_params(deep=False))
    return bool(scores or get_tags(step).target_tags.required)


def _changes_fit(search: Any) -> bool:
    if not search.refit:
        raise ValueError("The search holds no fitted model, as it has refit=False.")
    tried = search.cv_results_["params"]
    owners = search.best_estimator_.get_params() | {"": search.best_estimator_}
    for name in {name for candidate in tried for name in candidate}:
        owner, _, argument = name.rpartition("__")
        if isinstance(owners.get(owner), InterpolatedSurvival) and argument in _CURVE_ARGUMENTS:
            continue
        values = [candidate.get(name, search) for candidate in tried]
        if any(value is not values[0] for value in values):
            return True
    return False
