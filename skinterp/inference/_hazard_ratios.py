"""The table of hazard ratios."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats
from skinterp._utils._warnings import warn
from skinterp.inference._effects import Effect, known_effects, list_effects
from skinterp.inference._estimates import find_fit
from skinterp.inference._precision import Precision
from skinterp.inference._shared import check_level, chi_square, quantile, wald_pvalue
from skinterp.inference._terms import find_terms, left_out_columns


def hazard_ratios(
    model: Any,
    X: Any,
    y: Any,
    *,
    reference: Mapping[Any, Any] | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Tabulate the hazard ratios of a Cox model, in the units of your own columns.

    A number has its ratio per unit, and a level its ratio against the column's reference
    level, however a Pipeline scaled and encoded them. A column with splines has one row, with
    the joint Wald p-value of its terms and no ratio.

    Errors, limits and p-values hold only for ``RidgeCox(alpha=0)`` that no search has chosen;
    otherwise they are NaN, with a warning. A collinear or separated term is NaN throughout,
    and a warning names it.

    Parameters
    ----------
    model : fitted estimator
        A `RidgeCox`, bare or inside Pipelines, searches, `InterpolatedSurvival`,
        `StratifiedSurvival`, `CauseSpecific` and `FineGray`.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to. Other rows are refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Their times and events.
    reference : dict, default=None
        ``{column: level}``. By default a column's most frequent level is its reference.
    robust : bool, default=None
        By default whole weights count patients, and if any is fractional they are sampling
        weights, which get sandwich errors. True takes any weights as sampling weights, and gives
        sandwich errors by subject; False takes any as counts. Those of `FineGray`, and of
        clusters, are always sandwich errors.
    groups : array-like of shape (n_samples,), default=None
        Clusters of related rows, such as hospitals; by default the ``group`` of `y`. With fewer
        than 25, errors are the jackknife's, and limits and p-values are from Student's t.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that it was fitted with.
    cause : str or int, default=None
        With `CauseSpecific`, the cause whose model is read; by default the first.
    level : float, default=0.95
        Coverage of the limits.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``term``, with the columns ``coef`` (the log of the ratio), its
        ``standard_error``, ``hazard_ratio``, its limits ``lower`` and ``upper``, and ``pvalue``.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import hazard_ratios
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(alpha=0)).fit(X, y)
    >>> table = hazard_ratios(model, X, y)
    >>> table.loc["horTh: yes vs no", ["hazard_ratio", "lower", "upper"]].round(3).tolist()
    [0.707, 0.549, 0.911]
    """
    check_level(level)
    fit = find_fit(model, X, y, sample_weight, cause, groups, robust)
    effects = list_effects(find_terms(fit), fit, reference)
    known = [True] * len(effects)
    if fit.model.alpha_ == 0:
        known = known_effects(effects, fit.precision)
    if why := fit.why_not_classical:
        warn(
            f"The model {why}, so the usual errors, limits and p-values would be wrong and are "
            "left as NaN. For those, fit RidgeCox(alpha=0) to columns chosen beforehand.",
        )
    precision = None if why else fit.precision
    rows = [
        _estimate(effect, fit.model.coef_, precision) if ok else (np.nan,) * 4
        for effect, ok in zip(effects, known, strict=True)
    ]
    unused = left_out_columns(fit)
    coef, error, df, pvalue = np.array(rows + [(np.nan,) * 4] * len(unused)).T
    z = quantile(level, df)
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([coef, coef - z * error, coef + z * error])
    columns = {"coef": coef, "standard_error": error, "hazard_ratio": ratio}
    table = pd.DataFrame(
        columns | {"lower": lower, "upper": upper, "pvalue": pvalue},
        index=pd.Index([effect.name for effect in effects] + unused, name="term"),
    )
    table.attrs = {
        "level": level,
        "cause": fit.inner.cause,
        "subdistribution": fit.outcome.competing is not None,
        "splined": [e.name for e, ok in zip(effects, known, strict=True) if ok and e.is_spline],
    }
    return table


def _estimate(effect: Effect, coef: Floats, precision: Precision | None) -> tuple[float, ...]:
    """Return the log hazard ratio, its error, the error's degrees of freedom and the p-value."""
    value = effect.contrast @ coef[effect.features]
    if precision is None:
        return np.nan if effect.is_spline else value[0], np.nan, np.nan, np.nan
    variance = effect.contrast @ precision.covariance[np.ix_(effect.features, effect.features)]
    variance = variance @ effect.contrast.T
    error, df = np.sqrt(np.diag(variance)), precision.df(effect.features, effect.contrast).min()
    statistic, n_terms = chi_square(value / error, variance / np.outer(error, error), 1e-12)
    pvalue = wald_pvalue(statistic, n_terms, df)
    return (np.nan, np.nan, df, pvalue) if effect.is_spline else (value[0], error[0], df, pvalue)
