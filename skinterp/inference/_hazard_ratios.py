"""The table of hazard ratios."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from skinterp._outcome._reading import check_pairing
from skinterp._utils._arguments import Floats
from skinterp.inference._effects import Effect, Precision, list_effects
from skinterp.inference._reach import CoxFit, find_fit
from skinterp.inference._shared import chi_square, normal_quantile
from skinterp.inference._terms import find_terms, left_out_columns
from skinterp.model_selection._split import with_groups


def hazard_ratios(
    model: Any,
    X: Any,
    y: Any,
    *,
    reference: Mapping[Any, Any] | None = None,
    robust: bool = False,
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
    robust : bool, default=False
        Give sandwich errors, by subject if `y` has subjects. They take the weights as sampling
        weights, where the usual errors count a weight of 2 as two patients. The errors of
        `FineGray` are always robust.
    groups : array-like of shape (n_samples,), default=None
        Clusters of related rows, such as hospitals. The errors are then robust, by cluster.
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
    z = normal_quantile(level)
    if not isinstance(robust, bool | np.bool_):
        raise ValueError(f"robust must be True or False; got {robust!r}. Clusters go in groups=.")
    fit = find_fit(model, X, y, sample_weight, cause)
    check_pairing(X, groups, name="groups")
    fit.outcome = with_groups(fit.outcome, groups)
    effects = list_effects(find_terms(fit), fit, reference)
    known, covariance = [True] * len(effects), None
    if fit.model.alpha_ == 0:
        precision = Precision(fit)
        known, covariance = precision.known(effects), precision.covariance
    if why := fit.why_not_classical:
        covariance = None
        warnings.warn(
            f"The model {why}, so the usual errors, limits and p-values would be wrong and are "
            "left as NaN. For those, fit RidgeCox(alpha=0) to columns chosen beforehand.",
            stacklevel=2,
        )
    elif covariance is not None and (robust or groups is not None or fit.is_fine_gray):
        covariance = _sandwich(fit, covariance)

    rows = [
        _estimate(effect, fit.model.coef_, covariance) if ok else (np.nan,) * 3
        for effect, ok in zip(effects, known, strict=True)
    ]
    unused = left_out_columns(fit)
    coef, error, pvalue = np.array(rows + [(np.nan,) * 3] * len(unused)).T
    with np.errstate(over="ignore"):
        ratio, lower, upper = np.exp([coef, coef - z * error, coef + z * error])
    columns = {"coef": coef, "standard_error": error, "hazard_ratio": ratio}
    table = pd.DataFrame(
        columns | {"lower": lower, "upper": upper, "pvalue": pvalue},
        index=pd.Index([effect.name for effect in effects] + unused, name="term"),
    )
    table.attrs = {
        "level": level,
        "cause": fit.cause,
        "subdistribution": fit.outcome.competing is not None,
        "splined": [e.name for e, ok in zip(effects, known, strict=True) if ok and e.is_spline],
    }
    return table


def _estimate(effect: Effect, coef: Floats, covariance: Floats | None) -> tuple[float, ...]:
    """Return the log hazard ratio, its error and its p-value."""
    value = effect.contrast @ coef[effect.features]
    if covariance is None:
        return np.nan if effect.is_spline else value[0], np.nan, np.nan
    variance = effect.contrast @ covariance[np.ix_(effect.features, effect.features)]
    variance = variance @ effect.contrast.T
    error = np.sqrt(np.diag(variance))
    statistic, df = chi_square(value / error, variance / np.outer(error, error), 1e-12)
    pvalue = chdtrc(df, statistic)
    return (np.nan, np.nan, pvalue) if effect.is_spline else (value[0], error[0], pvalue)


def _sandwich(fit: CoxFit, covariance: Floats) -> Floats:
    """Sum the outer products of the independent units' influences on the coefficients."""
    scores = fit.derivatives.score_residuals * fit.weight[:, None]
    if (unit := fit.outcome.units()) is not None:
        scores = np.column_stack([np.bincount(unit, column) for column in scores.T])
        count = len(np.unique(unit[fit.weight > 0]))
        remedy = "For a few centres, fit StratifiedSurvival(model, by=...) instead."
        if count < 2:
            raise ValueError(f"All rows are in one cluster, so there is no robust error. {remedy}")
        if count <= len(covariance):
            warnings.warn(
                f"Robust errors from {count} clusters for {len(covariance)} coefficients are "
                f"likely to be much too small. {remedy}",
                stacklevel=3,
            )
    influence = scores @ covariance
    return influence.T @ influence
