"""Curves on one set of anchors, and the quickest way to each answer about them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from skinterp._outcome._times import TIED_TIMES
from skinterp._utils._arguments import Floats
from skinterp.curves._batch import Batch, Piece, Resampled
from skinterp.curves._competing_cox import CompetingCox
from skinterp.curves._cox_shortcuts import falling_in_risk, is_large
from skinterp.curves._incidence import (
    CoxIncidence,
    DirectIncidence,
    Incidence,
    SharedIncidence,
    SharedSums,
)
from skinterp.curves._piecewise import AREA_WIDTH, NO_TAIL, Block, Grid, Position
from skinterp.curves._sources import Average, ProportionalHazards, Rows, Shared, Source, blocks_of
from skinterp.curves._support import Support


class Anchored(Batch):
    """Curves through the values of a source, at the anchors of a grid."""

    def __init__(self, grid: Grid, source: Source) -> None:
        self.grid, self.source = grid, source
        self.n_rows, self.rows_per_load = source.n_rows, source.rows_per_load
        self.n_members, self.n_causes = source.n_members, source.n_causes
        self.times, self.clock = grid.times, grid.clock
        self.method, self.extrapolation = grid.method, grid.extrapolation

    def take(self, rows: Rows) -> Batch:
        return Anchored(self.grid, self.source.take(rows))

    def member(self, index: int) -> Batch:
        return Anchored(self.grid, self.source.member(index))

    def reshaped(self, method: str | None, extrapolation: str | None) -> Batch:
        method, extrapolation = method or self.method, extrapolation or self.extrapolation
        return Anchored(self.grid.but(method=method, extrapolation=extrapolation), self.source)

    def regridded(self, change: Callable[[Grid], Grid]) -> Batch:
        return Anchored(change(self.grid), self.source)

    def pieces(self) -> Iterator[Piece]:
        yield Piece(np.arange(self.n_rows), self, self.grid)

    def resampled(self, times: Floats, end: float) -> Batch:
        steps = steps_through(self, times, end)
        source = self.proportional_at(steps.times)
        return steps if source is None else Anchored(steps.grid, source)

    def proportional_at(self, times: Floats) -> ProportionalHazards | None:
        """Return the values at `times` as proportional hazards, if that is what they are."""
        source = self._only_member
        if not isinstance(source, ProportionalHazards):
            return None
        if np.array_equal(times, self.times):
            return source
        if self.method != "step_fwd" or (
            self.extrapolation not in ("hold", "raise") and times[-1] > self.grid.support.end
        ):
            return None
        at = self.grid.locate(times)
        steps = np.searchsorted(self.times, at.times, side="right")
        return ProportionalHazards(np.append(-np.inf, source.log_baseline)[steps], source.log_risk)

    def survival(self, times: Floats) -> Floats:
        return self._at(times, Block.survival)

    def hazard(self, times: Floats) -> Floats:
        return self._at(times, Block.hazard)

    def time_at(self, level: Floats) -> Floats:
        return self._fill(level.shape[1], lambda block, rows: block.time_at(level[rows]))

    def area(self, start: Floats | None, end: float) -> Floats:
        source = self._only_member
        if end == np.inf:
            return self._whole_area(start)
        if isinstance(source, Shared) and start is None:
            return np.repeat(self._first_row._direct_area(None, end), self.n_rows, axis=0)
        if not is_large(self.n_rows, len(self.times)):
            return self._direct_area(start, end)
        if self._is_mean_of_cox_curves(end):
            members = map(self.member, range(self.n_members))
            return reduce(np.add, (member.area(start, end) for member in members)) / self.n_members
        if isinstance(source, ProportionalHazards):
            if start is None:
                return self._area_by_risk(source, end)
            return Anchored(self.grid, CompetingCox.of(source)).area(start, end)
        if not (isinstance(source, Shared) or (self._has_cox_sums and self.grid.shape.timing)):
            return self._direct_area(start, end)
        whole = end if start is None else (end - start) * self.survival(start)
        lost = reduce(np.add, (self.time_lost(cause, start, end) for cause in range(self.n_causes)))
        return np.maximum(whole - lost, 0.0)

    def incidence(self, cause: int, start: Floats | None, times: Floats) -> Floats:
        times = times if start is None else np.maximum(times, start)
        shared = self.grid.locate(times) if times.ndim == 1 else None
        shortcut = self._shortcut(cause, self._has_cox_sums)

        def compute(block: Block, rows: slice) -> Floats:
            end = self.grid.locate(times[rows]) if shared is None else shared
            sums = (
                shortcut(block) if shortcut else DirectIncidence(block, cause, end.interval.max())
            )
            return sums.incidence(self._start_of(start, rows), end)

        return self._fill(times.shape[-1], compute, 4 if shortcut else len(self.grid.knots))

    def time_lost(self, cause: int, start: Floats | None, end: float) -> Floats:
        stop = self.grid.locate(np.array([end]))
        shortcut = self._shortcut(cause, self._has_cox_sums and bool(self.grid.shape.timing))

        def compute(block: Block, rows: slice) -> Floats:
            sums = shortcut(block) if shortcut else DirectIncidence(block, cause, stop.interval[0])
            return sums.time_lost(self._start_of(start, rows), stop)

        return self._fill(1, compute, 4 if shortcut else len(self.grid.knots))

    def cause_hazard(self, cause: int, times: Floats) -> Floats:
        net = self.source.net_survival(cause)
        if net is None:
            return super().cause_hazard(cause, times)
        with np.errstate(divide="ignore"):
            return np.abs(np.log(Anchored(self.grid, net).survival(times)))

    @property
    def _only_member(self) -> Source:
        is_one = isinstance(self.source, Average) and self.n_members == 1
        return self.source.member(0) if is_one else self.source

    @property
    def _has_cox_sums(self) -> bool:
        return isinstance(self.source, CompetingCox) and self.source.sums.applies

    def _is_mean_of_cox_curves(self, end: float) -> bool:
        return (
            isinstance(self.source, Average)
            and all(isinstance(member, ProportionalHazards) for member in self.source.members)
            and self.grid.shape.is_additive
            and (self.extrapolation != "exponential" or end <= self.grid.support.end)
        )

    def _whole_area(self, start: Floats | None) -> Floats:
        last = float(self.grid.knots[-1])
        later = np.array([last]) if start is None else np.maximum(start, last)
        left, rate = self.survival(later), self._fill(1, lambda block, _: block.tail_hazard)
        with np.errstate(divide="ignore", invalid="ignore"):
            tail = np.where(left > 0, left / rate, 0.0)
        return self.area(None if start is None else np.minimum(start, last), last) + tail

    def _area_by_risk(self, source: ProportionalHazards, end: float) -> Floats:
        def exact(log_risk: Floats) -> Floats:
            some = Anchored(self.grid, ProportionalHazards(source.log_baseline, log_risk))
            return some._direct_area(None, end)[:, 0]

        return falling_in_risk(exact, source.log_risk, end)[:, None]

    def _direct_area(self, start: Floats | None, end: float) -> Floats:
        stop = self.grid.locate(np.array([end]))

        def area(block: Block, rows: slice) -> Floats:
            return block.area(self.grid.locate(np.zeros(1) if start is None else start[rows]), stop)

        return self._fill(1, area, min(len(self.grid.knots), AREA_WIDTH))

    @property
    def _first_row(self) -> "Anchored":
        return Anchored(self.grid, self.source.take(slice(1)))

    def _shortcut(self, cause: int, is_cox: bool) -> Callable[[Block], Incidence] | None:
        if is_cox:
            return partial(CoxIncidence, cause=cause)
        if not isinstance(self.source, Shared):
            return None
        one = DirectIncidence(
            Block(self.grid, self._first_row.source), cause, len(self.grid.widths) - 1
        )
        return partial(SharedIncidence, sums=SharedSums(one))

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
        for rows, source in blocks_of(self.source, max(width, n_columns)):
            result[rows] = compute(Block(self.grid, source), rows)
        return result


def steps_through(batch: Batch, times: Floats, end: float) -> Anchored:
    """Return step curves through the values at `times` of a batch of one stratum."""
    times, support = supported([batch], times, end)
    grid = Grid(
        times, "step_fwd", "raise" if support.end < np.inf else "hold", batch.clock, support
    )
    return Anchored(grid, Resampled(batch, times))


def supported(batches: list[Batch], times: Floats, end: float) -> tuple[Floats, Support]:
    """Return what some batches of one stratum all support, and `times` moved in to its end."""
    grids = [piece.grid for batch in batches for piece in batch.pieces()]
    each = [grid.support for grid in grids]
    without_tail = [grid.support.end for grid in grids if grid.extrapolation in NO_TAIL]
    last = max((support.end for support in each), default=np.inf)
    end = min(end, last, *without_tail)
    if times[-1] > end:
        times = np.append(times[times < end * (1 - TIED_TIMES)], end)
    if not each:
        return times, Support(end)
    gaps = reduce(np.union1d, (support.gaps for support in each))
    # With an anchor on each side of a gap, no method spreads its fall over readable times.
    if (inside := gaps[gaps <= times[-1]]).size:
        times = np.union1d(times, np.append(inside * (1 - 1e-6), inside))
    first = min(each, key=lambda support: support.stratum is None)
    return times, replace(first, end=end, gaps=gaps)
