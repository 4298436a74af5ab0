"""Statistics of what came before each row of a series."""

import numpy as np

from ...numeric.threads import in_parallel, inline, kernel

# A level leaves out the samples beyond this many times the distance from the median to the nearer quartile.
REACH = 5.0
# In place of a quantile: the median, less the pull of an incident to one side.
LEVEL = -1.0


def trailing_quantile(
    values: np.ndarray, is_first: np.ndarray, is_sample: np.ndarray, count: int, quantile: float, prior: np.ndarray
) -> np.ndarray:
    """For each cell, a quantile of the last `count` samples of its column before its row. Missing values are skipped.

    An entity starts at a row that `is_first`, with as many samples of 0 as `prior` has there.
    """
    columns = np.ascontiguousarray(values.T, float)
    found = np.empty_like(columns)
    in_parallel(_trailing, len(columns), columns, is_first, is_sample, count, quantile, prior, found, least=4)
    return found.T


@kernel
def _trailing(
    start: int,
    stop: int,
    columns: np.ndarray,
    is_first: np.ndarray,
    is_sample: np.ndarray,
    count: int,
    quantile: float,
    prior: np.ndarray,
    found: np.ndarray,
) -> None:
    arrived, ordered = np.empty(count), np.empty(count)
    for column in range(start, stop):
        seen, current = 0, 0.0
        for row in range(columns.shape[1]):
            if is_first[row]:
                seen, current = min(prior[row], count), 0.0
                arrived[:seen], ordered[:seen] = 0, 0
            found[column, row], value = current, columns[column, row]
            if is_sample[row] and not np.isnan(value):
                size = min(seen + 1, count)
                _replace(ordered[:size], seen if seen < count else _below(ordered, arrived[seen % count]), value)
                arrived[seen % count], seen = value, seen + 1
                current = _level(ordered[:size]) if quantile == LEVEL else ordered[int(quantile * (size - 1) + 0.5)]


@inline
def _below(ordered: np.ndarray, value: float) -> int:
    return int(np.searchsorted(ordered, value))


@inline
def _replace(ordered: np.ndarray, place: int, value: float) -> None:
    while place > 0 and ordered[place - 1] > value:
        ordered[place], place = ordered[place - 1], place - 1
    while place < len(ordered) - 1 and ordered[place + 1] < value:
        ordered[place], place = ordered[place + 1], place + 1
    ordered[place] = value


@inline
def _level(ordered: np.ndarray) -> float:
    size = len(ordered)
    median = ordered[size // 2]
    reach = REACH * min(median - ordered[size // 4], ordered[3 * size // 4] - median)
    low, high = _below(ordered, median - reach), np.searchsorted(ordered, median + reach, side="right")
    return float(ordered[(low + high - 1) // 2] + ordered[(low + high) // 2]) / 2


def window_summaries(values: np.ndarray, rows: np.ndarray, window: int) -> np.ndarray:
    """The mean, deviation, least and greatest of the `window` rows that end at each of `rows`, by statistic."""
    found = np.empty((len(rows), 4, values.shape[1]))
    in_parallel(_summaries, len(rows), np.ascontiguousarray(values), rows, window, found, least=2000)
    return found


@kernel
def _summaries(start: int, stop: int, values: np.ndarray, rows: np.ndarray, window: int, found: np.ndarray) -> None:
    for place in range(start, stop):
        last, (total, squares, least, greatest) = values[rows[place]], found[place]
        total[:], squares[:], least[:], greatest[:] = 0, 0, np.inf, -np.inf
        for row in range(rows[place] - window + 1, rows[place] + 1):
            for column in range(len(last)):
                value = values[row, column]
                total[column] += value - last[column]
                squares[column] += (value - last[column]) ** 2
                least[column], greatest[column] = min(least[column], value), max(greatest[column], value)
        for column in range(len(last)):
            mean = total[column] / window
            total[column], squares[column] = last[column] + mean, np.sqrt(max(squares[column] / window - mean**2, 0))


def trailing_mean(values: np.ndarray, ages: np.ndarray, window: int) -> np.ndarray:
    """Of the `window` values that end at each. Those from before a gap count as 0."""
    totals, ends = np.append(0, np.nancumsum(values)), np.arange(1, len(values) + 1)
    return (totals[ends] - totals[ends - np.minimum(ages + 1, window)]) / window
