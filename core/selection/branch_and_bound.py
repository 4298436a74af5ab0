"""The exact best subsets for least squares, by branch and bound (Furnival and Wilson, 1974).

A node is a model whose groups are either fixed or free. Its children each drop one free group and fix those that
matter more. No subset fits better than the model that it came from, which bounds a whole branch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..numeric.threads import kernel
from .cross_products import correlations
from .problem import SelectionProblem

# In cells of the inverse that are updated, which is a few seconds for each slice.
SLICE, SLICES = 1_000_000_000, 8
RIDGE = 1e-9
FREE, NEXT, FIXED, FIXED_COLUMNS = range(4)


@dataclass(frozen=True)
class Subsets:
    """For each slot, the best score and a mask of the groups that have it. `proven` if the search finished."""

    scores: np.ndarray
    members: np.ndarray
    proven: bool


def search(
    problem: SelectionProblem,
    penalty: np.ndarray,
    slots: np.ndarray,
    bounds: np.ndarray,
    scale: float,
    logarithmic: bool,
    progress: Callable[[str], None],
) -> Subsets:
    """Find the best subset of each slot.

    A set of `g` groups and `c` columns competes in slot `slots[g]`, and must beat `bounds` there.

    Its score is `penalty[g, c]` plus `scale` times its unexplained share of the variance, or the logarithm of that.
    """
    count, width, products = len(problem.groups), problem.matrix.shape[1], correlations(problem)
    inverse = np.linalg.inv(products[:width, :width] + RIDGE * np.eye(width))
    # At each depth, the inverse over the free columns, with their weights in a last row.
    tables, errors = np.zeros((count + 1, width + 1, width)), np.zeros(count + 1)
    tables[0, :width], tables[0, width] = inverse, inverse @ products[:width, width]
    errors[0] = 1 - tables[0, width] @ products[:width, width]
    free, starts, nodes = (np.zeros((count + 1, size), np.int64) for size in (count, count, 4))
    free[0], starts[0], nodes[0] = np.arange(count), np.cumsum(problem.sizes) - problem.sizes, (count, -2, 0, 0)
    stack = tables, errors, free, starts, nodes, np.zeros((count + 1, count)), np.ones(count, np.bool_)
    scores, members, depth = bounds.astype(float), np.zeros((len(bounds), count), np.bool_), 0
    for done in range(1, SLICES + 1):
        depth = _descend(depth, *stack, problem.sizes, penalty, slots, scale, logarithmic, scores, members)
        if depth < 0:
            break
        progress(f"The exact search has used {done / SLICES:.0%} of its limit.")
    return Subsets(scores, members, depth < 0)


@kernel
def _eliminate(table: np.ndarray, weights: np.ndarray, pivots: int, size: int) -> float:
    """Drop the first `pivots` of `size` columns. Returns the rise in squared error."""
    rise = 0.0
    for pivot in range(pivots):
        reciprocal = 1 / max(table[pivot, pivot], 1e-12)
        rise += weights[pivot] ** 2 * reciprocal
        for a in range(pivot + 1, size):
            factor = table[pivot, a] * reciprocal
            weights[a] -= factor * weights[pivot]
            for b in range(pivot + 1, size):
                table[a, b] -= factor * table[pivot, b]
    return rise


@kernel
def _gather(source: np.ndarray, columns: np.ndarray, size: int, target: np.ndarray) -> None:
    for a in range(size):
        target[-1, a] = source[-1, columns[a]]
        for b in range(size):
            target[a, b] = source[columns[a], columns[b]]


@kernel
def _sort_free(
    table: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    costs: np.ndarray,
    sizes: np.ndarray,
    columns: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Sort the free groups by the rise in error from dropping each, largest first. Returns their number of columns."""
    total = 0
    for i in range(len(groups)):
        group, size = groups[i], sizes[groups[i]]
        for a in range(size):
            columns[a] = places[i] + a
        _gather(table, columns, size, scratch)
        costs[i], total = _eliminate(scratch, scratch[-1], size, size), total + size
        for j in range(i, 0, -1):
            if costs[j - 1] >= costs[j]:
                break
            costs[j - 1], costs[j] = costs[j], costs[j - 1]
            places[j - 1], places[j] = places[j], places[j - 1]
            groups[j - 1], groups[j] = group, groups[j - 1]
    return int(total)


@kernel
def _descend(
    depth: int,
    tables: np.ndarray,
    errors: np.ndarray,
    free: np.ndarray,
    starts: np.ndarray,
    nodes: np.ndarray,
    rises: np.ndarray,
    inside: np.ndarray,
    sizes: np.ndarray,
    penalty: np.ndarray,
    slots: np.ndarray,
    scale: float,
    logarithmic: bool,
    scores: np.ndarray,
    members: np.ndarray,
) -> int:
    """Work for one slice. Returns the depth to go on from, or -1 when the whole tree is settled."""
    columns, scratch, work = np.empty(tables.shape[2], np.int64), np.empty_like(tables[0]), 0
    for _ in range(SLICE):
        if depth < 0 or work > SLICE:
            break
        node, groups, places, costs = nodes[depth], free[depth], starts[depth], rises[depth]
        count = node[FREE]
        if node[NEXT] == -2:  # just entered
            total = node[FIXED_COLUMNS] + _sort_free(
                tables[depth], groups[:count], places, costs, sizes, columns, scratch
            )
            error, held = max(errors[depth], 1e-8), node[FIXED] + count
            score = scale * (np.log(error) if logarithmic else error) + penalty[held, total]
            if score < scores[slots[held]]:
                scores[slots[held]] = score
                members[slots[held], :] = inside
            node[NEXT], work = count - 1, work + 200 + 100 * count
        elif node[NEXT] + 1 < count:
            inside[groups[node[NEXT] + 1]] = True
        child = node[NEXT]
        if child < 0:
            depth -= 1
            continue
        node[NEXT] -= 1
        error, fixed, fixed_columns = errors[depth] + costs[child], node[FIXED] + child, node[FIXED_COLUMNS]
        for i in range(child):
            fixed_columns += sizes[groups[i]]
        least, can_improve = scale * (np.log(max(error, 1e-8)) if logarithmic else error), False
        for extra in range(count - child):
            can_improve |= least + penalty[fixed + extra, fixed_columns + extra] < scores[slots[fixed + extra]]
        if not can_improve:
            continue
        size = 0
        for i in range(child, count):
            if i > child:
                free[depth + 1, i - child - 1], starts[depth + 1, i - child - 1] = groups[i], size
            for a in range(sizes[groups[i]]):
                columns[size], size = places[i] + a, size + 1
        _gather(tables[depth], columns, size, tables[depth + 1])
        _eliminate(tables[depth + 1], tables[depth + 1, -1], sizes[groups[child]], size)
        inside[groups[child]], depth, work = False, depth + 1, work + 2 * size * size
        errors[depth], nodes[depth, FREE], nodes[depth, NEXT] = error, count - child - 1, -2
        nodes[depth, FIXED], nodes[depth, FIXED_COLUMNS] = fixed, fixed_columns
    return depth
