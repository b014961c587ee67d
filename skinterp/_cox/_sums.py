"""Sums of risks over risk sets: by cumulative sums, or by a tree where those lose digits.

Both routes hold risks divided by ``exp(shift)``, and offer the same two linear maps, each the
transpose of the other. Arrays have one row per problem, or per vector of a lone problem.
"""

from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from skinterp._outcome._risk_sets import EventSets
from skinterp._utils._arguments import Floats, Ints

# Stands for the log of an empty sum, and unlike -inf can be subtracted from itself.
_LOG_ZERO = -1e300
# Below this, a sum is too near underflow for one common shift to serve.
_SMALLEST_SUM = 1e-150
# A risk set is found by subtracting those yet to enter; below this share of them, fewer than
# eight of its digits are left.
_SHARE_OF_WAITING = 1e-8
# What other blocks leave in a running sum is of the order of the rounding unit squared.
_SHARE_OF_OTHER_BLOCKS = 1e-22


class Sums(Protocol):
    """The risks of all rows at one point.

    Attributes
    ----------
    shift : ndarray of shape (n_problems, 1) or (n_problems, n_slots)
    totals : ndarray of shape (n_problems, n_slots)
        The risk in each risk set.
    risk : ndarray of shape (n_problems, n_rows)
        For a row with an event, its risk on the scale of that event's slot.
    """

    shift: Floats
    totals: Floats
    risk: Floats

    def gather(self, values: Floats) -> Floats:
        """Sum risk times the values of rows over each risk set."""

    def scatter(self, values: Floats) -> Floats:
        """Sum values of slots over the risk sets that hold each row, times its risk."""


class Layout:
    """Moves values between rows and slots, and takes running sums within blocks of slots."""

    def __init__(self, sets: EventSets) -> None:
        self.sets = sets
        self.n_slots = len(sets.times)
        self.last, self.before = sets.stop - 1, sets.first - 1
        self._sizes = np.diff(sets.spares, append=self.n_slots)
        self.cover_range = float(np.ptp(sets.log_cover))
        # Where the range is this wide, the cumulative sums are not trusted anyway.
        self.cover = np.exp(sets.log_cover.clip(-300, 300))
        self.uncover = np.exp(-sets.log_cover_of_rows.clip(-300, 300))

    def tally(self, slots: Ints, values: Floats) -> Floats:
        """Sum values by slot."""
        sums = np.empty((len(values), self.n_slots))
        for total, row in zip(sums, values, strict=True):
            total[:] = np.bincount(slots, row, self.n_slots)
        return sums

    def onward(self, values: Floats) -> Floats:
        """Overwrite values of slots by their sums from the start of the block."""
        spares = self.sets.spares
        values[:, spares] = 0.0
        if len(spares) == 1:
            return np.cumsum(values, axis=1, out=values)
        # Each spare slot takes out the block before it. What rounding leaves there is tiny,
        # so it costs the next block no digits, and is then removed too.
        values[:, spares[1:]] = -np.add.reduceat(values, spares, axis=1)[:, :-1]
        np.cumsum(values, axis=1, out=values)
        values -= np.repeat(values[:, spares], self._sizes, axis=1)
        return values

    def backward(self, values: Floats) -> Floats:
        """Overwrite values of slots by their sums to the end of the block."""
        spares = self.sets.spares
        if len(spares) > 1:
            values[:, spares] = 0.0
            values[:, spares] = -np.add.reduceat(values, spares, axis=1)
        np.cumsum(values[:, ::-1], axis=1, out=values[:, ::-1])
        if len(spares) > 1:
            values[:, : spares[-1]] -= np.repeat(values[:, spares[1:]], self._sizes[:-1], axis=1)
        return values

    @cached_property
    def trees(self) -> list["_Tree"]:
        """The runs of all rows and, if there are any, of those that linger."""
        sets, n_rows = self.sets, len(self.last)
        trees = [_Tree(np.arange(n_rows), sets.first, sets.stop, self.n_slots)]
        if sets.lingering.size:
            trees.append(_Tree(sets.lingering, sets.stop[sets.lingering], sets.until, self.n_slots))
        return trees


class RunningSums:
    """The usual route: one shift per problem, and O(n_rows) per sum. It takes over `log_risk`."""

    def __init__(self, layout: Layout, log_risk: Floats) -> None:
        self.layout = layout
        self.shift = log_risk.max(axis=1, keepdims=True, initial=_LOG_ZERO)
        log_risk -= self.shift
        self.risk = np.exp(log_risk, out=log_risk)
        self.totals = self._gather(self.risk)

    def smallest_trusted(self) -> Floats | float:
        """Return the total below which a risk set may have lost too many digits."""
        layout, floor = self.layout, _SMALLEST_SUM
        if layout.cover_range > 100:
            return np.inf
        if len(layout.sets.spares) > 1:
            floor = _SHARE_OF_OTHER_BLOCKS * len(layout.last) * np.exp(layout.cover_range)
        if not layout.sets.has_entry:
            return floor
        return floor + _SHARE_OF_WAITING * layout.backward(layout.tally(layout.before, self.risk))

    def gather(self, values: Floats) -> Floats:
        return self._gather(self.risk * values)

    def scatter(self, values: Floats) -> Floats:
        layout, sets = self.layout, self.layout.sets
        running = layout.onward(values.copy())
        sums = running.take(layout.last, axis=1)
        if sets.has_entry:
            sums -= running.take(layout.before, axis=1)
        if sets.lingering.size:
            later = layout.backward(values * layout.cover).take(sets.stop[sets.lingering], axis=1)
            sums[:, sets.lingering] += later * layout.uncover
        sums *= self.risk
        return sums

    def _gather(self, values: Floats) -> Floats:
        layout, sets = self.layout, self.layout.sets
        change = layout.tally(layout.last, values)
        if sets.has_entry:
            change -= layout.tally(layout.before, values)
        sums = layout.backward(change)
        if sets.lingering.size:
            lingering = values.take(sets.lingering, axis=1) * layout.uncover
            sums += layout.cover * layout.onward(layout.tally(sets.stop[sets.lingering], lingering))
        return sums


