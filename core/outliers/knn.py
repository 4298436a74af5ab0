"""The mean distance to the k nearest neighbours: high for a row that is far from all the others."""

from dataclasses import dataclass

import numpy as np

from ..numeric.nearest_neighbours import NeighbourIndex, build_index
from .fences import distance_fence
from .method import DetectorFit, DetectorInput, Scorer

# Rows times reference rows times columns.
MAX_WORK = 500_000_000_000
ROWS_AT_ONCE = 250_000


@dataclass(frozen=True, eq=False)
class NeighbourDistance(Scorer):
    """A scorer that looks at a row's nearest reference rows."""

    index: NeighbourIndex
    k: int

    def judge(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return distances.mean(axis=1, dtype=float)

    def score(self, points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, len(points) // ROWS_AT_ONCE + 1)
        return np.concatenate([self.judge(*self.index.nearest(part, self.k)) for part in parts])


def score_all(
    scorer: NeighbourDistance, points: np.ndarray, reference: np.ndarray, own: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The scores of the fitted rows, given the neighbours of the `reference` rows among each other."""
    scores = scorer.score(points) if len(reference) < len(points) else np.empty(len(points))
    scores[reference] = scorer.judge(*own)
    return scores


def fit_distances(points: np.ndarray, reference: np.ndarray, k: int) -> tuple[NeighbourDistance, np.ndarray]:
    scorer = NeighbourDistance(build_index(points[reference]), max(1, min(k, len(reference) - 1)))
    return scorer, score_all(scorer, points, reference, scorer.index.nearest_others(scorer.k))


def index_of(setup: DetectorInput) -> tuple[np.ndarray, NeighbourIndex, int, tuple[np.ndarray, np.ndarray]]:
    """The reference rows, their index, k, and each one's nearest others. Exact while the work is within a budget."""
    rows, width = setup.points.shape
    limit = rows if rows * rows * width <= MAX_WORK else max(10_000, MAX_WORK // (rows * width))
    reference = setup.sample(limit, "Looked for neighbours")
    index = build_index(setup.points if limit >= rows else setup.points[reference])
    k = max(1, min(setup.n_neighbors, len(reference) - 1))
    return reference, index, k, index.nearest_others(k)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, own = index_of(setup)
    scores = score_all(scorer := NeighbourDistance(index, k), setup.points, reference, own)
    return DetectorFit(scorer, scores, distance_fence(scores))
