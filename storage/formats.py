"""From the bytes of one file to a sheet, for each file format."""

import codecs
import io
import re
from dataclasses import replace
from itertools import filterfalse, islice
from typing import Any

import pyarrow as pa

from ..core.errors import InputError
from ..core.tables.declared import declared_sheet
from ..core.tables.layout.json_records import json_sheet
from ..core.tables.layout.text import TextLayout, text_sheet
from ..core.tables.options import ReadOptions
from ..core.tables.sheet import Sheet

SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}
JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.(gz|bz2|xz|zst|zip))?(\?.*)?$", re.IGNORECASE)
DETECTED_LINES = 2000
# The detector knows only words, and would take the signs in £5, 20°C and µg for Polish or Japanese letters.
SIGN = re.compile(
    rb"(?<![\x80-\xff])(?<![A-Za-z]{3})[\x80\xa0\xa3\xb0\xb2\xb3\xb5\xbc-\xbe](?![A-Za-z]{3}|[\x80-\xff])"
)


def read_sheet(data: bytes, name: str, options: ReadOptions, layout: TextLayout | None = None) -> Sheet:
    """With a `layout`, the data are a later part of a text that has it."""
    binary = options.format or SIGNATURES.get(data[:4]) or ("parquet" if name.lower().endswith(".parquet") else None)
    if binary == "parquet":
        return _read_parquet(data)
    if binary == "excel":
        from .workbooks import read_workbook

        return read_workbook(data, options)
    text, encoding = as_utf8(data, options.encoding)
    if not layout and is_json(text, name, options):
        return json_sheet(text, options.one_page)
    if not layout and text[:200].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        raise InputError("It is an HTML or XML page, not a table. Check the address, or export it as CSV.")
    sheet = text_sheet(text, options, layout)[0]
    spacing = f"separated by {sheet.separator!r}" if sheet.separator else "aligned with spaces"
    return replace(sheet, notes=(f"Text in {encoding}, {spacing}.", *sheet.notes))


def is_json(text: bytes, name: str, options: ReadOptions) -> bool:
    looks_so = JSON_NAME.search(name) or re.match(rb'\s*(\[\s*)?\{\s*"', text[:200])
    return options.format == "json" or (not options.format and bool(looks_so))


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text, and the encoding that it was in."""
    try:
        if not encoding and data.isascii() and b"\0" not in data[:200]:
            return data, "utf-8"  # spares a large file two decoded copies
        encoding = encoding or detect_encoding(data)
        text = data.decode(encoding).removeprefix("\ufeff")
        if text[:200].count("\0") > len(text[:200]) / 5:
            raise UnicodeError("it is not text, or is utf-16-le or utf-16-be with no BOM")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It cannot be decoded: {error}. Name its encoding with --encoding.") from None
    return text.encode(), encoding


def detect_encoding(data: bytes) -> str:
    from chardetng_py import detect

    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # The detector is slow, and learns nothing from lines in ASCII.
    lines = b"".join(islice(filterfalse(bytes.isascii, io.BytesIO(data)), DETECTED_LINES))
    words, signs = SIGN.subn(b" ", lines)
    return detect(words, allow_utf8=not signs).lower()


def _read_parquet(data: bytes) -> Sheet:
    try:
        return parquet_sheet(open_parquet(pa.BufferReader(data)).read())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"It cannot be opened as Parquet: {error}") from None


def open_parquet(file: Any, **options: Any) -> Any:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, Spark's INT96 dates after 2262 would wrap around.
    return ParquetFile(file, coerce_int96_timestamp_unit="us", **options)


def parquet_sheet(table: pa.Table) -> Sheet:
    """An unnamed index from pandas is a column, unless it only numbers the rows."""
    named = [
        ("index" if is_index else name, column)
        for name, column in zip(table.column_names, table.columns)
        if not ((is_index := name.startswith("__index_level_")) and pa.types.is_integer(column.type))
    ]
    return declared_sheet([(name, column, "declared") for name, column in named], "Parquet.")
