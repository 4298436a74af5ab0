"""The distance to the nearest of a few sampled rows, averaged over many samples (Sugiyama and Borgwardt, 2013).

A small sample seldom holds an outlier, so outliers that lie together cannot hide each other.
"""

from dataclasses import dataclass

import numpy as np

from ..numeric.threads import in_parallel, kernel
from .method import Scorer

BAGS, BAG_SIZE = 32, 16


@dataclass(frozen=True, eq=False)
class SubsampleDistance(Scorer):
    """Scores the mean distance to the nearest member of each bag.

    `members[f, i * BAGS + b]` is feature `f` of row `i` of bag `b`. Distances are city-block.
    """

    members: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        scores = np.empty(len(points))
        in_parallel(
            _nearest_in_bags, len(points), np.require(points, np.float32, ["C", "W"]), self.members, scores, least=2048
        )
        return scores


def fit_subsample_distance(points: np.ndarray, seed: int) -> SubsampleDistance:
    rng = np.random.default_rng(seed)
    rows = np.stack(
        [
            np.resize(rng.choice(len(points), min(BAG_SIZE, len(points) // 4 + 1), replace=False), BAG_SIZE)
            for _ in range(BAGS)
        ],
        axis=1,
    )
    return SubsampleDistance(np.ascontiguousarray(points[rows.ravel()].T, np.float32))


@kernel
def _nearest_in_bags(start: int, stop: int, points: np.ndarray, members: np.ndarray, scores: np.ndarray) -> None:
    distances = np.empty(BAGS * BAG_SIZE, np.float32)
    for row in range(start, stop):
        distances[:] = 0
        for feature in range(points.shape[1]):
            value = points[row, feature]
            for member in range(BAGS * BAG_SIZE):
                distances[member] += abs(members[feature, member] - value)
        for place in range(1, BAG_SIZE):
            for bag in range(BAGS):
                distances[bag] = min(distances[bag], distances[place * BAGS + bag])
        scores[row] = distances[:BAGS].sum() / BAGS
