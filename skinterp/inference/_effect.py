"""The hazard ratio along one column, against a reference value."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, check_times
from skinterp._utils._warnings import warn
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.inference._contrasts import describe_partners, ordered_levels
from skinterp.inference._estimates import Estimates, estimate, warn_of_unknown
from skinterp.inference._families import Parametric
from skinterp.inference._hazard_ratios import ratio_table
from skinterp.inference._pooling import Pooled
from skinterp.inference._shared import check_level
from skinterp.inference._term_design import Design

FEW_VALUES = 10
GRID = 60
_MOST_ROWS = 100_000


def effect(
    model: Any,
    X: Any,
    y: Any,
    column: str | int,
    *,
    values: Any = None,
    reference: Any = None,
    at: Mapping[Any, Any] | None = None,
    times: ArrayLike | None = None,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
    level: float = 0.95,
    n_imputations: int = 20,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Tabulate the hazard ratio of each value of a column against a reference value.

    It is the ratio between two patients who differ in nothing else, through all of the column's
    terms: its spline, its levels and its interactions.

    Parameters
    ----------
    model, X, y
        As for `hazard_ratios`.
    column : str or int
        The name of a column of `X`, or its position in an array.
    values : array-like of shape (n_values,), default=None
        In the column's own units or levels. By default each level, each of up to 10 distinct
        numbers, or else a grid over the middle 98% of the rows. A number outside the column's
        range warns, and one far outside it is refused.
    reference : number or level, default=None
        The value whose ratio is 1. By default the most frequent level, the lower of two
        numbers, or the median.
    at : dict, default=None
        ``{column: value}`` for the columns with which this one interacts. Any that is left out
        is held at its own default reference, and the table's heading says so.
    times : array-like of shape (n_times,), default=None
        When to read the ratio of a `time_varying` column, which needs them. Any other ratio is
        the same at all times.
    robust, groups, sample_weight, cause, level, n_imputations, random_state, n_jobs
        As for `hazard_ratios`.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``value``, or by ``value`` and ``time``, with the columns of `hazard_ratios`
        but ``pvalue``. Its ``attrs`` hold the ``column`` and the ``reference``.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import effect
    >>> X, y = load_gbsg2()
    >>> X = X[["horTh", "age", "pnodes"]]
    >>> model = tabular_pipeline(RidgeCox(alpha=0), splines=["age"]).fit(X, y)
    >>> effect(model, X, y, "age", values=[35, 45, 70], reference=55)["coef"].round(3).tolist()
    [0.232, -0.593, -0.189]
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
    j, held = read_columns(found.design, column, at)
    found.warn_if_no_errors()
    return tabulate_effect(found, j, values, reference, held, times, level, found.design.weight)


def read_columns(design: Design, column: Any, at: Any) -> tuple[int, dict[int, float]]:
    j, held = design.column(column).position, design.read(at, "at")
    if j in held:
        raise ValueError(f"at holds {column!r} itself, whose values go in values= and reference=.")
    for k in set(held) & set(design.partners(j)):
        _check_range(design, k, np.array([held[k]]), "at")
    return j, held


def tabulate_effect(
    found: Estimates,
    j: int,
    values: Any,
    reference: Any,
    held: dict[int, float],
    times: ArrayLike | None,
    level: float,
    weight: Floats,
) -> pd.DataFrame:
    design, column = found.design, found.design.columns[j]
    base = design.typical(j) if reference is None else design.code(column, reference, "reference")
    _check_range(design, j, np.array([base]), "reference")
    codes = read_values(design, j, values, weight, "values")
    if values is None and codes.min() < base < codes.max() and not column.levels:
        codes = np.union1d(codes, base)
    labels = [design.spell(j, code) for code in codes] if column.levels else codes
    index, members = pd.Index(labels, name="value"), design.involving[j]
    rows = held | {j: np.append(codes, base)}
    if times is not None:
        times = check_times(times)
        if len(codes) * len(times) > _MOST_ROWS:
            raise ValueError(
                f"values and times would make over {_MOST_ROWS:,} rows; ask for fewer."
            )
        index = pd.MultiIndex.from_product([index, times], names=["value", "time"])
    if len(found.over_time(members)[0]):
        pooled = _over_time(found, column.name, rows, times)
    else:
        terms = design.at(members, rows)
        weights = np.repeat(terms[:-1] - terms[-1], len(index) // len(codes), axis=0)
        pooled = found.combine(members, weights)
    table = ratio_table(pooled, level, found).set_axis(index)
    if np.isnan(pooled.estimate).any():
        unknown = index[np.isnan(pooled.estimate)].unique("value")[:10]
        warn_of_unknown([f"{column.name} = {label}" for label in unknown])
    where = describe_partners(design, j, held)
    if set(design.partners(j)) - set(held):
        table.columns.name = f"at {where}"
    spelt = design.spell(j, base) if column.levels else base
    table.attrs |= {"column": column.name, "reference": spelt, "at": where}
    return table


def _over_time(found: Estimates, name: str, rows: dict[int, Any], times: Any) -> Pooled:
    """Return the ratios of a time-varying column; the last of `rows` is its reference."""
    if times is None or not times.all():
        raise ValueError(
            f"The effect of {name!r} changes with time, so give positive times=[...] at which to "
            "read it."
        )
    family, features = found.family, found.design.at(np.arange(len(found.terms)), rows)
    assert isinstance(family, Parametric)
    fit = next(found.fits)
    if times.max() > (end := fit.outcome.time[fit.weight > 0].max()):
        warn(
            f"times holds {times.max():g}, and follow-up ends at {end:g}; the ratio there only "
            "continues the model's line in log time.",
            DataQualityWarning,
        )
    every = np.arange(len(fit.parameters))
    return found.by_delta_method(every, lambda theta: family.log_ratios(features, times, theta))


def read_values(design: Design, j: int, values: Any, weight: Floats, argument: str) -> Floats:
    """Code the values that were asked for, or choose some among the rows that have `weight`."""
    column = design.columns[j]
    if values is not None:
        listed = list(values) if pd.api.types.is_list_like(values) else [values]
        if not 0 < len(listed) <= _MOST_ROWS:
            raise ValueError(f"{argument} must hold 1 to {_MOST_ROWS:,} values; got {len(listed)}.")
        codes = np.array([design.code(column, value, argument) for value in listed])
        _check_range(design, j, codes, argument)
        return codes
    if column.levels:
        return np.array(ordered_levels(design, j), dtype=np.float64)
    counted = (weight > 0) & ~np.isnan(design.table[:, j])
    known, weight = (
        (design.table[counted, j], weight[counted]) if counted.any() else design.observed(j)
    )
    if len(distinct := np.unique(known)) <= FEW_VALUES:
        return distinct
    ends = np.quantile(known, [0.01, 0.99], weights=weight, method="inverted_cdf")
    low, high = ends if ends[0] < ends[1] else distinct[[0, -1]]
    return np.linspace(float(low), float(high), GRID)


def _check_range(design: Design, j: int, codes: Floats, argument: str) -> None:
    known = design.observed(j)[0]
    low, high = known.min(), known.max()
    beyond = np.maximum(low - codes, codes - high)
    if design.columns[j].levels or beyond.max() <= 0:
        return
    fact = (
        f"{argument} holds {codes[beyond.argmax()]:g} for {design.columns[j].name!r}, which runs "
        f"from {low:g} to {high:g} in X"
    )
    if beyond.max() > high - low:
        raise DataError(f"{fact}, so the data say nothing there. Give it in the column's own unit.")
    warn(f"{fact}; the ratio there only continues a straight line.", DataQualityWarning)
