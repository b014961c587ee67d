"""The one result of inference, of which every table, effect and test is a function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from skinterp._checks import check_outcome, check_pairing
from skinterp._nesting import survival_tags, with_stand_ins
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints, check_number, check_weights, count_rows
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning
from skinterp.inference._families import Cox, Family, read_family
from skinterp.inference._imputation import impute_and_refit
from skinterp.inference._inner_models import InnerModel, find_models
from skinterp.inference._pooling import Pooled, pool, pool_wald
from skinterp.inference._sampling import check_robust
from skinterp.inference._shared import PUBLIC_FIELDS
from skinterp.inference._table_fit import Fit
from skinterp.inference._term_design import Design
from skinterp.inference._term_tracing import find_design
from skinterp.meta._base import as_table
from skinterp.model_selection import with_groups
from skinterp.preprocessing import Term

_MOST_VALUES = 200_000_000
_MOST_IMPUTATIONS = 10_000


@dataclass(frozen=True, eq=False)
class Estimates:
    """A model's terms, and its coefficients with their covariance in the fit to each table.

    A *contrast* is ``weights @ parameters[members]``, with `weights` of shape (k, len(members)).

    Attributes
    ----------
    model : estimator
        The user's fitted model, inside all wrappers.
    search : str or None
        What chose it by looking at the outcome.
    """

    model: Any
    cause: str | None
    search: str | None
    _fits: list[Fit]

    @property
    def fits(self) -> Iterator[Fit]:
        """The user's own fit, or one to each completed table; only one is in memory at a time."""
        return (fit.light() if self.is_imputed else fit for fit in self._fits)

    @property
    def n_tables(self) -> int:
        """The number of `fits`."""
        return len(self._fits)

    @property
    def is_imputed(self) -> bool:
        """Whether the fits are to completed tables."""
        return self._fits[0].fills is not None

    @property
    def design(self) -> Design:
        """The terms as functions of the user's columns."""
        return self._fits[0].design

    @property
    def family(self) -> Family:
        """The model's likelihood."""
        return self._fits[0].family

    @property
    def terms(self) -> list[Term]:
        """What each coefficient stands for."""
        return self.design.terms

    @property
    def coef(self) -> Floats:
        """The coefficients, averaged over the tables."""
        return np.asarray(np.mean([fit.coef for fit in self._fits], axis=0))

    @property
    def why_no_errors(self) -> str | None:
        """Why the usual errors and tests do not hold for this fit, if they do not."""
        if self.family.alpha > 0:
            return f"has a penalty (alpha={self.family.alpha:.3g}), which shrinks its coefficients"
        return self.search and f"was chosen by {self.search} on these same outcomes"

    @property
    def attrs(self) -> dict[str, Any]:
        """What a table says about itself, for its figure."""
        return {"cause": self.cause, "subdistribution": self._fits[0].outcome.competing is not None}

    def is_known(self, members: Ints, weights: Floats) -> Bools:
        """Tell which contrasts have one finite estimate in every table."""
        if self.family.alpha > 0:
            return np.ones(len(weights), dtype=np.bool_)
        return np.asarray(np.all([f.precision.is_known(members, weights) for f in self._fits], 0))

    def over_time(self, members: Ints) -> tuple[Ints, Ints]:
        """Return which of some terms vary with time, and the parameters of their changes."""
        _, which, slots = np.intersect1d(members, self.family.varying, return_indices=True)
        return which, len(self.terms) + slots

    def combine(self, members: Ints, weights: Floats) -> Pooled:
        """Estimate each contrast; its error is NaN if there is none, and all of it if unknown."""
        return self.by_delta_method(members, lambda theta: (weights @ theta[members], weights))

    def by_delta_method(
        self, members: Ints, function: Callable[[Floats], tuple[Floats, Floats]]
    ) -> Pooled:
        """Estimate values that `function` gives with their gradient by the parameters `members`."""
        found = [function(fit.parameters) for fit in self._fits]
        values, gradients = (np.array(each) for each in zip(*found, strict=True))
        values[:, ~self.is_known(members, gradients[0])] = np.nan
        if self.why_no_errors:
            return pool(values, np.full_like(values, np.nan))
        variances = ((gradients @ self._covariances(members)) * gradients).sum(axis=2)
        return pool(values, variances.clip(0) + 0 * values, self._df(members, gradients[0]))

    def wald(self, members: Ints, weights: Floats) -> tuple[float, int, float]:
        """Test that all contrasts are 0: a chi-square statistic, its df and the p-value."""
        if self.why_no_errors or not self.is_known(members, weights).all():
            return np.nan, 0, np.nan
        values = np.array([weights @ fit.parameters[members] for fit in self._fits])
        covariances = weights @ self._covariances(members) @ weights.T
        statistic, n_terms, pvalue = pool_wald(
            values, covariances, self._df(members, weights).min()
        )
        if n_terms < np.linalg.matrix_rank(weights):  # There are fewer clusters than terms.
            return np.nan, len(weights), np.nan
        return statistic, n_terms, pvalue

    def warn_if_no_errors(self) -> None:
        """Say why a table has no limits."""
        if why := self.why_no_errors:
            warn(
                f"The model {why}, so the usual errors, limits and p-values would be wrong and are "
                "left as NaN. For those, fit RidgeCox(alpha=0) to columns chosen beforehand."
            )

    def require_errors(self, what: str) -> None:
        """Refuse a fit for which a test has no known distribution."""
        if why := self.why_no_errors:
            raise ValueError(
                f"The model {why}, so {what} would be wrong. Fit RidgeCox(alpha=0) to columns "
                "chosen beforehand."
            )

    def _covariances(self, members: Ints) -> Floats:
        return np.array([fit.precision.covariance[members[:, None], members] for fit in self._fits])

    def _df(self, members: Ints, weights: Floats) -> Floats:
        return np.asarray(np.mean([fit.precision.df(members, weights) for fit in self._fits], 0))


