"""Sheets from sources that have types of their own: Parquet, SQL and JSON."""

import json
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrow import Cells, as_cells
from .grid import Sheet, cell_text, check_width, has_fractions
from .names import distinct_names, tidy


def declared_sheet(columns: Sequence[tuple[str, Cells | list[Any]]], note: str) -> Sheet:
    """A column is an Arrow array or a list of Python values."""
    check_width(len(columns))
    if not columns:
        raise InputError("It is empty. Check the export that wrote it.")
    names = distinct_names([tidy(name) or f"col{index}" for index, (name, _) in enumerate(columns)])
    arrays, pointed = {}, set()
    for name, (_, values) in zip(names, columns):
        cells = _python_column(values) if isinstance(values, list) else values
        arrays[name] = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
        if pa.types.is_binary(arrays[name].type):
            with suppress(pa.ArrowInvalid):  # some writers store text as bytes
                arrays[name] = arrays[name].cast(pa.string())
        if (
            pa.types.is_floating(cells.type)
            or pa.types.is_decimal(cells.type)
            or (isinstance(values, list) and has_fractions(values))
        ):
            pointed.add(name)
    return Sheet(arrays, np.arange(1, len(columns[0][1]) + 1), (note,), declared=True, pointed=frozenset(pointed))


def _python_column(values: list[Any]) -> pa.ChunkedArray:
    """Python values in the type that they share, else as text."""
    kinds = set(map(type, values)) - {type(None)}
    # Long whole numbers would lose digits among fractions.
    exact = kinds != {int, float} or all(abs(value) < 2**53 for value in values if type(value) is int)
    if exact and (kinds == {int, float} or len(kinds) == 1) and not kinds & {list, dict, Decimal}:
        try:
            return pa.chunked_array([pa.array(values)])
        except (pa.ArrowException, OverflowError):
            pass
    nested = (json.dumps(v, ensure_ascii=False, default=str) if isinstance(v, list | dict) else v for v in values)
    return as_cells([cell_text(value) for value in nested])
