"""Delimited text with standard quotes, split into a grid."""

import csv
import io
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ...errors import InputError
from ..arrow import flags, pc
from ..sheet import check_width
from .grid import Grid
from .quoting import UnclosedQuote

MAX_RECORD_BYTES = 16 << 20
MIN_WIDER_ROWS = 3
TOO_LONG = f"A record is longer than the limit of {MAX_RECORD_BYTES >> 20} MB. Look for a quote that is never closed."

csv.field_size_limit(MAX_RECORD_BYTES)


def split_text(data: bytes, start: int, separator: str, width: int, rows_above: int) -> Grid:
    """The records from byte `start`, in `width` columns, or in more if all the last ones have more."""
    check_width(width)
    if start >= len(data):
        return Grid([pa.chunked_array([], pa.string())] * width)
    if not data.endswith((b"\n", b"\r")) and len(data) < MAX_RECORD_BYTES:
        data += b"\n"
    has_quotes = data.find(b'"', start) >= 0
    grid = _split(pa.py_buffer(data)[start:], separator, width, has_quotes)
    last = {grid.widths.get(row, 0) for row in range(len(grid) - MIN_WIDER_ROWS, len(grid))}
    long = [row for row, fields in grid.widths.items() if fields > width]
    if len(last) == 1 and (wider := last.pop()) > width and len(long) > 0.9 * (len(grid) - min(long)):
        return split_text(data, start, separator, wider, rows_above)
    if has_quotes and (b"\r" in data or data.count(b"\n", start) != len(grid)):
        _check_quotes(grid, separator, rows_above)
    return grid


def _read_records(
    data: pa.Buffer, separator: str, width: int, has_quotes: bool, on_ragged: Callable[[Any], str] | None
) -> pa.Table:
    names = [str(index) for index in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Only the serial reader numbers the records that it sets aside.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=on_ragged is None, block_size=MAX_RECORD_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )


def _split(data: pa.Buffer, separator: str, width: int, has_quotes: bool) -> Grid:
    ragged: dict[int, list[str]] = {}

    def set_aside(record: Any) -> str:
        ragged[record.number - 1] = next(csv.reader(io.StringIO(record.text, newline=None), delimiter=separator), [])
        return "skip"

    try:
        try:
            table = _read_records(data, separator, width, has_quotes, None)
        except pa.ArrowInvalid:
            table = _read_records(data, separator, width, has_quotes, set_aside)
    except pa.ArrowInvalid:
        raise InputError(TOO_LONG) from None
    if not ragged:
        return Grid(table.columns)
    widths = {}
    for position, record in ragged.items():
        while len(record) > width and not record[-1].strip():
            record.pop()
        if len(record) != width:
            widths[position] = len(record)
        # Surplus fields stay in the last cell, so that the quarantine file shows them.
        record[width - 1 :] = [separator.join(record[width - 1 :])] if len(record) >= width else []
        record.extend([""] * (width - len(record)))
    is_ragged = np.zeros(len(table) + len(ragged), bool)
    is_ragged[list(ragged)] = True
    order = np.argsort(np.argsort(is_ragged, kind="stable"))
    columns = [
        pa.chunked_array([*column.chunks, pa.array([cell or None for cell in cells], pa.string())]).take(order)
        for column, cells in zip(table.columns, zip(*ragged.values()))
    ]
    return Grid(columns, widths)


def _check_quotes(grid: Grid, separator: str, rows_above: int) -> None:
    """Refuse a cell that has swallowed the records below it, as it does between two stray quotes."""
    for column in grid.columns:
        for position in np.flatnonzero(flags(pc.match_substring(column, "\n"))):
            text = column[int(position)].as_py()
            lines = text.splitlines()[1:]
            whole = sum(line.count(separator) == len(grid.columns) - 1 for line in lines)
            to_the_end = position == len(grid) - 1 and (text.endswith("\n") or position in grid.widths)
            is_telling = whole > 1 and (len(grid.columns) > 2 or (separator == "\t" and len(grid.columns) > 1))
            if whole > len(lines) / 2 and (to_the_end or is_telling):
                raise UnclosedQuote.in_row(rows_above + int(position) + 1)
