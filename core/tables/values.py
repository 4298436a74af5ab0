"""One view of any pandas column as numbers, times or labels, whatever dtype it came in."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from ..errors import InputError
from .arrow import Cells, as_cells, as_series, from_pandas
from .booleans import parse_booleans
from .column_types import Kind, cast
from .dates import parse_dates
from .names import distinct_names
from .numbers import parse_numbers
from .sheet import cell_text


def as_frame(data: Any) -> pd.DataFrame:
    """A frame with distinct text names and a plain index. The columns of an array are x0, x1 and so on."""
    if isinstance(data, pd.DataFrame):
        names = distinct_names([str(name) for name in data.columns])
        return data.set_axis(names, axis=1).reset_index(drop=True)
    if hasattr(data, "toarray"):
        data = data.toarray()
    array = np.asarray(data)
    if array.ndim != 2:
        raise InputError(
            f"Expected a table of rows and columns, got {array.ndim}-dimensional data. "
            "Reshape your data with reshape(-1, 1) if it is one column."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    frame = pd.DataFrame(array, columns=[f"x{index}" for index in range(array.shape[1])], copy=False)
    return frame.infer_objects() if array.dtype == object else frame


def with_numbers_read(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that is mostly different fractions becomes numbers: a blank or a word kept pandas from reading it so."""
    for name in [name for name, kind in zip(frame.columns, frame.dtypes.tolist()) if isinstance(kind, pd.StringDtype)]:
        column = frame[name]
        sample = column.iloc[:: len(column) // 200 + 1]
        if sample.nunique() < max(10, len(sample) / 2):
            continue
        values, unreadable = to_numbers(sample)
        if unreadable.mean() < 0.05 and np.mean(values % 1 > 0) > 0.25:
            values, unreadable = to_numbers(column)
            frame = frame.assign(
                **{name: column.astype(object).where(unreadable, values) if unreadable.any() else values}
            )
    return frame


def index_of(data: Any) -> pd.Index | None:
    """What results are indexed by, so that they join with the caller's frame. None stands for positions."""
    return data.index if isinstance(data, pd.DataFrame) else None


def _cells(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.StringDtype):
        return as_cells(column)
    return as_cells([None if missing else cell_text(value) for value, missing in zip(column, column.isna())])


def as_array(column: pd.Series) -> Cells:
    """In the type of its dtype, or as text if it has cells of several types."""
    return _cells(column) if column.dtype == object else from_pandas(column)


def kind_of(column: pd.Series) -> Kind:
    """A column that mixes numbers, dates or truth values with a little text is of that kind; its text is unreadable."""
    if (
        isinstance(column.dtype, np.dtype)
        and column.dtype.kind in "iuf"
        and len(column)
        and not np.isnan(column.to_numpy()[0])
    ):
        return "number"
    if not (column.iloc[:100].notna().any() or column.notna().any()):
        return "empty"
    if types.is_datetime64_any_dtype(column):
        return "date"
    if types.is_bool_dtype(column):
        return "boolean"
    if types.is_numeric_dtype(column) or column.dtype.kind == "m":
        return "number"
    if column.dtype == object:
        sample = column.dropna().iloc[:: max(1, len(column) // 1000)]
        if np.mean([types.is_bool(value) for value in sample]) > 0.5:
            return "boolean"
        if np.mean([types.is_number(value) and not types.is_bool(value) for value in sample]) > 0.5:
            return "number"
        if np.mean([hasattr(value, "year") for value in sample]) > 0.5:
            return "date"
    return "text"


def to_numbers(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Floats with NaN for missing values, and which cells are unreadable. Infinity is unreadable."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_decimal(column.dtype.pyarrow_dtype):
        column = cast(pa.array(column), pa.float64()).to_pandas()
    elif column.dtype == object:
        column = column.map(lambda value: value.total_seconds() if isinstance(value, timedelta) else value)
    if types.is_numeric_dtype(column):
        values = np.ascontiguousarray(column.to_numpy("float64", na_value=np.nan))
        unreadable = np.zeros(len(column), bool)
    else:
        values, unreadable = parse_numbers(_cells(column))
    if (infinite := np.isinf(values)).any():
        return np.where(infinite, np.nan, values), unreadable | infinite
    return values, unreadable


def to_times(column: pd.Series, order: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Naive times in microseconds (UTC if they had a zone), and which cells are unreadable.

    Text is read in the given `order`. With none, a column of nothing but text takes the one that reads more of it.
    """
    if not types.is_datetime64_any_dtype(column):
        cells = _cells(column)
        read = parse_dates(cells, order or "dmy")
        is_settled = order or column.dtype == object or not read[1].any()
        return read if is_settled else min(read, parse_dates(cells, "mdy"), key=lambda read: read[1].sum())
    naive = column if column.dt.tz is None else column.dt.tz_convert("UTC").dt.tz_localize(None)
    return naive.astype("datetime64[us]").to_numpy(), np.zeros(len(column), bool)


def to_booleans(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Truth values, and which cells are unreadable."""
    if types.is_bool_dtype(column):
        return column.astype("boolean"), np.zeros(len(column), bool)
    values, unreadable = parse_booleans(_cells(column))
    return pd.Series(pd.array(values.to_numpy(zero_copy_only=False), "boolean"), column.index), unreadable


def to_seconds(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def to_measure(column: pd.Series, kind: Kind, order: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Numbers, dates as seconds since 1970 or truth values as 1 and 0, and which cells are unreadable."""
    if kind == "boolean":
        values, unreadable = to_booleans(column)
        return values.to_numpy("float64", na_value=np.nan), unreadable
    if kind != "date":
        return to_numbers(column)
    times, unreadable = to_times(column, order)
    return to_seconds(times), unreadable


def to_labels(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Codes (-1 where missing) into distinct labels as text, in which 42, 42.0 and "42" are one label."""
    codes, distinct = pd.factorize(pd.Series(column))
    distinct = pd.Series(distinct)
    if isinstance(distinct.dtype, pd.StringDtype) or types.is_integer_dtype(distinct):
        return codes, distinct.astype("str").to_numpy(object)
    merged, labels = pd.factorize(as_series(_cells(distinct)))
    return np.append(merged, -1)[codes], labels.to_numpy(object)


def to_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    codes, labels = to_labels(column)
    return pd.Series(pd.array(labels, dtype="str").take(codes, allow_fill=True), index=column.index)


def positions_in(known: np.ndarray, column: Any) -> np.ndarray:
    """Where each value stands among the `known` labels; -1 if it is missing or unknown."""
    codes, labels = to_labels(column)
    return np.append(pd.Index(known, dtype=object).get_indexer(pd.Index(labels, dtype=object)), -1)[codes]
