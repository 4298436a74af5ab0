"""DBSCAN's noise: rows that are neither core rows nor within the radius of one. The radius comes from the data.

The score is the least radius at which a row would be in a cluster. That needs only each row's nearest neighbours,
so memory stays bounded however dense the table is.
"""

from dataclasses import dataclass, replace

import numpy as np

from .distance_fences import distance_fence
from .knn import NeighbourDistance, reference_neighbours, score_all
from .method import DetectorFit, DetectorInput

MIN_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class LeastRadius(NeighbourDistance):
    """Scores the least radius at which a row is in a cluster.

    `cores` holds the radius at which each reference row becomes a core row.
    """

    cores: np.ndarray

    def score_neighbours(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.minimum(distances[:, -1], np.maximum(distances, self.cores[ids]).min(axis=1)).astype(float)


def fit(setup: DetectorInput) -> DetectorFit:
    # A row counts itself among its `MIN_SAMPLES`.
    reference, index, k, neighbours = reference_neighbours(replace(setup, n_neighbors=MIN_SAMPLES - 1))
    scorer = LeastRadius(index, k, neighbours[0][:, -1].copy())
    scores = score_all(scorer, setup.points, reference, neighbours)
    return DetectorFit(scorer, scores, distance_fence(scores, setup.points))
