"""The table of hazard ratios."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from skinterp._nesting import survival_tags
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataQualityWarning
from skinterp.inference._contrasts import Contrast, list_contrasts
from skinterp.inference._estimates import Estimates, estimate, warn_of_unknown, warn_of_untested
from skinterp.inference._pooling import Pooled
from skinterp.inference._shared import check_level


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
    n_imputations: int = 20,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Tabulate the hazard ratios of a model, in the units of your own columns.

    A number has its ratio per unit, and a level its ratio against the column's reference
    level, however a Pipeline scaled and encoded them. A column with splines has one row, with
    the joint Wald p-value of its terms and no ratio. A column that interacts has its ratio where
    its partners are at their references, as its name says. The row of an interaction is a ratio
    of ratios.

    If `X` has blanks, they are imputed `n_imputations` times, compatibly with the model. The
    model is fitted to each completed table, and the results are pooled by Rubin's rules.

    Errors, limits and p-values hold only for an unpenalised model that no search has chosen;
    otherwise they are NaN, with a warning. A collinear or separated term is NaN throughout,
    and a warning names it.

    Parameters
    ----------
    model : fitted estimator
        A `RidgeCox`, `LassoCox` or `ParametricSurvival`, bare or inside Pipelines, searches,
        `InterpolatedSurvival`, `StratifiedSurvival`, `CauseSpecific` and `FineGray`. Of a
        `LassoCox`, only the selected terms are listed. A time-varying column has no one ratio,
        so its row is like that of a spline; see `effect`.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to. Other rows are refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Their times and events.
    reference : dict, default=None
        ``{column: level}``. By default a column's most frequent level is its reference. A number
        that interacts can be given one too; by default it is its median, or the lower of its two
        values.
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
    n_imputations : int, default=20
        Completed tables, if `X` has blanks.
    random_state : int, RandomState or None, default=0
        Seeds the imputations, so that by default a table can be repeated.
    n_jobs : int, default=None
        Imputations at once, through joblib; it changes no number.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``term``, with the columns ``coef`` (the log of the ratio), its
        ``standard_error``, ``hazard_ratio``, its limits ``lower`` and ``upper``, and ``pvalue``.
        After imputation, ``missing_information`` is the share of each variance that is owed to
        the blanks. On the odds scale of `ParametricSurvival`, ``odds_ratio`` (of having had the
        event by any time) replaces ``hazard_ratio``. On the normal scale there is no ratio, and
        the limits are those of ``coef``, a shift in the probit of that risk.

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
    )
    selects = survival_tags(found.model).selects and found.model.alpha_ > 0
    listed = list_contrasts(found.design, reference, found.coef != 0 if selects else None)
    contrasts = [_over_time(found, each) for each in listed]
    known = [found.is_known(each.members, each.weights).all() for each in contrasts]
    warn_of_unknown([each.name for each, ok in zip(contrasts, known, strict=True) if not ok])
    found.warn_if_no_errors()
    unused = [] if selects else _left_out(found)
    rows = [_row(found, each) for each in contrasts] + [[np.nan] * 5] * len(unused)
    *numbers, pvalue = np.reshape(rows, (-1, 5)).T
    table = ratio_table(Pooled(*numbers), level, found, pvalue=pvalue)
    table.index = pd.Index([each.name for each in contrasts] + unused, name="term")
    joint = [each for each, ok in zip(contrasts, known, strict=True) if ok and each.joint]
    if not found.why_no_errors:
        warn_of_untested([each.name for each in joint if np.isnan(table.loc[each.name, "pvalue"])])
    table.attrs["joint"] = {each.name: _shape(found, each, level) for each in joint}
    return table


def ratio_table(pooled: Pooled, level: float, found: Estimates, **more: Any) -> pd.DataFrame:
    """Tabulate log ratios, with the ratios and their limits; the normal scale has no ratio."""
    columns = {"coef": pooled.estimate, "standard_error": pooled.error}
    lower, upper = pooled.limits(level)
    if found.family.scale != "normal":
        with np.errstate(over="ignore"):
            ratio, lower, upper = np.exp([pooled.estimate, lower, upper])
        columns[f"{found.family.scale}_ratio"] = ratio
    table = pd.DataFrame(columns | {"lower": lower, "upper": upper} | more)
    if found.is_imputed:
        table["missing_information"] = pooled.missing_information
    table.attrs = {"level": level} | found.attrs
    return table


def _over_time(found: Estimates, contrast: Contrast) -> Contrast:
    """Make a row joint with its change over time, if it has one: no one ratio then holds."""
    which, changes = found.over_time(contrast.members)
    if not contrast.weights[:, which].any():
        return contrast
    weights = block_diag(contrast.weights, contrast.weights[:, which])
    return contrast._replace(
        members=np.append(contrast.members, changes), weights=weights, joint=True
    )


def _row(found: Estimates, contrast: Contrast) -> list[float]:
    """Return the fields of `Pooled`, and the p-value."""
    pooled = found.combine(contrast.members, contrast.weights)
    if not contrast.joint:
        return [field[0] for field in (*pooled, pooled.pvalue)]
    pvalue = found.wald(contrast.members, contrast.weights)[2]
    return [np.nan, np.nan, np.nan, pooled.missing_information.mean(), pvalue]


def _shape(found: Estimates, contrast: Contrast, level: float) -> str:
    """Say what a figure prints in place of a ratio: "non-linear" only if its test shows that."""
    bends = contrast.bends
    is_bent = bends is not None and found.wald(bends, np.eye(len(bends)))[2] < 1 - level
    return "non-linear" if is_bent else "no single ratio"


def _left_out(found: Estimates) -> list[str]:
    """Name the columns that `tabular_pipeline` kept from the model, and warn of them."""
    if unused := found.design.left_out:
        warn(
            f"No estimate exists for {unused}, which are left as NaN. Such a column is constant "
            "or empty, so the model never saw it. Drop it from X.",
            DataQualityWarning,
        )
    return unused
