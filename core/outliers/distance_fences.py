"""Thresholds for distances and density ratios. Copies and evenly spaced rows leave those with no tail to judge by."""

import numpy as np

from ..numeric.nearest_neighbours import build_index
from ..numeric.sampling import sample_rows
from .fences import REACH, SAMPLE_VALUES, most_detached, tail_past, upper_fence

# Distances are summed in float32, so a shorter one is rounding error, and so is a smaller relative difference.
ZERO_DISTANCE, TIED = 1e-6, 1e-3
# In standard deviations. A wider gap is not the spacing of the data: it is what sets an outlier apart.
WIDEST_SPACING = 2.0
SPACING_ROWS = 1024
LEAST_RATIO = 2.0


def row_spacing(points: np.ndarray) -> float:
    """The usual distance from a row to the nearest one that is not a copy of it."""
    distinct = np.unique(points[sample_rows(len(points), SPACING_ROWS)], axis=0)
    gaps = build_index(distinct).nearest_others(1)[0]
    gaps = gaps[gaps > ZERO_DISTANCE]
    return min(float(np.median(gaps)), WIDEST_SPACING) if len(gaps) else WIDEST_SPACING


def distance_fence(distances: np.ndarray, points: np.ndarray | None = None) -> float:
    """As `upper_fence`, for scores that spread in proportion to their size.

    Zeros, from copies, are ignored. Where there is little else, the spacing of the `points` sets the threshold.
    """
    apart = distances[distances > ZERO_DISTANCE]
    if len(apart) < max(3, len(distances) / 20):
        return REACH * (WIDEST_SPACING if points is None else row_spacing(points))
    return _tied_fence(apart) or min(float(np.exp(upper_fence(np.log(apart), 4.0))), upper_fence(apart, 2 * REACH))


def ratio_fence(ratios: np.ndarray) -> float:
    """The threshold for a density ratio: a fence on its logarithm, and at least LEAST_RATIO."""
    # How much denser than its neighbours a row is, as a copy is without bound, says nothing of the upper tail.
    sparser = np.maximum(ratios, 1)
    return _tied_fence(sparser) or max(LEAST_RATIO, float(np.exp(upper_fence(np.log(sparser)))))


def _tied_fence(scores: np.ndarray) -> float | None:
    """For scores that are mostly tied with their median: REACH times that, or the end of a tail that runs past it."""
    median, upper = np.quantile(scores[sample_rows(len(scores), SAMPLE_VALUES)], [0.5, 0.75]).tolist()
    if upper > median * (1 + TIED) or np.mean(scores > REACH * median) > most_detached(len(scores)):
        return None
    tail, is_jump = tail_past(scores, REACH * median)
    return max(REACH * median, float(tail[np.append(is_jump, True).argmax()]) * (1 + TIED))
