"""From the bytes of one file to a sheet, for each file format."""

import io
from dataclasses import replace

import pyarrow as pa
from charset_normalizer import from_bytes

from ..core.errors import InputError, listed, quoted
from ..core.tables.arrow import as_cells
from ..core.tables.declared import declared_sheet
from ..core.tables.delimited import split_text
from ..core.tables.grid import Sheet, grid_of
from ..core.tables.layout import find_table
from ..core.tables.options import ReadOptions
from ..core.tables.records import json_sheet
from ..core.tables.writing import unguard_formulas

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}


def read_sheet(data: bytes, name: str, options: ReadOptions) -> Sheet:
    binary = options.format or SIGNATURES.get(data[:4]) or ("parquet" if name.lower().endswith(".parquet") else None)
    if binary == "parquet":
        return _read_parquet(data)
    if binary == "excel":
        return _read_workbook(data, options)
    text, encoding = _as_utf8(data, options.encoding)
    start = text[:200].lstrip()
    if options.format == "json" or (not options.format and (".json" in name.lower() or start[:2] in (b'{"', b"[{"))):
        return json_sheet(text)
    if start.lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise InputError("It is an HTML or XML page, not a table. Check the address, or export it as CSV.")
    sheet = find_table(split_text(text, options.separator), options.header_row, options.keep_footer)
    if b"'" in text:
        names = unguard_formulas(as_cells(list(sheet.columns))).to_pylist()
        sheet = replace(sheet, columns=dict(zip(names, map(unguard_formulas, sheet.columns.values()))))
    layout = f"separated by {sheet.separator!r}" if sheet.separator else "aligned with spaces"
    return replace(sheet, notes=(f"Text in {encoding}, {layout}.", *sheet.notes))


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    try:
        if encoding:
            return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
        if data.isascii() and b"\0" not in data:
            return data, "utf_8"  # spares a large file two decoded copies
        if matches := from_bytes(data, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False):
            # Its own ranking takes a euro sign in UTF-8 for three letters of Windows-1252.
            match = min(matches, key=lambda match: ENCODINGS.index(match.encoding))
            if "\0" in (text := str(match))[:2]:
                raise UnicodeError("it looks like utf-16-le or utf-16-be with no BOM")
            return data if match.encoding == "utf_8" and not match.bom else text.encode(), match.encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It cannot be decoded: {error}. Name its encoding with --encoding.") from None
    raise InputError("It is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in --encoding cp1251.")


def _read_workbook(data: bytes, options: ReadOptions) -> Sheet:
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"It has no sheet {quoted(options.sheet)}. Its sheets are {listed(book.sheet_names)}.")
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == calamine.SheetVisibleEnum.Visible]
        pages = [
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([options.sheet] if options.sheet else visible)
        ]
        page = max(pages, key=lambda page: page.height * page.width)
        rows = page.to_python(skip_empty_area=False, preserve_errors=True)
    except calamine.CalamineError as error:
        raise InputError(f"It cannot be opened as a workbook: {error}. Save it again, without a password.") from None
    records = [[cell.value if isinstance(cell, calamine.CellError) else cell for cell in row] for row in rows]
    sheet = find_table(grid_of(records), options.header_row, options.keep_footer)
    others = f", the largest of {listed(visible)}" if len(pages) > 1 else ""
    return replace(sheet, notes=(f"Sheet {quoted(page.name)}{others}.", *sheet.notes))


def _read_parquet(data: bytes) -> Sheet:
    import pyarrow.parquet as parquet

    try:
        table = parquet.ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"It cannot be opened as Parquet: {error}") from None
    return parquet_sheet(table)


def parquet_sheet(table: pa.Table) -> Sheet:
    """An unnamed index from pandas is a column, unless it only numbers the rows."""
    table = table.flatten()
    named = [
        ("index" if is_index else name, column)
        for name, column in zip(table.column_names, table.columns)
        if not ((is_index := name.startswith("__index_level_")) and pa.types.is_integer(column.type))
    ]
    return declared_sheet([(n, c.to_pylist() if pa.types.is_nested(c.type) else c) for n, c in named], "Parquet.")
