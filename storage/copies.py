"""Under a declared key, a copy of the source: a row's last good version must outlive a bad one in its place."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from ..core.tables.options import ReadOptions
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Origin, Sheet
from ..core.tables.stacking import stack_tables
from ..core.tables.table import Reading, Table
from ..core.tables.writing import in_standard_style, standard_cells
from .ledger_files import LedgerFiles, from_bytes, to_bytes


class Copy(BaseModel):
    """Of one partition. End to end, a flow's copies have the rows of its ledger."""

    file: str
    rows: int
    # What it was made from, so that a partition which has not changed is not copied again.
    origin: str
    verbatim: list[str] = []


def write_copy(table: Table, origin: str, files: LedgerFiles) -> Copy:
    """Its last two columns are each row's number and file."""
    names = list(table.reading.columns)
    places = [pa.array(table.rows), pa.nulls(len(table)) if table.files is None else pa.array(table.files)]
    content = pa.table([*(standard_cells(table, name) for name in names), *places], [*names, "", ""])
    return Copy(
        file=files.put(to_bytes(content, "lz4")), rows=len(table), origin=origin, verbatim=sorted(table.verbatim)
    )


def _parts(copies: Sequence[Copy], positions: np.ndarray) -> Iterator[tuple[Copy, np.ndarray]]:
    edges = np.cumsum([0, *(copy.rows for copy in copies)])
    for copy, start, stop in zip(copies, edges, edges[1:]):
        yield copy, positions[(positions >= start) & (positions < stop)] - start


def read_copies(
    copies: Sequence[Copy], positions: np.ndarray, reading: Reading, get: Callable[[str], bytes]
) -> Table | None:
    """The rows at these sorted positions, in those of their columns that the source still has.

    None if it has lost one of them and gained another, as their values may have moved to that.
    """
    tables = []
    for copy, own in (part for part in _parts(copies, positions) if len(part[1])):
        rows = from_bytes(get(copy.file)).take(own)
        *columns, numbers, files = rows.columns
        named = {name: cells for name, cells in zip(rows.column_names, columns) if name in reading.columns}
        if len(named) < min(len(columns), len(reading.columns)):
            return None
        origins: dict[str, Origin] = {name: "declared" if name in copy.verbatim else "stored" for name in named}
        sheet = Sheet(named, numbers.to_numpy(), files=None if files.null_count else files.to_numpy(), origins=origins)
        tables.append(type_sheet(sheet, ReadOptions(missing=reading.options.missing), in_standard_style(reading)))
    return stack_tables(tables)


def blanked(copies: Sequence[Copy], positions: np.ndarray, files: LedgerFiles) -> list[Copy]:
    """With no values left in these rows."""
    kept = []
    for copy, own in _parts(copies, positions):
        if len(own):
            rows = from_bytes(files.get(copy.file))
            others = pa.array(np.arange(len(rows)), mask=np.isin(np.arange(len(rows)), own))
            content = pa.table([*rows.take(others).columns[:-2], *rows.columns[-2:]], rows.column_names)
            copy = copy.model_copy(update={"file": files.put(to_bytes(content, "lz4")), "origin": ""})
        kept.append(copy)
    return kept
