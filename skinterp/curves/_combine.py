"""One batch of curves from several: of causes, of folds or strata, and of a stack's members."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from skinterp._outcome._product_limit import step_values
from skinterp._outcome._times import tie_close
from skinterp._utils._arguments import Floats, Ints
from skinterp.curves._anchored import Anchored, supported
from skinterp.curves._batch import Batch, Resampled
from skinterp.curves._clock import Clock
from skinterp.curves._closed_form import ClosedForm, formula_of
from skinterp.curves._competing_cox import CompetingCox
from skinterp.curves._composite import Joined, Mixed, by_stratum
from skinterp.curves._continued import Continued
from skinterp.curves._piecewise import TAILS, Grid
from skinterp.curves._sources import Rows, Shared, Source, as_shares
from skinterp.curves._survival_curves import SurvivalCurves


def combine_causes(
    members: Mapping[str, SurvivalCurves | None], times: Floats | None = None
) -> SurvivalCurves:
    """Combine the curves of models that each censored the other causes; None has no hazard.

    With H the sum of their cumulative hazards, survival is ``exp(-H)``, and each drop is
    split as the rise of H is. So incidences stay in [0, 1], and sum with survival to 1. The
    anchors are `times`, by default those of all members.
    """
    causes = tuple(members)
    batches = [None if curves is None else curves._batch for curves in members.values()]
    if len(batches) == 1 and batches[0] is not None:
        return SurvivalCurves._from_batch(batches[0], causes)
    return SurvivalCurves._from_batch(_compete(batches, times), causes)


def join_rows(
    parts: Sequence[SurvivalCurves],
    row_order: ArrayLike,
    *,
    times: Floats | None = None,
    names: Sequence[str] | None = None,
    pooled: Floats | None = None,
) -> SurvivalCurves:
    """Put the rows of several batches in one, where each keeps its own curve.

    `row_order` holds, part after part, the row of the result that each row becomes. The
    anchors that the result reports are `times`, by default those of all parts. Parts that
    are strata have `names`, and the `pooled_hazard` of all strata.
    """
    order = np.asarray(row_order, dtype=np.intp)
    batches = [part._batch for part in parts]
    if names is not None:
        batches = [_as_stratum(*each, pooled) for each in zip(batches, names, strict=True)]
    return _like(parts, Joined(batches, order, union_of(batches) if times is None else times))


def mix(parts: Sequence[SurvivalCurves], weights: ArrayLike) -> SurvivalCurves:
    """Return the weighted mean, at every time, of several models' curves for the same rows."""
    weight = np.asarray(weights, dtype=np.float64)
    batches = [part._batch for part in parts]
    counted = [batch for batch, share in zip(batches, weight, strict=True) if share > 0]
    return _like(parts, Mixed(counted, weight[weight > 0] / weight.sum(), union_of(batches)))


def union_of(batches: Sequence[Batch]) -> Floats:
    """Return the anchors of all batches, without those that differ by round-off alone."""
    first = batches[0].times
    if all(np.array_equal(batch.times, first) for batch in batches[1:]):
        return first
    return np.unique(tie_close(np.concatenate([batch.times for batch in batches])))


def sums_every_anchor(batch: Batch) -> bool:
    """Tell whether a sum over the anchors of combined curves must read each one for every row."""
    if isinstance(batch, Continued):
        return sums_every_anchor(batch.inside)
    if isinstance(batch, Joined):
        return any(map(sums_every_anchor, batch.parts))
    return isinstance(batch, Mixed) or _has_source(batch, Competing)


class Competing(Source):
    """Causes whose hazards are those of any curves, read at `times`."""

    def __init__(self, members: Sequence[Batch | None], times: Floats) -> None:
        self.members, self.times = members, times
        self.present = [member for member in members if member is not None]
        self.n_rows, self.n_causes = self.present[0].n_rows, len(members)

    @property
    def rows_per_load(self) -> int:
        return min(member.rows_per_load for member in self.present)

    def take(self, rows: Rows) -> Source:
        return Competing([member and member.take(rows) for member in self.members], self.times)

    def read(self, columns: Ints) -> Floats:
        times = self.times[columns]
        return reduce(np.multiply, (member.survival(times) for member in self.present))

    def net_survival(self, cause: int) -> Source:
        member = self.members[cause]
        if member is None:
            return Shared(np.ones(len(self.times)), self.n_rows)
        return Resampled(member, self.times)

    def cause_drops(self, stop: int) -> Floats:
        survival = np.ones((self.n_causes, self.n_rows, stop + 1))
        for values, member in zip(survival, self.members, strict=True):
            if member is not None:
                values[:, 1:] = member.survival(self.times[:stop])
        with np.errstate(divide="ignore", invalid="ignore"):
            jumps = np.fmax(-np.diff(np.log(survival)), 0.0)
        infinite = np.isinf(jumps)
        shares = as_shares(np.where(infinite.any(axis=0), infinite, jumps))
        drops: Floats = shares * np.maximum(-np.diff(survival.prod(axis=0)), 0.0)
        return drops


