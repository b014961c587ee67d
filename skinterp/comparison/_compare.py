"""One call that cross-validates several models and sets them side by side."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skinterp._checks import refuse_counts, taken_as_is
from skinterp._nesting import (
    refuse_frozen_on_training_rows,
    seeded_clone,
    strata_of,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints, check_choice, check_dense_size, check_seed
from skinterp._utils._warnings import recording, warn
from skinterp.comparison._baselines import cox_baselines, free_name, null_baseline
from skinterp.comparison._blank_cells import tabulate_blanks
from skinterp.comparison._folds import (
    FoldPlan,
    OutOfFold,
    gather,
    plan_folds,
    question,
    score_folds,
)
from skinterp.comparison._preparation import (
    check_columns,
    check_time_unit,
    choose_cause,
    note_warnings,
    read_cohort,
    warn_if_horizon_is_early,
)
from skinterp.comparison._result import Comparison
from skinterp.comparison._scored import tabulate
from skinterp.comparison._study import describe_model, describe_study
from skinterp.exceptions import DataError, ModelFailedWarning
from skinterp.metrics import CENSORING, Evaluation, comparable_cases, plan_evaluation
from skinterp.model_selection import Fits, Split, cross_fit, make_folds, sort_keys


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
    cause: Any = None,
    sample_weight: ArrayLike | None = None,
    censoring: str = "auto",
    as_is: Collection[str] = (),
    return_estimators: bool = False,
) -> Comparison:
    """Cross-validate several models on shared folds, with intervals and paired differences.

    Every subject is predicted by models that were fitted without them. The Brier score is
    taken over all subjects. The AUC, the concordance and the calibration slope set subjects
    only against others of their fold, as pooling them would count against weak models.

    The 95% intervals are for the performance, on new subjects from the same population, of
    the models fitted in the folds. They cover the sampling of subjects (or groups), the
    estimate of censoring and the overlap between folds; they do not cover a change of
    population, or picking the best of many models.

    If `y` has entry times, the models are fitted on its clock, and judged on the time since
    entry: `times` and `horizon` count from it.

    Parameters
    ----------
    estimators : dict of str to estimator
        Models, Pipelines or searches that give survival curves, scikit-survival's too.
        They are cloned, and get `X` as it is: wrap them in :func:`tabular_pipeline` if it
        holds text or missing values. A frozen model that was fitted on these rows is refused.
    X : array-like of shape (n_samples, n_features)
        Features. A column that gives away the outcome is refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events, a row per subject.
    times : array-like of shape (n_times,), default=None
        Times of the Brier score and the AUC. By default, 100 even steps from the 10th to
        the 90th percentile of the event times.
    horizon : float, default=None
        Time of ``at_horizon``, the calibration and the decision curve. By default the largest
        of `times` if they are given, else the median event time.
    cv : int, splitter or iterable of splits, default=5
        A number stands for a shuffled ``SurvivalKFold``. No row may be tested twice. With a
        single holdout split or ``TimeSeriesSplit``, only the tested rows are scored.
    groups : array-like of shape (n_samples,), default=None
        Labels, such as patient or hospital, whose rows share a fold, also in a model's own
        ``cv``, and count as one independent unit in the intervals. None takes those of `y`.
    baselines : bool, default=True
        Add "Spline Cox", "Ridge Cox" and "Kaplan-Meier"; with causes, "Cause-specific spline
        Cox", "Cause-specific Cox" and "Aalen-Johansen". Sparse `X` gets no splines.
    n_jobs : int, default=None
        Fits run at once, on whichever joblib backend is active.
    random_state : int, RandomState instance or None, default=None
        Seed of the folds, and of every model that has none of its own.
    verbose : bool, default=True
        Show a progress bar.
    cause : str or int, default=None
        With competing causes, the one whose risk is judged. By default the first, or the one
        that the Fine-Gray models know.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights, for every fit and every score. Each row is one sampled patient, with one
        fold. So a table of counts (whole numbers, on rows that repeat their features) is
        refused: repeat its rows.
    censoring : {"auto", "marginal", "conditional"}, default="auto"
        The censoring weights. "marginal" takes one censoring curve for all subjects, and
        "conditional" one for each stratum of the models' risks, shared by all models. "auto" is
        conditional if censoring clearly depends on those risks (p < 0.01).
    as_is : list of str, default=()
        Columns that seem to give away the outcome, but were known when follow-up began.
    return_estimators : bool, default=False
        Keep each fold's fitted models in ``estimators``, as to see how stable a selection is.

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
    _check_estimators(estimators, baselines)
    check_choice("censoring", censoring, CENSORING)
    with recording() as raised:
        outcome, weight, as_given = read_cohort("compare", X, y, groups, sample_weight)
        if weight is not None:
            refuse_counts(sort_keys(X), outcome, weight, "compare")
        exempt = check_columns(X, outcome, as_is, estimators.values())
        for name, model in estimators.items():
            refuse_frozen_on_training_rows(model, outcome, weight, f"Model '{name}'")
        splits, fold = make_folds(
            cv, X, outcome, groups, every_row=False, shuffle=True, random_state=seed
        )
        evaluation = plan_evaluation(
            outcome[fold >= 0],
            times,
            horizon,
            cause=choose_cause(outcome, cause, estimators.values()),
            weight=None if weight is None else weight[fold >= 0],
            spans=[_trained_for(X, outcome, splits, estimators.values())[fold >= 0]],
        )
        warn_if_horizon_is_early(evaluation)
    notes = note_warnings({None: raised})
    _check_folds(outcome, splits, fold, evaluation)
    plan = plan_folds(splits, fold, evaluation, X, keeps_models=return_estimators)

    models, reference = dict(estimators), None
    for name, model in cox_baselines(X, outcome) if baselines else ():
        models[reference := free_name(name, models)] = model
    models = {name: _seeded(model, seed) for name, model in models.items()}

    with taken_as_is(exempt):
        *fits, null_fits = _fit_all(models, X, outcome, weight, plan, n_jobs, verbose)
    notes += note_warnings({name: fit.raised for name, fit in zip(models, fits, strict=True)})
    if isinstance(null_model := gather(null_fits, plan), str):
        raise DataError(f"Even {null_baseline(outcome).name} failed on these folds: {null_model}")
    named = {name: gather(fit, plan) for name, fit in zip(models, fits, strict=True)}
    joined, failures = _sort_out(named, has_null=baselines)
    risks = [model.prediction.horizon_risk for model in joined.values()]
    evaluation = evaluation.with_censoring(censoring, risks, fold[fold >= 0])
    plan = plan._replace(evaluation=evaluation)
    results = {name: score_folds(model, plan) for name, model in joined.items()}
    frozen = [name for name, result in results.items() if result.is_frozen]
    for name in frozen:
        check_time_unit(evaluation, results[name].prediction, name)
    null = score_folds(null_model, plan)
    null_name = free_name(null_baseline(outcome).name, models) if baselines else None
    if null_name is not None:
        results[null_name], models[null_name] = null, null_baseline(outcome).model
    fitted = {name: model.models for name, model in joined.items()}

    return Comparison._of(
        **tabulate(results, null, evaluation, fold),
        **as_given,
        estimators=fitted if return_estimators else None,
        failures=failures,
        leaks={},
        fit_warnings=notes,
        reference=reference if reference in results else list(results)[-1],
        null_name=null_name,
        study=describe_study(
            evaluation,
            X,
            {name: describe_model(model) for name, model in models.items()},
            tabulate_blanks(plan.blanks, {name: one.handlings for name, one in joined.items()}),
            n_folds=len(splits),
            n_untested=int(np.sum(fold < 0)),
            frozen=frozen,
            seed=seed,
        ),
    )


