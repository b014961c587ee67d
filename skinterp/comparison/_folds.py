"""What compare asks of each fold's model, and how the answers become estimates."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from skinterp._nesting import unwrap
from skinterp._utils._arguments import Floats, Ints
from skinterp.comparison._blank_cells import blank_handling, count_blanks
from skinterp.comparison._scored import Scored, independent_units, score
from skinterp.metrics import Estimate, Evaluation, Prediction
from skinterp.model_selection import Fits, Question, Split

# How far the folds' models disagree is a mean over units, which so many rows settle.
_PROBE_ROWS, _PROBE_UNITS = 20_000, 30
# Past this many values per model, survival over time is kept in single precision.
_DOUBLE_VALUES = 20_000_000


class FoldPlan(NamedTuple):
    """How the cohort is divided, and how its tested rows are judged."""

    splits: list[Split]
    fold: Ints  # of each row of X; -1 if it is never tested
    evaluation: Evaluation  # of the tested rows
    unit: Ints | None  # of each tested row
    # The tested rows that every fold's model predicts; None where the folds are independent.
    probe: Ints | None
    blanks: dict[str, int]  # of each column that has any
    keeps_models: bool


class Answer(NamedTuple):
    """What one fold's model says of its test rows, and how it scores on the probe."""

    prediction: Prediction
    on_probe: Scored | None
    handling: dict[str, str]  # of the blanks in each column
    model: Any  # None unless it is kept


class OutOfFold(NamedTuple):
    """What a model says of all tested rows, and how each fold's model scores on the probe."""

    prediction: Prediction
    probes: list[Scored]
    handlings: list[dict[str, str]]
    models: list[Any]


def plan_folds(
    splits: list[Split], fold: Ints, evaluation: Evaluation, X: Any, *, keeps_models: bool
) -> FoldPlan:
    """Find the independent units, and the rows on which the folds' models are compared."""
    unit = independent_units(evaluation.outcome.units(), evaluation.weight)
    trains_on = np.array(
        [np.bincount(fold[rows] + 1, minlength=len(splits) + 1)[1:] > 0 for rows, _ in splits]
    )
    # The errors of two folds are correlated only if each helps to fit the other's model.
    probe = _choose_probe(evaluation, unit) if (trains_on & trains_on.T).any() else None
    return FoldPlan(splits, fold, evaluation, unit, probe, count_blanks(X), keeps_models)


def question(plan: FoldPlan) -> Question:
    """Return what is asked of each fit; it travels to the workers, so it holds no splits."""
    return partial(_ask, plan._replace(splits=[]))


def gather(fits: Fits, plan: FoldPlan) -> OutOfFold | str:
    """Join a model's folds, or return the error that stopped it."""
    if fits.failures:
        # The remaining folds are other patients, so their scores could not be compared.
        return f"{fits.failures[0]} (in {len(fits.failures)} of {len(plan.splits)} folds)"
    fold, probes = plan.fold[plan.fold >= 0], [answer.on_probe for answer in fits.answers]
    prediction = _join([answer.prediction for answer in fits.answers], fold)
    handlings = [answer.handling for answer in fits.answers]
    models = [answer.model for answer in fits.answers]
    fits.answers.clear()  # At a million rows, each model's parts take hundreds of megabytes.
    return OutOfFold(prediction, [] if plan.probe is None else probes, handlings, models)


def score_folds(model: OutOfFold, plan: FoldPlan) -> Scored:
    """Score the joined predictions, with the dependence between folds that the probe shows."""
    fold, (prediction, probes, *_) = plan.fold[plan.fold >= 0], model
    if not probes:
        return score(plan.evaluation, prediction, plan.unit, fold)
    # A frozen model is one model, whose subjects can all be ranked against each other.
    risks: list[Any] = [one.prediction.horizon_risk for one in probes]
    is_one = all(np.array_equal(risk, risks[0]) for risk in risks[1:])
    scored = score(plan.evaluation, prediction, plan.unit, None if is_one else fold)
    fitted_on = _folds_fitted_on(plan, fold)
    return scored._replace(
        is_frozen=is_one,
        over_time=_with_refits(scored.over_time, [one.over_time for one in probes], fitted_on),
        at_horizon=_with_refits(scored.at_horizon, [one.at_horizon for one in probes], fitted_on),
    )


