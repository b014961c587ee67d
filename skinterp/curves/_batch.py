"""What `SurvivalCurves` asks of its rows, and the answers of curves on one set of anchors."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial, reduce

import numpy as np

from skinterp._data._checks import Floats, Ints
from skinterp._data._times import TIED_TIMES
from skinterp.curves._causes import (
    CompetingCox,
    CoxSplit,
    PlainSplit,
    SharedSplit,
    SharedSums,
    Split,
    as_shares,
    timing_of,
)
from skinterp.curves._clock import Clock
from skinterp.curves._cox_sums import falling_in_risk, is_large
from skinterp.curves._piecewise import Block, Grid, Position
from skinterp.curves._sources import (
    Average,
    ProportionalHazards,
    Rows,
    Shared,
    Source,
    blocks_of,
    rises,
)

# What crossing a range of a Cox model's anchors in runs costs, counted in plain anchors.
_RUN_COST = 40
# Over so many intervals, the causes' shares of each are as good as constant.
_FINE_ANCHORS = 256


class Batch(ABC):
    """Curves of `n_rows` subjects.

    Times have shape (m,) or, per row, (n_rows, m). A `start` has shape (n_rows, 1) and is not
    after `end`; None is from before time 0. A `cause` is a position among two or more.
    """

    n_rows: int
    n_members: int
    n_causes: int
    held_rows: int
    times: Floats
    # The last anchor up to which every row has values.
    end: float
    method: str
    extrapolation: str
    clock: Clock | None = None

    @abstractmethod
    def take(self, rows: Rows) -> "Batch":
        """Return some of the rows."""

    @abstractmethod
    def member(self, index: int) -> "Batch":
        """Return the curves of one member of an ensemble."""

    @abstractmethod
    def reshaped(self, method: str | None, extrapolation: str | None) -> "Batch":
        """Return curves of another shape; None keeps the present one."""

    @abstractmethod
    def clocked(self, clock: Clock) -> "Batch":
        """Return the same curves with a clock for ``"kaplan_meier"``."""

    @abstractmethod
    def survival(self, times: Floats) -> Floats:
        """Return S."""

    @abstractmethod
    def hazard(self, times: Floats) -> Floats:
        """Return -S'/S."""

    @abstractmethod
    def reach(self, level: Floats) -> Floats:
        """Return the times from which S is at or below levels of shape (n_rows, m)."""

    @abstractmethod
    def area(self, start: Floats | None, end: float) -> Floats:
        """Return the area under S, of shape (n_rows, 1)."""

    @abstractmethod
    def gain(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        """Return the rise of an incidence from `start`, which is 0 for earlier times."""

    @abstractmethod
    def lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        """Return the area under that rise, of shape (n_rows, 1)."""

    def given(self, times: Floats) -> "Conditional":
        """Return the curves of those who are free of events at times of shape (n_rows, 1)."""
        return Conditional(self, times)

    def resampled(self, times: Floats) -> "Batch":
        """Return step curves through the values at `times`."""
        return Anchored(Grid(times, "step_fwd", "hold", self.clock), Resampled(self, times))

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        """Return one cause's cumulative hazard: each rise of -log S, split as the drop is."""
        anchors = self.times[self.times < times.max()]
        fine = np.union1d(anchors[:: 1 + len(anchors) // _FINE_ANCHORS], times)
        hazard = np.empty((self.n_rows, len(times)))
        for rows, block in blocks_of(self, len(fine)):
            shares = as_shares(Resampled(block, fine).masses(len(fine)))[cause]
            with np.errstate(divide="ignore", invalid="ignore"):
                jumps = np.diff(-np.log(block.survival(fine)), prepend=0.0)
                own = np.cumsum(np.fmax(shares * jumps, 0.0), axis=1)
            hazard[rows] = own[:, np.searchsorted(fine, times)]
        return hazard

    def held(self) -> "Batch":
        """Return the curves with their last values in place of a tail that has none."""
        return self.reshaped(None, "hold") if self.extrapolation in ("nan", "raise") else self


class Anchored(Batch):
    """Curves through the values of a source, at the anchors of a grid."""

    def __init__(self, grid: Grid, source: Source) -> None:
        self.grid, self.source = grid, source
        self.n_rows, self.held_rows = source.n_rows, source.held_rows
        self.n_members, self.n_causes = source.n_members, source.n_causes
        self.times, self.end, self.clock = grid.times, grid.times[-1], grid.clock
        self.method, self.extrapolation = grid.method, grid.extrapolation

    def take(self, rows: Rows) -> Batch:
        return Anchored(self.grid, self.source.take(rows))

    def member(self, index: int) -> Batch:
        return Anchored(self.grid, self.source.member(index))

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        method, extrapolation = method or self.method, extrapolation or self.extrapolation
        return Anchored(Grid(self.times, method, extrapolation, self.clock), self.source)

    def clocked(self, clock: Clock) -> Batch:
        return Anchored(Grid(self.times, self.method, self.extrapolation, clock), self.source)

    def resampled(self, times: Floats) -> Batch:
        source = self.proportional_at(times)
        if source is None:
            return super().resampled(times)
        return Anchored(Grid(times, "step_fwd", "hold", self.clock), source)

    def proportional_at(self, times: Floats) -> ProportionalHazards | None:
        """Return the values at `times` as proportional hazards, if that is what they are."""
        source = self._lone_source
        if not isinstance(source, ProportionalHazards):
            return None
        if np.array_equal(times, self.times):
            return source
        if self.method != "step_fwd" or self.extrapolation != "hold":
            return None
        at = self.grid.locate(times)
        steps = np.searchsorted(self.times, at.times, side="right")
        return ProportionalHazards(np.append(-np.inf, source.log_baseline)[steps], source.log_risk)

    def survival(self, times: Floats) -> Floats:
        return self._at(times, Block.survival)

    def hazard(self, times: Floats) -> Floats:
        return self._at(times, Block.hazard)

    def reach(self, level: Floats) -> Floats:
        return self._fill(level.shape[1], lambda block, rows: block.reach(level[rows]))

    def area(self, start: Floats | None, end: float) -> Floats:
        source = self._lone_source
        if isinstance(source, Shared) and start is None:
            return np.repeat(self._first_row._plain_area(None, end), self.n_rows, axis=0)
        if not is_large(self.n_rows, len(self.times)):
            return self._plain_area(start, end)
        if self._is_mean_of_cox_curves(end):
            members = map(self.member, range(self.n_members))
            return reduce(np.add, (member.area(start, end) for member in members)) / self.n_members
        if isinstance(source, ProportionalHazards):
            if start is None:
                return self._area_by_risk(source, end)
            return Anchored(self.grid, CompetingCox.of(source)).area(start, end)
        if not (isinstance(source, Shared) or (self._has_runs and self.grid.shape.timing)):
            return self._plain_area(start, end)
        whole = end if start is None else (end - start) * self.survival(start)
        lost = reduce(np.add, (self.lost(cause, start, end) for cause in range(self.n_causes)))
        return np.maximum(whole - lost, 0.0)

    def gain(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        times = times if start is None else np.maximum(times, start)
        n_times = times.shape[-1]
        shared = self.grid.locate(times) if times.ndim == 1 else None
        in_runs = self._has_runs and n_times * _RUN_COST < len(self.times)
        shortcut = partial(CoxSplit, cause=cause) if in_runs else self._shared_split(cause)

        def gain(block: Block, rows: slice) -> Floats:
            end = self.grid.locate(times[rows]) if shared is None else shared
            split = shortcut(block) if shortcut else PlainSplit(block, cause, end.interval.max())
            return split.gain(self._start_of(start, rows), end)

        return self._fill(n_times, gain, 4 if shortcut else len(self.grid.knots))

    def lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        stop, shortcut = self.grid.locate(np.array([end])), self._shared_split(cause)
        if self._has_runs and (timing := timing_of(self.grid)):
            shortcut = partial(CoxSplit, cause=cause, timing=timing)

        def lost(block: Block, rows: slice) -> Floats:
            split = shortcut(block) if shortcut else PlainSplit(block, cause, stop.interval[0])
            return split.lost(self._start_of(start, rows), stop)

        return self._fill(1, lost, 4 if shortcut else len(self.grid.knots))

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        alone = self.source.alone(cause)
        if alone is None:
            return super().cause_hazard(cause, times)
        with np.errstate(divide="ignore"):
            return np.abs(np.log(Anchored(self.grid, alone).survival(times)))

    @property
    def _lone_source(self) -> Source:
        is_lone = isinstance(self.source, Average) and self.n_members == 1
        return self.source.member(0) if is_lone else self.source

    @property
    def _has_runs(self) -> bool:
        return isinstance(self.source, CompetingCox) and self.source.sums.pays

    def _is_mean_of_cox_curves(self, end: float) -> bool:
        return (
            isinstance(self.source, Average)
            and all(isinstance(member, ProportionalHazards) for member in self.source.members)
            and self.grid.shape.is_additive
            and (self.extrapolation != "exponential" or end <= self.end)
        )

    def _area_by_risk(self, source: ProportionalHazards, end: float) -> Floats:
        def exact(log_risk: Floats) -> Floats:
            some = Anchored(self.grid, ProportionalHazards(source.log_baseline, log_risk))
            return some._plain_area(None, end)[:, 0]

        return falling_in_risk(exact, source.log_risk, end)[:, None]

    def _plain_area(self, start: Floats | None, end: float) -> Floats:
        stop = self.grid.locate(np.array([end]))

        def area(block: Block, rows: slice) -> Floats:
            return block.area(self.grid.locate(np.zeros(1) if start is None else start[rows]), stop)

        return self._fill(1, area, len(self.grid.knots))

    @property
    def _first_row(self) -> "Anchored":
        return Anchored(self.grid, self.source.take(slice(1)))

    def _shared_split(self, cause: int) -> Callable[[Block], Split] | None:
        if not isinstance(self.source, Shared):
            return None
        one = PlainSplit(Block(self.grid, self._first_row.source), cause, len(self.grid.widths) - 1)
        return partial(SharedSplit, sums=SharedSums(one))

    def _start_of(self, start: Floats | None, rows: slice) -> Position | None:
        return None if start is None else self.grid.locate(start[rows])

    def _at(self, times: Floats, read: Callable[[Block, Position], Floats]) -> Floats:
        if times.ndim == 1:
            at = self.grid.locate(times)
            return self._fill(len(times), lambda block, _: read(block, at))
        locate = self.grid.locate
        return self._fill(times.shape[1], lambda block, rows: read(block, locate(times[rows])))

    def _fill(
        self, n_columns: int, compute: Callable[[Block, slice], Floats], width: int = 1
    ) -> Floats:
        """Compute a result block by block, so that memory follows its size."""
        result = np.empty((self.n_rows, n_columns))
        for rows, source in self.source.blocks(max(width, n_columns)):
            result[rows] = compute(Block(self.grid, source), rows)
        return result


class Conditional(Batch):
    """The curves of `whole`, given freedom from events at the times `since`."""

    def __init__(self, whole: Batch, since: Floats) -> None:
        self.whole, self.since = whole, since
        self.n_rows, self.held_rows = whole.n_rows, whole.held_rows
        self.n_members, self.n_causes = whole.n_members, whole.n_causes
        self.times, self.end, self.clock = whole.times, whole.end, whole.clock
        self.method, self.extrapolation = whole.method, whole.extrapolation

    @cached_property
    def divisor(self) -> Floats:
        """Survival to the given times."""
        divisor = self.whole.survival(self.since)
        if not (divisor > 0).all():
            raise ValueError(
                "survived_to is a time at which a curve is 0 or undefined "
                f"({self.since[~(divisor > 0)][0]:g}), so nothing can be said of those who "
                "reach it. Choose an earlier time."
            )
        return divisor

    def take(self, rows: Rows) -> Batch:
        return Conditional(self.whole.take(rows), self.since[rows])

    def member(self, index: int) -> Batch:
        return Conditional(self.whole.member(index), self.since)

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        return Conditional(self.whole.reshaped(method, extrapolation), self.since)

    def clocked(self, clock: Clock) -> Batch:
        return Conditional(self.whole.clocked(clock), self.since)

    def given(self, times: Floats) -> "Conditional":
        return Conditional(self.whole, np.maximum(times, self.since))

    def survival(self, times: Floats) -> Floats:
        values = self.whole.survival(times)
        return np.divide(np.minimum(values, self.divisor, out=values), self.divisor, out=values)

    def hazard(self, times: Floats) -> Floats:
        return np.where(times < self.since * (1 - TIED_TIMES), 0.0, self.whole.hazard(times))

    def reach(self, level: Floats) -> Floats:
        times = np.maximum(self.whole.reach(level * self.divisor), self.since)
        return np.where(level >= 1, self.since, times)

    def area(self, start: Floats | None, end: float) -> Floats:
        # Integrating from the given time keeps its digits when survival to it is tiny.
        begin = np.minimum(self._later(start), end)
        rest = np.clip(self.whole.area(begin, end) / self.divisor, 0, end - begin)
        return rest + (begin if start is None else begin - start)

    def gain(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        return self.whole.gain(cause, self._later(start), times) / self.divisor

    def lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        return self.whole.lost(cause, np.minimum(self._later(start), end), end) / self.divisor

    def _later(self, start: Floats | None) -> Floats:
        return self.since if start is None else np.maximum(start, self.since)


class Resampled(Source):
    """The values of other curves at `times`."""

    def __init__(self, parent: Batch, times: Floats) -> None:
        self.parent, self.times = parent, times
        self.n_rows = parent.n_rows
        self.n_members, self.n_causes = parent.n_members, parent.n_causes

    @property
    def held_rows(self) -> int:
        return self.parent.held_rows

    def take(self, rows: Rows) -> Source:
        return Resampled(self.parent.take(rows), self.times)

    def member(self, index: int) -> Source:
        return Resampled(self.parent.member(index), self.times)

    def read(self, columns: Ints) -> Floats:
        return self.parent.survival(self.times[columns])

    def masses(self, stop: int) -> Floats:
        times = self.times[:stop]
        return rises(np.stack([self.parent.gain(k, None, times) for k in range(self.n_causes)]))
