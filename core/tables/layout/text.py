"""Delimited or aligned text as a sheet."""

import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import accumulate, islice, takewhile

from ...errors import InputError
from ..options import ReadOptions
from ..sheet import Sheet, check_width
from .aligned import Alignment, find_alignment
from .cell_kinds import NUMBER, cell_kind
from .header import Header, find_header
from .quoting import SELDOM_IN_VALUES, Quoting, UnclosedQuote, with_standard_quotes
from .separators import find_separator
from .splitting import MAX_RECORD_BYTES, TOO_LONG
from .text_records import SCANNED_BYTES, TextRecords

# The header is looked for in so many records, or in fewer if they have so many cells.
HEAD_RECORDS, HEAD_CELLS, MIN_RECORDS = 1000, 6000, 60
COMMENT = re.compile(rb"#[^\r\n]*(?:\r\n?|\n)(?:[ \t]*(?:\r\n?|\n))*")
COMMENTS = re.compile(rb"\s*(?:" + COMMENT.pattern + rb")+")


@dataclass(frozen=True)
class TextLayout:
    """All that the start of a text shows, with which any later part of it is read the same way."""

    separator: str
    alignment: Alignment | None
    quoting: Quoting | None
    # Each separator has a space after it.
    is_spaced: bool
    header: Header

    def below_header(self) -> TextLayout:
        return replace(self, header=replace(self.header, start=0, row=0, notes=()))


def text_sheet(data: bytes, options: ReadOptions, layout: TextLayout | None = None) -> tuple[Sheet, TextLayout]:
    """`data` is UTF-8. With a `layout`, it is a later part of a text that has it."""
    try:
        return _read(data, options, layout)
    except UnclosedQuote:
        separator = layout.separator if layout else options.separator or _separator_of(data, _comments_end(data))
        if options.quoting or separator not in SELDOM_IN_VALUES:
            raise
        return _read(data, options.model_copy(update={"quoting": "none"}), layout and replace(layout, quoting="none"))


def _read(data: bytes, options: ReadOptions, layout: TextLayout | None) -> tuple[Sheet, TextLayout]:
    end = 0 if layout else _comments_end(data)
    separator = layout.separator if layout else options.separator or _separator_of(data, end)
    end = _before_rows(data, end, separator)
    comments = data[:end].decode().splitlines()
    alignment, mark, text = None, separator, data[end:] if end else data
    is_spaced = layout.is_spaced if layout else _is_spaced(_lines(text, MIN_RECORDS), separator)
    if separator == " ":
        alignment = (layout and layout.alignment) or find_alignment(_lines(text, HEAD_RECORDS))
        text, quoting, mark = _as_delimited(text, alignment), None, "\t"
        above = [alignment.split(re.sub(r"^\s*#+", lambda marks: " " * len(marks[0]), line)) for line in comments]
    else:
        given = layout.quoting if layout else options.quoting
        text, quoting = with_standard_quotes(text, separator, given, len(comments))
        above = [next(csv.reader([line], delimiter=separator), []) for line in comments]
    start = 0
    if layout is None:
        while above and not "".join(above[-1]).strip() and len(above) > 1 and not options.header_row:
            text, above = b"\n" + text, above[:-1]
        records, ends = _head(text, mark, max(0, (options.header_row or 0) - len(above)))
        header = find_header(above + records, options.header_row, len(above))
        header = replace(header, start=max(header.start, len(above)))
        start = ends[header.start - len(above)]
        layout = TextLayout(
            separator, alignment, options.quoting or (quoting if quoting != "standard" else None), is_spaced, header
        )
    below = TextRecords(text, start, mark, layout.header, is_spaced, options)
    sheet = (len(text) > SCANNED_BYTES and below.scanned()) or below.split()
    notes = {"backslash": ("Quotes are escaped with a backslash.",), "none": ("Quotes are ordinary characters.",)}
    separator = None if alignment else separator
    return replace(sheet, separator=separator, notes=(*notes.get(quoting or "", ()), *sheet.notes)), layout


def _comments_end(data: bytes) -> int:
    """Past the opening lines that start with #. If no other line follows them, they are rows."""
    found = COMMENTS.match(data, 0, MAX_RECORD_BYTES)
    return found.end() if found and data[found.end() : found.end() + 1000].strip()[:1] not in (b"", b"#") else 0


def _before_rows(data: bytes, end: int, separator: str) -> int:
    """The `end` of the comments, less the last ones if they are rows that open with #17 or #N/A."""
    if not end:
        return 0
    fields = data[end : end + MAX_RECORD_BYTES].partition(b"\n")[0].count(separator.encode()) + 1
    for line in reversed(data[:end].splitlines(keepends=True)):
        cells = line.decode().split(separator)
        if not (1 < len(cells) == fields and line[1:2] != b" " and any(cell_kind(cell) >= NUMBER for cell in cells)):
            break
        end -= len(line)
    return end


def _lines(data: bytes, count: int) -> list[str]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    lines = takewhile(bool, iter(lambda: text.readline(MAX_RECORD_BYTES + 1), ""))
    head, size = [], 0
    for line in islice(lines, count):
        if len(line) > MAX_RECORD_BYTES:
            raise InputError(TOO_LONG)
        head.append(line)
        if (size := size + len(line)) > MAX_RECORD_BYTES:
            break
    return head


def _separator_of(data: bytes, start: int) -> str:
    lines = _lines(data[start:] if start else data, HEAD_RECORDS)
    stated = re.fullmatch(r'"?sep=(.)"?[\r\n]+', lines[0]) if lines else None
    return stated[1] if stated else find_separator(lines)


def _is_spaced(lines: list[str], separator: str) -> bool:
    if separator in " \t":
        return False
    bare = re.sub(r'"[^"]*"', "x", "".join(lines))
    after = re.findall(rf"{re.escape(separator)}([^{re.escape(separator)}\r\n])", bare)
    return after.count(" ") > 0.9 * len(after)


def _as_delimited(text: bytes, alignment: Alignment) -> bytes:
    written = io.StringIO()
    lines = io.StringIO(text.decode(), newline=None)
    csv.writer(written, delimiter="\t", lineterminator="\n").writerows(alignment.split(line) for line in lines)
    return written.getvalue().encode()


def _head(text: bytes, separator: str, skipped: int) -> tuple[list[list[str]], list[int]]:
    """The first records, and the byte at which each starts and the last ends."""
    lines = _lines(text, skipped + HEAD_RECORDS)
    offsets = [0, *accumulate(len(line.encode()) for line in lines)]
    reader, records, ends, cells = csv.reader(lines, delimiter=separator), [], [0], 0
    try:
        for record in reader:
            check_width(len(record))
            records.append(record)
            ends.append(offsets[reader.line_num])
            cells += len(record) * (len(records) > skipped)
            if cells > HEAD_CELLS and (len(records) > skipped + MIN_RECORDS or cells > 100 * HEAD_CELLS):
                break
    except csv.Error:
        raise InputError(TOO_LONG) from None
    return records, ends
