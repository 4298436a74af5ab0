"""Quartile fences that allow for skew: distance past a quartile, in units of twice that side's half of the box."""

import numpy as np

from ..numeric.order_statistics import column_quantiles
from .columnwise import Columnwise, measured_columns
from .fences import adaptive_threshold
from .method import DetectorFit, DetectorInput

# Tukey's limit for "far out" values, in box widths.
FAR_OUT = 3.0


def fit(setup: DetectorInput) -> DetectorFit:
    lower, median, upper = column_quantiles(setup.points, [0.25, 0.5, 0.75])
    box = np.where(upper > lower, upper - lower, setup.points.std(axis=0))
    # A long side widens its fence, and a short side keeps the plain one.
    below, above = np.where(
        measured_columns(setup), np.maximum(box, 2 * np.diff([lower, median, upper], axis=0)), np.inf
    )
    scorer = Columnwise(lower, upper, below, above)
    scores = scorer.score(setup.points)
    return DetectorFit(scorer, scores, adaptive_threshold(scores, FAR_OUT, 4.0, most=0.2))