def _check_estimators(estimators: Any, baselines: bool) -> None:
    if not isinstance(estimators, Mapping) or not all(isinstance(key, str) for key in estimators):
        raise ValueError(
            'estimators must be a dict from names to models, such as {"Cox": RidgeCox()}; '
            f"got {estimators!r}."
        )
    if not estimators and not baselines:
        raise ValueError("estimators is empty and baselines=False, so there is nothing to compare.")


def _seeded(model: Any, seed: Any) -> Any:
    try:
        return seeded_clone(model, seed)
    except (TypeError, RuntimeError):
        # What cannot be cloned fails again in the folds, and is reported by name there.
        return model


def _trained_for(X: Any, outcome: Outcome, splits: list[Split], models: Collection[Any]) -> Floats:
    """Return for how long after each row's entry the models of every fold will have a curve."""
    end = np.full(len(outcome), min(outcome.time[train].max(initial=0.0) for train, _ in splits))
    for _, rows in (stratum for model in models for stratum in strata_of(model, X)):
        end[rows] = np.minimum(end[rows], outcome.time[rows].max())
    return end if outcome.entry is None else end - outcome.entry


def _check_folds(outcome: Outcome, splits: list[Split], fold: Ints, evaluation: Evaluation) -> None:
    check_dense_size(len(outcome), len(evaluation.times))
    if not all(outcome.event[train].any() for train, _ in splits):
        raise ValueError(
            "One fold holds every event in y, or one split trains on none of them. More events, "
            "events in more groups or larger training sets are needed."
        )
    tests = (fold[fold >= 0] == label for label in range(len(splits)))
    if not any(
        comparable_cases(evaluation.follow_up[t], evaluation.weight[t]).any() for t in tests
    ):
        raise ValueError(
            "No fold of cv holds an event and a subject followed for longer, so nothing can be "
            "ranked. Use fewer, larger folds."
        )


