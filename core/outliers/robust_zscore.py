"""Distance from the median, in median absolute deviations scaled to match a normal's standard deviation."""

import numpy as np

from ..numeric.order_statistics import column_quantiles
from .columnwise import fit_standard_scores
from .method import DetectorFit, DetectorInput


def fit(setup: DetectorInput) -> DetectorFit:
    median = column_quantiles(setup.points, [0.5])[0]
    spread = np.abs(setup.points - median)
    scale = 1.4826 * column_quantiles(spread, [0.5])[0]
    # Where most values are equal, the mean absolute deviation stands in.
    return fit_standard_scores(setup, median, np.where(scale > 0, scale, 1.2533 * spread.mean(axis=0)))
