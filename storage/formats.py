"""From the bytes of one file to a sheet, for each file format."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes

from ..core.config.reading import ReadOptions
from ..core.errors import InputError, listed, quoted
from ..core.tables.arrow import Cells, as_cells
from ..core.tables.delimited import split_text
from ..core.tables.grid import Sheet, cell_text, check_width, grid_of, has_fractions
from ..core.tables.layout import find_table
from ..core.tables.names import distinct_names, tidy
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
        return _read_json(text)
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
        if match := from_bytes(data, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best():
            text = str(match)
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
        records = page.to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise InputError(f"It cannot be opened as a workbook: {error}. Save it again, without a password.") from None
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
    table = table.flatten()
    named = [(n, column) for n, column in zip(table.column_names, table.columns) if not n.startswith("__index_level_")]
    return declared_sheet([(n, c.to_pylist() if pa.types.is_nested(c.type) else c) for n, c in named], "Parquet.")


def declared_sheet(columns: Sequence[tuple[str, Cells | list[Any]]], note: str) -> Sheet:
    """A sheet from a source that has types of its own. A column is an Arrow array or a list of Python values."""
    check_width(len(columns))
    if not columns:
        raise InputError("It is empty. Check the export that wrote it.")
    names = distinct_names([tidy(name) or f"col{index}" for index, (name, _) in enumerate(columns)])
    arrays, pointed = {}, set()
    for name, (_, values) in zip(names, columns):
        cells = _python_column(values) if isinstance(values, list) else values
        arrays[name] = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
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


def _read_json(text: bytes) -> Sheet:
    source = text.decode()
    decoder, documents, position = json.JSONDecoder(), [], 0
    try:
        while (position := json.decoder.WHITESPACE.match(source, position).end()) < len(source):  # pyright: ignore
            document, position = decoder.raw_decode(source, position)
            documents.append(document)
        records = [_flat(record) for record in _records(documents[0] if len(documents) == 1 else documents)]
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not a JSON table: {error}.") from None
    names = dict.fromkeys(name for record in records for name in record)
    check_width(len(names))
    columns = {name: [record.get(name) for record in records] for name in names}
    # A null in place of an object is a gap in that object's columns, not a column of its own.
    parents = {name.rpartition(".")[0] for name in names}
    kept = [(n, values) for n, values in columns.items() if n not in parents or any(v is not None for v in values)]
    try:
        return declared_sheet(kept, "JSON.")
    except UnicodeError as error:
        raise InputError(f"It holds an escape that is no character: {error}.") from None


def _records(document: Any) -> list[dict[str, Any]]:
    """Records from a list of them, an envelope around one, or a mapping of columns."""
    match document:
        case list() if all(isinstance(record, dict) for record in document):
            return document
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict():
            values = list(document.values())
            if tables := [
                value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)
            ]:
                return _records(max(tables, key=len))
            if values and all(isinstance(value, list) for value in values):
                return [dict(zip(document, row)) for row in zip(*values, strict=True)]
            if values and all(isinstance(value, dict) for value in values):
                if not all(label.isdigit() for label in values[0]):
                    return [{"key": key} | record for key, record in document.items()]
                labels = dict.fromkeys(label for value in values for label in value)
                return [{name: column.get(label) for name, column in document.items()} for label in labels]
            return [document]
    raise ValueError("expected objects, one for each row")


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in record.items():
        if type(value) is dict:
            flat |= {f"{name}.{inner}": item for inner, item in _flat(value).items()}
        else:
            flat[name] = value
    return flat
