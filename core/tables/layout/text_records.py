"""The records below the header of a delimited text, as a sheet: split into cells, or scanned if they are many."""

import io
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock

import numpy as np

from ..arrow import Cells, LazyColumns, as_cells, blank_where, pc
from ..missing import blank_missing_words
from ..numbers import cast_plain
from ..options import ReadOptions
from ..sheet import PlainNumbers, Sheet
from ..writing import unguard_formulas
from .body import TAIL_RECORDS, body_sheet
from .cell_kinds import NUMBER
from .grid import Grid
from .header import Header
from .splitting import split_text

# Below this, loading the scanner takes longer than it saves.
SCANNED_BYTES = 32 << 20
SAMPLE_LINES, EXCERPT_LINES = 1000, 100_000


@dataclass(frozen=True)
class TextRecords:
    """They begin at byte `start` of `text`, and have standard quotes."""

    text: bytes
    start: int
    separator: str
    header: Header
    is_spaced: bool
    options: ReadOptions

    def split(self) -> Sheet:
        grid = split_text(self.text, self.start, self.separator, self.header.width, self.header.start)
        if self.is_spaced:
            trimmed = [pc.ascii_ltrim(column, " ") for column in grid.columns[1:]]
            grid = Grid([grid.columns[0], *(blank_where(cells, pc.equal(cells, "")) for cells in trimmed)], grid.widths)
        sheet = body_sheet(grid, self.header, self.options.keep_footer, self.options.header_row is not None)[0]
        if b"'" not in self.text:
            return sheet
        names = unguard_formulas(as_cells(list(sheet.columns))).to_pylist()
        return replace(sheet, columns=dict(zip(names, map(unguard_formulas, sheet.columns.values()))))

    def scanned(self) -> Sheet | None:
        """The same as `split`, with the text of numbers left until it is needed. None unless every record is data."""
        header, lines = self.header, self._sample_lines()
        if (
            len(lines) <= TAIL_RECORDS
            or self.is_spaced
            or len(header.names) not in (0, header.width)
            or any(line.count(b'"') % 2 for line in lines)
        ):
            return None
        sample = replace(self, text=b"".join(lines), start=0).split()
        is_number = [kind == NUMBER for kind in (*header.kinds, *[0] * header.width)[: header.width]]
        is_regular = (len(sample.rows), len(sample.columns)) == (len(lines), header.width) and not sample.malformed
        numbers = (cells for cells, flag in zip(sample.columns.values(), is_number) if flag)
        if not (is_regular and any(is_number) and all(cast_plain(blank_missing_words(c)) is not None for c in numbers)):
            return None
        from .scanning import scan

        if not (found := scan(self.text, self.start, self.separator, is_number)):
            return None
        columns, late = dict(zip(sample.columns, found)), _LateText(self, list(sample.columns))
        plain = {
            name: PlainNumbers(columns[name], sample.columns[name], partial(late.cells_at, name))
            for name, flag in zip(columns, is_number)
            if flag
        }
        makers = {name: partial(late.column if name in plain else columns.__getitem__, name) for name in columns}
        rows = np.arange(header.start + 1, header.start + 1 + len(next(iter(plain.values())).values))
        return replace(sample, columns=LazyColumns(makers), rows=rows, plain=plain)

    def _sample_lines(self) -> list[bytes]:
        """Lines at even steps, and the last ones, which may be a footer."""
        text, end = self.text, len(self.text)
        while text[end - 1] in b"\r\n":
            end -= 1
        starts = {
            text.rfind(b"\n", 0, at) + 1 for at in np.linspace(self.start, end, SAMPLE_LINES).astype(int).tolist()
        }
        for _ in range(TAIL_RECORDS):
            starts.add((end := text.rfind(b"\n", 0, max(end, self.start))) + 1)
        return [
            text[start : text.find(b"\n", start) + 1 or len(text)] for start in sorted(starts) if start >= self.start
        ]


class _LateText:
    """The text of scanned records, each of which is one line. Once all of it is split, their bytes are let go."""

    def __init__(self, records: TextRecords, names: list[str]) -> None:
        self._source: TextRecords | Sheet = records
        self._names, self._lock = names, Lock()
        self._excerpt: tuple[np.ndarray, Grid] | None = None

    def column(self, name: str) -> Cells:
        with self._lock:
            if isinstance(self._source, TextRecords):
                self._source, self._excerpt = self._source.split(), None
            return self._source.columns[name]

    def cells_at(self, name: str, positions: np.ndarray) -> Cells:
        """Only these lines are split, if they are few."""
        records, excerpt = self._source, self._excerpt
        if not isinstance(records, TextRecords) or len(positions) > EXCERPT_LINES:
            return self.column(name).take(positions)
        if excerpt is None or not np.array_equal(excerpt[0], positions):
            lines = io.BytesIO(records.text)
            lines.seek(records.start)
            wanted = set(positions.tolist())
            found = {at: line for at, line in zip(range(max(wanted, default=-1) + 1), lines) if at in wanted}
            text = b"".join(found[at].rstrip(b"\r\n") + b"\n" for at in positions.tolist())
            excerpt = self._excerpt = positions, split_text(text, 0, records.separator, len(self._names), 0)
        return excerpt[1].columns[self._names.index(name)]
