"""The named columns of a source, before they are typed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ..errors import InputError
from .arrow import Cells, LazyColumns, as_cells, is_text, pc
from .dates import duration_text, iso_text

MAX_COLUMNS = 50_000
# A grid takes memory for its empty cells too. Past so many cells, one in so many must hold a value.
SPARSE_CELLS, SPARSEST = 5_000_000, 200

# How much a source says of a column's type.
#   written   Text that could be anything.
#   stored    The source stores its numbers as numbers. As text, they have a decimal point.
#   quoted    The source could have stored numbers, and stored text. It has no type for dates.
#   declared  The source names the type.
Origin = Literal["written", "stored", "quoted", "declared"]


@dataclass(frozen=True)
class PlainNumbers:
    """A column of text in which every cell is missing or a number such as -12.5, and a `sample` of that text."""

    values: Cells
    sample: Cells
    # The text at some positions.
    cells_at: Callable[[np.ndarray], Cells]


@dataclass(frozen=True)
class Sheet:
    """Named columns of data rows: text, or the types in which the source holds them."""

    columns: Mapping[str, Cells]
    rows: np.ndarray
    notes: tuple[str, ...] = ()
    # Why a record cannot be trusted to line up with the header, by position.
    malformed: dict[int, str] = field(default_factory=dict)
    separator: str | None = None
    files: np.ndarray | None = None
    # A column that is not listed is written.
    origins: dict[str, Origin] = field(default_factory=dict)
    # Columns whose text need not be made to know their values.
    plain: dict[str, PlainNumbers] = field(default_factory=dict)

    def where(self, mask: np.ndarray) -> Sheet:
        files = None if self.files is None else self.files[mask]
        malformed = {int(mask[:row].sum()): why for row, why in self.malformed.items() if mask[row]}
        columns = {name: cells.filter(mask) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[mask], malformed=malformed, files=files, plain={})

    def named(self, names: Mapping[str, str]) -> Sheet:
        """These columns, in this order. `names` gives the present name for each new one."""
        origins: dict[str, Origin] = {new: self.origins[old] for new, old in names.items() if old in self.origins}
        plain = {new: self.plain[old] for new, old in names.items() if old in self.plain}
        return replace(self, columns=LazyColumns.of(self.columns, names), origins=origins, plain=plain)


def check_density(height: int, width: int, filled: int, advice: str) -> None:
    if height * width > max(SPARSE_CELLS, SPARSEST * filled):
        raise InputError(
            f"It spans {height:,} rows and {width:,} columns, and is nearly empty. Over {SPARSE_CELLS:,} cells, one in "
            f"{SPARSEST} must hold a value. {advice}"
        )


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"It has {width:,} columns; the limit is {MAX_COLUMNS:,}. Export the columns that you need.")


def cell_text(value: Any) -> str | None:
    """A spreadsheet or Python value as text that reads back as the same value."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, date | time):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def as_text(cells: Cells) -> Cells:
    if is_text(cells.type):
        return cells
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.large_string())
    if pa.types.is_boolean(cells.type):
        return pc.if_else(cells, "True", "False")
    if pa.types.is_date(cells.type) or (pa.types.is_timestamp(cells.type) and cells.type.tz is None):
        return as_cells(iso_text(cells.to_numpy()))
    return as_cells([cell_text(value) for value in cells.to_pylist()])
