"""Scores on the training rows, corrected by the bootstrap for how much they flatter a model.

With ``s(model, rows)`` a score, and ``*`` marking a resample and the model fitted to it::

    corrected = s(model, rows) - mean(s(model*, rows*) - s(model*, rows))

Source: the manual of R rms's ``predab.resample``.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import check_outcome, check_pairing
from skinterp._nesting import (
    check_gives_curves,
    children,
    descendants,
    innermost,
    is_frozen,
    predicted_cause,
    predicts,
    seeded_clone,
    unwrap,
)
from skinterp._utils._arguments import Floats, Ints, check_choice
from skinterp._utils._warnings import warn
from skinterp.exceptions import EvaluationWindowWarning
from skinterp.metrics import CENSORING, Evaluation, Prediction, plan_evaluation
from skinterp.model_selection._bootstrap import is_regression, refit_resamples
from skinterp.model_selection._copies import with_copies
from skinterp.model_selection._cross_fit import cross_fit
from skinterp.model_selection._inner_sample import inner_sample
from skinterp.model_selection._refit import fit_rows
from skinterp.model_selection._resamples import Resamples
from skinterp.model_selection._split import check_same_length, with_groups

_EVENTS_PER_COLUMN = 3
_OVER_TIME = {"concordance": "concordance", "ibs": "ibs", "auc": "mean_auc"}
_AT_HORIZON = (
    "brier",
    "ipa",
    "auc",
    "concordance_ipcw",
    "observed_over_expected",
    "calibration_slope",
    "hazard_slope",
)


def optimism(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    horizon: float | None = None,
    times: ArrayLike | None = None,
    cause: Any = None,
    n_resamples: int = 200,
    groups: Any = None,
    censoring: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> pd.DataFrame:
    """Estimate how much a model's scores on its own rows flatter it, by Harrell's bootstrap.

    The whole fit, with its preparation and any search, is repeated on each resample. That
    model is scored on its resample and on all rows, and the mean difference is the optimism.

    That holds for a regression with at least 3 events per column. Any other model, such as a
    forest, can memorise rows, and most of all rows are in each resample. Its corrected score is
    the mean of the scores on the rows that each resample left out, which errs a little low.

    Parameters
    ----------
    estimator : estimator
        Any model, Pipeline or search that gives survival curves. It is cloned.
    X : array-like of shape (n_samples, n_features)
        Features.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        The outcome. A ``group`` or ``subject`` is drawn whole; subjects have a concordance only.
    horizon : float, default=None
        Time of the scores at one time. By default the largest of `times` if they are given,
        else the median event time.
    times : array-like of shape (n_times,), default=None
        Times of ``ibs`` and ``mean_auc``. By default, 100 even steps from the 10th to the 90th
        percentile of the event times.
    cause : str or int, default=None
        With competing causes, the one to judge; None is the first, or a `FineGray` model's own.
    n_resamples : int, default=200
        Number of resamples, at most 100,000.
    groups : array-like of shape (n_samples,), default=None
        Labels, such as hospital, whose rows are drawn together and share an inner fold.
    censoring : {"auto", "marginal", "conditional"}, default="auto"
        The censoring weights, as in `compare`. For a model that can memorise rows, the risks
        on which they depend come from five further fits, in folds.
    n_jobs : int, default=None
        Fits run at once, on whichever joblib backend is active.
    random_state : int, RandomState instance or None, default=None
        Seed of the resamples, and of every part of `estimator` that has none.

    Returns
    -------
    pandas.DataFrame
        ``apparent``, ``optimism`` and ``corrected = apparent - optimism``, by ``metric``:
        Harrell's ``concordance``, ``ibs`` and ``mean_auc``, then at the horizon ``brier``,
        ``ipa``, ``auc``, ``concordance_ipcw``, ``observed_over_expected``,
        ``calibration_slope`` and ``hazard_slope``. Its ``attrs`` hold ``horizon``,
        ``n_resamples``, ``n_failed``, the resamples that could not be fitted, ``censoring``, and
        ``method``, which is ``"harrell"`` or ``"out_of_bag"``.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.model_selection import optimism
    >>> X, y = load_gbsg2()
    >>> table = optimism(tabular_pipeline(RidgeCox(0)), X, y, n_resamples=10, random_state=0)
    >>> table.loc["concordance", ["apparent", "corrected"]].round(2).tolist()
    [0.69, 0.67]
    """
    check_gives_curves(innermost(estimator))
    check_choice("censoring", censoring, CENSORING)
    if is_frozen(estimator):
        raise ValueError(
            "estimator holds a frozen model, which no resample can refit, so its optimism would "
            "seem to be 0. Pass the unfitted model, or judge it on other rows with validate."
        )
    outcome = check_outcome(y)
    check_same_length(X, outcome)
    check_pairing(X, y)
    outcome = with_copies(X, with_groups(outcome, groups))
    if (unit := outcome.units()) is not None and unit.max() == 0:
        raise ValueError("All rows are in one group, so every resample would be the same.")
    resamples = Resamples(X, outcome, None, n_resamples, random_state)
    estimator = seeded_clone(estimator, random_state)
    fitted = fit_rows(estimator, X, outcome, None)
    model, features = unwrap(fitted, X)
    if cause is None and outcome.causes:
        cause = predicted_cause(model, features)
    evaluation = plan_evaluation(outcome, times, horizon, cause=cause)
    prediction = evaluation.ask(model, features)
    memorises = _can_memorise(fitted, float(outcome.focus(cause).event.sum()))
    if censoring != "marginal" and prediction.horizon_risk is not None:
        risk, fold = prediction.horizon_risk, None
        if memorises:  # Its risks of its own rows would give away who was censored.
            risk, fold = _out_of_fold(evaluation, estimator, X, n_jobs)
        evaluation = evaluation.with_censoring(censoring, [risk], fold)
    apparent = _scores(evaluation, prediction)

    ask = partial(_out_of_bag, evaluation, apparent) if memorises else partial(_harrell, evaluation)
    gaps = pd.DataFrame(refit_resamples(estimator, X, resamples, ask, n_jobs))
    gaps = gaps.where(np.isfinite(gaps))
    if (missing := gaps.isna().sum()[np.isfinite(apparent)]).any():
        warn(
            f"Some scores were undefined in some of the {len(gaps)} resamples, and rest on the "
            f"others: {missing[missing > 0].to_dict()}. An earlier horizon may help.",
            EvaluationWindowWarning,
        )
    table = pd.DataFrame({"apparent": apparent, "optimism": gaps.mean()}).rename_axis("metric")
    table["corrected"] = table["apparent"] - table["optimism"]
    n_failed = n_resamples - len(gaps)
    table.attrs = {"horizon": evaluation.horizon, "n_resamples": n_resamples, "n_failed": n_failed}
    table.attrs["censoring"] = evaluation.censoring
    table.attrs["method"] = "out_of_bag" if memorises else "harrell"
    return table


def _can_memorise(fitted: Any, n_events: float) -> bool:
    parts = list(descendants(fitted, fitted=True))
    models = [p for p in parts if predicts(p) and not any(map(predicts, children(p, fitted=True)))]
    n_columns = max(vars(part).get("n_features_in_", 0) for part in parts)
    return not all(map(is_regression, models)) or n_events < _EVENTS_PER_COLUMN * n_columns


def _out_of_fold(
    evaluation: Evaluation, estimator: Any, X: Any, n_jobs: int | None
) -> tuple[Floats, Ints]:
    """Return each row's risk by the horizon and its fold; one that fails has equal risks."""
    rows, outcome, _, splits, source = inner_sample(5, X, evaluation.outcome, None)
    ask = partial(_held_out_risks, evaluation.take(source))
    (fits,) = cross_fit(
        [(estimator, rows)], outcome, None, splits, ask, n_jobs=n_jobs, keep_going=True
    )
    risk, fold = np.zeros(len(outcome)), np.zeros(len(outcome), dtype=np.intp)
    for label, (test, own) in enumerate(fits.answers, 1):
        risk[source[test]], fold[source[test]] = own, label
    return risk, fold


