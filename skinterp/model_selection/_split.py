"""Folds that are alike in events and in follow-up."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    LeavePGroupsOut,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
    check_cv,
)
from sklearn.utils import _safe_indexing

from skinterp._checks import as_column, check_outcome
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Ints, check_number, check_seed, count_rows
from skinterp._utils._migration import Migrating
from skinterp.exceptions import DataError
from skinterp.model_selection._copies import with_copies

Split = tuple[Ints, Ints]

_STRATIFIED = (
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    StratifiedShuffleSplit,
)
_GROUPED = (GroupKFold, GroupShuffleSplit, LeaveOneGroupOut, LeavePGroupsOut, StratifiedGroupKFold)


class SurvivalKFold(Migrating, BaseCrossValidator):
    """K-fold splitter that balances events and follow-up time between the folds.

    The events of each cause, then the censored rows, are put in order of time and assigned to the
    folds in rotation, so the folds' sizes and event counts differ by at most one. Related rows
    share a fold: those of a ``group`` or ``subject`` of `y`, those with one label in `groups`,
    and copies of a row, where equal rows are too many to be a coincidence. Events and sizes are
    then balanced as far as that allows.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds, 2 or more.
    shuffle : bool, default=False
        Go through the folds in a new random order in each rotation.
    random_state : int, RandomState instance or None, default=None
        Seed of the shuffle.

    Examples
    --------
    >>> from skinterp import make_target
    >>> from skinterp.model_selection import SurvivalKFold
    >>> y = make_target([1, 2, 3, 4, 5, 6], [1, 1, 0, 0, 1, 1])
    >>> [test.tolist() for _, test in SurvivalKFold(2).split(y, y)]
    [[0, 2, 4], [1, 3, 5]]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        check_number("n_splits", n_splits, low=2, integer=True)
        if not isinstance(shuffle, bool | np.bool_):
            raise ValueError(f"shuffle must be True or False; got {shuffle!r}.")
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect without shuffling; pass shuffle=True.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the training and the test rows of each fold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Features, which are read only to find copies of a row.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        groups : array-like of shape (n_samples,), default=None
            Labels, such as patient or hospital, whose rows must share a fold.

        Yields
        ------
        train, test : ndarray of int
            Positions of the rows.
        """
        outcome = check_outcome(y)
        check_same_length(X, outcome)
        related = with_groups(outcome, groups)
        # As only its length is needed, an outcome often stands in for X.
        if not (X is y or (isinstance(X, np.ndarray) and X.dtype.names)):
            related = with_copies(X, related)
        rng = check_seed(self.random_state) if self.shuffle else None
        fold = assign_folds(related, self.n_splits, rng, pack=groups is not None)
        for label in range(self.n_splits):
            yield np.flatnonzero(fold != label), np.flatnonzero(fold == label)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : object, default=None
            Not used.

        Returns
        -------
        int
        """
        return self.n_splits


def assign_folds(
    outcome: Outcome, n_splits: int, rng: np.random.RandomState | None = None, *, pack: bool = False
) -> Ints:
    """Return the fold of each row; units with several events, or to `pack`, go by their size."""
    unit = outcome.units()
    n_units = len(outcome) if unit is None else unit.max() + 1
    if n_units < n_splits:
        raise ValueError(f"n_splits={n_splits} is more than the {n_units} {_noun(outcome)}s.")
    if unit is None:
        return _rotate(outcome, n_splits, rng)
    if (outcome.causes or not pack) and np.bincount(unit, outcome.ended).max() <= 1:
        return _rotate(outcome[final_rows(outcome, unit)], n_splits, rng)[unit]
    return _pack_groups(unit, outcome.event, n_splits, rng)


def check_same_length(X: Any, outcome: Outcome) -> None:
    """Refuse features and outcomes of different numbers of rows."""
    n_rows = count_rows(X)
    if n_rows != len(outcome):
        raise ValueError(f"X has {n_rows} rows, but y has {len(outcome)}.")


def with_groups(outcome: Outcome, groups: Any) -> Outcome:
    """Record a user's `groups` in the outcome; of these and its own, the coarser hold."""
    if groups is None:
        return outcome
    group = pd.factorize(as_column(groups, "groups"))[0]
    if len(group) != len(outcome):
        raise ValueError(f"groups has {len(group)} values, but there are {len(outcome)} rows.")
    if group.min() < 0:
        raise ValueError(
            f"groups holds {np.sum(group < 0)} missing value(s), the first at position "
            f"{group.argmin()}; give every row a group."
        )
    if (unit := outcome.units()) is None or not _count_split(unit, group):
        return outcome.with_group(group)
    if outcome.group is not None and not _count_split(group, unit):
        return outcome
    noun = _noun(outcome)
    raise DataError(
        f"{_count_split(unit, group)} {noun}(s) of y have rows in several groups of groups=, so no "
        f"fold could keep both whole. Give all rows of a {noun} one label in groups=."
    )


def _count_split(inner: Ints, outer: Ints) -> int:
    """Count the `inner` labels whose rows have several `outer` labels."""
    first = np.unique(inner, return_index=True)[1]
    return len(np.unique(inner[outer != outer[first][inner]]))


