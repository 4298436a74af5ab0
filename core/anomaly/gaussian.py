"""p(x) is the product of one normal density for each feature. The score is -log p(x)."""

from dataclasses import dataclass

import numpy as np

from ..outliers.fences import upper_fence
from ..outliers.method import DetectorFit, DetectorInput, Scorer

# In units of a standardised feature, so that a constant one has a finite density.
LEAST_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Gaussian(Scorer):
    """Scores -log p(x) under independent normal features."""

    mean: np.ndarray
    variance: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        scores = np.full(len(points), 0.5 * np.log(2 * np.pi * self.variance).sum())
        for index, (mean, variance) in enumerate(zip(self.mean, self.variance)):
            scores += (points[:, index] - mean) ** 2 / (2 * variance)
        return scores


def fit(setup: DetectorInput) -> DetectorFit:
    scorer = Gaussian(setup.points.mean(axis=0), np.maximum(setup.points.var(axis=0), LEAST_VARIANCE))
    scores = scorer.score(setup.points)
    return DetectorFit(scorer, scores, upper_fence(scores))
