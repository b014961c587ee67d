"""What `SurvivalCurves` asks of its rows, whatever they are made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import BLOCK_VALUES
from skinterp.curves._clock import Clock
from skinterp.curves._piecewise import Grid
from skinterp.curves._sources import Rows, Source, as_shares, blocks_of, rises

# Over so many intervals, the causes' shares of each are as good as constant.
_FINE_ANCHORS = 256


class Piece(NamedTuple):
    """Curves on one grid, from which `rows` of a batch are made, conditional on `since`."""

    rows: Ints
    batch: "Batch"
    grid: Grid
    since: Floats | None = None


class Batch(ABC):
    """Curves of `n_rows` subjects.

    Times have shape (m,) or, per row, (n_rows, m). A `start` has shape (n_rows, 1) and is not
    after `end`; None is from before time 0. A `cause` is a position among two or more.
    A batch refuses no time: `SurvivalCurves` does that, from its `pieces`.
    """

    n_rows: int
    n_members = n_causes = 1
    rows_per_load = BLOCK_VALUES
    times: Floats
    method: str
    extrapolation: str
    clock: Clock | None = None

    @abstractmethod
    def take(self, rows: Rows) -> "Batch":
        """Return some of the rows."""

    def member(self, index: int) -> "Batch":
        """Return the curves of one member of an ensemble."""
        return self

    @abstractmethod
    def reshaped(self, method: str | None, extrapolation: str | None) -> "Batch":
        """Return curves of another shape; None keeps the present one."""

    def regridded(self, change: Callable[[Grid], Grid]) -> "Batch":
        """Return the curves with a change to each of their grids."""
        return self

    def pieces(self) -> Iterator[Piece]:
        """Yield the curves on anchors that these are made of; a closed form has none."""
        return iter(())

    @abstractmethod
    def survival(self, times: Floats) -> Floats:
        """Return S."""

    @abstractmethod
    def hazard(self, times: Floats) -> Floats:
        """Return -S'/S."""

    @abstractmethod
    def time_at(self, level: Floats) -> Floats:
        """Return the times from which S is at or below levels of shape (n_rows, m)."""

    @abstractmethod
    def area(self, start: Floats | None, end: float) -> Floats:
        """Return the area under S, of shape (n_rows, 1)."""

    @abstractmethod
    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        """Return the rise of a cumulative incidence from `start`, which is 0 for earlier times."""

    @abstractmethod
    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        """Return the area under that rise, of shape (n_rows, 1)."""

    @abstractmethod
    def resampled(self, times: Floats, end: float) -> "Batch":
        """Return step curves through the values at `times`, which end at `end` at the latest."""

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        """Return one cause's cumulative hazard: each rise of -log S, split as the drop is."""
        anchors = self.times[self.times < times.max()]
        fine = np.union1d(anchors[:: 1 + len(anchors) // _FINE_ANCHORS], times)
        hazard = np.empty((self.n_rows, len(times)))
        for rows, block in blocks_of(self, len(fine)):
            shares = as_shares(Resampled(block, fine).cause_drops(len(fine)))[cause]
            with np.errstate(divide="ignore", invalid="ignore"):
                jumps = np.diff(-np.log(block.survival(fine)), prepend=0.0)
                own = np.cumsum(np.fmax(shares * jumps, 0.0), axis=1)
            hazard[rows] = own[:, np.searchsorted(fine, times)]
        return hazard

    def held(self) -> "Batch":
        """Return the curves with their last values in place of a tail that has none."""
        return self.regridded(Grid.held)


class Resampled(Source):
    """The values of other curves at `times`."""

    def __init__(self, parent: Batch, times: Floats) -> None:
        self.parent, self.times = parent, times
        self.n_rows = parent.n_rows
        self.n_members, self.n_causes = parent.n_members, parent.n_causes

    @property
    def rows_per_load(self) -> int:
        return self.parent.rows_per_load

    def take(self, rows: Rows) -> Source:
        return Resampled(self.parent.take(rows), self.times)

    def member(self, index: int) -> Source:
        return Resampled(self.parent.member(index), self.times)

    def read(self, columns: Ints) -> Floats:
        return self.parent.survival(self.times[columns])

    def cause_drops(self, stop: int) -> Floats:
        times = self.times[:stop]
        return rises(
            np.stack([self.parent.incidence(k, None, times) for k in range(self.n_causes)])
        )
