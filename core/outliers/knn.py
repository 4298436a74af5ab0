"""The mean distance to the k nearest neighbours: high for a row that is far from all the others."""

from dataclasses import dataclass

import numpy as np

from ..numeric.nearest_neighbours import NeighbourIndex, build_index
from .distance_fences import distance_fence
from .method import DetectorFit, DetectorInput, Scorer

# Rows times reference rows times columns.
MAX_WORK = 500_000_000_000
ROWS_AT_ONCE = 250_000


@dataclass(frozen=True, eq=False)
class NeighbourDistance(Scorer):
    """Scores a row by its `k` nearest reference rows: their mean distance, unless a subclass overrides that."""

    index: NeighbourIndex
    k: int

    def score_neighbours(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        """The scores of rows, from the distances and ids of their nearest neighbours."""
        return distances.mean(axis=1, dtype=float)

    def score(self, points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, len(points) // ROWS_AT_ONCE + 1)
        return np.concatenate([self.score_neighbours(*self.index.nearest(part, self.k)) for part in parts])


def score_all(
    scorer: NeighbourDistance, points: np.ndarray, reference: np.ndarray, neighbours: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The scores of the fitted rows, given the neighbours of the `reference` rows among each other."""
    scores = scorer.score(points) if len(reference) < len(points) else np.empty(len(points))
    scores[reference] = scorer.score_neighbours(*neighbours)
    return scores


def fit_distances(points: np.ndarray, reference: np.ndarray, k: int) -> tuple[NeighbourDistance, np.ndarray]:
    """Fit a k-NN scorer to the `reference` rows, and score every point with none as its own neighbour."""
    scorer = NeighbourDistance(build_index(points[reference]), max(1, min(k, len(reference) - 1)))
    return scorer, score_all(scorer, points, reference, scorer.index.nearest_others(scorer.k))


def reference_neighbours(setup: DetectorInput) -> tuple[np.ndarray, NeighbourIndex, int, tuple[np.ndarray, np.ndarray]]:
    """Index the rows, or a sample of them past MAX_WORK.

    Returns the reference rows' positions, their index, k, and the distances and ids of each one's nearest others.
    """
    rows, width = setup.points.shape
    limit = rows if rows * rows * width <= MAX_WORK else max(10_000, MAX_WORK // (rows * width))
    reference = setup.sample(limit, "Looked for neighbours")
    index = build_index(setup.points if limit >= rows else setup.points[reference])
    k = max(1, min(setup.n_neighbors, len(reference) - 1))
    return reference, index, k, index.nearest_others(k)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, neighbours = reference_neighbours(setup)
    scores = score_all(scorer := NeighbourDistance(index, k), setup.points, reference, neighbours)
    return DetectorFit(scorer, scores, distance_fence(scores, setup.points))
