"""Exact nearest neighbours: float32 blocks in k-d order, pruned by their bounding boxes.

Within a block, dot products rule most points out at half the cost of a distance. They lose digits, so they only screen:
each distance that is kept is summed from differences, and is the same whatever else is in the batch.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..stored.form import Stored
from .simd import LANES, fma, load, splat, store
from .threads import in_parallel, inline, kernel

BLOCK = 128
PARTS = BLOCK // LANES


@dataclass(frozen=True, eq=False)
class NeighbourIndex(Stored):
    """An index for exact Euclidean neighbour queries.

    `blocks[b, f, i]` is feature `f` of point `ids[b * BLOCK + i]`. The last block is padded with far points.
    """

    blocks: np.ndarray
    low: np.ndarray
    high: np.ndarray
    ids: np.ndarray

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.blocks.transpose(0, 2, 1))

    def nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and ids of each point's `k` nearest, nearest first. Ties go to the lower id."""
        return self._search(build_index(points, ordered=len(self.ids) > 32 * BLOCK), min(k, len(self.ids)))

    def nearest_others(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest` for the indexed points, with none as its own neighbour."""
        distances, ids = self._search(self, min(k + 1, len(self.ids)))
        # The first is the point or an exact copy of it, which comes to the same.
        return (distances[:, 1:], ids[:, 1:]) if len(self.ids) > 1 else (distances, ids)

    def _search(self, queries: NeighbourIndex, k: int) -> tuple[np.ndarray, np.ndarray]:
        squares, ids = np.empty((len(queries.ids), k), np.float32), np.empty((len(queries.ids), k), np.int32)
        index_arrays = (self.blocks, self._rows, self.low, self.high, self.ids)
        query_arrays = (queries.blocks, queries.low, queries.high, queries.ids)
        in_parallel(_search, len(queries.blocks), *query_arrays, *index_arrays, squares, ids, least=2)
        return np.sqrt(squares, out=squares), ids


def build_index(points: np.ndarray, ordered: bool = True) -> NeighbourIndex:
    """Index the points. `ordered` sorts them into k-d order, so that bounding boxes can prune a search."""
    count, width = points.shape
    points = np.asarray(points, np.float32, order="C")
    ids = _kd_order(points) if ordered else np.arange(count, dtype=np.int32)
    padded = points[np.pad(ids, (0, -count % BLOCK), "edge") if count else ids]
    blocks = np.ascontiguousarray(padded.reshape(-1, BLOCK, width).transpose(0, 2, 1))
    low, high = blocks.min(axis=2), blocks.max(axis=2)
    if count % BLOCK:
        blocks[-1, :, count % BLOCK :] = np.inf
    return NeighbourIndex(blocks, low, high, ids)


def _kd_order(points: np.ndarray) -> np.ndarray:
    """The k-d order of the points: split recursively along the widest column, at multiples of the block size."""
    order, pending = np.arange(len(points), dtype=np.int32), [(0, len(points))]
    while pending:
        start, stop = pending.pop()
        if stop - start > BLOCK:
            members = order[start:stop]
            widest = points[members[:: len(members) // 64]].var(axis=0).argmax()
            half = (-(-len(members) // BLOCK) + 1) // 2 * BLOCK
            order[start:stop] = members[np.argpartition(points[members, widest], half)]
            pending += [(start, start + half), (start + half, stop)]
    return order


@inline
def _box_distances(queries: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    """Write each query's squared distance to the bounding box from `low` to `high` into `out`."""
    out[:] = 0
    for feature in range(len(low)):
        for query in range(BLOCK):
            delta = max(low[feature] - queries[feature, query], queries[feature, query] - high[feature], np.float32(0))
            out[query] += delta * delta


@inline
def _centre(block: np.ndarray, centre: np.ndarray, out: np.ndarray, halves: np.ndarray) -> None:
    """Write the points minus `centre` into `out`, and half of each one's squared norm into `halves`.

    The halves are kept finite, and reduced by the largest possible rounding error.
    """
    halves[:] = 0
    for f in range(len(centre)):
        middle = centre[f]
        for i in range(BLOCK):
            out[f, i] = delta = block[f, i] - middle
            halves[i] += delta * delta
    for i in range(BLOCK):
        halves[i] = min(halves[i], np.float32(1e37)) * np.float32(0.5 - (len(centre) + 8) * 2.0**-23)


@inline
def _bounds(block: np.ndarray, halves: np.ndarray, negated: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Write `halves` minus the dot products with four queries into `out`.

    The sums stay in registers, and each load serves all four.
    """
    first, second, third, fourth = negated[chosen[0]], negated[chosen[1]], negated[chosen[2]], negated[chosen[3]]
    for part in range(PARTS):
        a = b = c = d = load(halves, part)
        for f in range(len(first)):
            values = load(block, f * PARTS + part)
            a, b = fma(values, splat(first[f]), a), fma(values, splat(second[f]), b)
            c, d = fma(values, splat(third[f]), c), fma(values, splat(fourth[f]), d)
        store(out, part, a)
        store(out, PARTS + part, b)
        store(out, 2 * PARTS + part, c)
        store(out, 3 * PARTS + part, d)


@inline
def _any_within(bounds: np.ndarray, row: int, limit: float) -> bool:
    """Whether any bound in the row is within `limit`. A bound that overflowed to NaN rules nothing out."""
    beyond = np.int32(0)
    for i in range(BLOCK):
        beyond = np.int32(beyond + (bounds[row, i] > limit))
    return bool(beyond < BLOCK)


@inline
def _squared_distance(rows: np.ndarray, block: int, row: int, points: np.ndarray, query: int) -> float:
    square = np.float32(0)
    for f in range(points.shape[1]):
        delta = rows[block, row, f] - points[query, f]
        square += delta * delta
    return square  # pyright: ignore[reportReturnType]


@inline
def _insert_neighbour(square: float, point_id: int, best: np.ndarray, best_ids: np.ndarray, row: int) -> None:
    """Insert a neighbour into that row's sorted list, if it is near enough."""
    size = place = best.shape[1]
    while place and (
        best[row, place - 1] > square or (best[row, place - 1] == square and best_ids[row, place - 1] > point_id)
    ):
        if place < size:
            best[row, place], best_ids[row, place] = best[row, place - 1], best_ids[row, place - 1]
        place -= 1
    if place < size:
        best[row, place], best_ids[row, place] = square, point_id


@kernel
def _search(
    start: int,
    stop: int,
    queries: np.ndarray,
    query_low: np.ndarray,
    query_high: np.ndarray,
    query_ids: np.ndarray,
    blocks: np.ndarray,
    rows: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    ids: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
) -> None:
    """For each block of queries, visit the blocks nearest first, and skip each query that a box rules out."""
    k, width = squares.shape[1], blocks.shape[1]
    to_box, worst, halves, own = np.empty((4, BLOCK), np.float32)
    centred = np.empty((width, BLOCK), np.float32)
    points, negated = np.empty((BLOCK, width), np.float32), np.empty((BLOCK, width), np.float32)
    active, bounds = np.empty(BLOCK + 3, np.intp), np.empty((4, BLOCK), np.float32)
    best, best_ids = np.empty((BLOCK, k), np.float32), np.empty((BLOCK, k), np.int32)
    apart, between_centres = np.empty(len(blocks), np.float32), np.empty(len(blocks), np.float32)
    half, slack = np.float32(0.5), np.float32(0.9999)  # for rounding in the bounds
    for group in range(start, stop):
        members = query_ids[group * BLOCK : (group + 1) * BLOCK]
        centre = queries[group, :, 0]
        _centre(queries[group], centre, centred, own)
        for query in range(len(members)):
            for f in range(width):
                points[query, f], negated[query, f] = queries[group, f, query], -centred[f, query]
        best[:], best_ids[:], worst[:], apart[:], between_centres[:] = np.inf, 2**31 - 1, 0, 0, 0
        worst[: len(members)] = np.inf
        for block in range(len(blocks)):
            for f in range(width):
                delta = max(low[block, f] - query_high[group, f], query_low[group, f] - high[block, f], np.float32(0))
                shift = low[block, f] + high[block, f] - query_low[group, f] - query_high[group, f]
                apart[block] += delta * delta
                between_centres[block] += shift * shift
        reach = np.float32(np.inf)
        for block in np.argsort(between_centres):
            if apart[block] * slack >= reach:
                continue
            _box_distances(queries[group], low[block], high[block], to_box)
            count = 0
            for query in range(len(members)):
                active[count] = query
                count += to_box[query] * slack < worst[query]
            if not count:
                continue
            active[count] = active[count + 1] = active[count + 2] = active[0]
            _centre(blocks[block], centre, centred, halves)
            for first in range(0, count, 4):
                _bounds(centred, halves, negated, active[first:], bounds)
                for place in range(min(4, count - first)):
                    query = active[first + place]
                    limit = half * worst[query] - own[query]
                    if not _any_within(bounds, place, limit):
                        continue
                    for i in range(min(BLOCK, len(ids) - block * BLOCK)):
                        if not bounds[place, i] > limit:
                            square = _squared_distance(rows, block, i, points, query)
                            _insert_neighbour(square, ids[block * BLOCK + i], best, best_ids, query)
                            worst[query] = best[query, k - 1]
                            limit = half * worst[query] - own[query]
            reach = worst.max()
        for query in range(len(members)):
            for rank in range(k):
                squares[members[query], rank], found[members[query], rank] = best[query, rank], best_ids[query, rank]
