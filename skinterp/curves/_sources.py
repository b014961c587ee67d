"""Where the values at the anchors come from, so that they need not all be held at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from skinterp._data._checks import Floats, Ints

Rows = slice | Ints

# Values per block of rows: arithmetic stays in the cache, and a model gets large batches.
_ARITHMETIC_BLOCK = 1 << 16
_MODEL_BLOCK = 1 << 21


class Source(ABC):
    """Survival of `n_rows` subjects at the anchors."""

    n_rows: int
    n_members = 1

    @abstractmethod
    def take(self, rows: Rows) -> "Source":
        """Return the source of some of the rows."""

    @abstractmethod
    def read(self, columns: Ints) -> Floats:
        """Return a new (n_rows, m) array for columns of shape (m,) or, per row, (n_rows, m)."""

    def member(self, index: int) -> "Source":
        """Return the source of one member of an ensemble."""
        return self

    def blocks(self, width: int) -> Iterator[tuple[slice, "Source"]]:
        """Yield blocks of rows that are cheap to read, sized for `width` values per row."""
        for rows in _slices(self.n_rows, _ARITHMETIC_BLOCK // width):
            yield rows, self.take(rows)


class Dense(Source):
    """A matrix of shape (n_rows, n_times)."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.n_rows = len(values)

    def take(self, rows: Rows) -> Source:
        return Dense(self.values[rows])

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
    """One curve for every row."""

    def __init__(self, values: Floats, n_rows: int) -> None:
        self.values = values
        self.n_rows = n_rows

    def take(self, rows: Rows) -> Source:
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Shared(self.values, n_rows)

    def read(self, columns: Ints) -> Floats:
        return np.broadcast_to(self.values[columns], (self.n_rows, columns.shape[-1])).copy()


class Average(Source):
    """The mean of the members of an ensemble."""

    def __init__(self, members: Sequence[Source]) -> None:
        self.members = members
        self.n_members = len(members)
        self.n_rows = members[0].n_rows

    def take(self, rows: Rows) -> Source:
        return Average([member.take(rows) for member in self.members])

    def read(self, columns: Ints) -> Floats:
        total = self.members[0].read(columns)
        for member in self.members[1:]:
            total += member.read(columns)
        return total / self.n_members

    def member(self, index: int) -> Source:
        return self.members[index]


class Computed(Source):
    """Values that a model gives for a block of `rows` at a time, at all `n_times` anchors.

    `function` maps a block of `rows` to its source. Neither may change afterwards.
    """

    def __init__(
        self, function: Callable[[Any], Source], rows: Any, n_times: int, n_members: int = 1
    ) -> None:
        self.function = function
        self.rows = rows
        self.n_times = n_times
        self.n_members = n_members
        self.n_rows = len(rows)
        self._whole: Source | None = None

    def take(self, rows: Rows) -> Source:
        if self._is_one_block():
            return self._load().take(rows)
        return Computed(self.function, self.rows[rows], self.n_times, self.n_members)

    def read(self, columns: Ints) -> Floats:
        values = np.empty((self.n_rows, columns.shape[-1]))
        for rows, block in self.blocks(columns.shape[-1]):
            values[rows] = block.read(columns if columns.ndim == 1 else columns[rows])
        return values

    def blocks(self, width: int) -> Iterator[tuple[slice, Source]]:
        for outer in _slices(self.n_rows, self._block_rows()):
            loaded = self._load() if self._is_one_block() else self.function(self.rows[outer])
            for inner, block in loaded.blocks(width):
                yield slice(outer.start + inner.start, outer.start + inner.stop), block

    def _block_rows(self) -> int:
        return max(1, _MODEL_BLOCK // (self.n_times * self.n_members))

    def _is_one_block(self) -> bool:
        return 0 < self.n_rows <= self._block_rows()

    def _load(self) -> Source:
        # A batch of one block is small, so it is kept for the next question.
        if self._whole is None:
            self._whole = self.function(self.rows)
        return self._whole


class View(Source):
    """Values derived, row by row, from those of another source."""

    def __init__(self, parent: Source, function: Callable[[Source, Ints], Floats]) -> None:
        self.parent = parent
        self.function = function
        self.n_rows = parent.n_rows
        self.n_members = parent.n_members

    def take(self, rows: Rows) -> Source:
        return View(self.parent.take(rows), self.function)

    def read(self, columns: Ints) -> Floats:
        return self.function(self.parent, columns)

    def member(self, index: int) -> Source:
        return View(self.parent.member(index), self.function)

    def blocks(self, width: int) -> Iterator[tuple[slice, Source]]:
        for rows, block in self.parent.blocks(width):
            yield rows, View(block, self.function)


def _slices(n_rows: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))
