"""Each row's end and next gap, the refusal to read past them, and what holds or ranks instead."""

from dataclasses import replace

import numpy as np

from skinterp._outcome._times import TIED_TIMES
from skinterp._utils._arguments import Floats
from skinterp._utils._blocks import row_blocks
from skinterp.curves._batch import Batch, Piece
from skinterp.curves._composite import by_stratum
from skinterp.curves._piecewise import NO_TAIL, Grid
from skinterp.exceptions import DataError


def readable_until(batch: Batch) -> Floats:
    """Return the last time at which each row has a value."""
    last = np.full(batch.n_rows, np.inf)
    for piece in batch.pieces():
        own = np.minimum(_end_of(piece), _next_gap(piece) * (1 - 3 * TIED_TIMES))
        last[piece.rows] = np.minimum(last[piece.rows], own)
    return last


def followed_until(batch: Batch) -> Floats:
    """Return where each row's tail starts; for a closed form, the end of follow-up."""
    last = np.full(batch.n_rows, np.inf)
    for piece in batch.pieces():
        last[piece.rows] = np.minimum(last[piece.rows], piece.grid.support.end)
    return np.where(last < np.inf, last, batch.times[-1])


def default_grid(batch: Batch) -> Floats:
    """Return the anchors up to the earliest end among the rows."""
    ends = [p.grid.support.end for p in batch.pieces() if p.grid.extrapolation in NO_TAIL]
    end = min(ends, default=np.inf)
    return batch.times[batch.times <= end] if batch.times[0] <= end else np.array([end])


def refuse_past_end(batch: Batch, times: Floats, tails: tuple[str, ...] = ("raise",)) -> None:
    """Refuse times, of shape (m,) or (n_rows, m), past the end of curves with one of `tails`."""
    latest = np.broadcast_to(times.max(axis=-1, initial=0.0), batch.n_rows)
    for piece in batch.pieces():
        asked, support = latest[piece.rows], piece.grid.support
        if piece.grid.extrapolation not in tails or asked.max(initial=0.0) <= support.end:
            continue
        if (past := asked > _end_of(piece) * (1 + TIED_TIMES)).any():
            what = f"Time {asked[past].max():g} lies".replace("Time inf lies", "All time reaches")
            raise DataError(
                f"{what} past the end of the curves{_of(piece)}, which "
                f"is {support.end:g}, in {past.sum()} row(s). The data say nothing of later "
                "times, so check the unit of time. To go further on purpose, fit "
                "ParametricSurvival, or choose a tail: "
                "InterpolatedSurvival(model, extrapolation='exponential'), or "
                f"curves.with_method({batch.method!r}, extrapolation='exponential')."
            )


def refuse_across_gap(batch: Batch, times: Floats) -> None:
    """Refuse times, of shape (m,) or (n_rows, m), that lie across a gap from a row's start."""
    for piece in batch.pieces():
        gaps = piece.grid.support.gaps
        if not gaps.size:
            continue
        asked = np.broadcast_to(times.max(axis=-1, initial=0.0), batch.n_rows)[piece.rows]
        gap = _next_gap(piece)
        if (across := np.isfinite(gap) & (asked >= gap * (1 - TIED_TIMES))).any():
            safe = gaps[gaps <= asked[across].max() * (1 + TIED_TIMES)][-1]
            raise DataError(
                f"The curves{_of(piece)} fall at time {gap[across].min():g} on a risk set of a "
                "few rows, before the others enter, and every later value of "
                f"{across.sum()} row(s) would inherit that fall. Read survival from a later "
                f"start, at the earliest s = {float(safe)!r}: curves.conditional(s), or fit "
                "the rows with time > s and entry=np.maximum(entry, s). Hazard ratios are not "
                "affected."
            )


def held_to(batch: Batch, times: Floats, followed: float) -> Batch:
    """Hold each stratum's last value up to the latest of its rows' `times`, if it has no tail.

    Curves whose anchors stop short of the training rows' last time, `followed`, stay as they are.
    """

    def hold(part: Batch, rows: np.ndarray) -> Batch:
        def extend(grid: Grid) -> Grid:
            support = grid.support
            is_whole = support.end >= followed * (1 - TIED_TIMES) or (
                support.stratum is not None and support.end < batch.times[-1]
            )
            if not is_whole or grid.extrapolation not in NO_TAIL:
                return grid
            return grid.but(support=replace(support, end=times[rows].max(initial=support.end)))

        return part.regridded(extend)

    return by_stratum(batch, hold, batch.times)


def share_lost(batch: Batch, cause: int | None) -> Floats:
    """Return the share of the time up to the last anchor that each row loses to a cause.

    A stratum that ends earlier goes on in proportion to the hazard ``K`` of all strata:
    ``H(t) = H(end) K(t) / K(end)``. Were it held, short follow-up would pass for a low risk.
    """
    horizon = float(batch.times[-1])
    short = [
        piece
        for piece in batch.pieces()
        if piece.grid.support.pooled is not None and piece.grid.support.end < horizon
    ]
    held = batch.regridded(lambda grid: grid.but(extrapolation="hold")) if short else batch.held()
    lost = (
        horizon - held.area(None, horizon)
        if cause is None
        else held.time_lost(cause, None, horizon)
    )
    lost = lost[:, 0]
    # Members of a mix share their strata, so one piece of each stratum stands for all.
    for piece in {piece.rows.tobytes(): piece for piece in short if piece.rows.size}.values():
        lost[piece.rows] += _lost_after_end(held.take(piece.rows), piece.grid, cause, horizon)
    return np.clip(lost / horizon, 0, 1)


def _lost_after_end(batch: Batch, grid: Grid, cause: int | None, horizon: float) -> Floats:
    assert grid.support.pooled is not None
    (times, hazard), end = grid.support.pooled, np.array([grid.support.end])
    later = np.concatenate([end, times[(times > end) & (times < horizon)], [horizon]])
    pooled, last = np.interp(later, times, hazard), batch.survival(end)
    if pooled[0] == 0:
        return np.zeros(batch.n_rows)
    lost = np.empty(batch.n_rows)
    for rows in row_blocks(batch.n_rows, len(later)):
        fallen = last[rows] - last[rows] ** (pooled / pooled[0])
        lost[rows] = ((fallen[:, 1:] + fallen[:, :-1]) / 2 * np.diff(later)).sum(axis=1)
    if cause is not None:
        lost *= (batch.incidence(cause, None, end) / np.where(last < 1, 1 - last, 1.0))[:, 0]
    return lost


def _end_of(piece: Piece) -> Floats:
    end = piece.grid.support.end
    if piece.grid.extrapolation not in NO_TAIL or end == np.inf:
        return np.full(len(piece.rows), np.inf)
    # A curve that has reached 0 is complete.
    return np.where(piece.batch.survival(np.array([end]))[:, 0] == 0, np.inf, end)


def _next_gap(piece: Piece) -> Floats:
    gaps = piece.grid.support.gaps
    since = np.full(len(piece.rows), -1.0) if piece.since is None else piece.since
    return np.append(gaps, np.inf)[np.searchsorted(gaps, since * (1 + TIED_TIMES), side="right")]


def _of(piece: Piece) -> str:
    stratum = piece.grid.support.stratum
    return "" if stratum is None else f" of the stratum {stratum!r}"