class TreeSums:
    """The route for extreme risks: nothing is subtracted, and each slot has its own shift."""

    def __init__(self, layout: Layout, log_risk: Floats) -> None:
        sets = layout.sets
        lingering = log_risk.copy()
        lingering[:, sets.lingering] -= sets.log_cover_of_rows
        self._parts = [
            [_ScaledTree(tree, row) for row in values]
            for tree, values in zip(layout.trees, (log_risk, lingering), strict=False)
        ]
        shifts = np.array([[tree.shift for tree in part] for part in self._parts])
        shifts[1:] += sets.log_cover
        self.shift = shifts.max(axis=0)
        self._scales = np.exp(shifts - self.shift)
        self.risk = np.exp(np.minimum(log_risk - self.shift.take(layout.last, axis=1), 0))
        self.totals = self.gather(np.ones(log_risk.shape))

    def gather(self, values: Floats) -> Floats:
        return np.sum(
            [
                scale * np.vstack([tree.gather(v) for tree, v in self._pair(part, values)])
                for part, scale in zip(self._parts, self._scales, strict=True)
            ],
            axis=0,
        )

    def scatter(self, values: Floats) -> Floats:
        return np.sum(
            [
                np.vstack([tree.scatter(v) for tree, v in self._pair(part, scale * values)])
                for part, scale in zip(self._parts, self._scales, strict=True)
            ],
            axis=0,
        )

    @staticmethod
    def _pair(part: list["_ScaledTree"], values: Floats) -> list[tuple["_ScaledTree", Floats]]:
        return list(zip(part, np.split(values, len(part)), strict=True))


class _Tree:
    """Runs of slots, each cut into O(log n_slots) nodes of a binary tree over the slots.

    Node ``k`` has the children ``2k`` and ``2k + 1``, and slot ``j`` is the node ``width + j``.
    """

    def __init__(self, rows: Ints, first: Ints, stop: Ints, n_slots: int) -> None:
        self.n_slots = n_slots
        self.width = 1 << n_slots.bit_length()
        self.levels = [1 << depth for depth in range(n_slots.bit_length())]
        low, high, pieces = first + self.width, stop + self.width, []
        while rows.size:
            unfinished = low < high
            rows, low, high = rows[unfinished], low[unfinished], high[unfinished]
            left, right = low % 2 == 1, high % 2 == 1
            pieces += [(low[left], rows[left]), (high[right] - 1, rows[right])]
            low, high = (low + 1) // 2, high // 2
        nodes, rows = np.concatenate(pieces, axis=1)
        order = np.argsort(nodes, kind="stable")
        self.nodes, self.rows = nodes[order], rows[order]
        self.starts = np.searchsorted(self.nodes, np.arange(2 * self.width + 1))


class _ScaledTree:
    """One problem's risks on a tree. A node is scaled by the largest risk on it or above it."""

    def __init__(self, tree: _Tree, log_risk: Floats) -> None:
        self.tree = tree
        held = log_risk[tree.rows]
        shift = np.full(2 * tree.width, _LOG_ZERO)
        np.maximum.at(shift, tree.nodes, held)
        for k in tree.levels:
            shift[2 * k : 4 * k] = np.maximum(shift[2 * k : 4 * k], shift[k : 2 * k].repeat(2))
        self.shift = shift[tree.width : tree.width + tree.n_slots]
        self._decay = np.exp(shift[: tree.width].repeat(2) - shift)
        self._risks = sparse.csr_array(
            (np.exp(held - shift[tree.nodes]), tree.rows, tree.starts),
            shape=(2 * tree.width, len(log_risk)),
        )

    def gather(self, values: Floats) -> Floats:
        tree, sums = self.tree, (self._risks @ values.T).T
        for k in tree.levels:
            sums[:, 2 * k : 4 * k] += self._decay[2 * k : 4 * k] * sums[:, k : 2 * k].repeat(2, 1)
        return sums[:, tree.width : tree.width + tree.n_slots]

    def scatter(self, values: Floats) -> Floats:
        tree, sums = self.tree, np.zeros((len(values), 2 * self.tree.width))
        sums[:, tree.width : tree.width + tree.n_slots] = values
        for k in tree.levels[::-1]:
            children = self._decay[2 * k : 4 * k] * sums[:, 2 * k : 4 * k]
            sums[:, k : 2 * k] = children[:, ::2] + children[:, 1::2]
        return sums @ self._risks
