"""Outlier detection: find the outlying rows of a table, and explain each."""

from typing import TYPE_CHECKING

from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import OutlierDetector

METHODS = Family(
    __name__,
    {
        "auto": "an ensemble, with a threshold taken from the data",
        "zscore": "distance from the mean, column by column",
        "robust_zscore": "distance from the median, column by column",
        "iqr": "quartile fences that allow for skew",
        "sequential": "remove the worst value, refit and repeat",
        "mahalanobis": "distance under a robust covariance",
        "knn": "mean distance to the nearest neighbours",
        "local_ratio": "that distance, over the same for those neighbours",
        "lof": "local outlier factor",
        "kmeans": "far from every centre, or in a tiny cluster",
        "dbscan": "in no dense cluster",
        "hierarchical": "joins the other rows late",
        "isolation_forest": "how few random cuts isolate the row",
        "supervised": "a classifier on labelled outliers",
    },
)

__all__ = ["METHODS", "OutlierDetector"]
__getattr__ = exports(__name__, OutlierDetector="estimator")
