"""The local outlier factor (Breunig et al., 2000): the neighbours' density over the row's own."""

from dataclasses import dataclass

import numpy as np

from .knn import NeighbourDistance, index_of, score_all
from .local_ratio import distance_floor, ratio_fence
from .method import DetectorFit, DetectorInput


def _reach(distances: np.ndarray, ids: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return np.maximum(distances, radii[ids]).mean(axis=1, dtype=float)


@dataclass(frozen=True, eq=False)
class LocalOutlierFactor(NeighbourDistance):
    """For each reference row: the distance to its k-th neighbour, and its local reachability density."""

    radii: np.ndarray
    densities: np.ndarray

    def judge(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return self.densities[ids].mean(axis=1) * _reach(distances, ids, self.radii)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, own = index_of(setup)
    radii = np.maximum(own[0][:, -1], np.float32(distance_floor(own[0], setup)))
    scorer = LocalOutlierFactor(index, k, radii, 1 / _reach(*own, radii))
    scores = score_all(scorer, setup.points, reference, own)
    return DetectorFit(scorer, scores, ratio_fence(scores))
