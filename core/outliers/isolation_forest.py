"""Isolation forest (Liu, Ting and Zhou, 2008): a row that few random cuts isolate is an outlier."""

from dataclasses import dataclass

import numpy as np

from ..numeric.forest import Forest
from .fences import upper_fence
from .method import DetectorFit, DetectorInput, Scorer

TREES, SAMPLE = 100, 256


def expected_depth(size: np.ndarray) -> np.ndarray:
    """How deep a row lies in a random tree over `size` rows."""
    safe = np.maximum(size, 2)
    return np.where(size > 2, 2 * (np.log(safe - 1) + np.euler_gamma) - 2 * (safe - 1) / safe, size == 2)


@dataclass(frozen=True, eq=False)
class Isolation(Scorer):
    """Scores 2 ** -(mean depth / expected depth). The leaves hold their share of the exponent."""

    forest: Forest

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.exp2(-self.forest.total(points)[:, 0])


def _varying_columns(
    rows: np.ndarray, members: np.ndarray, starts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each node, a random column that varies among its members if any does, and its ends there."""
    counts, width = np.diff(starts, append=len(members)), rows.shape[1]
    column = rng.integers(width, size=len(starts))
    values = rows[members, np.repeat(column, counts)]
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    # Only where the first draw is constant is it worth looking at every column.
    if (constant := (low == high) & (counts > 1)).any():
        block, firsts = rows[members[np.repeat(constant, counts)]], np.cumsum(counts[constant]) - counts[constant]
        lows, highs = np.minimum.reduceat(block, firsts), np.maximum.reduceat(block, firsts)
        column[constant] = drawn = np.where(highs > lows, rng.random(lows.shape, np.float32), -1).argmax(axis=1)
        low[constant], high[constant] = (side[np.arange(len(drawn)), drawn] for side in (lows, highs))
    return column, low, high


def grow(points: np.ndarray, seed: int, trees: int = TREES) -> Isolation:
    """Grow all trees together, a level at a time. Each is complete: node `i` has children `2i + 1` and `2i + 2`."""
    rng = np.random.default_rng(seed)
    size = min(SAMPLE, len(points))
    depth = max(1, int(np.ceil(np.log2(size))))
    per_tree = 2 ** (depth + 1) - 1
    picks = np.concatenate([rng.choice(len(points), size, replace=False) for _ in range(trees)])
    distinct, members = np.unique(picks, return_inverse=True)
    rows, nodes = points[distinct].astype(np.float32, order="C"), np.repeat(np.arange(trees) * per_tree, size)
    child = np.arange(trees * per_tree)
    feature, threshold, value = np.zeros_like(child), np.full(len(child), np.inf, np.float32), np.zeros(len(child))
    for level in range(depth + 1):
        starts = np.flatnonzero(np.diff(nodes, prepend=-1))
        here, counts = nodes[starts], np.diff(starts, append=len(nodes))
        value[here] = level + expected_depth(counts)
        column, low, high = _varying_columns(rows, members, starts, rng)
        splits = (high > low) & (level < depth)
        if not splits.any():
            break
        cut = np.minimum(rng.uniform(low, high).astype(np.float32), np.nextafter(high, -np.inf))
        inner = here[splits]
        feature[inner], threshold[inner], child[inner] = column[splits], cut[splits], inner + inner % per_tree + 1
        moving = np.flatnonzero(np.repeat(splits, counts))
        nodes = child[nodes[moving]] + (rows[members[moving], feature[nodes[moving]]] > threshold[nodes[moving]])
        order = np.argsort(nodes, kind="stable")
        members, nodes = members[moving[order]], nodes[order]
    value /= trees * max(1.0, float(expected_depth(np.array(size))))
    roots, depths, outputs = np.arange(trees) * per_tree, np.full(trees, depth), np.zeros(trees)
    counts = (part.astype(np.uint32) for part in (roots, depths, outputs))
    return Isolation(Forest(feature.astype(np.uint32), threshold, child.astype(np.uint32), value, *counts))


def fit(setup: DetectorInput) -> DetectorFit:
    scorer = grow(setup.points, setup.seed)
    scores = scorer.score(setup.points)
    return DetectorFit(scorer, scores, upper_fence(scores, 3.6))