def warn_of_unknown(names: list[str]) -> None:
    """Name the rows of a table that have no estimate."""
    if names:
        warn(
            f"No estimate exists for {names}, which are left as NaN. Such a term is collinear "
            "(constant, or a combination of other columns or of the strata) or separated (a "
            "level without events, or a column that orders the events perfectly), or the fit "
            "stopped early. Drop the column, or merge the level with another.",
            DataQualityWarning,
        )


def warn_of_untested(names: list[str]) -> None:
    """Name the joint tests for which clusters are too few."""
    if names:
        warn(f"{names} have as many terms as there are clusters, so their tests are NaN.")


def estimate(model: Any, X: Any, y: Any, *, cause: Any = None, **options: Any) -> Estimates:
    """Return the estimates of one cause; `options` are those of `estimate_causes`."""
    return estimate_causes(model, X, y, only=(cause,), **options).popitem()[1]


def estimate_causes(
    model: Any,
    X: Any,
    y: Any,
    *,
    only: tuple[Any] | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    n_imputations: int = 20,
    random_state: Any = 0,
    n_jobs: int | None = None,
    named: bool = True,
    cox_only: bool = False,
) -> dict[str | None, Estimates]:
    """Check that `model` was fitted to these rows, and impute their blanks if it has errors.

    Each cause with events has an entry, unless `only` holds the one wanted; all share the
    completed tables, whichever is asked for. Unless `named`, terms need not be traceable.
    """
    check_robust(robust)
    check_number("n_imputations", n_imputations, low=2, high=_MOST_IMPUTATIONS, integer=True)
    X, outcome, weight = read_rows(X, y, groups, sample_weight)
    models = find_models(model, with_stand_ins(X, weight), outcome)
    asked = models if only is None else [_choose(models, outcome, *only)]
    if cox_only and any(m.model is not None and not survival_tags(m.model).cox_type for m in asked):
        raise ValueError(
            "Residuals and the test of proportional hazards belong to a Cox model: fit "
            "RidgeCox(alpha=0). To test whether an effect of ParametricSurvival changes with time, "
            "list its column in time_varying=, and call term_tests."
        )
    found = {
        inner.cause: _read_model(inner, weight, robust, named)
        for inner in asked
        if inner.model is not None
    }
    first = next(iter(found.values()))
    if any(each.why_no_errors for each in found.values()) or not first.design.blanks.any():
        return found
    outcomes = {
        m.cause: (m.outcome, read_family(m.model)[0]) for m in models if m.model is not None
    }
    fits = impute_and_refit(
        next(first.fits), outcomes, list(found), n_imputations, random_state, n_jobs
    )
    return {cause: replace(each, _fits=fits[cause]) for cause, each in found.items()}


