"""Cells before and after their header is found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrow import Cells, as_cells

MAX_COLUMNS = 50_000


@dataclass(frozen=True)
class Grid:
    """Every record of a file as text, titles and footnotes included. An empty cell is null."""

    columns: list[Cells]
    # The number of fields of each record that is not as wide as the grid, by position.
    widths: dict[int, int] = field(default_factory=dict)
    separator: str | None = None
    # The columns that held fractions as numbers, not as text. Their decimal mark is ours, a point.
    pointed: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def records(self, start: int, stop: int) -> list[list[str]]:
        columns = [column[start:stop].to_pylist() for column in self.columns]
        return [[(cell or "").strip() for cell in record] for record in zip(*columns)]


@dataclass(frozen=True)
class Sheet:
    """Named columns of data rows: text, or the types that the source declared."""

    columns: dict[str, Cells]
    rows: np.ndarray
    notes: tuple[str, ...] = ()
    # Why a record cannot be trusted to line up with the header, by position.
    malformed: dict[int, str] = field(default_factory=dict)
    separator: str | None = None
    declared: bool = False
    files: np.ndarray | None = None
    pointed: frozenset[str] = frozenset()
    # The row of a text file that names the columns, from 1; 0 if there is none.
    header_row: int = 0

    def where(self, mask: np.ndarray) -> "Sheet":
        files = None if self.files is None else self.files[mask]
        malformed = {int(mask[:row].sum()): why for row, why in self.malformed.items() if mask[row]}
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[mask], malformed=malformed, files=files)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"It has {width:,} columns; the limit is {MAX_COLUMNS:,}. Export the columns that you need.")


def cell_text(value: Any) -> str | None:
    """A spreadsheet or Python value as text that reads back as the same value."""
    if value is None or value == "":
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, date | time | timedelta):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def as_text(cells: Cells) -> Cells:
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        return cells
    return as_cells([cell_text(value) for value in cells.to_pylist()])


def grid_of(records: Sequence[Sequence[Any]]) -> Grid:
    check_width(max(map(len, records), default=0))
    columns = list(zip_longest(*records))
    pointed = frozenset(index for index, column in enumerate(columns) if has_fractions(column))
    return Grid([as_cells([cell_text(value) for value in column]) for column in columns], pointed=pointed)


def has_fractions(values: Iterable[Any]) -> bool:
    return any(isinstance(value, Decimal) or (isinstance(value, float) and not value.is_integer()) for value in values)
