"""How far a row lies in the direction that the most outlying rows share.

Anomalies of one kind depart from the other rows in the same way, and rows that are far by chance do not. A distance
cannot tell the two apart; Fisher's discriminant between the suspects and the ordinary rows can.
"""

from dataclasses import dataclass

import numpy as np

from .mahalanobis import ellipsoid
from .method import Scorer

# Keeps the direction off the axes along which the ordinary rows hardly vary, where the suspects' mean is noise.
RIDGE = 0.05


@dataclass(frozen=True, eq=False)
class SharedDirection(Scorer):
    """Scores `(x - centre) @ weights`, made positive: it grows in proportion on one side, and nears 0 on the other."""

    centre: np.ndarray
    weights: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        return np.exp(np.arcsinh((points - self.centre) @ self.weights))


def fit_shared_direction(
    points: np.ndarray, ordinary: np.ndarray, suspects: np.ndarray
) -> tuple[SharedDirection, float]:
    """Fit the direction from the `ordinary` rows to the `suspects`, in standard deviations of all the points.

    Also returns how well the suspects agree on it: 1 if they all lie that way, and 0 if they are scattered.
    """
    shape = ellipsoid(points[ordinary].astype(float), RIDGE)
    offsets = (points[suspects] - shape.centre) @ shape.whitening
    weights = shape.whitening @ offsets.mean(axis=0)
    direction = SharedDirection(shape.centre, weights / max(float((points @ weights).std()), 1e-9))
    return direction, _agreement(offsets)


def _agreement(offsets: np.ndarray) -> float:
    """The root of the mean cosine between two different offsets, or 0 if that is negative."""
    units = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-9)
    cosines = np.square(units.sum(axis=0)).sum() - np.square(units).sum()
    return float(np.sqrt(max(cosines, 0) / max(len(units) * (len(units) - 1), 1)))
