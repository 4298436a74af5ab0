"""The scorer of the methods that look at one column at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .fences import REACH, adaptive_threshold
from .method import DetectorFit, DetectorInput, Scorer

# The share of normally distributed rows that a method's textbook limit flags.
FALSE_ALARMS = 0.0005


@dataclass(frozen=True, eq=False)
class Columnwise(Scorer):
    """The largest of `(low - x) / below` and `(x - high) / above` over the columns."""

    low: np.ndarray
    high: np.ndarray
    below: np.ndarray
    above: np.ndarray

    def score(self, points: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(points))
        for index in np.flatnonzero(np.isfinite(self.above)):
            column = points[:, index]
            np.maximum(scores, (column - self.high[index]) / self.above[index], out=scores)
            np.maximum(scores, (self.low[index] - column) / self.below[index], out=scores)
        return scores


def has_third_value(points: np.ndarray) -> np.ndarray:
    """A mask of the columns with more than two values."""
    return ((points != points.min(axis=0)) & (points != points.max(axis=0))).any(axis=0)


def slipped_columns(setup: DetectorInput) -> np.ndarray:
    """A mask of the flat columns that hold a value of another order of magnitude."""
    ends = np.stack([setup.points.min(axis=0), setup.points.max(axis=0)])
    slipped = (np.abs(setup.fences.deviations(ends)) > REACH).any(axis=0)
    slipped[setup.fences.varying] = False
    return slipped


def measured_columns(setup: DetectorInput) -> np.ndarray:
    """A mask of the numeric columns that are not flags, whose rarer value is no outlier."""
    return setup.numeric & (has_third_value(setup.points) | slipped_columns(setup))


def fit_standard_scores(setup: DetectorInput, centre: np.ndarray, scale: np.ndarray) -> DetectorFit:
    """Fit a z-score detector with this centre and scale.

    The threshold is what normal columns would hardly ever pass, or more where the scores have a longer tail.
    """
    scale = np.where(measured_columns(setup) & (scale > 0), scale, np.inf)
    scorer = Columnwise(centre, centre, scale, scale)
    scores = scorer.score(setup.points)
    normal = -float(ndtri(FALSE_ALARMS / 2 / max(1, np.isfinite(scale).sum())))
    return DetectorFit(scorer, scores, adaptive_threshold(scores, normal, 4.0, most=0.3))
