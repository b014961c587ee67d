"""Whether a Cox model suits its rows: residuals, and the test of proportional hazards."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from skinterp._outcome._product_limit import cumulative_incidence, step_values
from skinterp._utils._arguments import Floats, are_counts, check_choice
from skinterp._utils._warnings import warn
from skinterp.inference._effects import Effect, known_effects, list_effects
from skinterp.inference._estimates import CoxFit, find_fit
from skinterp.inference._shared import chi_square
from skinterp.inference._terms import find_terms


def proportional_hazards_test(
    model: Any,
    X: Any,
    y: Any,
    *,
    robust: bool | None = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> pd.DataFrame:
    """Test whether the hazard ratios of a Cox model change over follow-up.

    This is Grambsch and Therneau's score test for adding the product of a column and
    ``1 - KM(t)``, where KM is the Kaplan-Meier curve of all rows: R's ``cox.zph``. Around
    `FineGray`, the incidence of its cause takes the place of ``1 - KM(t)``. Wherever
    `hazard_ratios` gives sandwich errors, the variance of the score is a sandwich too.

    Parameters
    ----------
    model : fitted estimator
        A ``RidgeCox(alpha=0)``, wrapped as for `hazard_ratios`. A penalised or searched fit is
        refused.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to. Other rows are refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Their times and events.
    robust, groups, sample_weight, cause
        As for `hazard_ratios`.

    Returns
    -------
    pandas.DataFrame
        A row per column of `X`, which tests its levels or splines together, then ``"global"``.
        It has the columns ``statistic``, ``df`` and ``pvalue``. A small p-value says that the
        ratio changes with time.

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
    fit = find_fit(model, X, y, sample_weight, cause, groups, robust)
    require_classical(fit)
    effects = list_effects(find_terms(fit), fit)
    return score_tests(fit, effects, known_effects(effects, fit.precision))


def residuals(
    model: Any,
    X: Any,
    y: Any,
    *,
    kind: str = "martingale",
    sample_weight: ArrayLike | None = None,
    cause: Any = None,
) -> pd.Series | pd.DataFrame:
    """Return the residuals of a Cox model, which are not multiplied by the weights.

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
    [0.729, -0.271, -0.457, 0.667, -0.333, -0.333]
    """
    check_choice("kind", kind, ("martingale", "schoenfeld"))
    fit = find_fit(model, X, y, sample_weight, cause)
    counted, event = np.where(fit.weight > 0, 1.0, np.nan), fit.outcome.event
    if kind == "martingale":
        labels = X.index if isinstance(X, pd.DataFrame) else None
        return pd.Series(fit.derivatives.martingale * counted, index=labels, name=kind)
    terms = find_terms(fit)
    values = fit.derivatives.schoenfeld * [term.scale for term in terms] * counted[event, None]
    names, splines = [], dict.fromkeys((term.column for term in terms), 0)
    for term in terms:
        splines[term.column] += term.kind == "spline"
        against = f" vs {term.reference}" if term.reference else ""
        suffix = {"level": f": {term.level}{against}", "spline": f": spline {splines[term.column]}"}
        names.append(term.column + suffix.get(term.kind, ""))
    order = np.argsort([term.position for term in terms], kind="stable")
    times = pd.Index(fit.outcome.time[event], name="time")
    return pd.DataFrame(values, times, pd.Index(names, name="term")).iloc[:, order]


def require_classical(fit: CoxFit) -> None:
    """Refuse a fit for which the test has no known distribution."""
    if why := fit.why_not_classical:
        raise ValueError(
            f"The model {why}, so the test of proportional hazards would be wrong. Fit "
            "RidgeCox(alpha=0) to columns chosen beforehand."
        )


def _share_of_events(fit: CoxFit, times: Floats) -> Floats:
    """Read the scale of time on which a drift is sought; it ignores sampling weights and strata."""
    count = fit.weight if are_counts(fit.weight) else (fit.weight > 0).astype(float)
    own, incidence = cumulative_incidence(fit.outcome, count)
    return step_values(own, incidence, times, before=True, start=0.0)


def score_tests(fit: CoxFit, effects: list[Effect], known: list[bool]) -> pd.DataFrame:
    """Test the drift of each column's coefficients, and of all."""
    derivatives, precision = fit.derivatives, fit.precision
    drift = _share_of_events(fit, derivatives.times)
    # The test is the same on any linear scale of time, and this one keeps the most digits.
    at_events = drift[derivatives.times > 0]
    if len(at_events) and np.ptp(at_events) > 0:
        drift = (drift - at_events.mean()) / np.ptp(at_events)
    cross = derivatives.information(drift)
    spread, regression = precision.spread, precision.inverse @ cross
    if precision.sampling.robust:
        scores = derivatives.score_residuals_times(drift) - derivatives.score_residuals @ regression

        def test(block: Any) -> tuple[float, int, float]:
            return precision.sampling.score_test(scores[:, block] / spread[block], fit.weight)
    else:
        score = (derivatives.score(drift) - cross @ precision.newton_step) / spread
        variance = derivatives.information(drift**2) - cross @ regression
        variance /= np.outer(spread, spread)

        def test(block: Any) -> tuple[float, int, float]:
            statistic, df = chi_square(score[block], variance[block][:, block], precision.floor)
            return statistic, df, chdtrc(df, statistic)

    unknown = {effect.column for effect, ok in zip(effects, known, strict=True) if not ok}
    blocks = {each.column: each.features for each in effects}
    rows = [(np.nan, 0, np.nan) if name in unknown else test(blocks[name]) for name in blocks]
    table = pd.DataFrame(
        [*rows, test(slice(None))],
        index=pd.Index([*blocks, "global"], name="term"),
        columns=["statistic", "df", "pvalue"],
    )
    if untested := table.index[(table["df"] > 0) & table["pvalue"].isna()].tolist():
        warn(f"{untested} have as many terms as there are clusters, so their tests are NaN.")
    return table
