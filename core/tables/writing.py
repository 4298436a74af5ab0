"""Rows as they are written out: standard spelling, and the source's own digits and text."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from ..numeric.shared_settings import no_warnings
from .arrow import Cells, arrow_series, as_cells, as_series, blank_where, flags, from_pandas, is_text, matches, pc
from .booleans import TRUE_OR_FALSE, parse_booleans
from .column_types import cast, named_type, to_series
from .dates import ISO, iso_text, parse_dates
from .missing import blank_missing_words
from .numbers import cast_plain, plain_digits
from .sheet import as_text
from .table import ColumnReading, Reading, Table

DATE_FORMATS = "date_formats"
# A spreadsheet would run these. Signed numbers, phone numbers, dashes and @names are harmless.
FORMULA = r"^'*\s*[=+\-@]"
HARMLESS = r"^\s*([-+]?[\d.,]+([eE][-+]?\d+)?|\+[\d ()./-]+|[-+=]+|@\w+|[-+]inf)\s*$"


def text_rows(table: Table, positions: np.ndarray) -> pd.DataFrame:
    """For a text file: `007` and `38.50` stay so, `2,6` becomes `2.6`, and dates become ISO."""
    columns = {}
    for name, reading in table.reading.columns.items():
        cells = table.cells_at(name, positions)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            columns[name] = to_series(cells)
        else:
            columns[name] = as_series(_standard_text(cells, reading) if is_text(cells.type) else as_text(cells))
    return pd.DataFrame(columns, copy=False)


def standard_cells(table: Table, name: str) -> Cells:
    """A column as `text_rows` spells it, or in the type that its source gave it."""
    cells = table.cells[name]
    return _standard_text(cells, table.reading.columns[name]) if is_text(cells.type) else cells


def in_standard_style(reading: Reading) -> Reading:
    """How to read back what `text_rows` wrote."""
    return Reading(
        columns={
            name: column.model_copy(update={"style": "." if column.kind == "number" else None})
            for name, column in reading.columns.items()
        }
    )


def typed_rows(table: Table, positions: np.ndarray) -> pd.DataFrame:
    """For a format with types: each column in its Arrow type, or as text if one of these cells does not fit it."""
    arrays = {name: _typed_cells(table, name, positions) for name in table.reading.columns}
    columns = {
        name: pd.arrays.ArrowExtensionArray(cells) if name in table.verbatim else arrow_series(cells)
        for name, cells in arrays.items()
    }
    return pd.DataFrame(columns, copy=False)


def frame_of(table: Table) -> pd.DataFrame:
    """For a Python caller: the values, with declared text as it stands."""
    stated = table.reading.options.missing
    verbatim = {name: as_series(table.cells[name]) for name in table.verbatim}
    frame = table.values.assign(**{name: text.mask(text.str.strip().isin(stated)) for name, text in verbatim.items()})
    return with_date_formats(frame, table)


def with_date_formats(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """With the format of each column of written dates among its `attrs`, for rules that are about their text."""
    formats = {}
    for name, reading in table.reading.columns.items():
        if reading.kind == "date" and is_text(table.cells[name].type) and table.values[name].notna().any():
            first = table.cells[name][int(table.values[name].notna().to_numpy().argmax())].as_py().strip()
            with no_warnings:
                found = guess_datetime_format(first, dayfirst=reading.style == "dmy" and not re.match(ISO, first))
            formats |= {name: found.replace("%z", "Z" if first.endswith("Z") else "+00:00")} if found else {}
    frame = frame.copy(deep=False)
    frame.attrs = {DATE_FORMATS: formats} if formats else {}
    return frame


def _typed_cells(table: Table, name: str, positions: np.ndarray) -> Cells:
    reading, values = table.reading.columns[name], table.values[name]
    if reading.kind == "text" or not (name in table.plain or is_text(table.cells[name].type)):
        return table.cells_at(name, positions)
    values = values.take(positions)
    if reading.type == "string" or (values.dtype == object and any(isinstance(value, str) for value in values)):
        return _standard_text(table.cells_at(name, positions), reading)
    return cast(from_pandas(values), named_type(reading.type) or pa.null())


def _standard_text(cells: Cells, reading: ColumnReading) -> Cells:
    if reading.kind == "text" or not len(cells):
        return cells
    if reading.kind == "boolean":
        standard = blank_where(as_text(parse_booleans(cells)[0]), matches(cells, TRUE_OR_FALSE))
    elif reading.kind == "date":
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
    return pc.coalesce(standard.cast(cells.type), blank_missing_words(cells))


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