def _choose_probe(evaluation: Evaluation, unit: Ints | None) -> Ints:
    rows = np.arange(len(evaluation.weight))
    if len(rows) <= _PROBE_ROWS:
        return rows
    unit = rows if unit is None else unit
    n_units = unit.max() + 1
    n_chosen = min(n_units, max(_PROBE_UNITS, n_units * _PROBE_ROWS // len(rows)))
    chosen = np.random.default_rng(0).choice(n_units, n_chosen, replace=False)
    # With the longest follow-up, the probe reaches every time that the cohort does.
    longest = unit[np.argmax(evaluation.follow_up.time * (evaluation.weight > 0))]
    return rows[np.isin(unit, np.append(chosen, longest))]


def _ask(plan: FoldPlan, fitted: Any, X: Any, train: Ints, test: Ints) -> Answer:
    evaluation, probe, tested = plan.evaluation, plan.probe, np.flatnonzero(plan.fold >= 0)
    own = np.searchsorted(tested, np.sort(test))
    about = blank_handling(fitted, plan.blanks), fitted if plan.keeps_models else None

    def predict(rows: Ints) -> tuple[Evaluation, Prediction]:
        part = evaluation.take(rows)
        return part, part.ask(*unwrap(fitted, _safe_indexing(X, tested[rows])))

    if probe is None:
        return Answer(_compact(predict(own)[1], evaluation), None, *about)
    # Training rows are predicted too, but only to see how far the folds' models disagree.
    part, predicted = predict(probe)
    prediction = predicted.take(own) if len(probe) == len(tested) else predict(own)[1]
    on_probe = score(part, predicted, None if plan.unit is None else plan.unit[probe])
    on_probe = on_probe._replace(prediction=predicted._replace(survival=None))
    return Answer(_compact(prediction, evaluation), on_probe, *about)


def _compact(prediction: Prediction, evaluation: Evaluation) -> Prediction:
    if len(evaluation.weight) * len(evaluation.times) <= _DOUBLE_VALUES:
        return prediction
    survival: Any = prediction.survival
    return prediction._replace(survival=survival.astype(np.float32))


def _join(parts: list[Prediction], fold: Ints) -> Prediction:
    joined = []
    for pieces in zip(*parts, strict=True):
        whole = np.empty((len(fold), *pieces[0].shape[1:]), dtype=pieces[0].dtype)
        for label, piece in enumerate(pieces):
            whole[fold == label] = piece
        joined.append(whole)
    return Prediction(*joined)


def _folds_fitted_on(plan: FoldPlan, fold: Ints) -> Ints:
    """Return the folds whose models are compared on each unit of the probe, as its column."""
    n_folds, rows = len(plan.splits), plan.probe
    unit = np.arange(len(fold)) if plan.unit is None else plan.unit
    own_fold = np.zeros(unit.max() + 1, dtype=np.intp)
    counted = plan.evaluation.weight > 0
    own_fold[unit[counted]] = fold[counted]
    # Of two folds, one model alone was fitted on a unit. To vary, it needs the other beside it.
    shifts = np.arange(0 if n_folds == 2 else 1, n_folds)
    return (own_fold[np.unique(unit[rows])] + shifts[:, None]) % n_folds


def _with_refits(
    scores: dict[str, Estimate], probes: list[dict[str, Estimate]], fitted_on: Ints
) -> dict[str, Estimate]:
    n_probed = fitted_on.shape[1]

    def refits(name: str) -> Floats:
        by_fold = np.stack([probe[name].influence for probe in probes])
        # A unit weighs more in the probe than in the cohort, and the probe has fewer of them.
        scale = np.sqrt(n_probed / len(scores[name].influence))
        return np.asarray(scale * by_fold[fitted_on, np.arange(n_probed)])

    return {name: replace(estimate, refits=refits(name)) for name, estimate in scores.items()}
