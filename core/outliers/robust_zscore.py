"""Distance from the median, in median absolute deviations scaled to match a normal's standard deviation."""

import numpy as np

from ..numeric.order_statistics import column_quantiles
from .columnwise import fit_standard_scores
from .method import DetectorFit, DetectorInput

# A normal's standard deviation over its median absolute deviation, and over its mean absolute deviation.
MEDIAN_DEVIATION_SCALE, MEAN_DEVIATION_SCALE = 1.4826, 1.2533


def fit(setup: DetectorInput) -> DetectorFit:
    median = column_quantiles(setup.points, [0.5])[0]
    spread = np.abs(setup.points - median)
    scale = MEDIAN_DEVIATION_SCALE * column_quantiles(spread, [0.5])[0]
    # Where most values are equal, the mean absolute deviation stands in.
    return fit_standard_scores(setup, median, np.where(scale > 0, scale, MEAN_DEVIATION_SCALE * spread.mean(axis=0)))
