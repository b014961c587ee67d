"""The Cox fit inside any nesting of wrappers, and the rows as it saw them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from skinterp._checks import check_outcome, check_pairing
from skinterp._cox import Derivatives
from skinterp._nesting import descendants, is_search
from skinterp._nesting._unwrap import inside, is_shell
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_weights, count_rows
from skinterp.inference._precision import Precision
from skinterp.inference._sampling import Sampling, check_robust
from skinterp.inference._shared import PUBLIC_FIELDS
from skinterp.linear import RidgeCox
from skinterp.meta._base import as_table
from skinterp.meta._cause_specific import CauseSpecific
from skinterp.meta._fine_gray import FineGray
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._stratified import StratifiedSurvival
from skinterp.model_selection._split import with_groups

# A search over these leaves the Cox fit as it is.
_CURVE_ARGUMENTS = {"method", "n_anchors", "anchors", "extrapolation"}
_MOST_VALUES = 200_000_000


@dataclass(eq=False)
class CoxFit:
    """A fitted `RidgeCox` with its training rows.

    Attributes
    ----------
    table : array-like
        The user's rows.
    steps : list
        The fitted transformers between those and the model, and `passed` their outputs.
    strata : int or None
        The position in `table` of the column that was taken out before any step.
    search : str or None
        What chose this fit by looking at the outcome.
    """

    model: RidgeCox
    table: Any
    outcome: Outcome
    weight: Floats
    steps: list[Any] = field(default_factory=list)
    passed: list[Any] = field(default_factory=list)
    strata: int | None = None
    search: str | None = None
    cause: str | None = None
    is_fine_gray: bool = False
    robust: bool | None = None
    features: Floats = field(init=False)
    derivatives: Derivatives = field(init=False)

    @property
    def why_not_classical(self) -> str | None:
        """Say why the usual errors and tests do not hold for this fit, if they do not."""
        if self.model.alpha_ > 0:
            return f"has a penalty (alpha={self.model.alpha_:.3g}), which shrinks its coefficients"
        return self.search and f"was chosen by {self.search} on these same outcomes"

    @cached_property
    def precision(self) -> Precision:
        """The covariance of the coefficients, had they no penalty."""
        sampling = Sampling.of(self.outcome, self.weight, self.robust)
        if self.is_fine_gray:
            sampling = replace(sampling, robust=True)
        events = self.weight[self.outcome.event].sum()
        return Precision(
            self.features, self.weight, events, self.derivatives, sampling, self.reweighted
        )

    def reweighted(self, weight: Floats) -> Derivatives:
        """Return the derivatives of the likelihood at the fit, under any weights."""
        log_risk = (self.features - self.model.mean_) @ self.model.coef_
        return Derivatives(self.features, self.outcome, weight, log_risk, self.model.ties)


def find_fit(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    cause: Any,
    groups: Any = None,
    robust: bool | None = None,
) -> CoxFit:
    """Follow the rows to the Cox model inside `model`, and check that it was fitted to them."""
    outcome = check_outcome(y)
    outcome.refuse_beyond(PUBLIC_FIELDS, "inference")
    outcome.cause_name(cause)
    X = as_table(X)
    if count_rows(X) != len(outcome):
        raise ValueError(f"X has {count_rows(X)} rows, but y has {len(outcome)}.")
    check_pairing(X, y)
    check_pairing(X, sample_weight, name="sample_weight")
    check_pairing(X, groups, name="groups")
    check_robust(robust)
    weight = check_weights(sample_weight, len(outcome))
    fit = CoxFit(model, X, with_groups(outcome, groups), weight, robust=robust)
    while not isinstance(fit.model, RidgeCox):
        fit.model, X = _open(fit, fit.model, X, cause)

    if fit.outcome.causes:
        raise ValueError(
            "y holds competing causes, but the model was fitted to one kind of event. Pass the y "
            "that it was fitted to, or fit CauseSpecific(...) or FineGray(...)."
        )
    features: Any = fit.model._validate_rows(X)
    if issparse(features) and features.shape[0] * features.shape[1] > _MOST_VALUES:
        raise ValueError(
            f"X is sparse with the shape {features.shape}; inference makes it dense, up to "
            f"{_MOST_VALUES:,} values. The log hazard ratios are in the model's coef_."
        )
    fit.features = features.toarray() if issparse(features) else features
    fit.derivatives = fit.reweighted(fit.weight)
    _check_training_rows(fit)
    if fit.model.cv_results_ is not None and len(fit.model.cv_results_["alpha"]) > 1:
        fit.search = "a search for its penalty"
    return fit


def _open(fit: CoxFit, layer: Any, X: Any, cause: Any) -> tuple[Any, Any]:
    """Return what one layer holds and the rows that it hands on; note the rest in `fit`."""
    if type(layer).__name__ == "HorizonRisk":  # by name, as it is not of a lower layer
        return layer._model, X
    wrappers = InterpolatedSurvival | StratifiedSurvival | CauseSpecific | FineGray
    if not (is_shell(layer) or isinstance(layer, wrappers)):
        raise ValueError(
            f"Hazard ratios, their test and residuals belong to a linear Cox model, and "
            f"{type(layer).__name__} is not one. Fit RidgeCox(alpha=0), bare or inside "
            "tabular_pipeline, StratifiedSurvival, CauseSpecific or FineGray."
        )
    if not isinstance(layer, FrozenEstimator):
        check_is_fitted(layer)
    if isinstance(layer, CauseSpecific):
        return _member(fit, layer, cause), X
    if isinstance(layer, Pipeline):
        X = _transform(fit, layer, X)
    elif is_search(layer):
        _note_search(fit, layer)
    elif isinstance(layer, StratifiedSurvival):
        X = _take_strata(fit, layer, X)
    elif isinstance(layer, FineGray):
        _focus(fit, layer, cause)
    return inside(layer), X


def _transform(fit: CoxFit, pipeline: Pipeline, X: Any) -> Any:
    for _, step in pipeline.steps[:-1]:
        if isinstance(step, Pipeline):
            X = _transform(fit, Pipeline([*step.steps, ("", None)]), X)
        elif step not in (None, "passthrough"):
            X = step.transform(X)
            fit.steps.append(step)
            fit.passed.append(X)
            for part in descendants(step, fitted=True, thaw=False):
                if _selects_by_outcome(part):
                    fit.search = type(part).__name__
    return X


def _selects_by_outcome(step: Any) -> bool:
    if isinstance(step, FrozenEstimator) or not hasattr(step, "get_support"):
        return False
    scores = hasattr(step, "estimator") or hasattr(step, "score_func")
    return scores or bool(get_tags(step).target_tags.required)


def _note_search(fit: CoxFit, search: Any) -> None:
    if not hasattr(search, "best_estimator_"):
        raise ValueError("The search holds no fitted model, as it has refit=False.")
    tried = search.cv_results_["params"]
    owners = search.best_estimator_.get_params() | {"": search.best_estimator_}
    for name in {name for candidate in tried for name in candidate}:
        owner, _, argument = name.rpartition("__")
        harmless = isinstance(owners.get(owner), InterpolatedSurvival) and (
            argument in _CURVE_ARGUMENTS
        )
        values = [candidate.get(name, search) for candidate in tried]
        if not harmless and any(value is not values[0] for value in values):
            fit.search = type(search).__name__


def _take_strata(fit: CoxFit, layer: StratifiedSurvival, X: Any) -> Any:
    rest, stratum = layer._split(X)
    if stratum is not None:
        fit.outcome = replace(fit.outcome, stratum=stratum)
        if fit.steps:
            fit.steps.append(layer)
            fit.passed.append(rest)
        else:
            fit.strata = layer._position
    return rest


def _member(fit: CoxFit, layer: CauseSpecific, cause: Any) -> Any:
    name = fit.outcome.cause_name(cause)
    if name is None and len(layer.estimators_) == 1:
        return next(iter(layer.estimators_.values()))
    if name not in layer.causes_:
        raise ValueError(
            f"The model has the causes {list(layer.causes_)}, and y has "
            f"{list(fit.outcome.causes)}. Pass the y that it was fitted to."
        )
    if layer.estimators_[name] is None:
        raise ValueError(f"The cause {name!r} has no event, so no model was fitted for it.")
    fit.outcome, fit.cause = fit.outcome.censor_others(name), name
    return layer.estimators_[name]


def _focus(fit: CoxFit, layer: FineGray, cause: Any) -> None:
    fit.is_fine_gray = True
    if cause is not None and fit.outcome.cause_name(cause) != layer.cause_:
        raise ValueError(
            f"This FineGray model knows only the cause {layer.cause_!r}; got cause={cause!r}. "
            f"Fit FineGray(..., cause={cause!r}), or CauseSpecific for every cause."
        )
    if layer.estimator_ is None:
        raise ValueError(f"The cause {layer.cause_!r} has no event, so no model was fitted for it.")
    fit.outcome, fit.cause = fit.outcome.focus(layer.cause_), layer.cause_


def _check_training_rows(fit: CoxFit) -> None:
    """Errors that are computed from other rows, or other weights, would belong to no fit."""
    model, share = fit.model, fit.weight / fit.weight.sum()
    found, stored = fit.derivatives.log_likelihood, model.log_likelihood_
    slack = 1e-9 * abs(stored) + 1e-8 * fit.weight[fit.outcome.event].sum()
    moved = np.abs(share @ fit.features - model.mean_) > 1e-9 * (share @ np.abs(fit.features))
    moved &= fit.outcome.subject is None  # the model's means are then over subjects
    if abs(found - stored) <= slack and not moved.any():
        return
    sign = "the means of the columns differ"
    if not moved.any():
        sign = f"their log partial likelihood is {found:.6f}, and the fit's was {stored:.6f}"
    raise ValueError(
        f"X, y and sample_weight are not what the model was fitted to: {sign}. Errors, tests and "
        "residuals come from all of the training rows, with the weights that fit was given."
    )
