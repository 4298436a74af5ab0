"""Isolation forest (Liu, Ting and Zhou, 2008): a row that few random cuts isolate is strange."""

from dataclasses import dataclass

import numpy as np

from ..forest import Forest
from .fences import upper_fence
from .method import Fit, Scorer, Setup

TREES, SAMPLE = 100, 256


def expected_depth(size: np.ndarray) -> np.ndarray:
    """How deep a row lies in a random tree over `size` rows."""
    safe = np.maximum(size, 2)
    return np.where(size > 2, 2 * (np.log(safe - 1) + np.euler_gamma) - 2 * (safe - 1) / safe, size == 2)


@dataclass(frozen=True, eq=False)
class Isolation(Scorer):
    """2 ** -(mean depth / expected depth); the leaves hold their share of the exponent."""

    forest: Forest

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.exp2(-self.forest.total(points)[:, 0])


def grow(points: np.ndarray, seed: int, trees: int = TREES) -> Isolation:
    """Grow all trees together, a level at a time. Each is complete: node `i` has children `2i + 1` and `2i + 2`."""
    rng = np.random.default_rng(seed)
    size, width = min(SAMPLE, len(points)), points.shape[1]
    depth = max(1, int(np.ceil(np.log2(size))))
    per_tree = 2 ** (depth + 1) - 1
    picks = np.concatenate([rng.choice(len(points), size, replace=False) for _ in range(trees)])
    rows, nodes = points[picks].astype(np.float32, order="C"), np.repeat(np.arange(trees) * per_tree, size)
    child = np.arange(trees * per_tree)
    feature, threshold, value = np.zeros_like(child), np.full(len(child), np.inf, np.float32), np.zeros(len(child))
    for level in range(depth + 1):
        starts = np.flatnonzero(np.diff(nodes, prepend=-1))
        here, counts = nodes[starts], np.diff(starts, append=len(nodes))
        value[here] = level + expected_depth(counts)
        low, high = np.minimum.reduceat(rows, starts), np.maximum.reduceat(rows, starts)
        column = np.where(high > low, rng.random((len(here), width), np.float32), -1).argmax(axis=1)
        low, high = low[np.arange(len(here)), column], high[np.arange(len(here)), column]
        splits = (high > low) & (level < depth)
        if not splits.any():
            break
        cut = np.minimum(rng.uniform(low, high).astype(np.float32), np.nextafter(high, -np.inf))
        inner = here[splits]
        feature[inner], threshold[inner], child[inner] = column[splits], cut[splits], inner + inner % per_tree + 1
        moving = np.flatnonzero(np.repeat(splits, counts))
        nodes = child[nodes[moving]] + (rows[moving, feature[nodes[moving]]] > threshold[nodes[moving]])
        order = np.argsort(nodes, kind="stable")
        rows, nodes = rows[moving[order]], nodes[order]
    value /= trees * max(1.0, float(expected_depth(np.array(size))))
    roots, depths, outputs = np.arange(trees) * per_tree, np.full(trees, depth), np.zeros(trees)
    counts = (part.astype(np.uint32) for part in (roots, depths, outputs))
    return Isolation(Forest(feature.astype(np.uint32), threshold, child.astype(np.uint32), value, *counts))


def fit(setup: Setup) -> Fit:
    scorer = grow(setup.points, setup.seed)
    scores = scorer.score(setup.points)
    return Fit(scorer, scores, upper_fence(scores, 3.6))
