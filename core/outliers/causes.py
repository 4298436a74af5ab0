"""The likely cause of an outlier, where the evidence allows one."""

import numpy as np

from ..numeric.nearest_neighbours import build_index
from ..numeric.sampling import sample_rows
from ..tables.missing import looks_like_code
from .feature_space import FeatureSpace

# A cluster of outliers is a row and at least this many others.
CLUSTER_NEIGHBOURS = 4


def clustered(points: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each flagged row, whether other flagged rows are far nearer to it than any ordinary row is."""
    flagged, ordinary = points[flags], np.flatnonzero(~flags)
    if len(flagged) <= CLUSTER_NEIGHBOURS or not len(ordinary):
        return np.zeros(len(flagged), bool)
    to_others = build_index(flagged).nearest_others(CLUSTER_NEIGHBOURS)[0][:, -1]
    to_ordinary = build_index(points[ordinary[sample_rows(len(ordinary), 5000)]]).nearest(flagged, 1)[0][:, 0]
    return to_others < 0.5 * to_ordinary


def likely_cause(
    space: FeatureSpace,
    columns: list[int],
    point: np.ndarray,
    in_cluster: bool = False,
    in_run: bool = False,
    typical: float | None = None,
) -> str:
    """The likely cause of the outlying `columns` of a point, or "" if there is no evidence for one.

    `in_cluster`: the row is in a cluster of outliers. `in_run`: the row before or after it in time is an outlier too.
    `typical`: the value that its group or time leads one to expect.
    """
    numbers = [column for column in columns if space.numeric[column]]
    if not numbers:
        return ""
    values = [space.value(column, point[column]) for column in numbers]
    if all(looks_like_code(value) and (value < 0 or value % 1 == 0) for value in values):
        return "a missing-value code"
    if len(numbers) == 1:
        low, _, median, _, high = (space.value(numbers[0], level) for level in space.quantiles[:, numbers[0]])
        if typical is not None:
            median = space.value(numbers[0], typical)
            low, high = sorted((0.8 * median, 1.25 * median))
        power = np.rint(np.log10(values[0] / median)) if values[0] * median > 0 else 0
        # In a column that spans a power of ten, any value could be moved into range.
        if power and low * high > 0 and max(low / high, high / low) < 10 and low <= values[0] / 10**power <= high:
            return "a slipped decimal point"
    if in_cluster and len(numbers) > 1:
        return "rows from another source"
    if in_run or len(numbers) > 1:
        return "a real rare event"
    return "rows from another source" if in_cluster and space.fences.spreads[numbers[0]] else ""
