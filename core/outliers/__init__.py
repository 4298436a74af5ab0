"""Find the rows that do not belong, and say why."""

from typing import TYPE_CHECKING

from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import OutlierDetector

METHODS = Family(
    __name__,
    {
        "auto": "an ensemble, with a threshold taken from the data",
        "robust_zscore": "distance from the median, column by column",
        "mahalanobis": "distance under a robust covariance",
        "knn": "mean distance to the nearest neighbours",
        "isolation_forest": "how few random cuts isolate the row",
    },
)

__all__ = ["METHODS", "OutlierDetector"]
__getattr__ = exports(__name__, OutlierDetector="estimator")
