"""Fitted trees as plain arrays, which can be saved, checked and read without scikit-learn."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skinterp._utils._arguments import Floats, Ints
from skinterp._utils._blocks import row_blocks

# "roots" has a value per tree; "left", "right", "feature" and "threshold" have one per node.
# Nodes are numbered through all trees, and a leaf has -1 for its children and its feature.
Trees = dict[str, NDArray[Any]]
Columns = NDArray[np.float32]

_INDICES = ("roots", "left", "right", "feature")


def flatten(grown: Sequence[Any]) -> Trees:
    """Copy the ``tree_`` of each of scikit-learn's trees into one set of arrays."""
    sizes = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *sizes[:-1]])
    start = np.repeat(roots, sizes)
    nodes = [(t.children_left, t.children_right, t.feature, t.threshold) for t in grown]
    left, right, feature, threshold = map(np.concatenate, zip(*nodes, strict=True))
    splits = left >= 0
    trees = {
        "roots": roots,
        "left": np.where(splits, left + start, -1),
        "right": np.where(splits, right + start, -1),
        "feature": np.where(splits, feature, -1),
        "threshold": threshold,
    }
    return trees | {"checksum": np.array([_checksum(trees)])}


def sum_by_leaf(tree: Any, nodes: Ints, values: Floats) -> Floats:
    """Sum the values of rows, given the node of each, in the leaves of one ``tree_``."""
    is_leaf = tree.children_left < 0
    leaves = (np.cumsum(is_leaf) - 1)[nodes]
    rows = sparse.csc_array(
        (np.ones(len(nodes)), leaves, np.arange(len(nodes) + 1)), shape=(is_leaf.sum(), len(nodes))
    )
    sums: Floats = rows @ values.reshape(len(nodes), -1)
    return sums.reshape(-1, *values.shape[1:])


def sum_over_trees(trees: Trees, table: Floats, X: NDArray[Any]) -> Floats:
    """For each row, sum the entries of `table`, which has one per leaf, that it falls in."""
    n_trees, flat = len(trees["roots"]), table.reshape(len(table), -1)
    sums = np.empty((len(X), flat.shape[1]))
    for rows, leaves in _find_leaves(trees, X):
        starts = np.arange(0, len(leaves) + 1, n_trees)
        shape = len(starts) - 1, len(table)
        sums[rows] = sparse.csr_array((np.ones(len(leaves)), leaves, starts), shape=shape) @ flat
    return sums.reshape(len(X), *table.shape[1:])


def find_damage(trees: Trees, n_columns: int, n_leaves: int) -> str | None:
    """Say why these are not trees in which every row reaches a leaf; None if they are."""
    roots, left, right, feature = (trees[name] for name in _INDICES)
    if not all(each.ndim == 1 and each.dtype.kind == "i" for each in (roots, left, right, feature)):
        return "its indices are not lists of integers"
    if not (len(roots) and left.shape == right.shape == feature.shape == trees["threshold"].shape):
        return "its arrays of nodes differ in length"
    nodes, splits = np.arange(len(left)), left != -1
    reached = np.sort(np.concatenate([roots, left[splits], right[splits]]))
    # With children after their parents there is no circle, so every descent ends.
    if not np.array_equal(reached, nodes) or (np.minimum(left, right) <= nodes)[splits].any():
        return "its nodes do not form trees"
    if not ((feature >= 0) & (feature < n_columns))[splits].all():
        return "a split names a column that the model does not have"
    if not np.isfinite(trees["threshold"]).all():
        return "a threshold is not a finite number"
    if len(nodes) - splits.sum() != n_leaves:
        return "its leaves and their values differ in number"
    # An index that was changed to another valid one would give wrong curves without any error.
    if not np.array_equal(trees["checksum"], [_checksum(trees)]):
        return "its indices are not those that were fitted"
    return None


def _find_leaves(trees: Trees, X: NDArray[Any]) -> Iterator[tuple[slice, Ints]]:
    """Yield blocks of rows, with the leaf of each row in each tree, row after row."""
    roots, left, right, feature = (np.asarray(trees[name]) for name in _INDICES)
    threshold, leaf = np.asarray(trees["threshold"]), np.cumsum(left < 0) - 1
    for rows in row_blocks(len(X), 4 * len(roots)):
        values = X[rows].ravel()
        row_start = np.repeat(np.arange(0, len(values), X.shape[1]), len(roots))
        node = np.tile(roots, rows.stop - rows.start)
        moving = np.flatnonzero(left[node] >= 0)
        while len(moving):
            at = node[moving]
            goes_left = values[row_start[moving] + feature[at]] <= threshold[at]
            node[moving] = at = np.where(goes_left, left[at], right[at])
            moving = moving[left[at] >= 0]
        yield rows, leaf[node]


def _checksum(trees: Trees) -> int:
    return zlib.crc32(np.concatenate([trees[name] for name in _INDICES]).astype("<i8").tobytes())
