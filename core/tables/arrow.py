"""Arrow's compute functions, and the few conversions that the parsers share."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

# Arrow generates these functions when it is imported, so a type checker cannot see them.
pc: Any = pyarrow.compute

type Cells = Any


def from_pandas(values: Any, kind: pa.DataType | None = None) -> Cells:
    array = pa.array(values, kind, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def as_cells(values: Any) -> Cells:
    """Text cells from Python strings or a pandas column."""
    return from_pandas(values, pa.large_string())


def as_series(cells: Cells) -> pd.Series:
    return pd.Series(pd.array(cells.cast(pa.large_string()), dtype="str"))


def flags(condition: Cells) -> np.ndarray:
    return pc.fill_null(condition, False).to_numpy(zero_copy_only=False)


def matches(cells: Cells, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(cells, pattern))


def blank_where(cells: Cells, condition: Any) -> Cells:
    return pc.if_else(condition, pa.scalar(None, cells.type), cells)


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def spread_sample(cells: Cells, size: int = 1000) -> Cells:
    """Cells at even steps from the first to the last."""
    if len(cells) <= size:
        return cells
    rows, starts = np.linspace(0, len(cells) - 1, size).astype(int), np.cumsum([0, *map(len, cells.chunks)])
    # Taking from the whole column would join its chunks first.
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    taken = [chunk.take(part - start) for chunk, part, start in zip(cells.chunks, parts, starts) if len(part)]
    return pa.chunked_array([pa.concat_arrays(taken)])


def arrow_table(rows: pd.DataFrame) -> pa.Table:
    """With no trace of pandas, so that every reader finds the same types."""
    return pa.table({str(name): from_pandas(column) for name, column in rows.items()})


def arrow_series(cells: Cells) -> pd.Series:
    """A pandas column that keeps its Arrow type."""
    return as_series(cells) if is_text(cells.type) else pd.Series(pd.arrays.ArrowExtensionArray(cells))


class LazyColumns(Mapping[str, Cells]):
    """Columns that are made when they are asked for."""

    def __init__(self, makers: Mapping[str, Callable[[], Cells]]) -> None:
        self._makers = makers

    @classmethod
    def of(cls, columns: Mapping[str, Cells], names: Mapping[str, str]) -> LazyColumns:
        """`names` gives the present name for each new one."""
        return cls({new: partial(columns.__getitem__, old) for new, old in names.items()})

    def __getitem__(self, name: str) -> Cells:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
