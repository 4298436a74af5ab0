"""The values of one sheet of a workbook."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine
from xlsxwriter.utility import xl_cell_to_rowcol

from ..core.errors import InputError, listed, quoted
from ..core.tables.layout.workbook import Range, worksheet_sheet
from ..core.tables.options import ReadOptions
from ..core.tables.sheet import Sheet, check_density
from .fetching import check_size, check_unpacked

CELL = rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+\d+)"[^>]*>'
# A result that is the empty text has the type "str".
UNCALCULATED = re.compile(
    rb'<(?:\w+:)?c (?![^>]*t="str")[^>]*?\br="([A-Z]+\d+)"[^>]*><(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</(?:\w+:)?f>)'
    rb"(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></(?:\w+:)?v>)?</"
)
FILLED = re.compile(rb'c r="([A-Z]{1,3}\d+)"[^>/]*>')
STRAY = "In the sheet {}, Ctrl+End finds the stray cell. Delete it, or name another --sheet."
NEGATIVE = re.compile(CELL + rb"<(?:\w+:)?v>(-[\d.]+)<")
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
DAY_ZERO = datetime(1899, 12, 30)


def read_workbook(data: bytes, options: ReadOptions) -> Sheet:
    spreadsheet = _member(data, "content.xml")  # of OpenDocument, whose merged cells calamine does not read
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise InputError(f"It has no sheet {quoted(options.sheet)}. Its sheets are {listed(book.sheet_names)}.")
        visible = [entry.name for entry in book.sheets_metadata if entry.visible == calamine.SheetVisibleEnum.Visible]
        markups = {name: _markup_of(data, name) for name in ([options.sheet] if options.sheet else visible)}
        for name, markup in markups.items():
            check_density(*_extent(markup), STRAY.format(quoted(name)))
        pages = [book.get_sheet_by_name(name, load_merged_cells=not spreadsheet) for name in markups]
        page = max(pages, key=lambda page: page.height * page.width)
        if not (markup := markups[page.name]):  # of the other formats, only the size is known
            bottom, right = page.end or (0, 0)
            check_density(bottom + 1, right + 1, len(spreadsheet or data), STRAY.format(quoted(page.name)))
        cells = page.to_python(skip_empty_area=False, preserve_errors=True)
    except calamine.CalamineError as error:
        raise InputError(f"It cannot be opened as a workbook: {error}. Save it again, without a password.") from None
    rows: list[list[Any]] = [[c.value if isinstance(c, calamine.CellError) else c for c in row] for row in cells]
    if (b"<f" in markup or b":f" in markup) and (formula := UNCALCULATED.search(markup)):
        raise InputError(
            f"Cell {formula[1].decode()} holds a formula that was never calculated, so the file has no value for it. "
            "Open the workbook in a spreadsheet and save it, or have the export write values."
        )
    for row, column, days in _negative_numbers(markup) if any(time() in row for row in rows) else ():
        if rows[row][column] == time():  # a date before 1900, which calamine drops
            rows[row][column] = DAY_ZERO + timedelta(days // 1, round(days % 1 * 86_400))
    merged = list(_spanned_cells(spreadsheet, page.name)) if spreadsheet else page.merged_cell_ranges
    sheet = worksheet_sheet(rows, merged or [], options)
    others = f", the largest of {listed(visible)}" if len(pages) > 1 else ""
    return replace(sheet, notes=(f"Sheet {quoted(page.name)}{others}.", *sheet.notes))


def _extent(markup: bytes) -> tuple[int, int, int]:
    """The rows and columns up to the farthest value, and the number of values."""
    if not (cells := FILLED.findall(markup)):
        return 0, 0, 0
    widest = max({cell.rstrip(b"0123456789") for cell in cells}, key=lambda letters: (len(letters), letters))
    return xl_cell_to_rowcol(cells[-1].decode())[0] + 1, xl_cell_to_rowcol(f"{widest.decode()}1")[1] + 1, len(cells)


def _negative_numbers(markup: bytes) -> Iterator[tuple[int, int, float]]:
    return ((*xl_cell_to_rowcol(cell[1].decode()), float(cell[2])) for cell in NEGATIVE.finditer(markup))


def _spanned_cells(content: bytes, sheet: str) -> Iterator[Range]:
    def count(element: ElementTree.Element, name: str) -> int:
        return int(element.get(f"{TABLE}number-{name}", 1))

    if b"-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{TABLE}table")
    rows = (row for table in tables if table.get(f"{TABLE}name") == sheet for row in table.iter(f"{TABLE}table-row"))
    top = 0
    for row in rows:
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if (height, width) != (1, 1):
                yield (top, left), (top + height - 1, left + width - 1)
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _member(data: bytes, name: str) -> bytes:
    """Empty if the data are no zip archive, or have no such file."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(size := archive.getinfo(name).file_size)
            check_unpacked(size, len(data))
            return archive.read(name)
    except zipfile.BadZipFile, KeyError, zlib.error:
        return b""


def _markup_of(data: bytes, sheet: str) -> bytes:
    """The XML of a sheet in an .xlsx file, for what calamine does not tell. Empty for the other formats."""
    try:
        book, links = (
            ElementTree.fromstring(_member(data, f"xl/{part}")) for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
    except ElementTree.ParseError, StopIteration:
        return b""
    return _member(data, posixpath.join("/xl", target)[1:])
