"""Where the values at the anchors come from, so that they need not all be held at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from skinterp._utils._arguments import Floats, Ints

Rows = slice | Ints

# Values per block of rows: arithmetic stays in the cache, and a model gets large batches.
_ARITHMETIC_BLOCK = 1 << 16
_MODEL_BLOCK = 1 << 21


class Source(ABC):
    """Survival of `n_rows` subjects at the anchors and, with causes, how each drop divides."""

    n_rows: int
    n_members = 1
    n_causes = 1

    @property
    def held_rows(self) -> int:
        """How many rows can be read again and again without asking a model each time."""
        return _MODEL_BLOCK

    @abstractmethod
    def take(self, rows: Rows) -> "Source":
        """Return the source of some of the rows."""

    @abstractmethod
    def read(self, columns: Ints) -> Floats:
        """Return a new (n_rows, m) array for columns of shape (m,) or, per row, (n_rows, m)."""

    def masses(self, stop: int) -> Floats:
        """Return each cause's part of the drop onto each of the first `stop` anchors.

        The shape is (n_causes, n_rows, stop).
        """
        raise NotImplementedError(f"{type(self).__name__} holds no causes.")

    def alone(self, cause: int) -> "Source | None":
        """Return survival under one cause's hazard, if the source was built from those."""
        return None

    def member(self, index: int) -> "Source":
        """Return the source of one member of an ensemble."""
        return self

    def blocks(self, width: int) -> Iterator[tuple[slice, "Source"]]:
        """Yield blocks of rows that are cheap to read, sized for `width` values per row."""
        return blocks_of(self, width)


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

    def masses(self, stop: int) -> Floats:
        return super().masses(stop) if self.incidence is None else rises(self.incidence[..., :stop])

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

    def masses(self, stop: int) -> Floats:
        incidence = 1 - self.values[None] if self.incidence is None else self.incidence
        masses = rises(incidence[:, None, :stop])
        return np.broadcast_to(masses, (self.n_causes, self.n_rows, stop))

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
    def held_rows(self) -> int:
        return min(member.held_rows for member in self.members)

    def take(self, rows: Rows) -> Source:
        return Average([member.take(rows) for member in self.members])

    def read(self, columns: Ints) -> Floats:
        total = self.members[0].read(columns)
        for member in self.members[1:]:
            total += member.read(columns)
        return total / self.n_members

    def masses(self, stop: int) -> Floats:
        return reduce(np.add, (member.masses(stop) for member in self.members)) / self.n_members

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
        self.n_rows = rows.shape[0] if hasattr(rows, "shape") else len(rows)
        self._whole: Source | None = None

    @property
    def held_rows(self) -> int:
        return max(1, _MODEL_BLOCK // (self.n_times * self.n_members * self.n_causes))

    def take(self, rows: Rows) -> Source:
        if self._is_one_block():
            return self._load().take(rows)
        return Computed(self.function, self.rows[rows], self.n_times, self.n_members, self.n_causes)

    def read(self, columns: Ints) -> Floats:
        values = np.empty((self.n_rows, columns.shape[-1]))
        for rows, block in self.blocks(columns.shape[-1]):
            values[rows] = block.read(columns if columns.ndim == 1 else columns[rows])
        return values

    def masses(self, stop: int) -> Floats:
        return np.concatenate([block.masses(stop) for _, block in self.blocks(stop)], axis=1)

    def member(self, index: int) -> Source:
        if self._is_one_block():
            return self._load().member(index)
        function = partial(_member_of, self.function, index)
        return Computed(function, self.rows, self.n_times * self.n_members, 1, self.n_causes)

    def _is_one_block(self) -> bool:
        return 0 < self.n_rows <= self.held_rows

    def _load(self) -> Source:
        # A batch of one block is small, so it is kept for the next question.
        if self._whole is None:
            self._whole = self.function(self.rows)
        return self._whole


class View(Source):
    """Values derived, row by row, from those of another source. Stored curves may hold one."""

    def __init__(self, parent: Source, function: Callable[[Source, Ints], Floats]) -> None:
        self.parent = parent
        self.function = function
        self.n_rows = parent.n_rows
        self.n_members = parent.n_members

    @property
    def held_rows(self) -> int:
        return self.parent.held_rows

    def take(self, rows: Rows) -> Source:
        return View(self.parent.take(rows), self.function)

    def read(self, columns: Ints) -> Floats:
        return self.function(self.parent, columns)

    def member(self, index: int) -> Source:
        return View(self.parent.member(index), self.function)


def blocks_of(whole: Any, width: int) -> Iterator[tuple[slice, Any]]:
    """Cut a source or a batch into blocks of rows, such that a model sees each row once."""
    for outer in slices(whole.n_rows, whole.held_rows):
        held = whole if whole.n_rows <= whole.held_rows else whole.take(outer)
        for inner in slices(held.n_rows, _ARITHMETIC_BLOCK // width):
            yield slice(outer.start + inner.start, outer.start + inner.stop), held.take(inner)


def slices(n_rows: int, step: int) -> Iterator[slice]:
    """Cover the rows in runs of `step`."""
    step = max(step, 1)
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def rises(incidence: Floats) -> Floats:
    """Return the steps, from 0, of functions that rise along the last axis."""
    steps: Floats = np.maximum(np.diff(incidence, prepend=0.0), 0.0)
    return steps


def as_shares(masses: Floats) -> Floats:
    """Scale to a sum of 1 over the first axis; where there is nothing to share, equally."""
    total = masses.sum(axis=0)
    equal = np.full(masses.shape, 1 / len(masses))
    shares: Floats = np.divide(masses, total, out=equal, where=total > 0)
    return shares


def _member_of(function: Callable[[Any], Source], index: int, rows: Any) -> Source:
    return function(rows).member(index)
