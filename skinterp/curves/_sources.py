"""Where the values at the anchors come from, so that they need not all be held at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from skinterp._utils._arguments import Floats, Ints, count_rows
from skinterp._utils._blocks import BLOCK_VALUES, row_blocks

Rows = slice | Ints

# A model is asked for this many values at a time, since each call costs more than arithmetic.
_VALUES_PER_LOAD = 8 * BLOCK_VALUES


class Source(ABC):
    """Survival of `n_rows` subjects at the anchors and, with causes, how each drop divides."""

    n_rows: int
    n_members = 1
    n_causes = 1

    @property
    def rows_per_load(self) -> int:
        """How many rows can be read again and again without asking a model each time."""
        return _VALUES_PER_LOAD

    @abstractmethod
    def take(self, rows: Rows) -> "Source":
        """Return the source of some of the rows."""

    @abstractmethod
    def read(self, columns: Ints) -> Floats:
        """Return a new (n_rows, m) array for columns of shape (m,) or, per row, (n_rows, m)."""

    def cause_drops(self, stop: int) -> Floats:
        """Return each cause's part of the drop onto each of the first `stop` anchors.

        The shape is (n_causes, n_rows, stop).
        """
        raise NotImplementedError(f"{type(self).__name__} holds no causes.")

    def net_survival(self, cause: int) -> "Source | None":
        """Return ``exp(-H)`` of one cause's cumulative hazard, if the source holds it."""
        return None

    def member(self, index: int) -> "Source":
        """Return the source of one member of an ensemble."""
        return self


class Dense(Source):
    """A matrix of shape (n_rows, n_times), and incidences of shape (n_causes, n_rows, n_times)."""

    incidence: Floats | None = None

    def __init__(self, values: Floats, incidence: Floats | None = None) -> None:
        self.values = values
        self.incidence = incidence
        self.n_rows = len(values)
        self.n_causes = 1 if incidence is None else len(incidence)

    def take(self, rows: Rows) -> Source:
        return Dense(self.values[rows], None if self.incidence is None else self.incidence[:, rows])

    def cause_drops(self, stop: int) -> Floats:
        return (
            super().cause_drops(stop)
            if self.incidence is None
            else rises(self.incidence[..., :stop])
        )

    def read(self, columns: Ints) -> Floats:
        if columns.ndim == 1:
            return self.values[:, columns]
        return np.take_along_axis(self.values, columns, axis=1)


class ProportionalHazards(Source):
    """``exp(-exp(log_baseline + log_risk))``, with the baseline's cumulative hazard in logs."""

    def __init__(self, log_baseline: Floats, log_risk: Floats) -> None:
        self.log_baseline = log_baseline
        self.log_risk = log_risk
        self.n_rows = len(log_risk)

    def take(self, rows: Rows) -> Source:
        return ProportionalHazards(self.log_baseline, self.log_risk[rows])

    def read(self, columns: Ints) -> Floats:
        # A hazard that overflows is a survival of 0.
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(self.log_baseline[columns] + self.log_risk[:, None]))


class Shared(Source):
    """One curve for every row, and incidences of shape (n_causes, n_times)."""

    incidence: Floats | None = None

    def __init__(self, values: Floats, n_rows: int, incidence: Floats | None = None) -> None:
        self.values = values
        self.incidence = incidence
        self.n_rows = n_rows
        self.n_causes = 1 if incidence is None else len(incidence)

    def take(self, rows: Rows) -> Source:
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Shared(self.values, n_rows, self.incidence)

    def cause_drops(self, stop: int) -> Floats:
        incidence = 1 - self.values[None] if self.incidence is None else self.incidence
        drops = rises(incidence[:, None, :stop])
        return np.broadcast_to(drops, (self.n_causes, self.n_rows, stop))

    def read(self, columns: Ints) -> Floats:
        return np.broadcast_to(self.values[columns], (self.n_rows, columns.shape[-1])).copy()


