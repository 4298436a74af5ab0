"""Distance from the mean, in standard deviations, in the column where it is largest."""

from .columnwise import fit_standard_scores
from .method import Fit, Setup


def fit(setup: Setup) -> Fit:
    return fit_standard_scores(setup, setup.points.mean(axis=0), setup.points.std(axis=0))
