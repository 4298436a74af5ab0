"""What the ledger and the gate ask of a source, whether it is a frame in memory or partitions on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import pandas as pd

from ..tables.identity import hash_as, kinds_of
from ..tables.table import Reading, Table

# Rows are judged in slices of this many cells, however the source is cut, so that its partitions change no verdict.
SLICE_CELLS, MIN_SLICE_ROWS = 8_000_000, 5000


class RowSource(Protocol):
    """A table whose rows go by position. It can be sent to another process."""

    def __len__(self) -> int: ...

    @property
    def kinds(self) -> Mapping[str, str]: ...

    def hashes(self, kinds: Mapping[str, str]) -> np.ndarray:
        """Of every row, in these columns."""
        ...

    def earlier_positions(self) -> np.ndarray | None:
        """Where its first rows stood in the last run that passed, if it knows."""
        ...

    def take(self, positions: np.ndarray, columns: Sequence[str] | None = None) -> Table | pd.DataFrame:
        """The rows at these sorted positions."""
        ...

    def with_retained(self, positions: np.ndarray) -> Self:
        """Followed by the rows that had these positions in the last run that passed, if it has copies of them."""
        ...


def slice_rows(width: int) -> int:
    return max(MIN_SLICE_ROWS, SLICE_CELLS // max(1, width))


def slices(positions: np.ndarray, width: int) -> list[np.ndarray]:
    return np.array_split(positions, -(-len(positions) // slice_rows(width))) if len(positions) else []


def values_of(rows: Table | pd.DataFrame) -> pd.DataFrame:
    return rows.values if isinstance(rows, Table) else rows


@dataclass(frozen=True)
class FrameRows:
    """A caller's frame, with a plain index. `table` is what it was read from, if the caller has that."""

    frame: pd.DataFrame
    reading: Reading
    table: Table | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def kinds(self) -> Mapping[str, str]:
        return kinds_of(self.frame, self.reading)

    def hashes(self, kinds: Mapping[str, str]) -> np.ndarray:
        return hash_as(self.frame, kinds, self.reading)

    def earlier_positions(self) -> np.ndarray | None:
        return None

    def take(self, positions: np.ndarray, columns: Sequence[str] | None = None) -> Table | pd.DataFrame:
        if self.table:
            return self.table.take(positions, columns)
        return self.frame if len(positions) == len(self) else self.frame.take(positions)

    def with_retained(self, positions: np.ndarray) -> Self:
        return self
