"""The cells of a worksheet as a sheet."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import time, timedelta
from typing import Any

from ...errors import counted
from ..declared import origin_of_strings, stored_column
from ..options import ReadOptions
from ..sheet import Origin, Sheet, cell_text
from .body import body_sheet
from .grid import grid_of
from .header import find_header

HEAD_RECORDS = 300
# The first and the last cell, each as row and column.
Range = tuple[tuple[int, int], tuple[int, int]]


def worksheet_sheet(rows: list[list[Any]], merged: Sequence[Range], options: ReadOptions) -> Sheet:
    """A merged cell stands in each of its rows, and in a header over each of its columns."""
    merged = [(first, last) for first, last in merged if first[0] < len(rows) and first[1] < len(rows[0])]
    for (top, left), (bottom, right) in merged:
        if left == right or not _is_alone(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    texts = [[cell_text(value) or "" for value in row] for row in rows]
    head = [list(record) for record in texts[: (options.header_row or 0) + HEAD_RECORDS]]
    margin = min((next(at for at, cell in enumerate(record) if cell) for record in head if any(record)), default=0)
    for (top, left), (bottom, right) in merged:
        is_title = left == margin and _is_alone(rows[top])
        for record in head[top : bottom + 1] if not (is_title or options.header_row) else ():
            record[left : right + 1] = [record[left]] * len(record[left : right + 1])
    header = find_header(head, options.header_row)
    grid = grid_of(texts[header.start :], header.width)
    sheet, places = body_sheet(grid, header, options.keep_footer, options.header_row is not None)
    body = [rows[number - 1] for number in sheet.rows.tolist()]
    values = {name: [row[at] if row[at] != "" else None for row in body] for name, at in zip(sheet.columns, places)}
    strings, columns = origin_of_strings(list(values.values())), dict(sheet.columns)
    origins: dict[str, Origin] = {}
    for name, column in values.items():
        kinds = set(map(type, column)) - {type(None)}
        # Numbers and dates go by their text: a cell does not tell 5 from 5.0, or a date from its midnight.
        if kinds in ({timedelta}, {time}):
            columns[name], origins[name] = stored_column(column, strings)
        elif kinds == {str}:
            origins[name] = strings
        elif any(type(value) is float and value % 1 for value in column):
            origins[name] = "stored"
    down = sum(bottom > top >= header.start for (top, _), (bottom, _) in merged)
    notes = [f"Repeated {counted(down, 'merged cell')} in each row that it covers."] if down else []
    return replace(sheet, columns=columns, origins=origins, notes=(*sheet.notes, *notes))


def _is_alone(row: list[Any]) -> bool:
    return sum(value != "" for value in row) == 1
