"""Regression standardisation (the g-formula): ``mean over rows of F(t | column = value, rest)``.

Errors of a Cox model's means come from `_cox_means`. Those of any other model add two variances:
that of the mean over bootstrap refits, with the rows held fixed, and that of a mean of these rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import _safe_indexing

from skinterp._nesting import (
    check_gives_curves,
    innermost,
    is_frozen,
    layers,
    predict_survival_function,
    predicted_cause,
    seeded_clone,
    survival_tags,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, are_counts, check_choice
from skinterp._utils._warnings import recording, warn
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import DataError
from skinterp.inference._assigned import AssignedColumn
from skinterp.inference._cox_means import CauseHazard, mean_with_influence
from skinterp.inference._estimates import Estimates, estimate_causes, read_rows
from skinterp.inference._families import Cox
from skinterp.inference._fit import Fit
from skinterp.inference._inner_models import find_models
from skinterp.inference._means import GroupMeans, Moments, tabulate_means
from skinterp.inference._parametric_means import parametric_mean
from skinterp.inference._restricted_means import read_horizons, refuse_late_start
from skinterp.inference._sampling import Sampling, check_robust
from skinterp.inference._shared import check_level
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._unpenalised import BiasedModelError, unpenalised
from skinterp.model_selection._bootstrap import refit_resamples
from skinterp.model_selection._refit import fit_rows
from skinterp.model_selection._resamples import FEWEST_UNITS, Resamples


def standardize(
    model: Any,
    X: Any,
    y: Any,
    column: str | int,
    times: ArrayLike,
    *,
    values: Any = None,
    measure: str = "risk",
    cause: Any = None,
    conditional: float | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    level: float = 0.95,
    n_imputations: int = 20,
    n_resamples: int = 200,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> GroupMeans:
    """Estimate the cohort's mean risk if everyone had each value of a column.

    Each patient keeps their other columns and is predicted under each value, and the predictions
    are averaged. A difference is the column's *effect* only if it was randomised, or if the model
    holds every common cause of it and of the outcome, in the right form, and nothing that it
    caused. Otherwise it is an adjusted association.

    An unpenalised Cox model, also with strata or causes, has errors from influence functions, and
    its blanks are imputed; so are those of `ParametricSurvival`. Other models are refitted to
    resamples. If a penalty, a search or a learner's smoothing pulls the differences in, limits and
    p-values are NaN, with a warning.

    Parameters
    ----------
    model : fitted estimator
        Any model that gives curves, bare or wrapped.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Their outcome, with one row per patient.
    column : str or int
        A name or position in `X`; it may be the column of strata.
    times : float or array-like of shape (n_times,)
        On the clock of `y`.
    values : list, default=None
        The others are set against the first. By default each level, sorted or in the order of a
        categorical's; each of up to 10 numbers; or else the quartiles.
    measure : {"risk", "restricted_mean"}, default="risk"
        The chance of the event by each time, or the mean time free of it until then. With
        competing causes the latter is the time lost to `cause`.
    cause : str or int, default=None
        With causes, the one that is meant; by default the model's first.
    conditional : float, default=None
        Count from this time on, for patients who are then free of every event. With late entry
        on a clock such as age, it is needed.
    robust : bool, default=None
        By default whole weights count patients, and if any is fractional they are sampling
        weights. True takes any as sampling weights, and False any as counts.
    groups : array-like of shape (n_samples,), default=None
        Clusters of related rows; by default the ``group`` of `y`.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that `fit` was given. They also weigh the mean.
    level : float, default=0.95
        Coverage of the limits.
    n_imputations : int, default=20
        Completed tables, if `X` has blanks.
    n_resamples : int, default=200
        Refits of a model that is no unpenalised Cox model.
    random_state : int, RandomState instance or None, default=0
        Seed of the imputations and resamples.
    n_jobs : int, default=None
        Imputations or refits run at once.

    Returns
    -------
    GroupMeans
        With the frames ``estimates`` and ``contrasts``, and ``plot()``.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import standardize
    >>> X, y = load_gbsg2()
    >>> cox = tabular_pipeline(RidgeCox(alpha=0)).fit(X, y)
    >>> standardize(cox, X, y, "horTh", 1825).contrasts[["estimate", "lower", "upper"]].round(2)
                  estimate  lower  upper
    value time
    yes   1825.0     -0.11  -0.19  -0.03
    """
    check_choice("measure", measure, ("risk", "restricted_mean"))
    check_level(level)
    check_robust(robust)
    check_gives_curves(innermost(model))
    X, outcome, weight = read_rows(X, y, groups, sample_weight)
    if outcome.subject is not None:
        raise DataError(
            "y has (start, stop] rows of subjects, whose later values are unknown under another "
            "value of the column. Keep one row per subject, with the values known at its start, "
            "and build y without subject=."
        )
    grid = read_horizons(times, "times", conditional)
    refuse_late_start(outcome, weight, grid, None, conditional)
    assigned, name = AssignedColumn(X, column, values, weight), predicted_cause(model, X)
    if (name is None) == bool(outcome.causes):
        raise ValueError(
            "y and the model differ in whether they have competing causes. Pass the y that it was "
            "fitted to, or fit CauseSpecific(...) or FineGray(...)."
        )
    name = name if cause is None else outcome.cause_name(cause)
    question = _Question(assigned, weight, grid, name, conditional, measure != "risk")
    why_no_limits = _why_no_limits(model)
    if why_no_limits is None and _has_influences(model, assigned.has_gaps):
        found = estimate_causes(
            model,
            X,
            outcome,
            robust=robust,
            sample_weight=weight,
            n_imputations=n_imputations,
            random_state=random_state,
            n_jobs=n_jobs,
            named=False,
        )
        moments = list(_by_influence(model, outcome, found, question))
    else:
        given = None if sample_weight is None else weight
        if given is not None and robust is not None and robust == are_counts(given):
            raise ValueError(
                f"robust={robust} cannot change how resamples read the weights: whole ones count "
                "patients, and others do not. Scale the weights to say which they are."
            )
        resamples = Resamples(X, outcome, given, n_resamples, random_state)
        template = seeded_clone(model, random_state)
        _check_refits(model, template, X, resamples, question, exact=why_no_limits is None)
        moments = [_by_resampling(model, template, X, resamples, question, robust, n_jobs)]
    if why_no_limits is not None:
        warn(
            f"Limits and p-values are left as NaN, as they would miss the truth: {why_no_limits}. "
            "The errors show only how stable the means are. For limits, fit RidgeCox(alpha=0) or "
            "ParametricSurvival() to columns chosen beforehand."
        )
    span = grid - (conditional or 0)
    if question.lost and name is None:
        moments = [each._replace(mean=span - each.mean) for each in moments]
    most, has_limits = span if question.lost else None, why_no_limits is None
    tables = tabulate_means(
        moments, assigned.values, grid, most=most, level=level, has_limits=has_limits
    )
    measure = "time_lost" if question.lost and name is not None else measure
    return GroupMeans(*tables, measure, assigned.name, name, level)


@dataclass(frozen=True, eq=False)
class _Question:
    """The risk of a cause, or the time `lost` to it, of each row under each value."""

    assigned: AssignedColumn
    weight: Floats
    times: Floats
    cause: str | None
    conditional: float | None
    lost: bool

    def of_rows(self, model: Any, X: Any) -> Floats:
        return self.read(predict_survival_function(model, X))

    def read(self, curves: SurvivalCurves) -> Floats:
        curves = curves if self.conditional is None else curves.conditional(self.conditional)
        return np.asarray(
            (curves.time_lost if self.lost else curves.incidence)(self.times, self.cause)
        )

    def each_value(self, model: Any) -> Iterator[Floats]:
        for index in range(len(self.assigned.values)):
            yield self.of_rows(model, self.assigned.table(index))

    def __call__(self, model: Any, *resample: Any) -> Floats:
        return np.array([np.average(own, 0, self.weight) for own in self.each_value(model)])


def _why_no_limits(model: Any) -> str | None:
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    try:
        plain = unpenalised(model)
    except BiasedModelError as reason:
        return str(reason)
    return None if plain is model else "a penalty, a search or a coarse grid pulls the curves"


def _has_influences(model: Any, has_gaps: bool) -> bool:
    """Tell a plain Cox model, or a plain parametric one whose blanks no resample could impute."""
    *outer, last = layers(model)
    wrappers = [layer for layer in outer if isinstance(layer, SurvivalWrapper)]
    plain = all(
        survival_tags(each).keeps_effects and not isinstance(each, InterpolatedSurvival)
        for each in wrappers
    )
    return plain and survival_tags(last).coefficients and (survival_tags(last).cox_type or has_gaps)


def _by_influence(
    model: Any, outcome: Outcome, found: dict[str | None, Estimates], question: _Question
) -> Iterator[Moments]:
    """Yield the moments of each completed table."""
    assigned, first = question.assigned, next(iter(found.values()))
    given: list[tuple[dict[str | None, Any], Ints]] = []
    for index in range(len(assigned.values)):
        table = assigned.table(index)
        inner = {each.cause: each for each in find_models(model, table, outcome)}
        stratum = inner[first.cause].outcome.stratum
        stratum = np.zeros(len(outcome), dtype=np.intp) if stratum is None else stratum
        # The model's own curves refuse a cause or a time of which it knows nothing.
        counted = np.flatnonzero(question.weight)
        with recording():
            rows = counted[np.unique(stratum[counted], return_index=True)[1]]
            question.of_rows(model, _safe_indexing(table, rows))
        given.append((inner, stratum))
    if question.cause not in found and None not in found:
        raise DataError(f"The cause {question.cause!r} has no event, so it has no model.")
    causes = sorted(found, key=lambda cause: cause != question.cause)
    start = -np.inf if question.conditional is None else question.conditional

    df = np.empty((len(given), 1))

    def of_value(fits: tuple[Fit, ...], hazards: list[CauseHazard], index: int) -> Any:
        (inner, stratum), fit = given[index], fits[0]
        if not first.is_imputed:
            features = [inner[c].model._validate_rows(inner[c].X) for c in causes]
        elif assigned.name in [fit.design.columns[j].name for j in fit.design.main]:
            table = fit.design.with_values(fit.table, {assigned.name: assigned.values[index]})
            features = [fit.design.features(table)] * len(fits)
        else:
            features = [fit.features] * len(fits)
        df[index] = _degrees_of_freedom(fit, features[0], stratum[fit.rows], assigned)
        if not hazards:
            mean, influence = parametric_mean(
                dict(zip(causes, fits, strict=True)), features[0], question.read
            )
            return mean, fit.sampling.totals(influence)
        mean, influence = mean_with_influence(
            hazards, features, stratum[fit.rows], fit.weight, question.times, lost=question.lost
        )
        if not first.is_imputed and (question.lost or len(fits) > 1):  # where blocks may round
            mean = np.average(question.of_rows(model, assigned.table(index)), 0, fit.weight)
        return mean, fit.sampling.totals(influence)

    for fits in zip(*(found[cause].fits for cause in causes), strict=True):
        hazards = [CauseHazard(fit, start) for fit in fits if isinstance(fit.family, Cox)]
        each = (of_value(fits, hazards, index) for index in range(len(given)))
        moments = Moments.from_totals(each, np.inf)
        yield moments._replace(df=df.copy(), contrast_df=np.minimum(df, df[0]))


def _degrees_of_freedom(
    fit: Fit, features: Floats, stratum: Ints, assigned: AssignedColumn
) -> float:
    """Return those of a value's error; refuse a value whose effect the fit has not determined."""
    changed = np.flatnonzero((features != fit.features).any(axis=0))
    own = 0 if fit.outcome.stratum is None else fit.outcome.stratum
    if not len(changed) and (stratum == own).all():
        raise ValueError(f"The model does not depend on {assigned.name!r}, so nothing differs.")
    shift = fit.weight @ (features[:, changed] - fit.features[:, changed])
    if not fit.precision.is_known(changed, shift[None]).all():
        raise DataError(
            f"The model has no estimate for {assigned.name!r}: it is a sum of other columns "
            "or of the strata, or one of its levels has no event. Drop the other column, or merge "
            "the level with another."
        )
    return min(fit.sampling.df, float(fit.precision.df(changed, shift[None])[0]))