def _has_source(batch: Batch, kind: type[Source]) -> bool:
    return isinstance(batch, Anchored) and isinstance(batch.source, kind)


def _as_stratum(batch: Batch, name: str, pooled: Floats | None) -> Batch:
    return batch.regridded(
        lambda grid: grid.but(support=replace(grid.support, stratum=str(name), pooled=pooled))
    )


def _compete(members: Sequence[Batch | None], asked: Floats | None) -> Batch:
    present = [member for member in members if member is not None]
    times = union_of(present) if asked is None else asked

    if all(member.extrapolation == "exact" for member in present):
        return _compete_without_end(members, times)

    def within(_: Batch, rows: Ints) -> Batch:
        own = [member and _rows_of(member, rows) for member in members]
        return _compete_in_stratum(own, asked)

    return by_stratum(Mixed(present, np.ones(len(present)), times), within, times)


def _compete_without_end(members: Sequence[Batch | None], times: Floats) -> Batch:
    present = [member for member in members if member is not None]
    closed = ClosedForm([formula_of(m) if m else None for m in members], present[0].n_rows, times)
    if all(
        isinstance(member, ClosedForm | Mixed) and member.method == "exact" for member in present
    ):
        return closed
    # Members that run to the last anchor by themselves keep their shortcuts.
    own = [m.inside if isinstance(m, Continued) and m.joint == times[-1] else m for m in members]
    return Continued(_compete_in_stratum(own, times), closed)


def _rows_of(batch: Batch, rows: Ints) -> Batch:
    batch = batch if len(rows) == batch.n_rows else batch.take(rows)
    while isinstance(batch, Joined) and len(batch.parts) == 1:
        batch = batch.parts[0].take(batch.place)
    return batch


def _compete_in_stratum(members: Sequence[Batch | None], asked: Floats | None) -> Batch:
    present = [member for member in members if member is not None]
    first = present[0]
    times = union_of(present) if asked is None else asked
    times, support = supported(present, times, np.inf)
    methods, tails = {m.method for m in present}, {m.extrapolation for m in present}
    clock = _product([member.clock for member in present])
    kept = {"step_fwd", "linear", "spline"} | ({"kaplan_meier"} if clock else set())
    is_shared = len(methods) == 1 and methods <= kept
    tail = tails.pop() if len(tails) == 1 and tails <= set(TAILS) else "raise"
    is_stored = any(piece.grid.last_interval for piece in first.pieces())
    grid = Grid(times, first.method if is_shared else "pwe", tail, clock, support, is_stored)
    source: Source = _proportional(members, times) or Competing(members, times)
    if first.n_rows and all(_has_source(m, Shared) for m in present):
        one, columns = source.take(slice(1)), np.arange(len(times))
        incidence = np.cumsum(one.cause_drops(len(times))[:, 0], axis=1)
        source = Shared(one.read(columns)[0], first.n_rows, incidence)
    return Anchored(grid, source)


def _product(clocks: Sequence[Clock | None]) -> Clock | None:
    """Return the clock of all causes, from those of each with the others censored."""
    known = [clock for clock in clocks if clock is not None]
    if len(known) < len(clocks):
        return None
    times = reduce(np.union1d, (clock.times for clock in known))
    return Clock(times, reduce(np.multiply, (step_values(*clock, times) for clock in known)))


def _proportional(members: Sequence[Batch | None], times: Floats) -> CompetingCox | None:
    n_rows = next(member.n_rows for member in members if member is not None)
    log_baselines = np.full((len(members), len(times)), -np.inf)
    log_risks = np.zeros((n_rows, len(members)))
    for cause, member in enumerate(members):
        if member is not None:
            source = member.proportional_at(times) if isinstance(member, Anchored) else None
            if source is None:
                return None
            log_baselines[cause], log_risks[:, cause] = source.log_baseline, source.log_risk
    return CompetingCox(log_baselines, log_risks)


def _like(parts: Sequence[SurvivalCurves], batch: Batch) -> SurvivalCurves:
    """Give a batch the causes on which its parts agree."""
    kinds = {(part.causes, part._partial_cause is not None) for part in parts}
    if len(kinds) > 1:
        held = "; ".join(sorted(f"{list(c)}{' alone' if alone else ''}" for c, alone in kinds))
        raise ValueError(
            f"These models' curves cannot be combined, as they are of different causes: {held}. "
            "FineGray knows one cause alone, so it combines only with FineGray for that cause."
        )
    return parts[0]._replace(_batch=batch, _index=None)
