"""Models of normal behaviour, which score new rows by how far they depart from it."""

from typing import TYPE_CHECKING

from .. import outliers
from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import AnomalyModel

METHODS = Family(
    __name__,
    {
        "auto": "an ensemble of detectors, and a classifier too when there are enough labelled anomalies",
        "gaussian": "a mean and a variance for each feature",
        "multivariate_gaussian": "a mean and a full covariance",
    },
    borrowed=outliers.METHODS,
)

__all__ = ["METHODS", "AnomalyModel"]
__getattr__ = exports(__name__, AnomalyModel="estimator")
