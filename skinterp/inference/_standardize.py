"""Regression standardisation: the mean over rows of ``F(t | column = value, the rest)``.

Source: the g-formula, in the manual of R riskRegression's ``ate``.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator

from skinterp._nesting import (
    check_gives_curves,
    innermost,
    layers,
    predicted_cause,
    seeded_clone,
    strata_of,
    survival_tags,
    unwrap,
    with_stand_ins,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, are_counts, check_choice
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataError
from skinterp.inference._assigned import AssignedColumn, Question
from skinterp.inference._estimates import estimate_causes, read_rows
from skinterp.inference._influence_means import means_by_influence
from skinterp.inference._means import GroupMeans, tabulate_means
from skinterp.inference._resampled_means import check_refits, means_by_resampling
from skinterp.inference._restricted_means import read_horizons, refuse_late_start
from skinterp.inference._sampling import check_robust
from skinterp.inference._shared import check_level
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._without_penalty import BiasedModelError, unpenalised
from skinterp.model_selection import Resamples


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

    An unpenalised Cox or parametric model, also with strata or causes, has errors from influence
    functions, and its blanks are imputed. Other models are refitted to resamples. If a penalty, a
    search or a learner's smoothing pulls the differences in, limits and p-values are NaN.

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
        Count from this time on, and average over the patients who are followed past it. With
        late entry on a clock such as age, it is needed.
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
        Refits, for a model without influence functions.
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
    for stratum, rows in strata_of(model, X):
        if weight[rows].any():
            refuse_late_start(outcome[rows], weight[rows], grid, stratum, conditional)
    seen = with_stand_ins(X, weight)
    assigned = AssignedColumn(seen, column, values, weight)
    name = predicted_cause(*unwrap(model, seen))
    if (name is None) == bool(outcome.causes):
        raise ValueError(
            "y and the model differ in whether they have competing causes. Pass the y that it was "
            "fitted to, or fit CauseSpecific(...) or FineGray(...)."
        )
    name = name if cause is None else outcome.cause_name(cause)
    question = Question(
        assigned,
        weight,
        _reaching(outcome, weight, conditional),
        grid,
        name,
        conditional,
        measure != "risk",
    )
    why_no_limits = _why_no_limits(model)
    if why_no_limits is None and _is_plain_regression(model):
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
        moments = list(means_by_influence(model, outcome, found, question))
    else:
        given = None if sample_weight is None else weight
        if given is not None and robust is not None and robust == are_counts(given):
            raise ValueError(
                f"robust={robust} cannot change how resamples read the weights: whole ones count "
                "patients, and others do not. Scale the weights to say which they are."
            )
        resamples = Resamples(X, outcome, given, n_resamples, random_state)
        template = seeded_clone(model, random_state)
        check_refits(model, template, X, resamples, question, exact=why_no_limits is None)
        moments = [means_by_resampling(model, template, X, resamples, question, robust, n_jobs)]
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


def _reaching(outcome: Outcome, weight: Floats, time: float | None) -> Bools:
    """Mark the rows that are known to be free of every event at a time."""
    if time is None:
        return np.ones(len(outcome), dtype=np.bool_)
    reaching: Bools = outcome.time > time
    if not weight @ reaching:
        raise DataError(
            f"Nobody in y is followed past conditional={time:g}, so there is no one to average "
            "over. Give an earlier time, in the unit of y."
        )
    return reaching


def _why_no_limits(model: Any) -> str | None:
    model = model.estimator if isinstance(model, FrozenEstimator) else model
    try:
        plain = unpenalised(model)
    except BiasedModelError as reason:
        return str(reason)
    return None if plain is model else "a penalty, a search or a coarse grid pulls the curves"


def _is_plain_regression(model: Any) -> bool:
    """Tell whether a model's curves are those of its regressions, unchanged."""
    *outer, last = layers(model)
    wrappers = [layer for layer in outer if isinstance(layer, SurvivalWrapper)]
    plain = all(
        survival_tags(each).keeps_effects and not isinstance(each, InterpolatedSurvival)
        for each in wrappers
    )
    return plain and survival_tags(last).coefficients
