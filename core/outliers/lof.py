"""The local outlier factor (Breunig et al., 2000): the neighbours' density over the row's own."""

from dataclasses import dataclass

import numpy as np

from .distance_fences import ratio_fence
from .knn import NeighbourDistance, reference_neighbours, score_all
from .local_ratio import bounded_distances
from .method import DetectorFit, DetectorInput


def _mean_reachability(distances: np.ndarray, ids: np.ndarray, radii: np.ndarray) -> np.ndarray:
    return np.maximum(distances, radii[ids]).mean(axis=1, dtype=float)


@dataclass(frozen=True, eq=False)
class LocalOutlierFactor(NeighbourDistance):
    """Scores LOF.

    For each reference row, `radii` holds its k-distance and `densities` its local reachability density.
    """

    radii: np.ndarray
    densities: np.ndarray

    def score_neighbours(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return self.densities[ids].mean(axis=1) * _mean_reachability(distances, ids, self.radii)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, neighbours = reference_neighbours(setup)
    radii, _ = bounded_distances(neighbours[0][:, -1], setup.points)
    scorer = LocalOutlierFactor(index, k, radii, 1 / _mean_reachability(*neighbours, radii))
    scores = score_all(scorer, setup.points, reference, neighbours)
    return DetectorFit(scorer, scores, ratio_fence(scores))
