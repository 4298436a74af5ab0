"""Arrow's compute functions, and the few conversions that the parsers share."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

# Arrow generates these functions when it is imported, so a type checker cannot see them.
pc: Any = pyarrow.compute

Cells: TypeAlias = Any


def as_cells(values: Any) -> Cells:
    """Text cells from Python strings or a pandas column."""
    array = pa.array(values, pa.large_string(), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def as_series(cells: Cells) -> pd.Series:
    return pd.Series(pd.array(cells.cast(pa.large_string()), dtype="str"))


def flags(condition: Cells) -> np.ndarray:
    return pc.fill_null(condition, False).to_numpy(zero_copy_only=False)


def matches(cells: Cells, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(cells, pattern))


def blank_where(cells: Cells, condition: Any) -> Cells:
    return pc.if_else(condition, pa.scalar(None, cells.type), cells)