def make_folds(
    cv: Any, X: Any, outcome: Outcome, groups: Any, *, every_row: bool = True, **shuffling: Any
) -> tuple[list[Split], Ints]:
    """Return splits that keep groups and subjects whole, and the fold that tests each row.

    Each row is tested once. Without `every_row` some may be tested by none, as in a holdout;
    their fold is -1.
    """
    check_same_length(X, outcome)
    if cv is None or isinstance(cv, Integral):
        check_number("cv", n_splits := 5 if cv is None else cv, low=2, integer=True)
        cv = SurvivalKFold(int(n_splits), **shuffling)
    # Our own splitter finds the copies itself.
    splits = list_splits(
        cv, X, outcome if isinstance(cv, SurvivalKFold) else with_copies(X, outcome), groups
    )
    n_tests = np.bincount(np.hstack([test for _, test in splits]), minlength=len(outcome))
    if not all(len(test) for _, test in splits) or n_tests.max() != 1 or n_tests.min() < every_row:
        holdout = "" if every_row else ", or some rows once and the others never, as a holdout does"
        raise ValueError(
            f"cv must test every row exactly once{holdout}, in folds that are not empty. Pass a "
            "number of folds or a K-fold splitter, not repeated or random splits."
        )
    fold = np.full(len(outcome), -1, dtype=np.intp)
    for label, (train, test) in enumerate(splits):
        if np.isin(test, train).any():
            raise ValueError(f"cv trains and tests on the same row in fold {label}.")
        fold[test] = label
    return splits, fold


def list_splits(cv: Any, X: Any, outcome: Outcome, groups: Any) -> list[Split]:
    """Run a splitter, or read explicit splits, as positions of rows; refuse any that cut a unit.

    Groups that the user did not state, such as the copies in a resample, could not have been
    considered in choosing the splitter. It then splits one row of each.
    """
    related = with_groups(outcome, groups)
    unit = related.units()
    splits = _run(cv, X, outcome, unit if groups is None and isinstance(cv, _GROUPED) else groups)
    if unit is None or not any(np.isin(unit[b], unit[a]).any() for a, b in splits):
        return splits
    stated = groups is not None or outcome.subject is not None or outcome.group_rows is not None
    if not (stated or isinstance(cv, Iterable | PredefinedSplit)):
        return _split_units(cv, X, outcome, unit)
    what = f"the same {_noun(related)}" if stated else "copies of a row, or rows of one group"
    raise DataError(f"cv trains and tests on {what}. Pass a number of folds or a SurvivalKFold.")


def _split_units(cv: Any, X: Any, outcome: Outcome, unit: Ints) -> list[Split]:
    """Let any splitter keep units whole, by splitting one row of each."""
    rows = np.sort(final_rows(outcome, unit))
    return [
        (np.flatnonzero(np.isin(unit, unit[rows[a]])), np.flatnonzero(np.isin(unit, unit[rows[b]])))
        for a, b in _run(cv, _safe_indexing(X, rows), outcome[rows], None)
    ]


def _run(cv: Any, X: Any, outcome: Outcome, groups: Any) -> list[Split]:
    status = outcome.event if outcome.cause is None else outcome.cause
    target = status if isinstance(cv, _STRATIFIED) else outcome.to_array()
    return [
        (_positions(train, len(outcome)), _positions(test, len(outcome)))
        for train, test in check_cv(cv).split(X, target, groups)
    ]


def _noun(outcome: Outcome) -> str:
    return "group" if outcome.group is not None else "row" if outcome.subject is None else "subject"


def final_rows(outcome: Outcome, unit: Ints) -> Ints:
    """Return the row that holds each unit's event, or else its latest."""
    order = np.lexsort((outcome.time, outcome.ended, unit))
    return order[np.cumsum(np.bincount(unit)) - 1]


def _positions(rows: ArrayLike, n_rows: int) -> Ints:
    """Turn indices or a mask into checked positions."""
    rows = np.asarray(rows)
    return np.arange(n_rows)[rows] if rows.size else np.empty(0, dtype=np.intp)


def _rotate(outcome: Outcome, n_splits: int, rng: np.random.RandomState | None) -> Ints:
    n_rows = len(outcome)
    rotations = np.tile(np.arange(n_splits), (-(-n_rows // n_splits), 1))
    tie_break = np.arange(n_rows)
    if rng is not None:
        rotations = np.argsort(rng.random_sample(rotations.shape), axis=1)
        tie_break = rng.permutation(n_rows)
    fold = np.empty(n_rows, dtype=np.intp)
    cause = ~outcome.ended if outcome.cause is None else outcome.cause
    fold[np.lexsort((tie_break, outcome.time, cause, ~outcome.event))] = rotations.ravel()[:n_rows]
    return fold


def _pack_groups(
    group: Ints, event: Bools, n_splits: int, rng: np.random.RandomState | None
) -> Ints:
    """Give each group, the most eventful first, to the fold that is shortest of what it brings."""
    sizes, events = np.bincount(group), np.bincount(group, event)
    tie_break = np.arange(len(sizes)) if rng is None else rng.permutation(len(sizes))
    fold_sizes, fold_events = np.zeros((2, n_splits))
    fold = np.empty(len(sizes), dtype=np.intp)
    for member in np.lexsort((tie_break, -sizes, -events)):
        needs = (fold_sizes, fold_events) if events[member] else (fold_sizes,)
        fold[member] = chosen = np.lexsort(needs)[0]
        fold_sizes[chosen] += sizes[member]
        fold_events[chosen] += events[member]
    return fold[group]
