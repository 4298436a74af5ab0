"""Predict a number or a class from a raw table."""

from typing import TYPE_CHECKING

from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import Predictor

METHODS = Family(
    __name__,
    {
        "auto": "the best of the others on validation, or a blend",
        "linear": "ridge regression, or logistic regression for classes",
        "logistic": "logistic regression with a penalty",
        "polynomial": "the same, with powers and products of the features",
        "linear_svm": "a linear support vector machine",
        "gaussian_svm": "a support vector machine with a Gaussian kernel",
        "boosted_trees": "gradient-boosted trees",
    },
)

__all__ = ["METHODS", "Predictor"]
__getattr__ = exports(__name__, Predictor="estimator")
