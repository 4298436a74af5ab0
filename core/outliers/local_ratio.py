"""The mean distance to the k nearest neighbours, over the same mean for those neighbours. Above 1 is sparser."""

from dataclasses import dataclass

import numpy as np

from .fences import upper_fence
from .knn import NeighbourDistance, reference_neighbours, score_all
from .method import DetectorFit, DetectorInput

LEAST_RATIO = 2.0


def distance_floor(distances: np.ndarray, setup: DetectorInput) -> float:
    """A lower bound on local distances.

    Without it, a row beside thirty copies of another would be infinitely sparser than they are.
    """
    typical = float(np.median(distances[:, -1]))
    return (
        0.05 * typical
        if typical > 0
        else 0.2 * max(float(distances.max()), float(np.linalg.norm(setup.points[:10_000].std(axis=0))), 1e-9)
    )


def ratio_fence(scores: np.ndarray) -> float:
    """The threshold for a density ratio: a fence on its logarithm, and at least LEAST_RATIO."""
    return max(LEAST_RATIO, float(np.exp(upper_fence(np.log(scores)))))


@dataclass(frozen=True, eq=False)
class LocalRatio(NeighbourDistance):
    """Scores a row's mean k-NN distance over that of its neighbours, which `means` holds for each reference row."""

    means: np.ndarray
    floor: float

    def score_neighbours(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.maximum(distances.mean(axis=1, dtype=float), self.floor) / self.means[ids].mean(axis=1)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, neighbours = reference_neighbours(setup)
    floor = distance_floor(neighbours[0], setup)
    scorer = LocalRatio(index, k, np.maximum(neighbours[0].mean(axis=1, dtype=float), floor), floor)
    scores = score_all(scorer, setup.points, reference, neighbours)
    return DetectorFit(scorer, scores, ratio_fence(scores))
