"""Distance under a robust covariance, which sees a row that breaks the relations between columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtri

from .columnwise import FALSE_ALARMS
from .fences import upper_fence
from .method import Fit, Scorer, Setup

MAX_ROWS = 20_000
ROWS_AT_ONCE = 65_536


@dataclass(frozen=True, eq=False)
class Ellipsoid(Scorer):
    centre: np.ndarray
    whitening: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, len(points) // ROWS_AT_ONCE + 1)
        whitened = ((part - self.centre) @ self.whitening for part in parts)
        return np.sqrt(np.concatenate([np.einsum("ij,ij->i", part, part) for part in whitened]))


def ellipsoid(points: np.ndarray, ridge: float = 1e-6) -> Ellipsoid:
    """The ridge keeps constant and collinear columns from making the covariance singular."""
    centre = points.mean(axis=0)
    variances, axes = np.linalg.eigh((points - centre).T @ (points - centre) / len(points))
    return Ellipsoid(centre, axes / np.sqrt(np.maximum(variances, 0) + ridge))


def trimmed(points: np.ndarray, keep: float, ridge: float, steps: int = 4) -> Ellipsoid:
    """Fit to the nearest share `keep` of the rows, again and again: the concentration steps of the MCD estimator."""
    median = np.median(points, axis=0)
    spread = np.abs(points - median).mean(axis=0)
    shape = Ellipsoid(median, np.diag(1 / np.where(spread > 0, spread, 1)))
    for _ in range(steps):
        distances = shape.score(points)
        shape = ellipsoid(points[distances <= np.quantile(distances, keep)], ridge)
    return shape


def fit(setup: Setup) -> Fit:
    sample = setup.points[setup.sample(MAX_ROWS, "Estimated the covariance")]
    width = sample.shape[1]
    # A column that is constant in the core rows, as a rare flag is, keeps some of its own variance.
    ridge = 1e-6 if setup.numeric.all() and np.ptp(np.quantile(sample, [0.25, 0.75], axis=0), axis=0).all() else 0.05
    distances = trimmed(sample, 0.75, ridge, steps=12).score(sample)
    core = distances**2 * chdtri(width, 0.5) <= chdtri(width, 0.025) * np.median(distances**2)
    shape = ellipsoid(sample[core], ridge)
    scorer = Ellipsoid(shape.centre, shape.whitening * np.sqrt(chdtr(width + 2, chdtri(width, 0.025)) / 0.975))
    scores = scorer.score(setup.points)
    return Fit(scorer, scores, max(np.sqrt(chdtri(width, FALSE_ALARMS)), upper_fence(scores, 3.5, most=0.3)))
