"""Rows as an Excel workbook. A column that a cell's types cannot hold exactly is written as text."""

from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..core.errors import InputError
from ..core.tables.arrow import Cells, pc
from ..core.tables.column_types import FLOAT_DIGITS, cast, in_type
from ..core.tables.sheet import as_text

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel has no day before 1900, and counts a 29 February in that year.
FIRST_DAY = datetime(1900, 3, 1)
TOO_LARGE = (
    f"Excel holds {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CHARACTERS:,} characters in a cell, "
    "and this table has more. Write .csv or .parquet."
)


class _AllDigits(float):
    """XlsxWriter formats a float with 16 digits, and some need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self)).removesuffix(".0")


def write_workbook(rows: pa.Table, path: Path) -> None:
    import xlsxwriter

    if len(rows) > MAX_ROWS or rows.num_columns > MAX_COLUMNS:
        raise InputError(TOO_LARGE)
    with xlsxwriter.Workbook(path) as book:
        page = book.add_worksheet("Sheet1")
        for place, (name, cells) in enumerate(zip(rows.column_names, rows.columns)):
            page.write_string(0, place, name)
            values, number_format = _cell_values(cells)
            style = book.add_format({"num_format": number_format}) if number_format else None
            if number_format:
                page.set_column(place, place, len(number_format) + 2)
            for row, value in enumerate(values, 1):
                if isinstance(value, str) and len(value) > MAX_CHARACTERS:
                    raise InputError(TOO_LARGE)
                if value is not None:
                    (page.write_string if isinstance(value, str) else page.write)(row, place, value, style)


def _cell_values(cells: Cells) -> tuple[list[Any], str | None]:
    kind, types = cells.type, pa.types
    if types.is_boolean(kind):
        return cells.to_pylist(), None
    if types.is_floating(kind):
        values = cast(cells, pa.float64()).to_pylist()
        return [None if v is None or v != v else _AllDigits(v) if v - v == 0 else str(v) for v in values], None
    if (types.is_integer(kind) or types.is_decimal(kind)) and _fit_a_cell(cells):
        return cast(cells, pa.float64()).to_pylist(), None
    if types.is_duration(kind) and _in_milliseconds(cells, pa.duration("ms")):
        return cells.cast(pa.duration("ms")).to_pylist(), "[h]:mm:ss"
    if types.is_date(kind) or (
        types.is_timestamp(kind) and not kind.tz and _in_milliseconds(cells, pa.timestamp("ms"))
    ):
        times = zip(cells.cast(pa.timestamp("ms")).to_pylist(), as_text(cells).to_pylist())
        values = [time if time and time >= FIRST_DAY else text for time, text in times]
        return values, "yyyy-mm-dd" if types.is_date(kind) else "yyyy-mm-dd hh:mm:ss"
    return as_text(cells).to_pylist(), None


def _fit_a_cell(numbers: Cells) -> bool:
    digits = pc.replace_substring_regex(as_text(numbers), r"^[-0.]+|\.0*$|(\.\d*?)0+$", r"\1")
    return (pc.max(pc.binary_length(pc.replace_substring(digits, ".", ""))).as_py() or 0) <= FLOAT_DIGITS


def _in_milliseconds(cells: Cells, kind: pa.DataType) -> bool:
    return in_type(cells, kind).type == kind
