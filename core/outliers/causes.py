"""The likely cause of an outlier, where the evidence allows one."""

import numpy as np

from ..numeric.nearest_neighbours import build_index
from ..numeric.sampling import sample_rows
from ..tables.gaps import looks_like_code
from .feature_space import FeatureSpace

COMPANY = 4


def clustered(points: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each flagged row, whether other flagged rows are far nearer to it than any ordinary row is."""
    odd, ordinary = points[flags], np.flatnonzero(~flags)
    if len(odd) <= COMPANY or not len(ordinary):
        return np.zeros(len(odd), bool)
    to_others = build_index(odd).nearest_others(COMPANY)[0][:, -1]
    to_ordinary = build_index(points[ordinary[sample_rows(len(ordinary), 5000)]]).nearest(odd, 1)[0][:, 0]
    return to_others < 0.5 * to_ordinary


def likely_cause(
    space: FeatureSpace,
    columns: list[int],
    point: np.ndarray,
    company: bool = False,
    lasting: bool = False,
    typical: float | None = None,
) -> str:
    """`company`: it is one of a cluster. `lasting`: so is the row before or after. `typical`: its context's value."""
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
    if company and len(numbers) > 1:
        return "rows from another source"
    if lasting or len(numbers) > 1:
        return "a real rare event"
    return "rows from another source" if company and space.fences.spreads[numbers[0]] else ""
