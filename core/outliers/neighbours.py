"""Exact nearest neighbours: float32 blocks in k-d order, pruned by their bounding boxes."""

from dataclasses import dataclass

import numpy as np

from ..frozen import Frozen
from ..threads import in_parallel, inline, kernel

BLOCK = 128


@dataclass(frozen=True, eq=False)
class Index(Frozen):
    """`blocks[b, f, i]` is feature `f` of point `ids[b * BLOCK + i]`. The last block is padded with far points."""

    blocks: np.ndarray
    low: np.ndarray
    high: np.ndarray
    ids: np.ndarray

    def nearest(self, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and ids of each point's `k` nearest, nearest first. Ties go to the lower id."""
        return self._search(build_index(points, ordered=len(self.ids) > 32 * BLOCK), min(k, len(self.ids)))

    def nearest_others(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for the indexed points, leaving each one itself out."""
        distances, ids = self._search(self, min(k + 1, len(self.ids)))
        # The first is the point or an exact copy of it, which comes to the same.
        return (distances[:, 1:], ids[:, 1:]) if len(self.ids) > 1 else (distances, ids)

    def _search(self, queries: "Index", k: int) -> tuple[np.ndarray, np.ndarray]:
        squares, ids = np.empty((len(queries.ids), k), np.float32), np.empty((len(queries.ids), k), np.int32)
        mine = (self.blocks, self.low, self.high, self.ids)
        theirs = (queries.blocks, queries.low, queries.high, queries.ids)
        in_parallel(_search, len(queries.blocks), *theirs, *mine, squares, ids, least=2)
        return np.sqrt(squares, out=squares), ids


def build_index(points: np.ndarray, ordered: bool = True) -> Index:
    count, width = points.shape
    points = np.asarray(points, np.float32, order="C")
    ids = _kd_order(points) if ordered else np.arange(count, dtype=np.int32)
    padded = points[np.pad(ids, (0, -count % BLOCK), "edge") if count else ids]
    blocks = np.ascontiguousarray(padded.reshape(-1, BLOCK, width).transpose(0, 2, 1))
    low, high = blocks.min(axis=2), blocks.max(axis=2)
    if count % BLOCK:
        blocks[-1, :, count % BLOCK :] = np.inf
    return Index(blocks, low, high, ids)


def _kd_order(points: np.ndarray) -> np.ndarray:
    """Halve the points along their widest column, again and again, at multiples of the block size."""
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
    out[:] = 0
    for feature in range(len(low)):
        for query in range(BLOCK):
            gap = max(low[feature] - queries[feature, query], queries[feature, query] - high[feature], np.float32(0))
            out[query] += gap * gap


@inline
def _point_distances(block: np.ndarray, point: np.ndarray, out: np.ndarray) -> None:
    """Four features in each pass, which quarters the traffic to `out`."""
    out[:] = 0
    whole = len(point) // 4 * 4
    for f in range(0, whole, 4):
        p0, p1, p2, p3 = point[f], point[f + 1], point[f + 2], point[f + 3]
        for i in range(BLOCK):
            a, b, c, d = block[f, i] - p0, block[f + 1, i] - p1, block[f + 2, i] - p2, block[f + 3, i] - p3
            out[i] += a * a + b * b + c * c + d * d
    for f in range(whole, len(point)):
        p0 = point[f]
        for i in range(BLOCK):
            a = block[f, i] - p0
            out[i] += a * a


@inline
def _admit(candidates: np.ndarray, names: np.ndarray, best: np.ndarray, best_names: np.ndarray) -> None:
    """Insert those that belong into the sorted list `best`."""
    last = len(best) - 1
    for i in range(len(names)):
        square = candidates[i]
        if square > best[last] or (square == best[last] and names[i] > best_names[last]):
            continue
        place = last
        while place and (best[place - 1] > square or (best[place - 1] == square and best_names[place - 1] > names[i])):
            best[place], best_names[place] = best[place - 1], best_names[place - 1]
            place -= 1
        best[place], best_names[place] = square, names[i]


@kernel
def _search(
    start: int,
    stop: int,
    queries: np.ndarray,
    query_low: np.ndarray,
    query_high: np.ndarray,
    query_ids: np.ndarray,
    blocks: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    ids: np.ndarray,
    squares: np.ndarray,
    found: np.ndarray,
) -> None:
    """For each block of queries, visit the blocks nearest first, and skip each query that a box rules out."""
    k, width = squares.shape[1], blocks.shape[1]
    to_box, to_point, worst = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    best, best_ids = np.empty((BLOCK, k), np.float32), np.empty((BLOCK, k), np.int32)
    apart, between_centres = np.empty(len(blocks), np.float32), np.empty(len(blocks), np.float32)
    slack = np.float32(0.9999)  # for rounding in the bounds
    for group in range(start, stop):
        members = query_ids[group * BLOCK : (group + 1) * BLOCK]
        points = queries[group].T.copy()
        best[:], best_ids[:], worst[:], apart[:], between_centres[:] = np.inf, 2**31 - 1, 0, 0, 0
        worst[: len(members)] = np.inf
        for block in range(len(blocks)):
            for f in range(width):
                gap = max(low[block, f] - query_high[group, f], query_low[group, f] - high[block, f], np.float32(0))
                shift = low[block, f] + high[block, f] - query_low[group, f] - query_high[group, f]
                apart[block] += gap * gap
                between_centres[block] += shift * shift
        reach = np.float32(np.inf)
        for block in np.argsort(between_centres):
            if apart[block] * slack >= reach:
                continue
            _box_distances(queries[group], low[block], high[block], to_box)
            for query in range(len(members)):
                limit = worst[query]
                if to_box[query] * slack >= limit:
                    continue
                _point_distances(blocks[block], points[query], to_point)
                hits = np.int32(0)
                for i in range(BLOCK):
                    hits += np.int32(to_point[i] <= limit)
                if hits:
                    _admit(to_point, ids[block * BLOCK : (block + 1) * BLOCK], best[query], best_ids[query])
                    worst[query] = best[query, k - 1]
            reach = worst.max()
        for query in range(len(members)):
            for rank in range(k):
                squares[members[query], rank], found[members[query], rank] = best[query, rank], best_ids[query, rank]