def _fit_all(
    models: dict[str, Any],
    X: Any,
    outcome: Outcome,
    weight: Floats | None,
    plan: FoldPlan,
    n_jobs: int | None,
    verbose: bool,
) -> list[Fits]:
    """Cross-fit the models, and last the null model, against which every IPA is measured."""

    def run(jobs: list[tuple[Any, Any]], outcome: Outcome, plan: FoldPlan) -> list[Fits]:
        options: Any = {"n_jobs": n_jobs, "progress": "Comparing" if verbose else None}
        ask = question(plan)
        return cross_fit(jobs, outcome, weight, plan.splits, ask, keep_going=True, **options)

    jobs = [(model, X) for model in models.values()]
    null_job = (null_baseline(outcome).model, np.zeros((len(outcome), 1)))
    if outcome.entry is None:
        return run([*jobs, null_job], outcome, plan)
    # On the age scale even Kaplan-Meier knows each subject's age; a null model must not.
    judged = plan.evaluation
    time = outcome.time - outcome.entry
    time[plan.fold >= 0] = judged.follow_up.time
    plain = replace(outcome, time=time, entry=None)
    since_entry = Evaluation(
        plain[plan.fold >= 0], judged.times, judged.horizon, judged.cause, judged.weight
    )
    null_fits = run([null_job], plain, plan._replace(evaluation=since_entry))
    return [*run(jobs, outcome, plan), *null_fits]


def _sort_out(
    named: dict[str, OutOfFold | str], *, has_null: bool
) -> tuple[dict[str, OutOfFold], dict[str, str]]:
    """Part the models that failed from the others; data that all of them refuse are refused."""
    failures = {name: error for name, error in named.items() if isinstance(error, str)}
    messages = [f"Model '{name}' failed: {error}" for name, error in failures.items()]
    if len(failures) == len(named):
        if all(error.startswith(DataError.__name__) for error in failures.values()):
            raise DataError(f"Every model refused the data. {messages[0]}")
        if not has_null:
            raise ValueError("\n".join(["Every model failed.", *messages]))
    for message in messages:
        warn(message, ModelFailedWarning)
    return {name: one for name, one in named.items() if not isinstance(one, str)}, failures
