"""Which blanks a sweep draws together, and how many sweeps a chain needs to forget a table."""

import math
from typing import NamedTuple

import numpy as np

from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.exceptions import DataError
from skinterp.inference._imputation._blocks import Block, cost_of
from skinterp.inference._imputation._dependence import SLOW, Dependence
from skinterp.inference._imputation._incomplete_columns import BlankColumn
from skinterp.inference._term_design import Design

# What a table may keep of the one before. Even the second, in the slowest direction of all, takes
# only 3% off the variance between 20 tables in 4 chains.
_MEMORY, _MOST_MEMORY = 0.1, 0.3
_MOST_SPACING = 250
_MOST_REGRESSIONS = 2000


class Schedule(NamedTuple):
    """The steps of a sweep, and the sweeps before the first table and between two."""

    blocks: list[Block]
    columns: list[BlankColumn]
    burn_in: int
    spacing: int


def plan_schedule(
    design: Design,
    columns: list[BlankColumn],
    units: dict[int, Ints],
    table: Floats,
    features: Floats,
    blanks: Bools,
    weight: Floats,
) -> Schedule:
    """Plan the chains of a roughly completed table."""
    # A chain forgets at the rate of the missing information, which can exceed this share.
    share = (weight @ blanks).max() / weight.sum()
    spacing = max(
        _sweeps(min(share + 0.25, (1 + share) / 2), _MEMORY),
        *(_sweeps(1 - each.overlap.share, _MOST_MEMORY) for each in columns),
        1,
    )
    several = sum(each.position in design.main for each in columns) > 1
    dependence = Dependence(design, features, blanks, weight) if several else None
    if dependence is None or dependence.inflation < 1 / SLOW:
        return Schedule([], columns, 2 * spacing, spacing)

    drawn, blocks = _tied_blanks(dependence, blanks), []
    in_block = np.zeros_like(drawn)
    for alike in _with_same_owners(columns, units):
        own = drawn & np.isin(np.arange(drawn.shape[1]), [each.position for each in alike])
        own &= own.sum(axis=1, keepdims=True) > 1
        unit = units.get(alike[0].position)
        if unit is not None:  # What a unit shares is drawn in one way in all of its rows.
            own = np.array([np.bincount(unit, each)[unit] > 0 for each in own.T]).T
        alike = [each for each in alike if own[:, each.position].any()]
        if alike and cost_of(alike, own) <= _MOST_REGRESSIONS:
            blocks.append(Block(design, alike, own, unit, table, features))
            in_block |= own

    rate = dependence.missing_information
    spacing = max(spacing, min(_sweeps((1 + rate) / 2, _MOST_MEMORY), _MOST_SPACING))
    spacing = max(
        spacing, _spacing_without_blocks(design, dependence, drawn, in_block, blocks, units)
    )
    singles = [each.only(~in_block[:, each.position]) for each in columns]
    # The rough start has far too much residual variance, which shrinks at that same rate.
    burn_in = 2 * spacing + min(_sweeps(rate, 1 / dependence.inflation), _MOST_SPACING)
    return Schedule(blocks, [each for each in singles if len(each.rows)], burn_in, spacing)


def _sweeps(rate: float, memory: float) -> int:
    """Return after how many sweeps, which each keep the share `rate`, only `memory` is left."""
    return math.ceil(math.log(memory) / math.log(min(max(rate, 1e-9), 1 - 1e-9)))


def _tied_blanks(dependence: Dependence, blanks: Bools) -> Bools:
    """Mark the blanks that others of their row would hold in place."""
    anywhere = dependence.tied(np.flatnonzero(blanks.any(axis=0)))
    blanks = blanks & np.isin(np.arange(blanks.shape[1]), anywhere)
    patterns, which = np.unique(blanks, axis=0, return_inverse=True)
    tied = np.zeros_like(patterns)
    for number in np.flatnonzero(dependence.may_be_tied(patterns)):
        tied[number, dependence.tied(np.flatnonzero(patterns[number]))] = True
    return tied[which.ravel()]


def _with_same_owners(
    columns: list[BlankColumn], units: dict[int, Ints]
) -> list[list[BlankColumn]]:
    """Sort columns by whether a value belongs to a row, a subject or a group."""
    found: dict[bytes, list[BlankColumn]] = {}
    for column in columns:
        unit = units.get(column.position)
        found.setdefault(b"" if unit is None else unit.tobytes(), []).append(column)
    return list(found.values())


def _spacing_without_blocks(
    design: Design,
    dependence: Dependence,
    tied: Bools,
    in_block: Bools,
    blocks: list[Block],
    units: dict[int, Ints],
) -> int:
    """Return the sweeps that tied blanks need where no one block holds them, or refuse those."""
    step = np.tile(np.arange(tied.shape[1]), (len(tied), 1))
    for number, block in enumerate(blocks):
        own = np.isin(np.arange(tied.shape[1]), [each.position for each in block.columns])
        step[in_block & own] = tied.shape[1] + number
    patterns, counts = np.unique(np.where(tied, step, -1), axis=0, return_counts=True)
    needs = np.zeros(len(patterns))
    for number, pattern in enumerate(patterns):
        groups = [np.flatnonzero(pattern == each) for each in np.unique(pattern[pattern >= 0])]
        if len(groups) > 1:
            # A value that several rows share is held by each of them.
            sizes = [len(unit) / (unit.max() + 1) for j, unit in units.items() if pattern[j] >= 0]
            least = dependence.least_eigenvalue(groups) / max(sizes, default=1)
            needs[number] = _sweeps((1 - least) ** 2, _MEMORY)
    # The slowest 1% of the rows cannot move an estimate far.
    need = int(np.quantile(needs, 0.99, weights=counts, method="inverted_cdf"))
    if need > _MOST_SPACING:
        slow = needs > _MOST_SPACING
        names = [design.columns[j].name for j in np.flatnonzero((patterns[slow] >= 0).any(axis=0))]
        raise DataError(
            f"The columns {names} nearly determine each other, and {counts[slow].sum():,} rows "
            "lack several of them in ways that cannot be imputed together. Fit without one that "
            "the others determine: X.drop(columns=...)."
        )
    return need
