"""Which rows each member trains on, and in which batches."""

import numpy as np
from numpy.random import Generator

from skinterp._utils._arguments import Bools, Floats, Ints

# Neighbours in time among which the held-out rows are drawn.
_STRATUM_ROWS = 20


def heavy_row_pieces(weight: Floats) -> Ints:
    """Return the number of equal pieces into which to cut each row before splitting.

    With a few categories and whole years as times, a large cohort merges into a few heavy
    rows. Holding out one of those whole would remove a kind of patient, not a sample.
    """
    piece = max(5.0, weight.sum() / 1000)
    return np.maximum(weight / piece + 1e-9, 1).astype(np.intp)


def split_units(
    event: Floats, unit: Ints | None, fraction: float | None, n_members: int, rng: Generator
) -> tuple[Ints, Ints]:
    """Split as `split_members` does, but keep together the rows that share a label in `unit`.

    A member with fewer rows than another is filled up with the index ``len(event)``.
    """
    if unit is None or (unit == unit[0]).all():
        return split_members(event, fraction, n_members, rng)
    # Units are numbered by their last rows, so that their labels decide nothing.
    last = np.zeros(unit.max() + 1, dtype=np.intp)
    np.maximum.at(last, unit, np.arange(len(unit)))
    unit = np.unique(last[unit], return_inverse=True)[1]
    ended = np.zeros(unit.max() + 1)
    np.maximum.at(ended, unit, event)
    held = np.zeros((n_members, len(ended)), dtype=np.bool_)
    np.put_along_axis(held, split_members(ended, fraction, n_members, rng)[1], True, axis=1)
    return _columns_where(~held[:, unit]), _columns_where(held[:, unit])


def split_members(
    event: Floats, fraction: float | None, n_members: int, rng: Generator
) -> tuple[Ints, Ints]:
    """Return each member's training and validation rows, stratified by event and time.

    `event` is 0 for a censoring, and else numbers the cause. Rows must come by ascending time.
    As in cross-validation, successive members hold out different rows until all were held out.
    """
    n_rows = len(event)
    if fraction is None or n_rows == 1:
        return np.tile(np.arange(n_rows), (n_members, 1)), np.empty((n_members, 0), dtype=np.intp)
    n_held = int(np.clip(round(fraction * n_rows), 1, n_rows - 1))
    n_folds = max(1, round(n_rows / n_held))
    strata = np.argsort(-event, kind="stable")
    held = np.zeros((n_members, n_rows), dtype=np.bool_)
    for member in range(n_members):
        if member % n_folds == 0:
            shuffled = np.arange(n_rows) + _STRATUM_ROWS * (rng.random(n_rows) - event[strata])
            order = strata[np.argsort(shuffled)]
            phase = rng.integers(n_rows)
        start = (phase + member * n_rows // n_folds) % n_rows
        held[member, order[(start + np.arange(n_held) * n_rows) // n_held]] = True
    return _columns_where(~held), _columns_where(held)


def assign_batches(rows: Ints, batch_size: int, padding: int, rng: Generator) -> Ints:
    """Shuffle each member's rows into an array of shape (n_batches, n_members, size).

    Batches are as even as can be, so none rests on a few leftover rows; `padding` takes the
    spare places. Inside a batch, rows ascend.
    """
    n_members, n_rows = rows.shape
    n_batches = -(-n_rows // batch_size)
    size = -(-n_rows // n_batches)
    batches = np.full((n_members, size * n_batches), padding, dtype=np.int32)
    batches[:, :n_rows] = rng.permuted(rows, axis=1) if n_batches > 1 else rows
    batches = np.ascontiguousarray(batches.reshape(n_members, size, n_batches).transpose(2, 0, 1))
    batches.sort(axis=2)  # twice as fast in 32 bits
    return batches.astype(np.intp)


def _columns_where(chosen: Bools) -> Ints:
    columns = np.full((len(chosen), chosen.sum(axis=1).max()), chosen.shape[1])
    for own, row in zip(columns, chosen, strict=True):
        own[: row.sum()] = np.flatnonzero(row)
    return columns
