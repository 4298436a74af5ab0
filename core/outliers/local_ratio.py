"""The mean distance to the k nearest neighbours, over the same mean for those neighbours. Above 1 is sparser."""

from dataclasses import dataclass

import numpy as np

from .fences import upper_fence
from .knn import NeighbourDistance, index_of, score_all
from .method import DetectorFit, DetectorInput

LEAST_RATIO = 2.0


def distance_floor(distances: np.ndarray, setup: DetectorInput) -> float:
    """A least local distance, or a row beside thirty copies of another would be endlessly sparser than they are."""
    typical = float(np.median(distances[:, -1]))
    return (
        0.05 * typical
        if typical > 0
        else 0.2 * max(float(distances.max()), float(np.linalg.norm(setup.points[:10_000].std(axis=0))), 1e-9)
    )


def ratio_fence(scores: np.ndarray) -> float:
    return max(LEAST_RATIO, float(np.exp(upper_fence(np.log(scores)))))


@dataclass(frozen=True, eq=False)
class LocalRatio(NeighbourDistance):
    means: np.ndarray
    floor: float

    def judge(self, distances: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.maximum(distances.mean(axis=1, dtype=float), self.floor) / self.means[ids].mean(axis=1)


def fit(setup: DetectorInput) -> DetectorFit:
    reference, index, k, own = index_of(setup)
    floor = distance_floor(own[0], setup)
    scorer = LocalRatio(index, k, np.maximum(own[0].mean(axis=1, dtype=float), floor), floor)
    scores = score_all(scorer, setup.points, reference, own)
    return DetectorFit(scorer, scores, ratio_fence(scores))
