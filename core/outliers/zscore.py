"""Distance from the mean, in standard deviations, in the column where it is largest."""

from .columnwise import fit_standard_scores
from .method import DetectorFit, DetectorInput


def fit(setup: DetectorInput) -> DetectorFit:
    return fit_standard_scores(setup, setup.points.mean(axis=0), setup.points.std(axis=0))
