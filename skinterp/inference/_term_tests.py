"""Wald tests of whole columns, of their bends and of their interactions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._utils._arguments import Floats, Ints
from skinterp.inference._design import Design
from skinterp.inference._estimates import estimate, warn_of_unknown, warn_of_untested


def term_tests(
    model: Any,
    X: Any,
    y: Any,
    *,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
    n_imputations: int = 20,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Test each column as a whole, the non-linear part of each spline, and each interaction.

    Each is Wald's test that some coefficients are all 0, given the others. A column's tests take
    in its interactions, so they depend on no reference level and on no scale. With blanks, the
    completed tables are pooled by the rule D1.

    Parameters
    ----------
    model, X, y
        As for `hazard_ratios`. A penalised or searched fit is refused.
    robust, groups, sample_weight, cause, n_imputations, random_state, n_jobs
        As for `hazard_ratios`.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``term``, such as ``"age"``, ``"age: non-linear"`` and ``"rx x sex"``, with the
        columns ``statistic``, ``df`` and ``pvalue``. The statistic is on the scale of chi-square;
        with blanks or few clusters its p-value is from an F distribution.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import term_tests
    >>> X, y = load_gbsg2()
    >>> X = X[["horTh", "age", "pnodes"]]
    >>> model = tabular_pipeline(RidgeCox(alpha=0), splines=["age"]).fit(X, y)
    >>> term_tests(model, X, y).loc[["age", "age: non-linear"], "statistic"].round(2).tolist()
    [28.2, 27.11]
    """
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
    found.require_errors("the tests of its terms")
    names, members, weights = zip(*_hypotheses(found.design), strict=True)
    table = pd.DataFrame(
        map(found.wald, members, weights),
        pd.Index(names, name="term"),
        ["statistic", "df", "pvalue"],
    )
    warn_of_unknown(table.index[table["df"] == 0].tolist())
    warn_of_untested(table.index[(table["df"] > 0) & table["pvalue"].isna()].tolist())
    return table


def _hypotheses(design: Design) -> Iterator[tuple[str, Ints, Floats]]:
    for j, own in design.main.items():
        column, members = design.columns[j], design.involving[j]
        weights = np.eye(len(members))
        if len(own) == len(column.levels) > 1:  # Each level has an indicator, so only gaps count.
            weights = np.diff(design.at(members, {j: np.arange(len(own))}), axis=0)
        yield column.name, members, weights
        if len(bends := design.bends(members, j)):
            yield f"{column.name}: non-linear", bends, np.eye(len(bends))
    for (a, b), members in design.pairs.items():
        name = design.terms[members[0]].column
        yield name, members, np.eye(len(members))
        if len(bends := np.union1d(design.bends(members, a), design.bends(members, b))):
            yield f"{name}: non-linear", bends, np.eye(len(bends))
