"""Whether a Cox model suits its rows: residuals, and the test of proportional hazards.

Let a coefficient drift as ``b + theta * g(t)``, with ``g = 1 - KM``. The test is the score test of
``theta = 0``, ``U' V^-1 U``. ``U`` sums the Schoenfeld residuals times ``g``, and ``V`` is the
information about ``theta`` that remains once ``b`` is estimated.

Source: the manual of R survival's ``cox.zph``, after Grambsch and Therneau (1994).
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri

from skinterp._outcome._product_limit import cumulative_incidence, step_values
from skinterp._utils._arguments import Floats, Ints, are_counts, check_choice, count_rows
from skinterp._utils._frames import row_labels
from skinterp.inference._contrasts import list_contrasts
from skinterp.inference._estimates import Estimates, estimate, warn_of_unknown, warn_of_untested
from skinterp.inference._pooling import pool_chi_squares
from skinterp.inference._shared import chi_square
from skinterp.inference._table_fit import Fit
from skinterp.preprocessing import Term


def proportional_hazards_test(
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
    """Test whether the hazard ratios of a Cox model change over follow-up.

    This is Grambsch and Therneau's score test for adding the product of a column and
    ``1 - KM(t)``, where KM is the Kaplan-Meier curve of all rows: R's ``cox.zph``. Around
    `FineGray`, the incidence of its cause takes the place of ``1 - KM(t)``. Wherever
    `hazard_ratios` gives sandwich errors, the variance of the score is a sandwich too.
    With blanks, the tests of the completed tables are pooled by the rule D2.

    Parameters
    ----------
    model : fitted estimator
        A ``RidgeCox(alpha=0)``, wrapped as for `hazard_ratios`. A penalised or searched fit is
        refused.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to. Other rows are refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Their times and events.
    robust, groups, sample_weight, cause, n_imputations, random_state, n_jobs
        As for `hazard_ratios`.

    Returns
    -------
    pandas.DataFrame
        A row per column of `X`, which tests its levels or splines together, one per
        interaction, then ``"global"``. It has the columns ``statistic``, ``df`` and ``pvalue``. A
        small p-value says that the ratio changes with time.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import proportional_hazards_test
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(alpha=0)).fit(X, y)
    >>> proportional_hazards_test(model, X, y)["df"].tolist()
    [1, 1, 1, 1, 1, 1, 2, 1, 9]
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
        cox_only=True,
    )
    return drift_tests(found)