def _held_out_risks(evaluation: Evaluation, fitted: Any, X: Any, _: Ints, test: Ints) -> Any:
    return test, evaluation.ask(*unwrap(fitted, X)).take(test).horizon_risk


def _out_of_bag(
    evaluation: Evaluation, apparent: pd.Series, fitted: Any, X: Any, _: Ints, left_out: Ints
) -> pd.Series:
    """Return the apparent scores, less a model's on the rows that its resample left out."""
    prediction = evaluation.ask(*unwrap(fitted, X))
    return apparent - _scores(evaluation.take(left_out), prediction.take(left_out))


def _harrell(evaluation: Evaluation, fitted: Any, X: Any, drawn: Ints, _: Ints) -> pd.Series:
    """Return a model's scores on its resample, less those on all rows."""
    prediction = evaluation.ask(*unwrap(fitted, X))
    return _scores(evaluation.take(drawn), prediction.take(drawn)) - _scores(evaluation, prediction)


def _scores(evaluation: Evaluation, prediction: Prediction) -> pd.Series:
    found = evaluation.assess(prediction, influence=False).scores
    scores = {label: found[name] for name, label in _OVER_TIME.items() if name in found}
    if prediction.horizon_risk is not None:
        risk = prediction.horizon_risk
        scores |= evaluation.assess_horizon(risk, influence=False, names=_AT_HORIZON)
    return pd.Series({name: score.value for name, score in scores.items()})
