"""Thresholds taken from the data: how far a tail reaches, judged by its own quantiles."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..numeric.order_statistics import CELLS_AT_ONCE, SortedColumns, in_order, sorted_blocks
from ..numeric.sampling import sample_rows
from ..stored.form import Stored

# Levels of the upper tail, and the standard normal's quantiles at them.
LEVELS = np.array([0.84, 0.9, 0.95, 0.98])
NORMAL = np.array([0.9945, 1.2816, 1.6449, 2.0537])
# How far a fence lies from the centre, in robust standard deviations.
REACH = 5.0
# The fence is at most this many times the step from the 93% to the 98% point beyond the latter.
LONGEST_TAIL = 16
FEW, MIN_TAIL_VALUES = 15, 50
NO_FENCE = (0.0, 0.0, 0.0, np.inf, np.inf, 0.0)
SAMPLE_VALUES = 50_000
# A flat column is fenced at this multiple of its usual value, just short of a slipped decimal point.
FLAT_FACTOR = 9
# Fewer values than this set no scale.
HANDFUL = 10


def _quantiles(ordered: SortedColumns, levels: np.ndarray, cut: np.ndarray | int = 0) -> np.ndarray:
    """Quantiles that are never one of the two largest values, so that in a short column those cannot mask themselves.

    `cut` values have been taken off the top already, and count among those two.
    """
    last = np.maximum(ordered.count - 3 + np.minimum(cut, 2), ordered.count // 2)
    return ordered.at(np.minimum((levels * ordered.count).astype(int), last))


def most_detached(count: np.ndarray | int, most: float = 0.06) -> np.ndarray:
    """The largest share of `count` values that can be outliers together: `most`, or a few values of a short column."""
    return np.maximum(most, np.minimum(0.2, FEW / count))


def _without_detached(ordered: SortedColumns, centre: np.ndarray, most: float = 0.06) -> SortedColumns:
    """Drop the values past a wide empty interval, which would mask each other, if few or at most `most` of all."""
    count = np.maximum(ordered.count, 1)
    start = np.ceil((1 - most_detached(count, most)) * count).astype(int) - 1
    heights = ordered.at(start + np.arange(1 + (count - start).max())) - centre
    wide = (heights[:, 1:] > 2.5 * heights[:, :-1]) & (heights[:, :-1] > 0)
    return ordered.first(np.where(wide.any(axis=1, keepdims=True), start + wide.argmax(axis=1)[:, None] + 1, count))


def _tail_scale(ordered: SortedColumns, centre: np.ndarray, most: float = 0.06) -> np.ndarray:
    """The standard deviation of a normal whose upper tail is as long as this one, or 0 if there is no tail."""
    body = _without_detached(ordered, centre, most)
    # Few values often understate their spread, and a dozen can do so several times over.
    small_sample_factor = 1 + 6 / body.count + (13 / np.maximum(body.count, 8)) ** 3
    return ((_quantiles(body, LEVELS, ordered.count - body.count) - centre) / NORMAL).max(
        axis=1, keepdims=True
    ) * small_sample_factor


def upper_fence(scores: np.ndarray, reach: float = REACH, most: float = 0.06) -> float:
    """The threshold `reach` robust standard deviations above the median score, judged by the upper tail.

    `most` is the largest share of the scores that may be detached from the rest and left out of the scale.
    """
    ordered = in_order(np.sort(scores[sample_rows(len(scores), SAMPLE_VALUES)])[None])
    scale = _tail_scale(ordered, centre := ordered.median, most).item()
    return centre.item() + reach * scale if scale > 0 else float(scores.max())


def tail_past(scores: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """The sorted scores from the last within `limit` on, and a mask of those that an empty interval follows."""
    tail = np.append(scores[scores <= limit].max(initial=0), np.sort(scores[scores > limit]))
    return tail, tail[1:] > 1.6 * tail[:-1]


def adaptive_threshold(scores: np.ndarray, textbook: float, reach: float, most: float) -> float:
    """A method's limit for normal data, raised for a longer tail of scores, but never across an empty interval."""
    fence = upper_fence(scores, reach, most)
    tail, is_jump = tail_past(scores, textbook)
    jumps = np.flatnonzero(is_jump & (np.arange(len(tail) - 1, 0, -1) <= most * len(scores)))
    return max(textbook, min(fence, float(tail[jumps[0] : jumps[0] + 2].mean())) if len(jumps) else fence)