class Average(Source):
    """The mean of the members of an ensemble."""

    def __init__(self, members: Sequence[Source]) -> None:
        self.members = members
        self.n_members = len(members)
        self.n_rows = members[0].n_rows
        self.n_causes = members[0].n_causes

    @property
    def rows_per_load(self) -> int:
        return min(member.rows_per_load for member in self.members)

    def take(self, rows: Rows) -> Source:
        return Average([member.take(rows) for member in self.members])

    def read(self, columns: Ints) -> Floats:
        total = self.members[0].read(columns)
        for member in self.members[1:]:
            total += member.read(columns)
        return total / self.n_members

    def cause_drops(self, stop: int) -> Floats:
        return (
            reduce(np.add, (member.cause_drops(stop) for member in self.members)) / self.n_members
        )

    def member(self, index: int) -> Source:
        return self.members[index]


class Computed(Source):
    """Values that a model gives for a block of `rows` at a time, at all `n_times` anchors.

    `function` maps a block of `rows` to its source. Neither may change afterwards.
    """

    def __init__(
        self,
        function: Callable[[Any], Source],
        rows: Any,
        n_times: int,
        n_members: int = 1,
        n_causes: int = 1,
    ) -> None:
        self.function = function
        self.rows = rows
        self.n_times = n_times
        self.n_members = n_members
        self.n_causes = n_causes
        self.n_rows = count_rows(rows)
        self._whole: Source | None = None

    @property
    def rows_per_load(self) -> int:
        return max(1, _VALUES_PER_LOAD // (self.n_times * self.n_members * self.n_causes))

    def take(self, rows: Rows) -> Source:
        if self._is_one_block():
            return self._load().take(rows)
        return Computed(self.function, self.rows[rows], self.n_times, self.n_members, self.n_causes)

    def read(self, columns: Ints) -> Floats:
        values = np.empty((self.n_rows, columns.shape[-1]))
        for rows, block in blocks_of(self, columns.shape[-1]):
            values[rows] = block.read(columns if columns.ndim == 1 else columns[rows])
        return values

    def cause_drops(self, stop: int) -> Floats:
        return np.concatenate(
            [block.cause_drops(stop) for _, block in blocks_of(self, stop)], axis=1
        )

    def member(self, index: int) -> Source:
        if self._is_one_block():
            return self._load().member(index)
        function = partial(_member_of, self.function, index)
        return Computed(function, self.rows, self.n_times * self.n_members, 1, self.n_causes)

    def _is_one_block(self) -> bool:
        return 0 < self.n_rows <= self.rows_per_load

    def _load(self) -> Source:
        # A batch of one block is small, so it is kept for the next question.
        if self._whole is None:
            self._whole = self.function(self.rows)
        return self._whole


def blocks_of(whole: Any, width: int) -> Iterator[tuple[slice, Any]]:
    """Cut a source or a batch into blocks of rows, such that a model sees each row once."""
    for start in range(0, whole.n_rows, whole.rows_per_load):
        is_one_load = whole.n_rows <= whole.rows_per_load
        loaded = whole if is_one_load else whole.take(slice(start, start + whole.rows_per_load))
        for rows in row_blocks(loaded.n_rows, 4 * width):  # Some four arrays are alive at once.
            yield slice(start + rows.start, start + rows.stop), loaded.take(rows)


def rises(incidence: Floats) -> Floats:
    """Return the steps, from 0, of functions that rise along the last axis."""
    steps: Floats = np.maximum(np.diff(incidence, prepend=0.0), 0.0)
    return steps


def as_shares(drops: Floats) -> Floats:
    """Scale to a sum of 1 over the first axis; where there is nothing to share, equally."""
    total = drops.sum(axis=0)
    equal = np.full(drops.shape, 1 / len(drops))
    shares: Floats = np.divide(drops, total, out=equal, where=total > 0)
    return shares


def _member_of(function: Callable[[Any], Source], index: int, rows: Any) -> Source:
    return function(rows).member(index)