def read_rows(X: Any, y: Any, groups: Any, sample_weight: Any) -> tuple[Any, Outcome, Floats]:
    """Check that the arguments are of the same rows, and put the clusters in the outcome."""
    outcome, X = check_outcome(y), as_table(X)
    outcome.refuse_beyond(PUBLIC_FIELDS, "inference")
    if count_rows(X) != len(outcome):
        raise ValueError(f"X has {count_rows(X)} rows, but y has {len(outcome)}.")
    check_pairing(X, y)
    check_pairing(X, sample_weight, name="sample_weight")
    check_pairing(X, groups, name="groups")
    return X, with_groups(outcome, groups), check_weights(sample_weight, len(outcome))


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


def _read_model(inner: InnerModel, weight: Floats, robust: bool | None, named: bool) -> Estimates:
    model, search = inner.model, inner.search
    if inner.outcome.causes:
        raise ValueError(
            "y holds competing causes, but the model was fitted to one kind of event. Pass the y "
            "that it was fitted to, or fit CauseSpecific(...) or FineGray(...)."
        )
    features: Any = model._validate_rows(inner.X)
    if issparse(features) and features.shape[0] * features.shape[1] > _MOST_VALUES:
        raise ValueError(
            f"X is sparse with the shape {features.shape}; inference makes it dense, up to "
            f"{_MOST_VALUES:,} values. The log hazard ratios are in the model's coef_."
        )
    features = features.toarray() if issparse(features) else features
    family, parameters = read_family(model)
    found = family.log_likelihood(features, inner.outcome, weight, parameters)
    _check_training_rows(model, found, features, inner.outcome, weight)
    if isinstance(family, Cox) and model.cv_results_ and len(model.cv_results_["alpha"]) > 1:
        search = "a search for its penalty"
    design, rows = find_design(inner, features, weight, named), np.arange(len(weight))
    fit = Fit(
        design,
        inner.outcome,
        family,
        parameters,
        robust,
        inner.is_fine_gray,
        rows,
        given=features,
    )
    return Estimates(model, inner.cause, search, [fit])


def _check_training_rows(
    model: Any, found: float, features: Floats, outcome: Outcome, weight: Floats
) -> None:
    """Errors that are computed from other rows, or other weights, would belong to no fit."""
    stored, share = model.log_likelihood_, weight / weight.sum()
    slack = 1e-9 * abs(stored) + 1e-8 * weight[outcome.event].sum()
    moved = np.abs(share @ features - model.mean_) > 1e-9 * (share @ np.abs(features))
    moved &= outcome.subject is None  # the model's means are then over subjects
    if abs(found - stored) <= slack and not moved.any():
        return
    sign = "the means of the columns differ"
    if not moved.any():
        sign = f"their log likelihood is {found:.6f}, and the fit's was {stored:.6f}"
    raise ValueError(
        f"X, y and sample_weight are not what the model was fitted to: {sign}. Errors, tests and "
        "residuals come from all of the training rows, with the weights that fit was given."
    )
