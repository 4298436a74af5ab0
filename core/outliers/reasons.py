"""Feature attribution: which columns make a row an outlier, and the reason in words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..errors import figure
from .feature_space import FeatureSpace

Score = Callable[[np.ndarray], np.ndarray]

# A value is extreme in itself beyond this many robust standard deviations.
FAR = 3.5
MAX_PROBED, MAX_NAMED = 12, 3
# The absolute correlation from which two columns count as related.
RELATED = 0.5
# The interquartile range of a normal, in standard deviations.
NORMAL_IQR = 1.349


class Attribution(NamedTuple):
    """The columns that drive a row's score, strongest first; whether they are extreme in themselves; and the reason."""

    columns: list[int]
    extreme: bool
    reason: str


def drivers(
    space: FeatureSpace, score: Score, points: np.ndarray, missing: np.ndarray | None = None
) -> list[list[int]]:
    """For each row, the columns that lower its score most when set to their median. Missing values are skipped."""
    if not len(points) or not space.encoder.features:
        return [[] for _ in points]
    usual, sources = space.quantiles[2], space.dense.source
    firsts = np.flatnonzero(np.diff(sources, prepend=-1))
    offsets = np.abs(points - usual)
    distance = np.maximum.reduceat(offsets if missing is None else np.where(missing, -1, offsets), firsts, axis=1)
    candidates = np.argsort(-distance, axis=1, kind="stable")[:, :MAX_PROBED]
    distance, before = np.take_along_axis(distance, candidates, axis=1), score(points)
    drops = np.stack(
        [before - score(np.where(sources == sources[firsts[s], None], usual, points)) for s in candidates.T], axis=1
    )
    drops[distance < 0] = -1
    # Where no single column helps, as when each is only unusual beside the other, the farthest ones are named.
    drops = np.where(drops.max(axis=1, keepdims=True) > 0, drops, distance)
    ranks = np.argsort(-drops, axis=1, kind="stable")[:, :MAX_NAMED]
    return [
        [int(firsts[columns[rank]]) for rank in order if drop[rank] >= max(0, 0.25 * drop[order[0]])]
        for columns, drop, order in zip(candidates, drops, ranks)
    ]


def _absolute_deviations(space: FeatureSpace, points: np.ndarray, missing: np.ndarray | None) -> np.ndarray:
    deviations = np.abs(space.fences.deviations(points))
    return deviations if missing is None else np.where(missing, 0, deviations)


def explain(
    space: FeatureSpace, score: Score, points: np.ndarray, missing: np.ndarray | None = None
) -> list[Attribution]:
    """Attribute each point's score to its columns.

    An imputed value is never named, as the user would not find it in the row.
    """
    deviations = _absolute_deviations(space, points, missing)
    is_extreme = deviations.max(axis=1) > FAR
    subtle = iter(drivers(space, score, points[~is_extreme], None if missing is None else missing[~is_extreme]))
    attributions = []
    for point, far, extreme in zip(points, deviations, is_extreme):
        if extreme:
            columns = np.argsort(-far, kind="stable")[: np.count_nonzero(far > FAR)].tolist()
            text = ", and ".join(_describe_extreme(space, index, point) for index in columns[:MAX_NAMED])
            text += f", with {len(columns) - MAX_NAMED} more far out" if len(columns) > MAX_NAMED else ""
        else:
            text = _describe_unusual(space, columns := next(subtle), point)
        attributions.append(Attribution(columns, bool(extreme), text))
    return attributions


def depends_on_imputation(
    space: FeatureSpace, score: Score, limit: float, points: np.ndarray, missing: np.ndarray
) -> np.ndarray:
    """Whether each row may be past `limit` only for its imputed values, or for the columns correlated with those."""
    doubtful = _absolute_deviations(space, points, missing).max(axis=1) <= FAR
    if space.covariance is not None and doubtful.any():
        spread = np.sqrt(np.diag(space.covariance))
        related = missing[doubtful] @ (np.abs(space.covariance) >= RELATED * np.outer(spread, spread))
        alone, without = (score(np.where(mask, space.quantiles[2], points[doubtful])) for mask in (~related, related))
        doubtful[doubtful] = (alone > limit) | (without <= limit)
    return doubtful


def _describe_extreme(space: FeatureSpace, index: int, point: np.ndarray) -> str:
    low, lower, median, upper, high = space.quantiles[:, index]
    side = f"{'above' if point[index] > median else 'below'} the median {figure(space.value(index, median))}"
    distance = abs(point[index] - median) / max((upper - lower) / NORMAL_IQR, 1e-300)
    # Where half of the values are all but equal, a count of their deviations would mislead.
    if upper - lower <= 0.02 * (high - low) or distance > 1e6:
        return f"{space.describe(index, point)} is far {side}"
    count = figure(round(distance, int(distance < 10)))
    return f"{space.describe(index, point)} is {count} robust standard deviations {side}"


def _describe_unusual(space: FeatureSpace, columns: list[int], point: np.ndarray) -> str:
    if not columns:
        return "the row is unusual as a whole"
    first, *rest = [space.describe(index, point) for index in columns]
    index = columns[0]
    low, high = space.quantiles[[0, -1], index]
    if rest or not space.numeric[index] or low <= point[index] <= high:
        return f"{first} is unusual beside " + (" and ".join(rest) or "the row's other values")
    usual = " to ".join(dict.fromkeys(figure(space.value(index, end)) for end in (low, high)))
    return f"{first} is {'above' if point[index] > high else 'below'} the usual {usual}"
