"""Inner folds, as weights on the merged rows of a cohort."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from skinterp._checks import Floats, Ints
from skinterp._cohort import Cohort


class Rows(NamedTuple):
    """Weight and number of subjects that each fold has of each merged row."""

    weight: Floats
    subjects: Ints


class Folds(NamedTuple):
    """The training rows of each fold, and those with its test rows added.

    `whole` has a single row where that is the same for all folds.
    """

    train: Rows
    whole: Rows


def deal_folds(cohort: Cohort, n_folds: int) -> Folds:
    """Deal the events in order of time, then the censored rows, like cards."""
    event = cohort.outcome.event
    n_folds = max(2, min(n_folds, int(event.sum())))
    fold = np.empty(len(cohort), dtype=np.intp)
    fold[np.argsort(~event, kind="stable")] = np.arange(len(cohort)) % n_folds
    trains = fold != np.arange(n_folds)[:, None]
    return Folds(
        Rows(trains * cohort.weight, trains * cohort.count),
        Rows(cohort.weight[None], cohort.count[None]),
    )


def follow_splits(cohort: Cohort, weight: Floats, splits: Iterable[tuple[Ints, Ints]]) -> Folds:
    """Carry splits of the rows as given, whose weights are `weight`, over to the merged rows."""

    def tally(samples: list[Ints]) -> Rows:
        kept = [rows[cohort.index[rows] >= 0] for rows in samples]
        return Rows(
            np.array([np.bincount(cohort.index[r], weight[r], len(cohort)) for r in kept], float),
            np.array([np.bincount(cohort.index[r], minlength=len(cohort)) for r in kept]),
        )

    trains, tests = zip(*splits, strict=True)
    train, test = tally(list(trains)), tally(list(tests))
    whole = Rows(train.weight + test.weight, train.subjects + test.subjects)
    return Folds(train, whole)
