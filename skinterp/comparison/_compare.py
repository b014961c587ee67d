"""One call that cross-validates several models and sets them side by side."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._data._checks import check_dense_size, check_seed
from skinterp._data._outcome import Outcome
from skinterp._data._reading import check_outcome
from skinterp._wrappers import seeded_clone
from skinterp.comparison._baselines import KAPLAN_MEIER, RIDGE_COX, cox_baselines, free_name
from skinterp.comparison._folds import Design, ModelResult, Raised, cross_fit
from skinterp.comparison._leakage import find_leaks
from skinterp.comparison._result import Comparison
from skinterp.comparison._study import describe_study
from skinterp.exceptions import LeakageWarning, ModelFailedWarning
from skinterp.metrics._concordance import leads_a_pair
from skinterp.metrics._influence import Evaluation, plan_evaluation
from skinterp.metrics._intervals import Estimate, contrast_table, interval_table
from skinterp.model_selection._refit import NOT_REFITTED, is_frozen
from skinterp.model_selection._split import make_folds, read_groups
from skinterp.nonparametric import KaplanMeier


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    times: ArrayLike | None = None,
    horizon: float | None = None,
    cv: Any = 5,
    groups: Any = None,
    baselines: bool = True,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = True,
) -> Comparison:
    """Cross-validate several models on shared folds, with intervals and paired differences.

    Every subject is predicted by models that were fitted without them. The Brier score is
    taken over all subjects. The AUC, the concordance and the calibration slope set subjects
    only against others of their fold, as pooling them would count against weak models.

    The 95% intervals are for the performance, on new subjects from the same population, of
    the models fitted in the folds. They cover the sampling of subjects (or groups), the
    estimate of censoring and the overlap between folds; they do not cover a change of
    population, or picking the best of many models.

    Parameters
    ----------
    estimators : dict of str to estimator
        Models, Pipelines or searches that give survival curves, scikit-survival's too.
        They are cloned, and get `X` as it is: wrap them in :func:`tabular_pipeline` if it
        holds text or missing values.
    X : array-like of shape (n_samples, n_features)
        Features. A column that seems to give away the outcome raises a ``LeakageWarning``.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events.
    times : array-like of shape (n_times,), default=None
        Times of the Brier score and the AUC. By default, 100 even steps from the 10th to
        the 90th percentile of the event times.
    horizon : float, default=None
        Time of the calibration and the decision curve. By default the largest of `times`
        if they are given, else the median event time.
    cv : int, splitter or iterable of splits, default=5
        It must test each row once. A number stands for a shuffled ``SurvivalKFold``.
    groups : array-like of shape (n_samples,), default=None
        Labels, such as patient or hospital, whose rows share a fold, also in a model's own
        ``cv``, and count as one independent unit in the intervals.
    baselines : bool, default=True
        Add "Spline Cox", "Ridge Cox" and "Kaplan-Meier".
    n_jobs : int, default=None
        Fits run at once, on whichever joblib backend is active.
    random_state : int, RandomState instance or None, default=None
        Seed of the folds, and of every model that has none of its own.
    verbose : bool, default=True
        Show a progress bar.

    Returns
    -------
    Comparison
        Scores, intervals, contrasts and predictions; print it, plot it or save it as a page.
        A model that fails in any fold is listed in ``failures`` and raises a
        ``ModelFailedWarning``; the others are kept.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, compare, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> models = {"Stiff Cox": tabular_pipeline(RidgeCox(alpha=1000))}
    >>> result = compare(models, X, y, horizon=1825, random_state=0, verbose=False)
    >>> result.scores.index.tolist()
    ['Stiff Cox', 'Spline Cox', 'Ridge Cox', 'Kaplan-Meier']
    >>> result.scores.loc["Kaplan-Meier", ["ipa", "auc", "concordance"]].round(6).tolist()
    [0.0, 0.5, 0.5]
    """
    rng = check_seed(random_state)
    seed = random_state if isinstance(random_state, int | np.integer) else rng.randint(2**31 - 1)
    models = _check_estimators(estimators, baselines, seed)
    outcome = check_outcome(y)
    design = _plan(plan_evaluation(outcome, times, horizon), X, cv, groups, seed)
    leaks = find_leaks(X, outcome)
    frozen = [f"Model '{name}'" for name, model in models.items() if is_frozen(model)]
    leaks |= {label: f"{label} {NOT_REFITTED}" for label in frozen}
    for message in leaks.values():
        warnings.warn(message, LeakageWarning, stacklevel=2)

    # Kaplan-Meier is always fitted, as the IPA is measured against it. It reads no column.
    jobs = [(model, X) for model in models.values()]
    jobs.append((KaplanMeier(), np.zeros((len(outcome), 1))))
    (*finished, null), raised = cross_fit(jobs, design, n_jobs, verbose)
    fit_warnings = _warn_once(dict(zip(models, raised[:-1], strict=True)))
    if isinstance(null, str):
        raise ValueError(f"Even Kaplan-Meier failed on these folds: {null}")
    named = dict(zip(models, finished, strict=True))
    null_name = free_name(KAPLAN_MEIER, models) if baselines else None
    if null_name is not None:
        named[null_name], models[null_name] = null, KaplanMeier()
    results, failures = _sort_out(named)

    ridge = free_name(RIDGE_COX, dict(estimators))
    return _assemble(
        results,
        null,
        design,
        failures=failures,
        leaks=leaks,
        fit_warnings=fit_warnings,
        reference=ridge if baselines and ridge in results else list(results)[-1],
        null_name=null_name,
        study=describe_study(design, X, models, grouped=groups is not None, seed=seed),
    )


def _check_estimators(estimators: Any, baselines: bool, seed: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping) or not all(isinstance(key, str) for key in estimators):
        raise ValueError(
            'estimators must be a dict from names to models, such as {"Cox": RidgeCox()}; '
            f"got {estimators!r}."
        )
    if not estimators and not baselines:
        raise ValueError("estimators is empty and baselines=False, so there is nothing to compare.")
    models = dict(estimators)
    if baselines:
        models |= {free_name(name, models): model for name, model in cox_baselines().items()}
    return {name: _seeded(model, seed) for name, model in models.items()}


def _seeded(model: Any, seed: Any) -> Any:
    try:
        return seeded_clone(model, seed)
    except (TypeError, RuntimeError):
        # What cannot be cloned fails again in the folds, and is reported by name there.
        return model


def _plan(evaluation: Evaluation, X: Any, cv: Any, groups: Any, seed: Any) -> Design:
    outcome = evaluation.outcome
    check_dense_size(len(outcome), len(evaluation.times))
    splits, fold = make_folds(cv, X, outcome, groups, shuffle=True, random_state=seed)
    if not all(outcome.event[train].any() for train, _ in splits):
        raise ValueError(
            "One fold holds every event in y, which leaves none to train on. More events, or "
            "events in more groups, are needed."
        )
    if not any(_has_pair(outcome[test]) for _, test in splits):
        raise ValueError(
            "No fold of cv holds an event and a subject followed for longer, so nothing can be "
            "ranked. Use fewer, larger folds."
        )
    return Design(evaluation, splits, fold, read_groups(groups, len(outcome)))


def _has_pair(outcome: Outcome) -> bool:
    return bool(leads_a_pair(outcome, np.ones(len(outcome))).any())


def _warn_once(raised: dict[str, list[Raised]]) -> list[str]:
    """Raise each distinct warning of the folds, naming the models that it came from."""
    messages = []
    for category, text in dict.fromkeys(one for heard in raised.values() for one in heard):
        names = ", ".join(f"'{name}'" for name in raised if (category, text) in raised[name])
        messages.append(f"{text} (from {names})")
        warnings.warn(messages[-1], category, stacklevel=3)
    return messages


def _sort_out(named: dict[str, Any]) -> tuple[dict[str, ModelResult], dict[str, str]]:
    failures = {name: error for name, error in named.items() if isinstance(error, str)}
    messages = [f"Model '{name}' failed: {error}" for name, error in failures.items()]
    if len(failures) == len(named):
        raise ValueError("\n".join(["Every model failed.", *messages]))
    for message in messages:
        warnings.warn(message, ModelFailedWarning, stacklevel=3)
    return {name: result for name, result in named.items() if name not in failures}, failures


def _assemble(
    results: dict[str, ModelResult], null: ModelResult, design: Design, **records: Any
) -> Comparison:
    estimates: dict[str, dict[str, Estimate]] = {}
    for name, result in results.items():
        ibs = result.estimates["ibs"]
        estimates[name] = {"ibs": ibs, "ipa": ibs.skill(null.estimates["ibs"])} | result.estimates
    values = {name: {key: s.value for key, s in row.items()} for name, row in estimates.items()}
    index = pd.Index(design.evaluation.times, name="time")
    return Comparison(
        scores=pd.DataFrame.from_dict(values, orient="index").rename_axis("model"),
        intervals=interval_table(estimates),
        contrasts=contrast_table(estimates),
        brier=pd.DataFrame({name: r.assessment.brier for name, r in results.items()}, index),
        auc=pd.DataFrame({name: r.assessment.auc for name, r in results.items()}, index),
        predictions={name: r.prediction.survival for name, r in results.items()},
        horizon_risks=pd.DataFrame(
            {name: r.prediction.horizon_risk for name, r in results.items()}
        ),
        times=design.evaluation.times,
        horizon=design.evaluation.horizon,
        folds=design.fold,
        y=design.evaluation.outcome.to_array(),
        **records,
    )
