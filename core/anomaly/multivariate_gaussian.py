"""p(x) is one normal density with a full covariance. The score is -log p(x)."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..outliers.fences import upper_fence
from ..outliers.mahalanobis import Ellipsoid, ellipsoid
from ..outliers.method import DetectorFit, DetectorInput, Scorer
from .gaussian import LEAST_VARIANCE


@dataclass(frozen=True, eq=False)
class MultivariateGaussian(Scorer):
    """Scores -log p(x): its value `at_centre`, plus half the squared Mahalanobis distance."""

    shape: Ellipsoid
    at_centre: float

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.at_centre + 0.5 * self.shape.score(points) ** 2


def fit(setup: DetectorInput) -> DetectorFit:
    rows, width = setup.points.shape
    if rows <= width:
        raise InputError(
            f"multivariate_gaussian needs more rows than features, and has {rows} sample(s) of {width} features. "
            "Use the method gaussian."
        )
    shape = ellipsoid(setup.points, LEAST_VARIANCE)
    scorer = MultivariateGaussian(shape, float(0.5 * width * np.log(2 * np.pi) - np.linalg.slogdet(shape.whitening)[1]))
    scores = scorer.score(setup.points)
    return DetectorFit(scorer, scores, upper_fence(scores))
