"""Inner folds, as weights on the merged rows of a cohort."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from skinterp._outcome._cohort import Cohort, feature_patterns
from skinterp._utils._arguments import Bools, Floats, Ints

_MOST_SUBJECTS = 1e9


class FoldWeights(NamedTuple):
    """Weight and number of subjects that each fold has of each merged row."""

    weight: Floats
    subjects: Ints


class Folds(NamedTuple):
    """The training rows of each fold, and those with its test rows added.

    `whole` has a single row where that is the same for all folds.
    """

    train: FoldWeights
    whole: FoldWeights


def count_subjects(cohort: Cohort) -> Ints:
    """Return the number of independent subjects that each merged row stands for.

    Copies of a row whose features no other row has are one subject, drawn several times or
    weighted; in several folds it would reward overfitting. Where the same features come with
    other outcomes too, the data are coarse and the copies are different people. Holding all
    of them out at once would make a registry look tiny, and shrink real effects to nothing.
    Where the outcome says which rows belong together, nothing is guessed.
    """
    if cohort.outcome.subject is not None or cohort.outcome.group is not None:
        return np.ones(len(cohort), dtype=np.intp)
    n_subjects = np.rint(cohort.weight.clip(cohort.count, _MOST_SUBJECTS)).astype(np.intp)
    if n_subjects.max() == 1:
        return n_subjects
    pattern = feature_patterns(cohort.X)
    return np.where(np.bincount(pattern)[pattern] > 1, n_subjects, 1)


def assign_inner_folds(cohort: Cohort, n_folds: int) -> Folds:
    """Assign the events to the folds in rotation, by time, and then the censored subjects.

    Rows that belong together follow their last event, or else their last row.
    """
    event, unit = cohort.outcome.event, cohort.outcome.units()
    if unit is None:
        kept = _in_rotation(event, count_subjects(cohort), n_folds)
    else:
        leader = np.lexsort((event, unit))[np.cumsum(np.bincount(unit)) - 1]
        leaders = np.sort(leader)
        kept = _in_rotation(event[leaders], np.ones_like(leaders), n_folds)
        kept = kept.take(np.searchsorted(leaders, leader)[unit], axis=1)
    subjects: Any = np.maximum(np.rint(kept * cohort.count), kept > 0).astype(np.int32)
    kept *= cohort.weight
    return Folds(FoldWeights(kept, subjects), FoldWeights(cohort.weight[None], cohort.count[None]))


def _in_rotation(event: Bools, n_subjects: Ints, n_folds: int) -> Floats:
    """Return the share of each row's subjects that each fold trains on."""
    n_folds = max(2, min(n_folds, int(n_subjects[event].sum())))
    order = np.argsort(~event, kind="stable")
    first = np.empty_like(n_subjects)
    first[order] = np.cumsum(n_subjects[order]) - n_subjects[order]
    wait = (np.arange(n_folds)[:, None] - first) % n_folds
    return (n_subjects - (n_subjects - wait + n_folds - 1) // n_folds) / n_subjects


def follow_splits(cohort: Cohort, weight: Floats, splits: Iterable[tuple[Ints, Ints]]) -> Folds:
    """Carry splits of the rows as given, whose weights are `weight`, over to the merged rows."""

    def tally(samples: list[Ints]) -> FoldWeights:
        kept = [rows[cohort.index[rows] >= 0] for rows in samples]
        return FoldWeights(
            np.array([np.bincount(cohort.index[r], weight[r], len(cohort)) for r in kept], float),
            np.array([np.bincount(cohort.index[r], minlength=len(cohort)) for r in kept]),
        )

    trains, tests = zip(*splits, strict=True)
    train, test = tally(list(trains)), tally(list(tests))
    whole = FoldWeights(train.weight + test.weight, train.subjects + test.subjects)
    return Folds(train, whole)