def residuals(
    model: Any,
    X: Any,
    y: Any,
    *,
    kind: str = "martingale",
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
    n_imputations: int = 20,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.Series | pd.DataFrame:
    """Return the residuals of a Cox model, which are not multiplied by the weights.

    With blanks, those of an unpenalised model are averaged over the completed tables.

    Parameters
    ----------
    model : fitted estimator
        A `RidgeCox` with any penalty, wrapped as for `hazard_ratios`.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to. Other rows are refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Their times and events.
    kind : {"martingale", "schoenfeld"}, default="martingale"
        A martingale residual is a row's event (0 or 1) less the number that the model expects
        of it. A Schoenfeld residual is a value of a row that has the event, less the mean that
        the model expects among those at risk.
    sample_weight : array-like of shape (n_samples,), default=None
        The weights that it was fitted with. The residuals of a row without weight are NaN.
    cause : str or int, default=None
        With `CauseSpecific`, the cause whose model is read; by default the first.
    n_imputations, random_state, n_jobs
        As for `hazard_ratios`.

    Returns
    -------
    pandas.Series of shape (n_samples,) or pandas.DataFrame of shape (n_events, n_terms)
        Martingale residuals have the row labels of `X`. Schoenfeld residuals are in the units
        of your columns and in the order of the rows, and are indexed by the ``time`` of the event.

    Examples
    --------
    >>> from skinterp import RidgeCox, make_target
    >>> from skinterp.inference import residuals
    >>> X = [[1], [1], [1], [0], [0], [0]]
    >>> y = make_target([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1])
    >>> residuals(RidgeCox(alpha=0).fit(X, y), X, y).round(3).tolist()
    [0.719, -0.281, -0.438, 0.731, -0.366, -0.366]
    """
    check_choice("kind", kind, ("martingale", "schoenfeld"))
    found = estimate(
        model,
        X,
        y,
        sample_weight=sample_weight,
        cause=cause,
        n_imputations=n_imputations,
        random_state=random_state,
        n_jobs=n_jobs,
        cox_only=True,
        named=kind == "schoenfeld",
    )
    fit = next(found.fits)
    if kind == "martingale":
        values = np.mean([each.derivatives.martingale for each in found.fits], axis=0)
        column = _by_row(values[:, None], fit, slice(None))[0].reindex(range(count_rows(X)))
        return pd.Series(column.to_numpy(), index=row_labels(X), name=kind)
    total = sum(each.derivatives.schoenfeld / found.n_tables for each in found.fits)
    table = _by_row(total * [_unit(term) for term in found.terms], fit, fit.outcome.event)
    table.index = pd.Index(fit.outcome.time[np.searchsorted(fit.rows, table.index)], name="time")
    table.columns = pd.Index([_name(term) for term in found.terms], name="term")
    order = np.lexsort(np.transpose([(t.position, t.kind == "product") for t in found.terms]))
    return table.iloc[:, order]


def _by_row(values: Any, fit: Fit, rows: Any) -> pd.DataFrame:
    """Average over the copies of each of the user's rows; NaN for one without weight."""
    counted = np.where(fit.weight[rows] > 0, 1.0, np.nan)
    return pd.DataFrame(values * counted[:, None]).groupby(fit.rows[rows]).mean()


def _unit(term: Term) -> float:
    return term.scale * float(np.prod([factor.scale for factor in term.factors]))


def _name(term: Term) -> str:
    against = f" vs {term.reference}" if term.reference else ""
    suffix = {
        "level": f": {term.level}{against}",
        "spline": f": spline {term.level}",
        "blank": ": (missing)",
    }
    return " x ".join(map(_name, term.factors)) or term.column + suffix.get(term.kind, "")


def drift_tests(found: Estimates) -> pd.DataFrame:
    """Test the drift of each column's coefficients, of each interaction's, and of all."""
    found.require_errors("the test of proportional hazards")
    design = found.design
    unknown = [c for c in list_contrasts(design) if not found.is_known(c.members, c.weights).all()]
    warn_of_unknown([each.name for each in unknown])
    blocks = {
        design.terms[own[0]].column: own for own in [*design.main.values(), *design.pairs.values()]
    }
    members = [*blocks.values(), np.arange(len(design.terms))]
    tests = np.array([_score_tests(fit, members) for fit in found.fits])
    rows = tests[0]
    if found.is_imputed:
        df = np.median(tests[..., 1], axis=0).round()
        # Among few clusters a statistic is no chi-square, but its p-value stands for one.
        few = next(found.fits).sampling.shares is not None
        statistics = chdtri(df, tests[..., 2].clip(1e-300)) if few else tests[..., 0]
        pooled = np.array(
            [pool_chi_squares(s, max(k, 1)) for s, k in zip(statistics.T, df, strict=True)]
        )
        rows = np.column_stack([pooled[:, 0], df, pooled[:, 1]])
    rows[:-1][np.isin(list(blocks), [each.column for each in unknown])] = np.nan, 0, np.nan
    index = pd.Index([*blocks, "global"], name="term")
    table = pd.DataFrame(rows, index, ["statistic", "df", "pvalue"]).astype({"df": int})
    warn_of_untested(table.index[(table["df"] > 0) & table["pvalue"].isna()].tolist())
    return table


def _share_of_events(fit: Fit, times: Floats) -> Floats:
    """Read the scale of time on which a drift is sought; it ignores sampling weights and strata."""
    count = fit.weight if are_counts(fit.weight) else (fit.weight > 0).astype(float)
    own, incidence = cumulative_incidence(fit.outcome, count)
    return step_values(own, incidence, times, before=True, start=0.0)


def _score_tests(fit: Fit, blocks: list[Ints]) -> list[tuple[float, int, float]]:
    derivatives, precision = fit.derivatives, fit.precision
    drift = _share_of_events(fit, derivatives.times)
    # The test is the same on any linear scale of time, and this one keeps the most digits.
    at_events = drift[derivatives.times > 0]
    if len(at_events) and np.ptp(at_events) > 0:
        drift = (drift - at_events.mean()) / np.ptp(at_events)
    cross = derivatives.information(drift)
    spread, regression = precision.spread, precision.inverse @ cross
    if fit.sampling.robust:
        scores = derivatives.score_residuals_times(drift) - derivatives.score_residuals @ regression
        return [fit.sampling.score_test(scores[:, own] / spread[own], fit.weight) for own in blocks]
    score = (derivatives.score(drift) - cross @ precision.newton_step) / spread
    variance = (derivatives.information(drift**2) - cross @ regression) / np.outer(spread, spread)
    tests = [chi_square(score[own], variance[np.ix_(own, own)], precision.floor) for own in blocks]
    return [(statistic, df, chdtrc(df, statistic)) for statistic, df in tests]
