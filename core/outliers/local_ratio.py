"""The mean distance to the k nearest neighbours, over the same mean for those neighbours. Above 1 is sparser."""

from dataclasses import dataclass

import numpy as np

from .distance_fences import ZERO_DISTANCE, ratio_fence, row_spacing
from .knn import NeighbourDistance, reference_neighbours, score_all
from .method import DetectorFit, DetectorInput


def bounded_distances(local: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
    """Each reference row's `local` distance as its neighbours should see it, and the lower bound on such distances.

    A row among copies of itself has the spacing of the other rows. Otherwise a row beside thirty copies of another
    would be infinitely sparser than they are.
    """
    apart = local > ZERO_DISTANCE
    typical = float(np.median(local[apart])) if apart.sum() >= max(3, len(local) / 20) else 0.0
    spacing = typical if typical and apart.all() else max(typical, row_spacing(points))
    floor = 0.05 * (typical or spacing)
    return np.where(apart, np.maximum(local, floor), spacing), floor


@dataclass(frozen=True, eq=False)
class LocalRatio(NeighbourDistance):
    """Scores a row's mean k-NN distance over that of its neighbours, which `means` holds for each reference row."""

    means: np.ndarray
    floor: float

    def score_neighbours(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.maximum(distances.mean(axis=1, dtype=float), self.floor) / self.means[ids].mean(axis=1)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, neighbours = reference_neighbours(setup)
    scorer = LocalRatio(index, k, *bounded_distances(neighbours[0].mean(axis=1, dtype=float), setup.points))
    scores = score_all(scorer, setup.points, reference, neighbours)
    return DetectorFit(scorer, scores, ratio_fence(scores))
