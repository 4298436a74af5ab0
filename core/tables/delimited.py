"""Delimited and space-aligned text, split into a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..errors import InputError
from .arrow import as_cells, flags, pc
from .grid import Grid, check_width, grid_of

SEPARATORS = ("\t", ";", "|", ",")
SAMPLE_RECORDS = 200
MAX_RECORD_BYTES = 16 << 20
COMMA_NUMBER = re.compile(r"[-+]?\d[\d.]*,\d+")

csv.field_size_limit(MAX_RECORD_BYTES)


def split_text(data: bytes, separator: str | None = None) -> Grid:
    """Split UTF-8 text by `separator`, or by the one that gives the most regular table."""
    head = b"".join(islice(io.BytesIO(data[:MAX_RECORD_BYTES]), 5 * SAMPLE_RECORDS)).decode(errors="ignore")
    if stated := re.match(r'"?sep=(.)"?[\r\n]', head):
        separator = separator or stated[1]
    separator = separator or _find_separator(head)
    if separator == " ":
        return _split_aligned(data.decode().splitlines())
    widths = Counter(len(record) for record in _sample(head, separator))
    if not widths:
        return Grid([])
    # Rows may drop their empty last fields, so the width is the header's if that is more than most rows have.
    usual = max(widths, key=lambda width: (widths[width] * min(width, 2), width))
    width = next(len(record) for record in _sample(head, separator) if len(record) >= usual)
    check_width(width)
    if re.search(f'{re.escape(separator)} +"', head) and separator != "\t":
        # Only a quote that opens a field quotes it. Any other is an inch mark.
        opening = rb"(?<![^\r\n" + re.escape(separator.encode()) + rb"])"
        data = re.sub(opening + rb' *("(?:[^"]|"")*"|")', rb"\1", data)
    quoting = _may_quote_a_line_break(data, separator)
    grid = _split(data, separator, width, quoting)
    if quoting and not _has_a_line_for_each(data, len(grid)):
        _check_quotes(grid, separator)
    return grid


def _may_quote_a_line_break(data: bytes, separator: str) -> bool:
    """Many writers quote the header and nothing else."""
    end = data.find(b"\n", 0, MAX_RECORD_BYTES) + 1
    if data.find(b'"', end) >= 0:
        return True
    return len(_sample(f"{data[:end].decode(errors='ignore')}end", separator)) != 2 or b"\r" in data[: max(0, end - 2)]


def _has_a_line_for_each(data: bytes, records: int) -> bool:
    has_bare_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
    return not has_bare_returns and data.count(b"\n") + (not data.endswith(b"\n")) == records


def _sample(head: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        return list(islice((record for record in reader if "".join(record).strip()), SAMPLE_RECORDS))
    except csv.Error as error:
        raise InputError(f"It is not delimited text: {error}.") from None


def _regularity(widths: list[int]) -> float:
    """The share of records that have the commonest width above one."""
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0.0
    width, count = counts.most_common(1)[0]
    start = min(widths.index(width), len(widths) // 2)
    return (count + 0.5 * (counts.total() - count)) / (len(widths) - start) * (1 if count > 1 or not start else 0.4)


def _find_separator(head: str) -> str:
    scores = {mark: _regularity([len(record) for record in _sample(head, mark)]) for mark in SEPARATORS}
    lines = [line.strip() for line in head.splitlines() if line.strip()][:SAMPLE_RECORDS]
    words = [line.split() for line in lines[1:]]
    if words and "," not in lines[0] and all("," not in w or COMMA_NUMBER.fullmatch(w) for row in words for w in row):
        scores[","] = 0  # decimal commas, under a header that has no comma
    if scores[","] == 1 and len(_sample(head, ",")[0]) > 1:
        scores |= {mark: 0 for mark in SEPARATORS if mark not in lines[0]}  # it is in the values, and not in the header
    # Commas are common inside values and the others are not, so the others win a near tie.
    best = max(SEPARATORS, key=lambda mark: scores[mark] - (0.1 if mark == "," else 0))
    if scores[best] > 0.5:
        return best
    has_numbers = sum(any(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", w) for w in row) for row in words) > len(words) / 2
    has_gutters = sum("  " in line for line in lines) > len(lines) / 2
    counts = [len(line.split()) for line in lines]
    if has_gutters or (
        has_numbers and _regularity(counts) > 0.9 and Counter(counts).most_common(1)[0][0] in counts[:1]
    ):
        return " "
    return "\t"


def _read_records(
    data: bytes, separator: str, width: int, quoting: bool, on_ragged: Callable[[Any], str] | None
) -> pa.Table:
    names = [str(index) for index in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data if data.endswith((b"\n", b"\r")) or len(data) > MAX_RECORD_BYTES else data + b"\n"),
        # Only the serial reader numbers the records that it sets aside.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=on_ragged is None, block_size=MAX_RECORD_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=quoting,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )


def _split(data: bytes, separator: str, width: int, quoting: bool) -> Grid:
    ragged: dict[int, list[str]] = {}

    def set_aside(record: Any) -> str:
        ragged[record.number - 1] = next(csv.reader(io.StringIO(record.text, newline=None), delimiter=separator), [])
        return "skip"

    try:
        try:
            table = _read_records(data, separator, width, quoting, None)
        except pa.ArrowInvalid:
            table = _read_records(data, separator, width, quoting, set_aside)
    except pa.ArrowInvalid:
        raise InputError(
            f"A record is longer than the limit of {MAX_RECORD_BYTES >> 20} MB. Look for a quote that is never closed."
        ) from None
    if not ragged:
        return Grid(table.columns, separator=separator)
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
    return Grid(columns, widths, separator)


def _check_quotes(grid: Grid, separator: str) -> None:
    """Refuse a cell that has swallowed the records below it, which is what an unclosed quote does."""
    for column in grid.columns:
        for position in np.flatnonzero(flags(pc.match_substring(column, "\n"))):
            text = column[int(position)].as_py()
            lines = text.splitlines()[1:]
            whole = sum(line.count(separator) == len(grid.columns) - 1 for line in lines)
            to_the_end = position == len(grid) - 1 and (text.endswith("\n") or position in grid.widths)
            if whole > len(lines) / 2 and (to_the_end or (whole > 1 and len(grid.columns) > 2)):
                raise InputError(
                    f"Row {position + 1} opens a quote that runs on over the {len(lines):,} lines below it. "
                    "Close or remove that quote."
                )


def _split_aligned(lines: list[str]) -> Grid:
    """Split at runs of spaces, or at the gutters where cells are empty or hold spaces themselves."""
    filled = [line for line in lines if line.strip()]
    for pattern in (r'"[^"]*"|\S+', r"\S+(?: \S+)*"):
        records = [[cell.strip('"') for cell in re.findall(pattern, line)] for line in lines]
        widths = [len(record) for record in records if record]
        if len(set(widths)) == 1 and widths[0] > 1:
            return grid_of(records)
    length = max(map(len, filled))
    body = [line for line in filled if "  " in line.strip()] or filled
    marks = np.array([[character != " " for character in line.ljust(length)] for line in body[:5000]])
    used = np.count_nonzero(marks, axis=0) > 0
    starts = [0, *(np.flatnonzero(used[1:] & ~used[:-1]) + 1)[int(not used[0]) :], length]
    # A gutter with nothing under it in the header, or nothing below the header, is a space inside a cell.
    starts = [0, *(a for a, b in pairwise(starts[1:]) if marks[0, a:b].any() and marks[1:, a:b].any()), length]
    return Grid([as_cells([line[a:b].strip() or None for line in lines]) for a, b in pairwise(starts)])
