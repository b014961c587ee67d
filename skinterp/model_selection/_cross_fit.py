"""The one routine that fits models to folds or resamples, and asks each fit a question."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from sklearn.utils import _safe_indexing

from skinterp._checks import refuse_incomplete
from skinterp._nesting import check_gives_curves, innermost, predict_survival_function
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._held_out import scoring_held_out
from skinterp._utils._warnings import Raised, warn_once
from skinterp.curves import SurvivalCurves
from skinterp.model_selection._refit import fit_rows
from skinterp.model_selection._resamples import Resamples
from skinterp.model_selection._split import Split
from skinterp.model_selection._workers import run_tasks

# Called in the worker, under the held-out switch, as ask(fitted, X, train, test) with all of X.
Question = Callable[[Any, Any, Ints, Ints], Any]


class Fits(NamedTuple):
    """What became of one model: the answer of each split that worked, and what went wrong."""

    answers: list[Any]
    failures: list[str]
    raised: list[Raised]


def cross_fit(
    jobs: Sequence[tuple[Any, Any]],
    outcome: Outcome,
    weight: Floats | None,
    splits: Sequence[Split] | Resamples,
    ask: Question,
    *,
    n_jobs: int | None = None,
    progress: str | None = None,
    keep_going: bool = False,
) -> list[Fits]:
    """Fit a clone of each job's estimator to each split of its X, on the active joblib backend.

    Training rows may repeat, as in a resample. `progress` is the title of a bar. With
    `keep_going`, errors and warnings are returned for the caller to report; without, an error
    ends the work, and each distinct warning is raised once.
    """
    from tqdm import tqdm

    refuse_incomplete(outcome)
    n_fits = len(jobs) * len(splits)
    # Left unset, tqdm's own switch TQDM_DISABLE applies.
    shown: dict[str, Any] = {"desc": progress} if progress else {"disable": True}
    tasks = (
        (estimator, X, *sample, ask, keep_going)
        for estimator, X in jobs
        for sample in _samples(splits, outcome, weight)
    )
    with tqdm(total=n_fits, unit="fit", leave=False, **shown) as bar:
        done = run_tasks(_fit_and_ask, tasks, n_jobs, bar)
    each = [Fits(answers, failures, raised) for (answers, failures), raised in done]
    fits = [_merge(each[start : start + len(splits)]) for start in range(0, n_fits, len(splits))]
    if not keep_going:
        warn_once(one for model in fits for one in model.raised)
    return fits


def held_out_curves(fitted: Any, X: Any, train: Ints, test: Ints) -> SurvivalCurves:
    """Ask for the curves of the test rows."""
    curves: SurvivalCurves = predict_survival_function(fitted, _safe_indexing(X, test))
    return curves


def the_model(fitted: Any, X: Any, train: Ints, test: Ints) -> Any:
    """Ask for the fitted model itself."""
    return fitted


def _samples(
    splits: Sequence[Split] | Resamples, outcome: Outcome, weight: Floats | None
) -> Iterable[tuple[Outcome, Floats | None, Split]]:
    return splits if isinstance(splits, Resamples) else ((outcome, weight, each) for each in splits)


def _fit_and_ask(
    estimator: Any,
    X: Any,
    outcome: Outcome,
    weight: Floats | None,
    split: Split,
    ask: Question,
    keep_going: bool,
) -> tuple[list[Any], list[str]]:
    """Return a list of one answer, or of one failure."""
    try:
        check_gives_curves(innermost(estimator))
        fitted = fit_rows(estimator, X, outcome, weight, split[0])
        with scoring_held_out():
            return [ask(fitted, X, *split)], []
    except Exception as error:
        if not keep_going:
            raise
        # As text, since an exception of another library may not survive the way back.
        return [], [f"{type(error).__name__}: {error}"]


def _merge(parts: list[Fits]) -> Fits:
    return Fits(*([one for part in field for one in part] for field in zip(*parts, strict=True)))
