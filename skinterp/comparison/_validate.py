"""Judging finished models, or published risks, on another cohort."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import check_pairing, counted_patients
from skinterp._nesting import gives_curves, is_estimator, model_curves, unwrap, was_fitted_on
from skinterp._utils._arguments import Ints, check_choice, check_dense_size
from skinterp._utils._warnings import Raised, recording, warn
from skinterp.comparison._baselines import free_name, null_baseline
from skinterp.comparison._blank_cells import blank_handling, count_blanks, tabulate_blanks
from skinterp.comparison._preparation import (
    check_columns,
    check_time_unit,
    choose_cause,
    note_warnings,
    read_cohort,
    warn_if_horizon_is_early,
)
from skinterp.comparison._result import Comparison
from skinterp.comparison._scored import Scored, independent_units, score, tabulate
from skinterp.comparison._study import describe_model, describe_study
from skinterp.curves import SurvivalCurves
from skinterp.exceptions import LeakageWarning
from skinterp.metrics import (
    CENSORING,
    Estimate,
    Evaluation,
    Prediction,
    holds_curves,
    model_ranking,
    plan_evaluation,
    read_curves,
    readable_for,
)
from skinterp.model_selection import sort_keys


def validate(
    models: Any,
    X: Any,
    y: Any,
    *,
    times: ArrayLike | None = None,
    horizon: float | None = None,
    cause: Any = None,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    censoring: str = "auto",
    as_is: Collection[str] = (),
) -> Comparison:
    """Score finished models on a cohort that they have not seen, with 95% intervals.

    Nothing is fitted, and there are no folds. The models are listed beside the cohort's own
    Kaplan-Meier estimate (Aalen-Johansen, with causes), against which the IPA is measured.
    A model that was fitted on these very rows is scored too, and the result says so first.

    If `y` has entry times, `times` and `horizon` count from entry: curves must be on the clock
    of `y` and are made conditional on entry, and an array holds risks within `horizon` of entry.

    Parameters
    ----------
    models : model or dict of str to model
        Each is a fitted estimator that gives survival curves, the curves of the rows of `y`,
        or a 1-D array of their risks (not survival) by `horizon`, as a published score gives
        them. An array has no scores over time. A single model is named "Model". Curves that
        miss the observed risk or survival a hundredfold are refused, as in another unit of time.
    X : array-like of shape (n_samples, n_features) or None
        Features; only estimators need them. A column that gives away the outcome is refused.
    y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
        Times and events, a row per subject.
    times : array-like of shape (n_times,), default=None
        Times of the Brier score and the AUC. By default, 100 even steps from the 10th to
        the 90th percentile of the event times.
    horizon : float, default=None
        Time of ``at_horizon``, the calibration and the decision curve; an array of risks needs
        it. By default the largest of `times` if they are given, else the median event time.
    cause : str or int, default=None
        With competing causes, the one whose risk is judged. By default the first, or the one
        that the Fine-Gray models know.
    groups : array-like of shape (n_samples,), default=None
        Labels, such as patient or hospital, whose rows count as one unit in the intervals. To
        score each hospital, use :meth:`Comparison.by <skinterp.comparison.Comparison.by>`.
    sample_weight : array-like of shape (n_samples,), default=None
        Case weights. A table of counts (whole numbers, on rows that repeat their features) is
        scored as the patients that it counts, up to a million; one that may as well list sampled
        patients is refused. Otherwise each row is one patient, and their scale does not matter.
    censoring : {"auto", "marginal", "conditional"}, default="auto"
        The censoring weights. "marginal" takes one censoring curve for all subjects, and
        "conditional" one for each stratum of the models' risks, shared by all models. "auto" is
        conditional if censoring clearly depends on those risks (p < 0.01).
    as_is : list of str, default=()
        Columns that seem to give away the outcome, but were known when follow-up began.

    Returns
    -------
    Comparison
        Its ``reference`` is the last of several models, or else the model without covariates.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline, validate
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(10)).fit(X[::2], y[::2])
    >>> by_nodes = X.pnodes / (X.pnodes + 3)
    >>> result = validate({"Cox": model, "Nodes": by_nodes[1::2]}, X[1::2], y[1::2], horizon=1825)
    >>> result.at_horizon.xs("auc", level="metric").index.tolist()
    ['Cox', 'Nodes', 'Kaplan-Meier']
    """
    named = _check_models(models, X, horizon)
    check_choice("censoring", censoring, CENSORING)
    fitted = {name: model for name, model in named.items() if _is_estimator(model)}
    raised: dict[str | None, list[Raised]] = {name: [] for name in named}
    with recording() as raised[None]:
        given = X, y, groups, sample_weight, named.values()
        outcome, weight, as_given = read_cohort("validate", *given)
        if fitted:
            check_columns(X, outcome, as_is, fitted.values())
        asked = {}
        for name, model in named.items():
            with _asking(name, raised[name]):
                asked[name] = _ask(name, model, X, len(outcome))
        spans = [readable_for(c, outcome.entry) for *_, c in asked.values() if c is not None]
        cause = choose_cause(outcome, cause, named.values())
        times = horizon if times is None and not spans else times
        evaluation = plan_evaluation(
            outcome, times, horizon, cause=cause, weight=weight, spans=spans
        )
        warn_if_horizon_is_early(evaluation)
    check_dense_size(len(outcome), len(evaluation.times))
    leaks = {
        f"Model '{name}'": f"These are training rows of model '{name}', so its scores are apparent "
        "ones, and too good for new patients. For those, use compare or model_selection.optimism."
        for name, model in fitted.items()
        if was_fitted_on(model, outcome, weight)
    }
    for message in leaks.values():
        warn(message, LeakageWarning)

    predicted = {}
    for name, one in asked.items():
        with _asking(name, raised[name]):
            predicted[name] = _predict(evaluation, name, one, y if X is None else X)
    evaluation, patients = _by_patient(evaluation, X if fitted else None, predicted.values())
    for name, prediction in predicted.items():
        check_time_unit(evaluation, prediction.take(patients), name)
    risks = [np.asarray(one.horizon_risk)[patients] for one in predicted.values()]
    evaluation = evaluation.with_censoring(censoring, risks)
    unit = independent_units(evaluation.outcome.units(), evaluation.weight)
    scored = {
        name: score(evaluation, one.take(patients), unit)._replace(prediction=one)
        for name, one in predicted.items()
    }
    null_name = free_name(null_baseline(outcome).name, named)
    scored[null_name] = null = _score_null(evaluation, unit, bool(spans), len(outcome))
    counts = count_blanks(X) if fitted else {}
    blanks = tabulate_blanks(counts, {k: [blank_handling(v, counts)] for k, v in fitted.items()})
    descriptions = {name: _describe(model) for name, model in named.items()}
    return Comparison._of(
        **tabulate(scored, null, evaluation, np.zeros(len(outcome), dtype=np.intp)),
        **as_given,
        _patients=None if isinstance(patients, slice) else patients,
        failures={},
        leaks=leaks,
        fit_warnings=note_warnings(raised),
        reference=list(named)[-1] if len(named) > 1 else null_name,
        null_name=null_name,
        study=describe_study(
            evaluation,
            X,
            descriptions | {null_name: "the cohort's own estimate"},
            blanks if fitted else None,
        )
        | {"n_rows": len(outcome)},
    )


def _check_models(models: Any, X: Any, horizon: Any) -> dict[str, Any]:
    named = dict(models) if isinstance(models, Mapping) else {"Model": models}
    if not named or not all(isinstance(name, str) for name in named):
        raise ValueError(
            'models must be one model, or a dict from names to models such as {"Cox": fitted}; '
            f"got a dict with the keys {list(named)}."
        )
    for name, model in named.items():
        if _is_estimator(model):
            if X is None:
                raise ValueError(f"X is None, but model '{name}' needs the rows to predict.")
        elif holds_curves(model):
            continue
        elif not _is_column(model):
            raise ValueError(
                f"Model '{name}' must be a fitted estimator, survival curves or a 1-D array of "
                f"risks by the horizon; got {type(model).__name__} of shape {np.shape(model)}. "
                "Name several models in a dict; for survival at several times, pass "
                "SurvivalCurves(times, values)."
            )
        elif horizon is None:
            raise ValueError(
                f"Model '{name}' is an array of risks, so say by which time they are: horizon=..."
            )
    return named


def _is_estimator(model: Any) -> bool:
    return not isinstance(model, pd.DataFrame | pd.Series) and (
        is_estimator(model) or gives_curves(model)
    )


def _is_column(model: Any) -> bool:
    values = np.asarray(model)
    return (
        values.ndim > 0
        and values.shape[1:] in ((), (1,))
        and not any(map(_is_estimator, values[:1]))
    )


class _Asked(NamedTuple):
    """A model without its shells, or its predictions; the rows as it sees them; and its curves."""

    model: Any
    X: Any
    curves: SurvivalCurves | None


@contextmanager
def _asking(name: str, raised: list[Raised]) -> Iterator[None]:
    """Keep the warnings of one model, and name it in an error."""
    try:
        with recording() as caught:
            yield
        raised += caught
    except Exception as error:
        error.add_note(f"Raised by model '{name}'.")
        raise


def _ask(name: str, model: Any, X: Any, n_rows: int) -> _Asked:
    if _is_estimator(model):
        model, X = unwrap(model, X)
        return _Asked(model, X, model_curves(model, X))
    curves = read_curves(model, n_rows, f"Model '{name}'") if holds_curves(model) else None
    return _Asked(model, None, curves)


def _predict(evaluation: Evaluation, name: str, asked: _Asked, labelled: Any) -> Prediction:
    model, X, curves = asked
    if curves is None:
        check_pairing(labelled, model, "risks")
        return evaluation.read_risks(model, f"Model '{name}'")
    ranking = None if X is None else model_ranking(model, X, curves, evaluation.cause)
    return evaluation.read(curves, ranking)


def _by_patient(
    evaluation: Evaluation, X: Any, predictions: Iterable[Prediction]
) -> tuple[Evaluation, Ints | slice]:
    """List the patients of a table of counts, with the row of each; leave any other as it is."""
    if (evaluation.weight == 1).all():
        return evaluation, slice(None)
    if X is None:
        # The risks stand in for the features; in single precision, rounding parts no equal rows.
        X = np.array([one.horizon_risk for one in predictions], dtype=np.float32).T
    outcome, times = evaluation.outcome, evaluation.times
    if (rows := counted_patients(sort_keys(X), outcome, evaluation.weight)) is None:
        return evaluation, slice(None)
    check_dense_size(len(rows), len(times))
    return Evaluation(outcome[rows], times, evaluation.horizon, evaluation.cause), rows


def _score_null(evaluation: Evaluation, unit: Any, over_time: bool, n_rows: int) -> Scored:
    prediction = evaluation.null()
    null = score(evaluation, prediction if over_time else prediction._replace(survival=None), unit)
    null = null._replace(prediction=evaluation.null(n_rows))
    # It predicts just the risk that is observed, in this sample as it would in any other.
    for scores in (null.over_time, null.at_horizon):
        for name in scores.keys() & {"observed_over_expected", "ici", "e50", "e90"}:
            scores[name] = Estimate(scores[name].value, 0 * scores[name].influence)
    return null


def _describe(model: Any) -> str:
    if _is_estimator(model):
        return describe_model(model)
    return "survival curves, as given" if holds_curves(model) else "risks by the horizon, as given"
