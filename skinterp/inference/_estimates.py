"""The one result of inference, of which every table and test is a function."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from skinterp._checks import check_outcome, check_pairing
from skinterp._cox import Derivatives
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_weights, count_rows
from skinterp.inference._inner_models import InnerModel, find_models
from skinterp.inference._precision import Precision
from skinterp.inference._sampling import Sampling, check_robust
from skinterp.inference._shared import PUBLIC_FIELDS
from skinterp.meta._base import as_table
from skinterp.model_selection._split import with_groups

_MOST_VALUES = 200_000_000


@dataclass(eq=False)
class CoxFit:
    """A fitted Cox model with its training rows."""

    inner: InnerModel
    model: Any
    outcome: Outcome
    weight: Floats
    robust: bool | None
    search: str | None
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
        if self.inner.is_fine_gray:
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
    inner = _choose(find_models(model, X, with_groups(outcome, groups)), outcome, cause)
    fit = CoxFit(inner, inner.model, inner.outcome, weight, robust, inner.search)
    if fit.outcome.causes:
        raise ValueError(
            "y holds competing causes, but the model was fitted to one kind of event. Pass the y "
            "that it was fitted to, or fit CauseSpecific(...) or FineGray(...)."
        )
    features: Any = fit.model._validate_rows(inner.X)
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


def _choose(models: list[InnerModel], outcome: Outcome, cause: Any) -> InnerModel:
    name = outcome.cause_name(cause)
    inner = next((each for each in models if each.cause == name), models[0])
    if cause is not None and inner.cause not in (None, name):
        raise ValueError(
            f"This FineGray model knows only the cause {inner.cause!r}; got cause={cause!r}. "
            f"Fit FineGray(..., cause={cause!r}), or CauseSpecific for every cause."
        )
    if inner.model is None:
        raise ValueError(f"The cause {inner.cause!r} has no event, so no model was fitted for it.")
    return inner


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
