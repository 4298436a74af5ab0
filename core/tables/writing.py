"""Rows as they are written out: standard spelling, and the source's own digits and text."""

from decimal import Decimal

import numpy as np
import pandas as pd

from .arrow import Cells, as_cells, as_series, blank_where, flags, matches, pc
from .dates import ISO, iso_text, parse_dates
from .gaps import blank_gap_words
from .numbers import cast_plain, plain_digits
from .table import ColumnReading, Reading, Table

# A spreadsheet would run these. Signed numbers, phone numbers, dashes and @names are harmless.
FORMULA = r"^'*\s*[=+\-@]"
HARMLESS = r"^\s*([-+]?[\d.,]+([eE][-+]?\d+)?|\+[\d ()./-]+|[-+=]+|@\w+|[-+]inf)\s*$"

# A leading zero, a long whole part, or more digits than a float is ever written with.
LOSSY = r"^\s*(0\d+|\d{16,}|-?\d{16,}[.,]\d*[1-9]\d*|-?[1-9](\.?\d){16,}\.?[1-9]\d*)\s*$"


def text_rows(table: Table, positions: np.ndarray) -> pd.DataFrame:
    """For a text file: `007` and `38.50` stay so, `2,6` becomes `2.6`, and dates become ISO."""
    columns = {}
    for name, reading in table.reading.columns.items():
        if name in table.cells:
            columns[name] = as_series(_standard_text(table.cells[name].take(positions), reading))
        else:
            columns[name] = table.values[name].take(positions).reset_index(drop=True)
    return pd.DataFrame(columns, copy=False)


def in_standard_style(reading: Reading) -> Reading:
    """How to read back what `text_rows` wrote."""
    return Reading(
        columns={
            name: ColumnReading(kind=column.kind, style="." if column.kind == "number" else None)
            for name, column in reading.columns.items()
        }
    )


def typed_rows(table: Table, positions: np.ndarray) -> pd.DataFrame:
    """For a format with types. A column stays text where a number would lose a zero, a digit or a word."""
    rows = table.values.take(positions).reset_index(drop=True).infer_objects()
    for name, cells in table.cells.items():
        reading, cells = table.reading.columns[name], cells.take(positions)
        lossy = reading.kind == "number" and matches(cells, LOSSY).any()
        if reading.kind == "text" or rows[name].dtype == object or lossy:
            rows[name] = as_series(_standard_text(cells, reading))
    return rows


def _standard_text(cells: Cells, reading: ColumnReading) -> Cells:
    if reading.kind == "text" or not len(cells):
        return cells
    if reading.kind == "date":
        standard = as_cells(iso_text(parse_dates(cells, reading.style or "dmy")[0]))
        standard = blank_where(standard, matches(cells, ISO))
    elif reading.style != "," and cast_plain(cells) is not None:
        return cells
    else:
        standard = plain_digits(cells, reading.style or ".")
        if (percent := flags(pc.match_substring(cells, "%"))).any():
            shifted = (
                f"{Decimal(text):f}" if text and is_share else text
                for text, is_share in zip(standard.to_pylist(), percent)
            )
            standard = as_cells(list(shifted))
    return pc.coalesce(standard.cast(cells.type), blank_gap_words(cells))


def guard_formulas(cells: Cells) -> Cells:
    """Put an apostrophe before text that a spreadsheet would run. `unguard_formulas` undoes it."""
    if not (risky := matches(cells, FORMULA)).any():
        return cells
    risky &= ~matches(cells, HARMLESS)
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unguard_formulas(cells: Cells) -> Cells:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    bare = pc.utf8_slice_codeunits(cells, 1)
    return pc.if_else(matches(cells, "^'") & matches(bare, FORMULA) & ~matches(bare, HARMLESS), bare, cells)
