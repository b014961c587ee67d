"""Sums of risks over risk sets: by cumulative sums, or by a tree where those lose digits.

The two linear maps of a Cox model, with ``r`` the risks and ``R(s)`` the risk set of slot ``s``::

    gather(v)[s] = sum(r[i] * v[i] for i in R(s))
    scatter(u)[i] = r[i] * sum(u[s] for s with i in R(s))

A row is at risk over one run of slots, so both are differences of cumulative sums. A row that Fine
and Gray's model retains has a second run, whose weight ``K(u) / K(T)`` is a factor of the slot
times one of the row, so cumulative sums serve there too.

Both routes hold risks divided by ``exp(shift)``: `totals` is ``gather(1)``, and `risk` is that of
each row on the scale of its last slot. Arrays have one row per problem, or per vector of a single
problem. Source: "Difference of cumsums" in the vignette ``coxdev`` of R's glmnet.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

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


class SlotIndex:
    """Moves values between rows and slots, and takes running sums within blocks of slots."""

    def __init__(self, sets: EventSets) -> None:
        self.sets = sets
        self.n_slots = len(sets.times)
        self.last, self.before = sets.stop - 1, sets.first - 1
        self._sizes = np.diff(sets.spares, append=self.n_slots)
        self.log_observed_range = float(np.ptp(sets.log_observed))
        # Where the range is this wide, the cumulative sums are not trusted anyway.
        self.observed = np.exp(sets.log_observed.clip(-300, 300))
        self.per_observed_at_exit = np.exp(-sets.log_observed_at_exit.clip(-300, 300))

    def tally(self, slot: Ints, values: Floats) -> Floats:
        """Sum values by slot."""
        sums = np.empty((len(values), self.n_slots))
        for total, row in zip(sums, values, strict=True):
            total[:] = np.bincount(slot, row, self.n_slots)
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
        """The runs of all rows and, if there are any, of those that are retained."""
        sets, n_rows = self.sets, len(self.last)
        trees = [_Tree(np.arange(n_rows), sets.first, sets.stop, self.n_slots)]
        if sets.retained.size:
            trees.append(_Tree(sets.retained, sets.stop[sets.retained], sets.until, self.n_slots))
        return trees


class RunningSums:
    """The usual route: one shift per problem, and O(n_rows) per sum. It takes over `log_risk`."""

    def __init__(self, slots: SlotIndex, log_risk: Floats) -> None:
        self.slots = slots
        self.shift = log_risk.max(axis=1, keepdims=True, initial=_LOG_ZERO)
        log_risk -= self.shift
        self.risk = np.exp(log_risk, out=log_risk)
        self.totals = self._gather(self.risk)

    def smallest_trusted(self) -> Floats | float:
        """Return the total below which a risk set may have lost too many digits."""
        slots, floor = self.slots, _SMALLEST_SUM
        if slots.log_observed_range > 100:
            return np.inf
        if len(slots.sets.spares) > 1:
            floor = _SHARE_OF_OTHER_BLOCKS * len(slots.last) * np.exp(slots.log_observed_range)
        if not slots.sets.has_entry:
            return floor
        return floor + _SHARE_OF_WAITING * slots.backward(slots.tally(slots.before, self.risk))

    def gather(self, values: Floats) -> Floats:
        return self._gather(self.risk * values)

    def scatter(self, values: Floats) -> Floats:
        slots, sets = self.slots, self.slots.sets
        running = slots.onward(values.copy())
        sums = running.take(slots.last, axis=1)
        if sets.has_entry:
            sums -= running.take(slots.before, axis=1)
        if sets.retained.size:
            later = slots.backward(values * slots.observed).take(sets.stop[sets.retained], axis=1)
            sums[:, sets.retained] += later * slots.per_observed_at_exit
        sums *= self.risk
        return sums

    def _gather(self, values: Floats) -> Floats:
        slots, sets = self.slots, self.slots.sets
        change = slots.tally(slots.last, values)
        if sets.has_entry:
            change -= slots.tally(slots.before, values)
        sums = slots.backward(change)
        if sets.retained.size:
            retained = values.take(sets.retained, axis=1) * slots.per_observed_at_exit
            sums += slots.observed * slots.onward(slots.tally(sets.stop[sets.retained], retained))
        return sums


class TreeSums:
    """The route for extreme risks: nothing is subtracted, and each slot has its own shift."""

    def __init__(self, slots: SlotIndex, log_risk: Floats) -> None:
        sets = slots.sets
        retained = log_risk.copy()
        retained[:, sets.retained] -= sets.log_observed_at_exit
        self._parts = [
            [_ScaledTree(tree, row) for row in values]
            for tree, values in zip(slots.trees, (log_risk, retained), strict=False)
        ]
        shifts = np.array([[tree.shift for tree in part] for part in self._parts])
        shifts[1:] += sets.log_observed
        self.shift = shifts.max(axis=0)
        self._scales = np.exp(shifts - self.shift)
        self.risk = np.exp(np.minimum(log_risk - self.shift.take(slots.last, axis=1), 0))
        self.totals = self.gather(np.ones(log_risk.shape))

    def gather(self, values: Floats) -> Any:
        parts = zip(self._parts, self._scales, strict=True)
        return sum(scale * _by_problem(_ScaledTree.gather, part, values) for part, scale in parts)

    def scatter(self, values: Floats) -> Any:
        parts = zip(self._parts, self._scales, strict=True)
        return sum(_by_problem(_ScaledTree.scatter, part, scale * values) for part, scale in parts)


def _by_problem(apply: Callable[..., Floats], trees: list["_ScaledTree"], values: Floats) -> Any:
    return np.vstack(list(map(apply, trees, np.split(values, len(trees)))))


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
