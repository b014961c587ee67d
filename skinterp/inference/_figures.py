"""Shortcuts that compute the tables of a figure, and draw it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from skinterp._utils._arguments import Floats
from skinterp.inference._assumption import drift_tests
from skinterp.inference._contrasts import Contrast, list_contrasts
from skinterp.inference._estimates import Estimates, estimate
from skinterp.inference._pooling import pool
from skinterp.inference._shared import check_level
from skinterp.inference._survival_table import (
    count_at_risk,
    join_groups,
    read_times,
    read_weighted_outcome,
    split_groups,
    tabulate_groups,
)
from skinterp.inference._table_fit import Fit
from skinterp.plot import CohortDisplay, SchoenfeldDisplay, round_times

_MOST_TICKS = 30
_N_KNOTS = 4


def plot_cohort(
    y: Any,
    times: ArrayLike | None = None,
    *,
    by: Any = None,
    cause: Any = None,
    conditional: float | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    level: float = 0.95,
    ax: Any = None,
    **kwargs: Any,
) -> CohortDisplay:
    """Draw observed survival, or with causes an incidence, with the numbers at risk below it.

    Parameters
    ----------
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events, with any entry times, subjects and causes. Of (start, stop] rows,
        only a subject's last can be a censoring.
    times : array-like of shape (n_times,), default=None
        The ticks, at which those at risk are counted; by default round ones. At the first of
        all entry times, those who enter then are counted.
    by, cause, conditional, robust, groups, sample_weight, level
        As for `survival_table`.
    ax : matplotlib.axes.Axes, default=None
        None makes a new figure.
    **kwargs
        Passed to :meth:`skinterp.plot.CohortDisplay.plot`.

    Returns
    -------
    CohortDisplay

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp.inference import plot_cohort
    >>> X, y = load_gbsg2()
    >>> display = plot_cohort(y, [0, 1825], by=X["horTh"], ax=Figure().subplots())
    >>> display.at_risk["at_risk"].tolist()
    [440.0, 63.0, 246.0, 60.0]
    """
    outcome, weight = read_weighted_outcome(y, "plot_cohort", groups, sample_weight, conditional)
    members = split_groups(y, by, weight)
    table = tabulate_groups(outcome, members, None, cause, robust, level)
    first = 0.0 if outcome.entry is None else outcome.entry.min()
    ticks = round_times(first, outcome.time.max()) if times is None else read_times(times, outcome)
    ticks = np.unique(ticks)
    if len(ticks) > _MOST_TICKS:
        raise ValueError(f"times are the ticks, of which {_MOST_TICKS} fit; got {len(ticks)}.")

    censored = ~outcome.ended
    if (person := outcome.subject) is not None:
        censored &= outcome.time == pd.Series(outcome.time).groupby(person).transform("max").values
    counts, marked = {}, []
    for label, (rows, weight) in members.items():
        own = outcome[rows]
        count = count_at_risk(own, weight, ticks)
        if own.entry is not None:
            count[ticks == first] = weight[own.entry == first].sum()
        counts[label] = pd.DataFrame({"at_risk": count}, pd.Index(ticks, name="time"))
        marked.append(np.isin(np.unique(own.time), own.time[censored[rows]]))
    display = CohortDisplay(table, at_risk=join_groups(counts), censored=np.concatenate(marked))
    return display.plot(ax, **kwargs)


def plot_schoenfeld(
    model: Any,
    X: Any,
    y: Any,
    *,
    columns: Sequence[Any] | None = None,
    reference: Mapping[Any, Any] | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
    level: float = 0.95,
    n_imputations: int = 20,
    random_state: Any = 0,
    n_jobs: int | None = None,
    ax: Any = None,
    **kwargs: Any,
) -> SchoenfeldDisplay:
    """Draw each log hazard ratio of a Cox model as it changes over follow-up.

    The points are Grambsch and Therneau's scaled residuals, ``coef + d V r``, for ``d`` events,
    the coefficients' covariance ``V`` and an event's Schoenfeld residuals ``r``. The curve is a
    natural spline through them, with knots at the ends and the tertiles of the event times. A
    column with splines is drawn as a multiple of its fitted effect. Each panel has the p-value
    that `proportional_hazards_test` gives its column.

    Parameters
    ----------
    model, X, y, robust, groups, sample_weight, cause, n_imputations, random_state, n_jobs
        As for `proportional_hazards_test`.
    columns : list of str, default=None
        The columns of `X` to draw; by default all that have an estimate.
    reference : dict, default=None
        ``{column: level}``, as for `hazard_ratios`.
    level : float, default=0.95
        Coverage of the band at each time.
    ax : matplotlib.axes.Axes or array-like of them, default=None
        One for each term. None makes a new figure.
    **kwargs
        Passed to :meth:`skinterp.plot.SchoenfeldDisplay.plot`.

    Returns
    -------
    SchoenfeldDisplay

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import plot_schoenfeld
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(alpha=0)).fit(X, y)
    >>> display = plot_schoenfeld(model, X, y, columns=["tgrade"], ax=Figure().subplots(2))
    >>> list(display.residuals)
    ['tgrade: I vs II', 'tgrade: III vs II']
    """
    check_level(level)
    found = estimate(
        model,
        X,
        y,
        robust=robust,
        groups=groups,
        sample_weight=sample_weight,
        cause=cause,
        n_imputations=n_imputations,
        random_state=random_state,
        n_jobs=n_jobs,
        cox_only=True,
    )
    pvalues = drift_tests(found)["pvalue"].iloc[:-1]
    listed = list_contrasts(found.design, reference)
    shown = _choose([c for c in listed if found.is_known(c.members, c.weights).all()], columns)
    contrasts = np.array([_as_one_number(each, found) for each in shown])

    fit = next(found.fits)
    counted = fit.weight[fit.outcome.event] > 0
    weight, time = (each[fit.outcome.event][counted] for each in (fit.weight, fit.outcome.time))
    grid, basis, inverse = _time_spline(time, weight)
    parts = [_drift(each, contrasts, grid, basis, inverse) for each in found.fits]
    scaled, fitted, variance, df = zip(*parts, strict=True)
    pooled = pool(fitted, variance, np.mean(df, axis=0))
    lower, upper = pooled.limits(level)

    names = pd.Index([each.name for each in shown], name="term")
    smooth = {"estimate": pooled.estimate, "lower": lower, "upper": upper}
    terms = {
        "coef": contrasts @ found.coef,
        "pvalue": [pvalues[each.column] for each in shown],
        "label": ["Multiple of the effect" if e.joint else "Log hazard ratio" for e in shown],
    }
    return SchoenfeldDisplay(
        pd.DataFrame(np.mean(scaled, axis=0), pd.Index(time, name="time"), names),
        smooth=pd.DataFrame(
            {key: values.T.ravel() for key, values in smooth.items()},
            pd.MultiIndex.from_product([names, grid], names=["term", "time"]),
        ),
        terms=pd.DataFrame(terms, names),
    ).plot(ax, **kwargs)


def _choose(effects: list[Contrast], columns: Any) -> list[Contrast]:
    held = list(dict.fromkeys(each.column for each in effects))
    asked = held if columns is None else [str(name) for name in np.atleast_1d(columns)]
    if not asked or not set(asked) <= set(held):
        raise ValueError(f"columns must be among those with an estimate, {held}; got {columns!r}.")
    return [each for name in dict.fromkeys(asked) for each in effects if each.column == name]


def _as_one_number(contrast: Contrast, found: Estimates) -> Floats:
    """Return the weights of all coefficients that give a row of the table as one number."""
    weights = np.zeros((len(contrast.weights), len(found.terms)))
    weights[:, contrast.members] = contrast.weights
    if not contrast.joint:
        return np.asarray(weights[0])
    # By generalised least squares, the multiple of the fitted effect.
    values, inverse = weights @ found.coef, next(found.fits).precision.inverse
    towards = np.linalg.pinv(weights @ inverse @ weights.T, hermitian=True) @ values
    return np.asarray(towards @ weights / (towards @ values))


def _drift(
    fit: Fit, contrasts: Floats, grid: Floats, basis: CubicSpline, inverse: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the scaled residuals, the curves through them, and the curves' variances and df."""
    derivatives, read = fit.derivatives, basis(grid) @ inverse
    weight, time = fit.weight[fit.outcome.event], fit.outcome.time[fit.outcome.event]
    spread = weight.sum() * contrasts @ fit.precision.inverse
    scaled = contrasts @ fit.coef + derivatives.schoenfeld @ spread.T
    variance = np.outer((read * basis(grid)).sum(axis=1), (spread * contrasts).sum(axis=1))
    if fit.sampling.robust:
        # The curve is a sum of scores, each weighted by one function of the basis.
        factors = basis(derivatives.times.clip(grid[0], grid[-1])).T
        scores = np.array([derivatives.score_residuals_times(f) @ spread.T for f in factors])
        totals = [fit.sampling.totals(term) for term in scores.T]
        variance = np.array([((read @ (each.T @ each)) * read).sum(axis=1) for each in totals]).T
    df = fit.precision.df(np.arange(contrasts.shape[1]), contrasts)
    return scaled[weight > 0], read @ (basis(time).T * weight) @ scaled, variance, df


def _time_spline(time: Floats, weight: Floats) -> tuple[Floats, CubicSpline, Floats]:
    """Return a grid of times, a basis, and the inverse of its cross product at the events."""
    distinct = np.unique(time)
    if len(distinct) < 2:
        raise ValueError("All events fall at one time, so there is no change over time to draw.")
    knots = np.quantile(distinct, np.linspace(0, 1, min(_N_KNOTS, len(distinct))))
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    grid = np.union1d(np.linspace(knots[0], knots[-1], 80), np.quantile(time, np.linspace(0, 1)))
    rows = basis(time)
    return grid, basis, np.linalg.pinv((rows.T * weight) @ rows, hermitian=True)
