"""Fitting every model on every fold, and turning the folds' predictions into estimates."""

import threading
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from skinterp._data._checks import Floats, Ints
from skinterp._wrappers import check_gives_curves, innermost, unwrap
from skinterp.metrics._influence import SCORES, Assessment, Evaluation, Prediction
from skinterp.metrics._intervals import Estimate, by_unit
from skinterp.model_selection._refit import fit_rows
from skinterp.model_selection._split import Split

Raised = tuple[type[Warning], str]


class Design(NamedTuple):
    """How the cohort is judged and divided."""

    evaluation: Evaluation
    splits: list[Split]
    fold: Ints  # of each row
    unit: Ints  # the group of each row, or the row itself


class FoldResult(NamedTuple):
    """What the model of one fold says of its test rows, and how all units bear on its scores."""

    prediction: Prediction
    influence: Floats  # (n_units, n_scores)


class ModelResult(NamedTuple):
    """One model's out-of-fold prediction and scores."""

    prediction: Prediction
    assessment: Assessment
    estimates: dict[str, Estimate]


class _ParallelWithBar(Parallel):
    """Report to a progress bar on any joblib backend; not all can yield results as they come."""

    bar: Any

    def print_progress(self) -> None:
        self.bar.update(self.n_completed_tasks - self.bar.n)


def cross_fit(
    jobs: list[tuple[Any, Any]], design: Design, n_jobs: int | None, verbose: bool
) -> tuple[list[ModelResult | str], list[list[Raised]]]:
    """Return the result of each (estimator, X) or the error that stopped it, and its warnings."""
    from tqdm import tqdm

    n_folds = len(design.splits)
    parallel = _ParallelWithBar(n_jobs=n_jobs)
    with tqdm(
        total=len(jobs) * n_folds, desc="Comparing", unit="fit", leave=False, disable=not verbose
    ) as parallel.bar:
        done = parallel(
            delayed(_run_and_listen)(estimator, X, design.evaluation, design.unit, *split)
            for estimator, X in jobs
            for split in design.splits
        )
    by_job = [done[start : start + n_folds] for start in range(0, len(done), n_folds)]
    results = [_gather([result for result, _ in folds], design) for folds in by_job]
    return results, [[one for _, raised in folds for one in raised] for folds in by_job]


def _run_and_listen(*task: Any) -> tuple[FoldResult | str, list[Raised]]:
    """Keep a fold's warnings, to be raised once in the caller's process and not once per fit."""
    if threading.current_thread() is not threading.main_thread():
        # Recording swaps state that all threads share, so it could swallow another's warnings.
        return _run_fold(*task), []
    with warnings.catch_warnings(record=True) as heard:
        return _run_fold(*task), [(one.category, str(one.message)) for one in heard]


def _run_fold(
    estimator: Any, X: Any, evaluation: Evaluation, unit: Ints, train: Ints, test: Ints
) -> FoldResult | str:
    try:
        check_gives_curves(innermost(estimator))
        fitted = fit_rows(estimator, X, evaluation.outcome, None, train)
        # Training rows are predicted too, but only to see how far the folds' models disagree.
        prediction = evaluation.ask(*unwrap(fitted, X))
    except Exception as error:
        # As text, since an exception of another library may not survive the way back.
        return f"{type(error).__name__}: {error}"
    influence = by_unit(evaluation.assess(prediction).influence, unit)
    return FoldResult(Prediction(*(part[test] for part in prediction)), influence)


def _gather(folds: list[Any], design: Design) -> ModelResult | str:
    errors = [fold for fold in folds if isinstance(fold, str)]
    if errors:
        # The remaining folds are other patients, so their scores could not be compared.
        return f"{errors[0]} (in {len(errors)} of {len(folds)} folds)"
    row_order = np.argsort(np.hstack([test for _, test in design.splits]))
    parts = zip(*(fold.prediction for fold in folds), strict=True)
    prediction = Prediction(*(np.concatenate(part)[row_order] for part in parts))
    assessment = design.evaluation.assess(prediction, design.fold)
    influence = by_unit(assessment.influence, design.unit)

    own_fold = np.empty(len(influence), dtype=np.intp)
    own_fold[design.unit] = design.fold
    other_folds = (own_fold + np.arange(1, len(folds))[:, None]) % len(folds)
    refits = np.stack([fold.influence for fold in folds])[other_folds, np.arange(len(influence))]
    estimates = {
        name: Estimate(float(assessment.estimate[i]), influence[:, i], refits[..., i])
        for i, name in enumerate(SCORES)
    }
    return ModelResult(prediction, assessment, estimates)
