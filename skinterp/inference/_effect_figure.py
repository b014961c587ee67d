"""The figure of an effect, in all patients or by subgroup."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats
from skinterp.inference._contrasts import describe_partners
from skinterp.inference._effect import FEW_VALUES, GRID, read_columns, read_values, tabulate_effect
from skinterp.inference._estimates import estimate
from skinterp.inference._shared import check_level
from skinterp.inference._term_design import Design
from skinterp.plot import EffectDisplay


def plot_effect(
    model: Any,
    X: Any,
    y: Any,
    column: str | int,
    *,
    by: Any = None,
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
    ax: Any = None,
    **kwargs: Any,
) -> EffectDisplay:
    """Draw the hazard ratio along a column, with its limits and the spread of the data.

    Parameters
    ----------
    model, X, y, column
        As for `effect`.
    by : str, int or dict, default=None
        A column with which `column` interacts. The effect is drawn at each of its levels, at each
        of up to 4 distinct numbers or else at its quartiles; ``{by: values}`` chooses them.
    values, reference, at, times
        As for `effect`. By default a time-varying column is drawn over the middle 98% of the
        event times, or at their quartiles if it has many values.
    robust, groups, sample_weight, cause, level, n_imputations, random_state, n_jobs
        As for `hazard_ratios`.
    ax : matplotlib.axes.Axes, default=None
        None makes a new figure.
    **kwargs
        Passed to :meth:`skinterp.plot.EffectDisplay.plot`.

    Returns
    -------
    EffectDisplay

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import plot_effect
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(alpha=0), interactions=[("horTh", "age")]).fit(X, y)
    >>> display = plot_effect(model, X, y, "age", by="horTh", ax=Figure().subplots())
    >>> display.table.index.unique("group").tolist()
    ['horTh = no', 'horTh = yes']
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
    design = found.design
    j, held = read_columns(design, column, at)
    found.warn_if_no_errors()
    if times is None and len(found.over_time(design.involving[j])[0]):
        fit, n_values = (
            next(found.fits),
            len(read_values(design, j, values, design.weight, "values")),
        )
        events = fit.outcome.time[fit.outcome.event & (fit.weight > 0) & (fit.outcome.time > 0)]
        times = np.quantile(events, [0.25, 0.5, 0.75])
        if n_values <= FEW_VALUES:
            times = np.linspace(np.quantile(events, 0.01), np.quantile(events, 0.99), GRID)
    subgroups = {None: ({}, design.weight)} if by is None else _subgroups(design, j, by, held)
    tables, spreads = {}, {}
    for name, (own, weight) in subgroups.items():
        tables[name] = tabulate_effect(
            found, j, values, reference, held | own, times, level, weight
        )
        spreads[name] = pd.Series(weight).groupby(design.table[:, j]).sum().rename_axis("value")
        if levels := design.columns[j].levels:
            spreads[name] = spreads[name].rename(lambda code: levels[int(code)])
    if by is None:
        return EffectDisplay(tables[None], spread=spreads[None]).plot(ax, **kwargs)
    table, spread = (pd.concat(each, names=["group"]) for each in (tables, spreads))
    own = next(iter(subgroups.values()))[0]
    others = describe_partners(design, j, held, but=own)
    table.attrs = next(iter(tables.values())).attrs | {"at": others}
    if all(weight is design.weight for _, weight in subgroups.values()):
        spread = next(iter(spreads.values()))
    return EffectDisplay(table, spread=spread).plot(ax, **kwargs)


def _subgroups(
    design: Design, j: int, by: Any, held: dict[int, float]
) -> dict[Any, tuple[dict[int, float], Floats]]:
    """Return, by its name, each subgroup's value of `by`, and the weights of its rows."""
    if isinstance(by, Mapping) and len(by) == 1:
        by, asked = next(iter(by.items()))
    elif isinstance(by, str | int | np.integer):
        asked = None
    else:
        raise ValueError(
            f"by must name a column, or be {{column: values}}; got a {type(by).__name__}."
        )
    other, name = design.column(by, "by"), design.columns[j].name
    k = other.position
    if k not in design.partners(j):
        raise ValueError(
            f"The model gives {name!r} the same effect at every {other.name!r}, so subgroups would "
            f"show nothing. Fit tabular_pipeline(..., interactions=[({name!r}, {other.name!r})])."
        )
    if k in held:
        raise ValueError(f"{other.name!r} is in both by and at; leave it out of one.")
    known, weight = design.observed(k)
    is_discrete = bool(other.levels) or len(np.unique(known)) <= 4
    if asked is None and not is_discrete:
        codes = np.unique(
            np.quantile(known, [0.25, 0.5, 0.75], weights=weight, method="inverted_cdf")
        )
    else:
        codes = read_values(design, k, asked, design.weight, "by")
    return {
        f"{other.name} = {design.spell(k, code)}": (
            {k: code},
            design.weight * (design.table[:, k] == code)
            if is_discrete and code in known
            else design.weight,
        )
        for code in codes
    }
