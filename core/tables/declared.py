"""Sheets from sources that store types of their own: Parquet, SQL, JSON and workbooks."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrow import Cells, as_cells, is_text
from .column_types import decimal_type
from .names import distinct_names, tidy
from .sheet import Origin, Sheet, cell_text, check_width


def declared_sheet(columns: Sequence[tuple[str, Cells, Origin]], note: str) -> Sheet:
    check_width(len(columns))
    if not columns:
        raise InputError("It is empty. Check the export that wrote it.")
    names = sheet_names([name for name, *_ in columns])
    arrays = {name: _decoded(cells) for name, (_, cells, _) in zip(names, columns)}
    origins: dict[str, Origin] = {name: origin for name, (*_, origin) in zip(names, columns)}
    return Sheet(arrays, np.arange(1, len(columns[0][1]) + 1), (note,), origins=origins)


def sheet_names(declared: Sequence[str]) -> list[str]:
    return distinct_names([tidy(name) or f"col{index}" for index, name in enumerate(declared)])


def _decoded(cells: Cells) -> Cells:
    """Without the encodings that only save room."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_string_view(cells.type):
        return cells.cast(pa.large_string())
    return cells.cast(pa.large_binary()) if pa.types.is_binary_view(cells.type) else cells


def stored_column(values: Sequence[Any], text: Origin) -> tuple[Cells, Origin]:
    """Python values in the type that they share, else as text. `text` is the origin of a column of strings."""
    kinds = set(map(type, values)) - {type(None)}
    # Long whole numbers would lose digits among fractions.
    exact = kinds != {int, float} or all(abs(value) < 2**53 for value in values if type(value) is int)
    if exact and (kinds == {int, float} or len(kinds) <= 1) and dict not in kinds:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            cells = pa.chunked_array([pa.array(values)])
            if pa.types.is_decimal(kind := cells.type):
                cells = cells.cast(decimal_type(kind.precision - kind.scale, kind.scale) or kind)
            # Arrow would fill in the fields that one object of a list lacks.
            if list not in kinds or (_holds_no_objects(kind) and cells.to_pylist() == list(values)):
                return cells, text if is_text(kind) else "stored"
    has_fractions = any(isinstance(value, Decimal) or (type(value) is float and value % 1) for value in values)
    origin = "declared" if kinds & {list, dict} else "stored" if has_fractions else "written"
    return as_cells([cell_text(value) for value in values]), origin


def _holds_no_objects(kind: pa.DataType) -> bool:
    return _holds_no_objects(kind.value_type) if pa.types.is_list(kind) else not pa.types.is_nested(kind)  # pyright: ignore


def origin_of_strings(columns: Sequence[Sequence[Any]]) -> Origin:
    """A source that quotes every value says nothing by quoting one."""
    return "quoted" if any(type(value) in (int, float) for column in columns for value in column) else "written"
