"""One array layout and one prediction kernel for every forest: isolation trees, extra trees and boosted trees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from ..stored.form import Stored
from .threads import in_parallel, kernel

ROWS_AT_ONCE = 256
TOP_LEVELS = 5


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    """Trees as flat arrays. A row moves from a node to `child + (value > threshold)`, and a leaf is its own child.

    A missing value goes left, unless `n_features` has been added to the node's feature.
    Tree `t` adds its leaf to output `outputs[t]`.
    """

    feature: np.ndarray
    threshold: np.ndarray
    child: np.ndarray
    value: np.ndarray
    roots: np.ndarray
    depths: np.ndarray
    outputs: np.ndarray

    def total(self, matrix: np.ndarray) -> np.ndarray:
        """The sum of the leaves that each row reaches, for each output."""
        sums = np.zeros((int(self.outputs.max(initial=0)) + 1, len(matrix)))
        trees = self.feature, self.threshold, self.child, self.value, self.roots, self.depths, self.outputs
        # One memory layout and writability, so that the kernel is compiled once.
        columns = np.require(matrix.T, np.float64, ["C", "W"])
        in_parallel(_walk, len(matrix), columns, *trees, sums, least=2048)
        return sums.T


@kernel
def _walk(
    start: int,
    stop: int,
    columns: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    child: np.ndarray,
    value: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    outputs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Move a block of rows down a tree level by level, so that there is no branch to mispredict."""
    width, stride = len(columns), np.uint64(ROWS_AT_ONCE)
    block = np.zeros(2 * width * ROWS_AT_ONCE, threshold.dtype)
    nodes = np.empty(ROWS_AT_ONCE, np.uint32)
    for first in range(start, stop, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, stop - first)
        for column in range(width):
            for row in range(count):
                cell = columns[column, first + row]
                block[column * ROWS_AT_ONCE + row] = cell
                block[(width + column) * ROWS_AT_ONCE + row] = np.inf if np.isnan(cell) else cell
        for tree in range(len(roots)):
            nodes[:] = roots[tree]
            # The top levels have so few nodes that it is faster to test every row against each one, in SIMD.
            for top in range(roots[tree], min(roots[tree] + 2**TOP_LEVELS - 1, len(child))):
                here, left, cut, cells = np.uint32(top), child[top], threshold[top], block[feature[top] * stride :]
                for row in range(ROWS_AT_ONCE if left != here else 0):
                    # A product, as a condition would compile to masked stores, which some processors are slow at.
                    step = np.uint32(left - here) + np.uint32(cells[row] > cut)
                    nodes[row] = np.uint32(nodes[row] + np.uint32(step) * np.uint32(nodes[row] == here))
            for _ in range(TOP_LEVELS, depths[tree]):
                for row in range(np.uint64(count)):
                    node = nodes[row]
                    nodes[row] = child[node] + (block[feature[node] * stride + row] > threshold[node])
            total = sums[outputs[tree], first : first + count]
            for row in range(count):
                total[row] += value[nodes[row]]


class Tree(NamedTuple):
    """A tree as libraries hold it: the root is node 0, and a leaf's `left` is -1."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_goes_right: np.ndarray
    value: np.ndarray
    output: int = 0


def build_forest(trees: Iterable[Tree], n_features: int, dtype: type = np.float64) -> Forest:
    """Flatten trees into one `Forest`. With float32, values are rounded before they are compared."""
    return concatenate_forests([_flatten(tree, n_features, dtype) for tree in trees])


def _flatten(tree: Tree, n_features: int, dtype: type) -> Forest:
    """Flatten one tree in breadth-first order, with siblings side by side."""
    levels = [np.zeros(1, int)]
    while (inner := levels[-1][tree.left[levels[-1]] >= 0]).size:
        levels.append(np.stack([tree.left[inner], tree.right[inner]], axis=1).ravel())
    order = np.concatenate(levels)
    is_leaf = tree.left[order] < 0
    child = np.where(is_leaf, np.arange(len(order)), 2 * np.cumsum(~is_leaf) - 1).astype(np.uint32)
    feature = np.where(is_leaf, 0, tree.feature[order] + n_features * tree.missing_goes_right[order].astype(int))
    exact = np.clip(tree.threshold[order], None, np.finfo(dtype).max)
    rounded = exact.astype(dtype)
    rounded = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
    threshold, counts = np.where(is_leaf, np.inf, rounded), np.array([[0], [len(levels) - 1], [tree.output]], np.uint32)
    return Forest(feature.astype(np.uint32), threshold.astype(dtype), child, tree.value[order].astype(float), *counts)


def concatenate_forests(forests: Sequence[Forest]) -> Forest:
    """Concatenate forests into one."""
    starts = np.cumsum([0, *(len(forest.child) for forest in forests)]).tolist()
    moved = [replace(each, child=each.child + at, roots=each.roots + at) for each, at in zip(forests, starts)]
    return Forest(*(np.concatenate([getattr(each, part.name) for each in moved]) for part in fields(Forest)))