@dataclass(frozen=True, eq=False)
class Fences(Stored):
    """The robust centre and scales of each column, on an axis that makes its two tails alike.

    The long side of a skewed column is read as `log((x - origin) / unit)`.
    """

    origin: np.ndarray
    unit: np.ndarray
    centre: np.ndarray
    below: np.ndarray
    above: np.ndarray
    # 1 for a column that spreads over many values; 0 for one with a few levels, or mostly one value.
    spreads: np.ndarray
    # Marks the columns with no spread to judge by, whose scales come from the size of their usual value.
    flat: np.ndarray | None = None

    @property
    def varying(self) -> np.ndarray:
        """The positions of the columns whose scales come from their spread."""
        return np.flatnonzero(np.isfinite(self.above) & (True if self.flat is None else ~self.flat))

    def deviations(self, points: np.ndarray) -> np.ndarray:
        """Each value's signed distance from the centre, in robust standard deviations; 0 in a column with no scale."""
        result = np.empty(points.shape, order="F")
        step = max(1, CELLS_AT_ONCE // 4 // max(1, len(points)))
        for part in (slice(start, start + step) for start in range(0, points.shape[1], step)):
            origin, unit, centre, below, above = (
                each[part, None] for each in (self.origin, self.unit, self.centre, self.below, self.above)
            )
            offsets = _unskew(points.T[part], origin, unit) - centre
            np.divide(offsets, np.where(offsets > 0, above, below), out=result.T[part])
        return result


def _unskew(values: np.ndarray, origin: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """Remove skew by a shifted logarithm.

    `values` has a row for each column, and one whose `unit` is 0 is unchanged.
    """
    if not (is_logged := unit[:, 0] != 0).any():
        return values
    # On the short side the scale is a straight line, or a zero among positive values would be endlessly far.
    steps, unskewed = (values[is_logged] - origin[is_logged]) / unit[is_logged], values.copy()
    unskewed[is_logged] = np.sign(unit[is_logged]) * np.where(steps > 1, np.log(np.maximum(steps, 1)) + 1, steps)
    return unskewed


def learn_fences(points: np.ndarray, numeric: np.ndarray, zeros: np.ndarray | None = None) -> Fences:
    """Learn the fences of the `numeric` columns, ignoring NaN.

    `zeros` says where each column's 0 lies among the standardised points. Without it, a flat column has no fence.
    """
    table = np.tile(NO_FENCE, (len(numeric), 1))
    for columns, values in sorted_blocks(points, np.flatnonzero(numeric), sample_rows(len(points), SAMPLE_VALUES)):
        with np.errstate(all="ignore"):  # from columns that end up with no fence
            table[columns] = _fences(values)
    origin, unit, centre, below, above, spreads = table.T.copy()
    flat = np.zeros(len(numeric), bool)
    for column in np.flatnonzero(numeric & np.isinf(above)):
        if zeros is not None and (fence := _flat_fence(points[:, column], zeros[column])):
            flat[column], (centre[column], below[column], above[column]) = True, fence
    return Fences(origin, unit, centre, below, above, spreads, flat)


def _flat_fence(values: np.ndarray, zero: float) -> tuple[float, float, float] | None:
    """The centre and scales of a column with no spread, by which a value of another order of magnitude is an outlier.

    Zero has no magnitude, so a column that is usually 0 has none. Nor has one whose far values are a level of its own.
    """
    values = values[~np.isnan(values)]
    usual = float(np.median(values[sample_rows(len(values), SAMPLE_VALUES)])) if len(values) else zero
    if np.isclose(usual, zero, rtol=1e-9, atol=1e-12):
        return None
    multiples = (values - zero) / (usual - zero)
    outward = FLAT_FACTOR - 1
    # Where the column holds 0, as a flag does, a value near 0 is no slip.
    inward = 1 - 1 / FLAT_FACTOR if 1e-9 < multiples.min() < 1 / FLAT_FACTOR else outward
    far = np.count_nonzero((multiples > 1 + outward) | (multiples < 1 - inward))
    if far > max(1, min(0.06 * len(values), max(HANDFUL - 1, 0.01 * len(values)))):
        return None
    below, above = (inward, outward) if usual > zero else (outward, inward)
    return usual, below * abs(usual - zero) / REACH, above * abs(usual - zero) / REACH


def _fences(values: np.ndarray) -> np.ndarray:
    """A row of the fields of `Fences` for each sorted column."""
    ordered, steps = in_order(values), np.diff(values, axis=1)
    median, is_step = ordered.median, steps > 1e-12
    n_steps, least_step = _count(is_step), steps.min(axis=1, keepdims=True, where=is_step, initial=np.inf)
    lesser, ties = _count(values < median), _count(values == median)
    others = ordered.count - ties
    # Where most values are one, such as zero, the others set the scale, and a handful of them set none.
    mostly_one = others < ordered.count / 2
    ordered = _thinned(ordered, lesser, np.where(mostly_one, ties - others // 4, 0))
    origin, unit = _log_parameters(_without_detached(_without_detached(ordered, median).mirrored(), -median).mirrored())
    origin, unit = (np.where(n_steps > 3, part, 0) for part in (origin, unit))
    unskew = partial(_unskew, origin=origin, unit=unit)
    unskewed = ordered.through(unskew)
    centre = unskewed.median
    scales = np.hstack([_tail_scale(unskewed.mirrored(), -centre), _tail_scale(unskewed, centre)])
    if unit.any():
        # A logarithm is generous far out. If the values themselves stop short, as in a mixture, they set the limit.
        reach = np.abs(unskew(np.sign(unit) * _tail_end(ordered.mirrored(unit < 0))) - centre)
        shortened = np.minimum(
            0.92 * scales, np.maximum(reach / REACH, 0.6 * scales * (ordered.count >= MIN_TAIL_VALUES))
        )
        scales = np.where(np.hstack([unit < 0, unit > 0]), shortened, scales)
    # Counts move in whole steps, and a side with no tail of its own borrows from the other.
    usual = unskew(median)
    step = np.abs(unskew(median + np.where(unit < 0, -least_step, least_step)) - usual)
    scales = np.maximum(scales, np.maximum(0.5 * scales.max(axis=1, keepdims=True), 0.7 * step))
    scales = np.maximum(scales, (centre - usual) * [0.5, -0.5])
    is_flag = n_steps < 2  # its rarer value is no outlier for being rare
    fences = np.hstack([origin, unit, centre, scales, (n_steps >= 8) & ~mostly_one])
    return np.where(is_flag | (mostly_one & (others < HANDFUL)), NO_FENCE, fences)


def _count(marks: np.ndarray) -> np.ndarray:
    return marks.view(np.uint8).sum(axis=1, keepdims=True, dtype=np.int32).astype(int)


def _thinned(ordered: SortedColumns, start: np.ndarray, skipped: np.ndarray) -> SortedColumns:
    """Drop `skipped` values from rank `start` on."""
    if not skipped.any():
        return ordered
    return SortedColumns(lambda ranks: ordered.at(ranks + (ranks >= start) * skipped), ordered.count - skipped)


def _tail_end(outward: SortedColumns) -> np.ndarray:
    """How far the upper tail may go, in the column's own units. With too few values for a tail, their range decides."""
    near, end = np.hsplit(_quantiles(outward, np.array([0.93, 0.98])), 2)
    by_tail, by_range = (end - near) * (1 + 200 / outward.count), 2 * (end - outward.at(0))
    return end + LONGEST_TAIL * np.where(outward.count >= MIN_TAIL_VALUES, by_tail, by_range)


def _log_parameters(ordered: SortedColumns) -> tuple[np.ndarray, np.ndarray]:
    """The origin and unit of the shifted logarithm that spaces the 5%, 50% and 95% points evenly.

    Both are 0 if the points nearly are so already.
    """
    low, median, high = np.hsplit(ordered.at((np.array([0.05, 0.5, 0.93]) * ordered.count).astype(int)), 3)
    sides = median - low, (high - median) * 1.115
    short, long = np.minimum(*sides), np.maximum(*sides)
    is_skewed = long > (1.15 + 3 / np.sqrt(ordered.count)) * short
    short = np.maximum(short, long / 30)
    unit = np.where(high - median >= median - low, 1, -1) * short * long / (long - short)
    return np.where(is_skewed, median - unit, 0), np.where(is_skewed, unit, 0)
