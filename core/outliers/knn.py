"""The mean distance to the k nearest neighbours: high for a row that is far from all the others."""

from dataclasses import dataclass

import numpy as np

from .fences import distance_fence
from .method import Fit, Scorer, Setup
from .neighbours import Index, build_index

MAX_REFERENCE = 200_000
ROWS_AT_ONCE = 250_000


@dataclass(frozen=True, eq=False)
class Neighbourly(Scorer):
    """A scorer that looks at a row's nearest reference rows."""

    index: Index
    k: int

    def judge(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return distances.mean(axis=1, dtype=float)

    def score(self, points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, len(points) // ROWS_AT_ONCE + 1)
        return np.concatenate([self.judge(*self.index.nearest(part, self.k)) for part in parts])


def score_all(
    scorer: Neighbourly, points: np.ndarray, reference: np.ndarray, own: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The scores of the fitted rows, given the neighbours of the `reference` rows among each other."""
    scores = scorer.score(points) if len(reference) < len(points) else np.empty(len(points))
    scores[reference] = scorer.judge(*own)
    return scores


def fit_distances(points: np.ndarray, reference: np.ndarray, k: int) -> tuple[Neighbourly, np.ndarray]:
    scorer = Neighbourly(
        build_index(points if len(reference) == len(points) else points[reference]), max(1, min(k, len(reference) - 1))
    )
    return scorer, score_all(scorer, points, reference, scorer.index.nearest_others(scorer.k))


def fit(setup: Setup) -> Fit:
    scorer, scores = fit_distances(
        setup.points, setup.sample(MAX_REFERENCE, "Looked for neighbours"), setup.n_neighbors
    )
    return Fit(scorer, scores, distance_fence(scores))
