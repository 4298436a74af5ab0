"""Thresholds taken from the data: how far a tail reaches, judged by its own quantiles."""

from dataclasses import dataclass

import numpy as np

from ..frozen import Frozen
from ..sampling import sample_rows

# Levels of the upper tail, and the standard normal's quantiles at them.
LEVELS = np.array([0.84, 0.9, 0.95, 0.98])
NORMAL = np.array([0.9945, 1.2816, 1.6449, 2.0537])
REACH = 5.0
# The fence is at most this many times the step from the 93% to the 98% point beyond the latter.
LONGEST_TAIL = 16
FEW = 15
SAMPLE_VALUES = 50_000


def _quantiles(ordered: np.ndarray, levels: np.ndarray, cut: int = 0) -> np.ndarray:
    """Never one of the two largest values, so that in a short column they cannot vouch for themselves.

    `cut` values have been taken off the top already, and count among those two.
    """
    last = max(len(ordered) - 3 + min(cut, 2), len(ordered) // 2)
    return ordered[np.minimum((levels * len(ordered)).astype(int), last)]


def _below_gap(ordered: np.ndarray, centre: float, most: float = 0.06) -> np.ndarray:
    """Without the values past a wide empty gap, if they are few or at most the share `most`: they would mask each
    other.
    """
    start = int(np.ceil((1 - max(most, min(0.2, FEW / len(ordered)))) * len(ordered))) - 1
    heights = ordered[start:] - centre
    wide = np.flatnonzero((heights[1:] > 2.5 * heights[:-1]) & (heights[:-1] > 0))
    return ordered[: start + wide[0] + 1] if len(wide) else ordered


def tail_scale(ordered: np.ndarray, centre: float, most: float = 0.06) -> float:
    """The standard deviation of a normal whose upper tail is as long as this one, or 0 if there is no tail."""
    body = _below_gap(ordered, centre, most)
    # Few values often understate their spread, and a dozen can do so several times over.
    doubt = 1 + 6 / len(body) + (13 / max(len(body), 8)) ** 3
    return float(np.max((_quantiles(body, LEVELS, len(ordered) - len(body)) - centre) / NORMAL)) * doubt


def upper_fence(scores: np.ndarray, reach: float = REACH, most: float = 0.06) -> float:
    """Where ordinary scores end."""
    ordered = np.sort(scores[sample_rows(len(scores), SAMPLE_VALUES)])
    centre = float(np.median(ordered))
    scale = tail_scale(ordered, centre, most)
    return centre + reach * scale if scale > 0 else float(scores.max())


def stretched(scores: np.ndarray, textbook: float, reach: float, most: float) -> float:
    """A method's own limit for normal data, raised where the scores have a longer tail, but never across a gap."""
    fence = upper_fence(scores, reach, most)
    tail = np.append(scores[scores <= textbook].max(initial=0), np.sort(scores[scores > textbook]))
    jumps = np.flatnonzero((tail[1:] > 1.6 * tail[:-1]) & (np.arange(len(tail) - 1, 0, -1) <= most * len(scores)))
    return max(textbook, min(fence, float(tail[jumps[0] : jumps[0] + 2].mean())) if len(jumps) else fence)


def distance_fence(distances: np.ndarray) -> float:
    """As `upper_fence`, for scores that spread in proportion to their size. Exact copies say nothing of spread."""
    apart = distances[distances > 1e-9]
    if len(apart) < max(3, len(distances) / 20):
        return min(float(distances.max()), 2 * REACH)
    return min(float(np.exp(upper_fence(np.log(apart), 4.0))), upper_fence(apart, 2 * REACH))


@dataclass(frozen=True, eq=False)
class Fences(Frozen):
    """For each column, how far out a value is, on a scale that makes the column's two tails alike.

    The long side of a skewed column is read as `log((x - origin) / unit)`.
    """

    origin: np.ndarray
    unit: np.ndarray
    centre: np.ndarray
    below: np.ndarray
    above: np.ndarray
    # 1 for a column that spreads over many values; 0 for one with a few levels, or mostly one value.
    spreads: np.ndarray

    def deviations(self, points: np.ndarray) -> np.ndarray:
        """In robust standard deviations, signed; 0 in a column that has no scale."""
        result = np.empty(points.shape, order="F")
        for index in range(points.shape[1]):
            offset = _straighten(points[:, index], self.origin[index], self.unit[index]) - self.centre[index]
            result[:, index] = offset / np.where(offset > 0, self.above[index], self.below[index])
        return result


def _straighten(values: np.ndarray, origin: float, unit: float) -> np.ndarray:
    if not unit:
        return values
    # On the short side the scale is a straight line, or a zero among positive values would be endlessly far.
    steps = (values - origin) / unit
    return np.sign(unit) * np.where(steps > 1, np.log(np.maximum(steps, 1)) + 1, steps)


def learn_fences(points: np.ndarray, numeric: np.ndarray) -> Fences:
    """NaN among the points is ignored."""
    rows = sample_rows(len(points), SAMPLE_VALUES)
    columns = [_fence(points[:, index][rows]) if is_number else NO_FENCE for index, is_number in enumerate(numeric)]
    return Fences(*np.array(columns).reshape(-1, 6).T.copy())


NO_FENCE = (0.0, 0.0, 0.0, np.inf, np.inf, 0.0)


def _fence(values: np.ndarray) -> tuple[float, ...]:
    ordered = np.sort(values[~np.isnan(values)])
    steps = np.diff(ordered)
    steps = steps[steps > 1e-12]
    if len(steps) < 2:
        return NO_FENCE  # a flag: its rarer value is no outlier
    median = float(np.median(ordered))
    others = ordered[ordered != median]
    spreads = len(steps) >= 8 and len(others) >= len(ordered) / 2
    if len(others) < len(ordered) / 2:
        # Mostly one value, such as zero. The others set the scale, and a handful of them set none.
        if len(others) < 10:
            return NO_FENCE
        ordered = np.sort(np.append(others, [median] * (len(others) // 4)))
    origin, unit = (
        _bend(-_below_gap(-_below_gap(ordered, median)[::-1], -median)[::-1]) if len(steps) > 3 else (0.0, 0.0)
    )
    straight = _straighten(ordered, origin, unit)
    centre = float(np.median(straight))
    scales = [tail_scale(-straight[::-1], -centre), tail_scale(straight, centre)]
    if unit:
        # A logarithm is generous far out. If the values themselves stop short, as in a mixture, they set the limit.
        side, outward = int(unit > 0), ordered if unit > 0 else -ordered[::-1]
        near, end = _quantiles(outward, np.array([0.93, 0.98]))
        farthest, least = end + LONGEST_TAIL * (end - near) * (1 + 200 / len(ordered)), 0.6 * scales[side]
        if len(ordered) < 50:  # too few to show a tail, so their range stands in
            farthest, least = end + 2 * LONGEST_TAIL * (end - outward[0]), 0.0
        reach = abs(float(_straighten(np.array([np.sign(unit) * farthest]), origin, unit)[0]) - centre)
        scales[side] = min(0.92 * scales[side], max(reach / REACH, least))
    # Counts move in whole steps, and a side with no tail of its own borrows from the other.
    step = float(np.ptp(_straighten(median + np.array([0, np.sign(unit or 1) * steps.min()]), origin, unit)))
    below, above = (max(scale, 0.5 * max(scales), 0.7 * step) for scale in scales)
    usual = float(_straighten(np.array([median]), origin, unit)[0])
    return origin, unit, centre, max(below, (centre - usual) / 2), max(above, (usual - centre) / 2), float(spreads)


def _bend(ordered: np.ndarray) -> tuple[float, float]:
    """The shifted logarithm that makes the 5%, 50% and 95% points evenly spaced; (0, 0) if they nearly are."""
    low, median, high = ordered[(np.array([0.05, 0.5, 0.93]) * len(ordered)).astype(int)]
    sign = 1.0 if high - median >= median - low else -1.0
    short, long = sorted((median - low, (high - median) * 1.115))
    if long <= (1.15 + 3 / np.sqrt(len(ordered))) * short or not long:
        return 0.0, 0.0
    short = max(short, long / 30)
    unit = short * long / (long - short)
    return float(median - sign * unit), float(sign * unit)
