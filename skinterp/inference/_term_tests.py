"""Wald tests of whole columns, of their bends and of their interactions.

The statistic of ``L b = 0`` is ``(L b)' (L V L')^-1 (L b)``, for coefficients ``b`` of covariance
``V``. Source of the choice of hypotheses: the manual of R rms's ``anova.rms``.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from skinterp._utils._arguments import Floats, Ints
from skinterp.inference._estimates import Estimates, estimate, warn_of_unknown, warn_of_untested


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
    in its interactions, so they depend on no reference level and on no scale. A time-varying
    column also has a test of its change, such as ``"rx: time-varying"``. With blanks, the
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
    names, members, weights = zip(*_hypotheses(found), strict=True)
    table = pd.DataFrame(
        map(found.wald, members, weights),
        pd.Index(names, name="term"),
        ["statistic", "df", "pvalue"],
    )
    warn_of_unknown(table.index[table["df"] == 0].tolist())
    warn_of_untested(table.index[(table["df"] > 0) & table["pvalue"].isna()].tolist())
    return table


def _hypotheses(found: Estimates) -> Iterator[tuple[str, Ints, Floats]]:
    design = found.design
    blocks = [((j,), design.involving[j]) for j in design.main] + list(design.pairs.items())
    for columns, members in blocks:
        name = " x ".join(design.columns[j].name for j in columns)
        weights, n_levels = np.eye(len(members)), len(design.columns[columns[0]].levels)
        if len(columns) == 1 and len(design.main[columns[0]]) == n_levels > 1:
            # Each level has an indicator, so only their gaps count.
            weights = np.diff(design.at(members, {columns[0]: np.arange(n_levels)}), axis=0)
        which, changes = found.over_time(members)
        of_changes = weights[:, which][weights[:, which].any(axis=1)]
        yield name, np.append(members, changes), block_diag(weights, of_changes)
        if len(bends := np.unique(np.hstack([design.bends(members, j) for j in columns]))):
            bends = np.append(bends, found.over_time(bends)[1])
            yield f"{name}: non-linear", bends, np.eye(len(bends))
        if len(changes):
            yield f"{name}: time-varying", changes, of_changes
