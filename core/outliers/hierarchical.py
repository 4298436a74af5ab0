"""Single linkage: the height at which a row first belongs to a sizeable cluster. An outlier joins the others late."""

from dataclasses import dataclass

import numpy as np

from ..numeric.nearest_neighbours import build_index
from .distance_fences import distance_fence
from .knn import NeighbourDistance
from .method import DetectorFit, DetectorInput

MAX_ROWS, SIZEABLE = 4000, 0.04


@dataclass(frozen=True, eq=False)
class JoiningHeight(NeighbourDistance):
    """Scores the single-linkage height at which a row joins a sizeable cluster, through its nearest reference rows."""

    heights: np.ndarray

    def score_neighbours(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.maximum(distances, self.heights[ids]).min(axis=1)


def joining_heights(points: np.ndarray) -> np.ndarray:
    """For each point, the single-linkage height at which its cluster first holds SIZEABLE of the points."""
    from scipy.cluster.hierarchy import linkage

    count = len(points)
    heights = np.full(2 * count - 1, np.nan)
    merges = linkage(points, "single") if count > 1 else np.empty((0, 4))
    sizeable = min(count, max(3, SIZEABLE * count))
    # From the root down: all rows of a small branch share the height at which it met a sizeable cluster.
    for node, (left, right, height, size) in reversed(list(enumerate(merges, count))):
        heights[[int(left), int(right)]] = height if size >= sizeable else heights[node]
    return np.nan_to_num(heights[:count])


def fit(setup: DetectorInput) -> DetectorFit:
    sample = setup.points[setup.sample(MAX_ROWS, "Built the hierarchy")]
    scorer = JoiningHeight(build_index(sample), 10, joining_heights(sample))
    scores = scorer.score(setup.points)
    return DetectorFit(scorer, scores, distance_fence(scores, setup.points))
