"""Weighted counts of ordered pairs, in O(n log n) whole-array steps.

Row i collects ``sum of w[j] * ([rank[j] < rank[i]] + [rank[j] == rank[i]] / 2)`` over later rows j.

Source: R survival's ``concordance`` vignette counts pairs with a binary tree, row by row. Taking
one bit of the ranks at a time, for all rows at once, is our own variant.
"""

import numpy as np

from skinterp._outcome._times import ROUNDING
from skinterp._utils._arguments import Bools, Floats, Ints


def rank_risks(risk: Floats) -> Ints:
    """Rank the distinct risks from 0; risks that differ only by rounding share a rank.

    A matrix product can give identical patients risks that differ in the last digit,
    depending on their place in the batch.
    """
    order = np.argsort(risk)
    ordered = risk[order]
    tied_up_to = np.maximum(ordered[:-1] * (1 + ROUNDING), ordered[:-1] * (1 - ROUNDING))
    rank = np.zeros(len(order), dtype=np.intp)
    rank[order[1:]] = np.cumsum(ordered[1:] > tied_up_to)
    return rank


def mass_below(rank: Ints, weight: Floats, n_ranks: int = 0) -> Floats:
    """Return, for each rank, the weight of lower ranks plus half of its own."""
    mass = np.bincount(rank, weight, minlength=n_ranks)
    return np.cumsum(mass) - mass / 2


def mass_later(stage: Ints, weight: Floats) -> Floats:
    """Return, for each row, the weight of the rows at a later stage."""
    from_here = np.cumsum(np.bincount(stage, weight)[::-1])[::-1]
    return np.append(from_here[1:], 0.0)[stage]


def mass_later_and_below(stage: Ints, rank: Ints, weight: Floats) -> Floats:
    """Return, for each row, the weight at a later stage and a lower rank; equal ranks count half.

    Stages and ranks are non-negative integers of the order of the number of rows.
    """
    n_rows = len(stage)
    # Ties in either key are broken against the other, so that no tied pair looks concordant.
    latest_first = np.argsort(-(stage * (rank.max() + 1) + rank))
    lowest_first = np.argsort(rank[latest_first] * n_rows - np.arange(n_rows))
    distinct_rank = np.empty(n_rows, dtype=np.intp)
    distinct_rank[lowest_first] = np.arange(n_rows)
    rows = latest_first[lowest_first]
    lower = _lower_before(distinct_rank, weight[latest_first])
    result = np.empty(n_rows)
    result[rows] = lower + _tied_later(stage[rows], rank[rows], weight[rows]) / 2
    return result


def _lower_before(permutation: Ints, weight: Floats) -> Floats:
    """Return, for each value of a permutation, the weight of the lower values that precede it.

    Two values are told apart by their highest differing bit. From the top bit down, values
    that agree so far form a block in their original order; within it, each value with the
    bit set collects the running weight of those without, and the block is split in two.
    """
    n_rows = len(permutation)
    n_bits = (n_rows - 1).bit_length()
    # Padding to a power of two gives all blocks one length, so they are the rows of a matrix.
    value = np.concatenate([permutation, np.arange(n_rows, 1 << n_bits)])
    weight = np.pad(weight, (0, len(value) - n_rows))
    collected = np.zeros(len(value))
    for bit in reversed(range(n_bits)):
        high = (value & (1 << bit)) != 0
        low = ~high
        running = np.cumsum((weight * low).reshape(-1, 2 << bit), axis=1).ravel()
        collected += running * high
        split = np.concatenate([np.flatnonzero(low), np.flatnonzero(high)])
        value, weight, collected = value[split], weight[split], collected[split]
    result = np.empty(len(value))
    result[value] = collected
    return result[:n_rows]


def _tied_later(stage: Ints, rank: Ints, weight: Floats) -> Floats:
    """Return the weight at the same rank and a later stage, for rows sorted by rank and stage."""
    new_rank = np.diff(rank) != 0
    running = np.cumsum(weight)
    return running[_run_ends(new_rank)] - running[_run_ends(new_rank | (np.diff(stage) != 0))]


def _run_ends(breaks: Bools) -> Ints:
    """Return the last position of each row's run, given where one run gives way to the next."""
    ends = np.append(np.flatnonzero(breaks), len(breaks))
    return np.repeat(ends, np.diff(ends, prepend=-1))