def _check_refits(
    model: Any, template: Any, X: Any, resamples: Resamples, question: _Question, *, exact: bool
) -> None:
    """Refuse a model whose refits would not tell its errors."""
    if is_frozen(model):
        raise ValueError(
            "The model holds a frozen one, which no resample can refit, so its errors are unknown. "
            "Pass the model without FrozenEstimator, and the rows that it was fitted to."
        )
    if not exact:
        return
    if question.assigned.has_gaps:
        raise DataError(
            "X has blanks, and filling each with one value would bias the differences. They are "
            "imputed for tabular_pipeline of RidgeCox(alpha=0) or ParametricSurvival(), also with "
            "strata or causes: standardize that, or fit this model to complete rows."
        )
    if resamples.n_units < FEWEST_UNITS:
        raise DataError(
            f"{resamples.n_units} groups are too few to resample. Standardize "
            "tabular_pipeline(RidgeCox(alpha=0)), whose limits allow for few."
        )
    with recording():
        again = fit_rows(template, X, resamples.outcome, resamples.weight)
    if not np.allclose(question(again), question(model), rtol=1e-4):
        raise ValueError(
            "X, y and sample_weight are not what the model was fitted to: a fit to them gives "
            "other means. Errors come from all of the training rows, with the weights of the fit."
        )


def _by_resampling(
    model: Any,
    template: Any,
    X: Any,
    resamples: Resamples,
    question: _Question,
    robust: bool | None,
    n_jobs: int | None,
) -> Moments:
    weight, sampling = question.weight, Sampling.of(resamples.outcome, question.weight, robust)

    def of_rows(values: Floats) -> tuple[Floats, Floats]:
        mean = np.average(values, 0, weight)
        return mean, sampling.totals((values - mean) / weight.sum())

    own = Moments.from_totals(map(of_rows, question.each_value(model)), np.inf)
    means = np.array(refit_resamples(template, X, resamples, question, n_jobs))
    n_units = max(resamples.n_units, 2)
    moved = (means - means.mean(axis=0)) * np.sqrt(n_units / (n_units - 1) / (len(means) - 1))
    df = 1 / (1 / (n_units - 1) + 1 / (len(means) - 1))
    variance, covariance = np.sum(moved**2, axis=0), np.sum(moved * moved[:, :1], axis=0)
    return Moments(own.mean, own.variance + variance, own.covariance + covariance, df, df)
