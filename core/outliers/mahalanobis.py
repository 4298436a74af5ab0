"""Distance under a robust covariance, which sees a row that breaks the relations between columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, chdtri

from ..numeric.order_statistics import column_quantiles
from .columnwise import FALSE_ALARMS
from .fences import adaptive_threshold
from .method import DetectorFit, DetectorInput, Scorer

MAX_ROWS = 20_000
ROWS_AT_ONCE = 65_536
# The square of a larger value would leave no digits for the variances of the other columns.
LARGEST = 1e5


@dataclass(frozen=True, eq=False)
class Ellipsoid(Scorer):
    """Scores the Mahalanobis distance: the norm of `(x - centre) @ whitening`."""

    centre: np.ndarray
    whitening: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, len(points) // ROWS_AT_ONCE + 1)
        whitened = ((part - self.centre) @ self.whitening for part in parts)
        return np.sqrt(np.concatenate([np.einsum("ij,ij->i", part, part) for part in whitened]))


def ellipsoid(points: np.ndarray, ridge: float | np.ndarray = 1e-6) -> Ellipsoid:
    """Fit a mean and a covariance. The ridge keeps constant and collinear columns from making it singular."""
    points = np.clip(points, -LARGEST, LARGEST)
    centre = points.mean(axis=0)
    points -= centre
    covariance = points.T @ points / len(points)
    variances, axes = np.linalg.eigh(covariance + ridge * np.eye(len(centre)))
    return Ellipsoid(centre, axes / np.sqrt(np.maximum(variances, np.min(ridge))))


def trimmed(points: np.ndarray, keep: float, ridge: float | np.ndarray, steps: int = 4) -> Ellipsoid:
    """Fit a robust covariance by refitting to the nearest share `keep` of the rows: the concentration steps of MCD."""
    median = column_quantiles(points, [0.5])[0]
    spread = np.abs(points - median).mean(axis=0)
    shape = Ellipsoid(median, np.diag(1 / np.where(spread > 0, spread, 1)))
    for _ in range(steps):
        distances = shape.score(points)
        shape = ellipsoid(points[distances <= np.quantile(distances, keep)], ridge)
    return shape


def fit(setup: DetectorInput) -> DetectorFit:
    sample = setup.points[setup.sample(MAX_ROWS, "Estimated the covariance")]
    width = sample.shape[1]
    # A column that is constant in the core rows, as a rare flag is, keeps its own variance.
    level = np.ptp(column_quantiles(sample, [0.2, 0.8]), axis=0) == 0
    ridge = np.where(level | ~setup.numeric, np.clip(sample.var(axis=0), 0.05, 1), 1e-6)
    # With few rows for each column, the rows that it was fitted to would look far more ordinary than the others.
    few = len(sample) < 10 * width
    ridge += few * (4 * width / len(sample)) ** 2
    distances = trimmed(sample, 0.75, ridge, steps=12).score(sample)
    core = distances**2 * chdtri(width, 0.5) <= chdtri(width, 0.025) * np.median(distances**2)
    shape = ellipsoid(sample[core], ridge)
    # Both trimming and shrinking bias the distances. This puts them back on the scale of a normal's.
    factor = np.sqrt(chdtr(width + 2, chdtri(width, 0.025)) / 0.975)
    if few and (median := np.median(shape.score(sample))) > 0:
        factor = np.sqrt(chdtri(width, 0.5)) / median
    scorer = Ellipsoid(shape.centre, shape.whitening * factor)
    scores = scorer.score(setup.points)
    return DetectorFit(
        scorer, scores, adaptive_threshold(scores, float(np.sqrt(chdtri(width, FALSE_ALARMS))), 3.5, most=0.3)
    )
