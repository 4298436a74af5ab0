"""The tests behind `auto`'s threshold, which allow for skew and long tails."""

from dataclasses import dataclass

import numpy as np

from ..numeric.nearest_neighbours import BLOCK, build_index
from ..numeric.sampling import sample_rows
from .distance_fences import distance_fence
from .fences import REACH, Fences
from .knn import NeighbourDistance, fit_distances
from .mahalanobis import Ellipsoid, trimmed
from .method import DetectorFit, DetectorInput, Scorer

SAMPLE_ROWS, REFERENCE_ROWS, NEIGHBOURS = 10_000, 2048, 10
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class TailTests(Scorer):
    """How far past its limit a row is, by the strongest of three tests. Only values above 1 are exact.

    One test looks at each column. Two look at the whole row, in robust standard deviations: its distance under
    the covariance, and from its neighbours. `few` holds some of those neighbours, and settles most rows cheaply.
    """

    fences: Fences
    shape: Ellipsoid | None = None
    near: NeighbourDistance | None = None
    few: NeighbourDistance | None = None
    limits: tuple[float, ...] = ()

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.concatenate([self._score(part) for part in np.array_split(points, len(points) // ROWS_AT_ONCE + 1)])

    def _score(self, points: np.ndarray) -> np.ndarray:
        deviations = self.fences.deviations(points)
        strength = np.maximum(deviations.max(axis=1), -deviations.min(axis=1)) / REACH
        deviations = _continuous_columns(self.fences, deviations)
        if self.shape and self.near and self.few:
            strength = np.maximum(strength, self.shape.score(deviations) / self.limits[0])
            doubtful = self.few.score(deviations) > self.limits[1]
            strength[doubtful] = np.maximum(strength[doubtful], self.near.score(deviations[doubtful]) / self.limits[1])
        return strength


def _continuous_columns(fences: Fences, deviations: np.ndarray) -> np.ndarray:
    """The deviations of the continuous columns.

    A rare mix of levels, or a rare nonzero value, is no error, so other columns are only tested alone.
    """
    return deviations if fences.spreads.all() else deviations[:, fences.spreads > 0]


def fit(setup: DetectorInput) -> DetectorFit:
    rows = sample_rows(len(setup.points), SAMPLE_ROWS, setup.seed)
    sample = _continuous_columns(setup.fences, setup.fences.deviations(setup.points[rows]))
    tests = TailTests(setup.fences)
    if sample.shape[1] > 1 and len(sample) >= max(50, 5 * sample.shape[1]):
        shape, reference = trimmed(sample, 0.9, 1e-3), sample_rows(len(sample), REFERENCE_ROWS, setup.seed)
        near, distances = fit_distances(sample, reference, NEIGHBOURS)
        few = NeighbourDistance(build_index(sample[reference[sample_rows(len(reference), BLOCK)]]), NEIGHBOURS)
        limits = tuple(distance_fence(scores) for scores in (shape.score(sample), distances))
        tests = TailTests(setup.fences, shape, near, few, limits)
    return DetectorFit(tests, tests.score(setup.points), 1.0)
