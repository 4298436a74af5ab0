"""Sorted columns, read by rank. Order statistics of many columns take a few NumPy calls, however many there are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class SortedColumns:
    """Sorted columns, read lazily by rank.

    `read(ranks)[j, k]` is the value of rank `ranks[j, k]` in column `j`, which has `count[j, 0]` values. Every
    statistic has one row for each column, so that it broadcasts against their values.
    """

    read: Callable[[np.ndarray], np.ndarray]
    count: np.ndarray

    def at(self, ranks: np.ndarray | int) -> np.ndarray:
        """The values at these ranks. A rank past either end reads that end."""
        return self.read(np.maximum(np.minimum(ranks, self.count - 1), 0))

    @property
    def median(self) -> np.ndarray:
        return self.at((self.count - [1, 0]) // 2).sum(axis=1, keepdims=True) / 2

    def quantiles(self, levels: list[float]) -> np.ndarray:
        places = (self.count - 1) * np.array(levels)
        lower, upper = (self.at(places.astype(int) + step) for step in (0, 1))
        return lower + (upper - lower) * (places % 1)

    def first(self, count: np.ndarray) -> SortedColumns:
        """Only the `count` smallest values of each column."""
        return SortedColumns(self.read, count)

    def through(self, increasing: Callable[[np.ndarray], np.ndarray]) -> SortedColumns:
        """The columns mapped through an increasing function."""
        return SortedColumns(lambda ranks: increasing(self.read(ranks)), self.count)

    def mirrored(self, where: np.ndarray | bool = True) -> SortedColumns:
        """The columns negated where `where` is true, so that the lower tail is the upper one."""
        sign, last = np.where(where, -1, 1), np.where(where, self.count - 1, 0)
        return SortedColumns(lambda ranks: sign * self.read(np.maximum(last + sign * ranks, 0)), self.count)


def in_order(values: np.ndarray) -> SortedColumns:
    """Wrap sorted columns, one in each row of `values`, with NaN last. A column with no values reads as NaN."""
    count = np.full((len(values), 1), values.shape[1])
    has_missing = np.isnan(values[:, -1])
    count[has_missing, 0] -= np.isnan(values[has_missing]).sum(axis=1)
    starts = np.arange(len(values))[:, None] * values.shape[1]
    return SortedColumns(lambda ranks: values.take(starts + ranks), count)


def sorted_blocks(
    matrix: np.ndarray, columns: np.ndarray | None = None, rows: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sort `columns` a block at a time.

    Yields their positions, and their values in these `rows` as `in_order` takes them.
    """
    columns = np.arange(matrix.shape[1]) if columns is None else columns
    rows = None if rows is None or len(rows) == len(matrix) else rows
    step = max(1, CELLS_AT_ONCE // max(1, len(matrix if rows is None else rows)))
    for part in (columns[start : start + step] for start in range(0, len(columns), step)):
        if rows is None:
            values = np.ascontiguousarray(matrix.T[part])
        else:
            values = np.stack([matrix[:, column][rows] for column in part.tolist()])
        values.sort(axis=1)
        yield part, values


def column_quantiles(matrix: np.ndarray, levels: list[float]) -> np.ndarray:
    """As `np.nanquantile(matrix, levels, axis=0)`, which takes several times as long."""
    return np.vstack([in_order(values).quantiles(levels) for _, values in sorted_blocks(matrix)]).T
