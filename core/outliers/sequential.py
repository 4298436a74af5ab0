"""Generalised ESD (Rosner, 1983): remove the worst value, refit and repeat, so that outliers cannot mask each other.

Each column's mean and deviation are those of its remaining values, and its scores are scaled so that 1 is its limit.
"""

import numpy as np
from scipy.special import stdtrit

from .columnwise import Columnwise, measured_columns, slipped_columns
from .fences import REACH
from .method import DetectorFit, DetectorInput

SIGNIFICANCE, MAX_OUTLIER_SHARE = 0.05, 0.25


def critical_values(counts: np.ndarray, significance: float) -> np.ndarray:
    """The critical values of Grubbs's statistic, for samples of these sizes."""
    t = stdtrit(counts - 2, 1 - significance / (2 * counts))
    return (counts - 1) * t / np.sqrt((counts - 2 + t**2) * counts)


def without_outliers(ordered: np.ndarray, significance: float) -> np.ndarray:
    """The sorted values that the generalised ESD test keeps."""
    values = ordered - np.median(ordered)
    middle, count = len(values) // 2, len(values)
    # Sums grow outward from the middle, so that removing a huge value leaves no rounding error behind.
    sums, squares = (
        np.concatenate([-np.cumsum(v[:middle][::-1])[::-1], [0], np.cumsum(v[middle:])]).tolist()
        for v in (values, values**2)
    )
    steps = min(int(MAX_OUTLIER_SHARE * count), max(0, count - 3), 5000)
    low, high, kept = 0, count, (0, count)
    for limit in critical_values(count - np.arange(steps), significance):
        size = high - low
        mean = (sums[high] - sums[low]) / size
        deviation = max((squares[high] - squares[low] - size * mean**2) / (size - 1), 0) ** 0.5
        worst = max(mean - values[low], values[high - 1] - mean)
        low, high = (low + 1, high) if mean - values[low] == worst else (low, high - 1)
        if worst > limit * deviation and values[low] < values[high - 1]:
            kept = low, high
    return ordered[kept[0] : kept[1]]


def fit(setup: DetectorInput) -> DetectorFit:
    measured, width = measured_columns(setup), setup.points.shape[1]
    centre, scale = np.zeros(width), np.full(width, np.inf)
    for column in np.flatnonzero(measured):
        ordered = np.sort(setup.points[:, column])
        kept = without_outliers(ordered, SIGNIFICANCE / measured.sum())
        centre[column], reach = kept.mean(), float(np.abs(kept - kept.mean()).max())
        limit = critical_values(np.array([len(kept) + 1]), SIGNIFICANCE / measured.sum())[0] * kept.std(ddof=1)
        scale[column] = max(limit, reach * (1 + 1e-9))
    # Without its slips a flat column has no deviation to test them by.
    slipped, fences = slipped_columns(setup), setup.fences
    centre = np.where(slipped, fences.centre, centre)
    below, above = np.where(slipped, [REACH * fences.below, REACH * fences.above], scale)
    scorer = Columnwise(centre, centre, below, above)
    return DetectorFit(scorer, scorer.score(setup.points), 1.0)
