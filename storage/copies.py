"""Under a declared key, a copy of the source: a row's last good version must outlive a bad one in its place.

With a cursor, the copies also stand in for the rows that are not read again.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from ..core.tables.options import ReadOptions
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Origin, Sheet
from ..core.tables.stacking import with_absent_columns
from ..core.tables.table import Reading, Table
from ..core.tables.writing import in_standard_style, standard_cells
from .ledger_files import LedgerFiles, from_bytes, to_bytes
from .partition_cache import name_for

PLACES = np.dtype("u4")


class Copy(BaseModel):
    """Of one partition. End to end, a flow's copies have the rows of its ledger."""

    file: str
    rows: int
    # What it was made from, so that a partition which has not changed is not copied again.
    origin: str
    columns: list[str]
    verbatim: list[str] = []
    size: int = 0
    # The pages that list the places in the file which no longer count. A few changes so need no new file.
    dropped: list[str] = []

    @property
    def files(self) -> list[str]:
        return [self.file, *self.dropped]

    def places(self, files: LedgerFiles) -> np.ndarray:
        """Of its rows, in the file."""
        dropped = files.get_table(self.dropped, PLACES)
        return np.delete(np.arange(self.rows + len(dropped), dtype=PLACES), dropped)

    def fits(self, reading: Reading) -> bool:
        """Not if the source has lost one of its columns and gained another, as their values may have moved to that."""
        return len(reading.columns.keys() & set(self.columns)) == min(len(self.columns), len(reading.columns))


def write_copy(table: Table, origin: str, files: LedgerFiles) -> Copy:
    """Its last two columns are each row's number and file."""
    names = list(table.reading.columns)
    places = [pa.array(table.rows), pa.nulls(len(table)) if table.files is None else pa.array(table.files)]
    content = pa.table([*(standard_cells(table, name) for name in names), *places], [*names, "", ""])
    facts = {"rows": len(table), "columns": names, "verbatim": sorted(table.verbatim), "size": content.nbytes}
    return Copy(file=files.put(to_bytes(content, "lz4")), origin=origin, **facts)


def read_copy(copy: Copy, places: np.ndarray, reading: Reading, files: LedgerFiles) -> Table:
    """In those of its columns that the source still has."""
    *columns, numbers, origins = from_bytes(files.get(copy.file)).take(places).columns
    named = {name: cells for name, cells in zip(copy.columns, columns) if name in reading.columns}
    told: dict[str, Origin] = {name: "declared" if name in copy.verbatim else "stored" for name in named}
    sheet = Sheet(named, numbers.to_numpy(), files=None if origins.null_count else origins.to_numpy(), origins=told)
    table = type_sheet(sheet, ReadOptions(missing=reading.options.missing), in_standard_style(reading))
    return with_absent_columns(table, reading)


@dataclass(frozen=True, eq=False)
class Copied:
    """A part of a source: some rows of a copy, which is read only if their values are wanted."""

    copy: Copy
    files: LedgerFiles
    # Their positions among the rows of the last run that passed, and among those of this copy.
    earlier: np.ndarray
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def places(self) -> np.ndarray:
        return self.copy.places(self.files)[self.positions]

    @cached_property
    def identity(self) -> str:
        return name_for(self.copy.files, hashlib.sha256(np.ascontiguousarray(self.positions)).hexdigest())

    @property
    def size(self) -> int:
        return self.copy.size * len(self) // max(1, self.copy.rows)

    def read(self, options: ReadOptions, known: Reading) -> Table:
        return self.take(np.arange(len(self)), known)

    def take(self, rows: np.ndarray, known: Reading) -> Table:
        return read_copy(self.copy, self.places[rows], known, self.files)

    def narrowed(self, rows: np.ndarray) -> Copy | None:
        """Its copy with only these rows; None if that would leave most of the file unused."""
        if len(rows) == self.copy.rows:
            return self.copy
        total = self.copy.rows + len(self.files.get_table(self.copy.dropped, PLACES))
        if len(rows) < total / 2:
            return None
        dropped = self.files.put_table(np.delete(np.arange(total, dtype=PLACES), self.places[rows]))
        size = self.copy.size * len(rows) // self.copy.rows
        return self.copy.model_copy(update={"rows": len(rows), "dropped": dropped, "origin": "", "size": size})


def parts_of(copies: Sequence[Copy], positions: np.ndarray, files: LedgerFiles) -> Iterator[Copied]:
    """The rows at these sorted positions."""
    edges = np.cumsum([0, *(copy.rows for copy in copies)])
    for copy, start, own in zip(copies, edges, np.split(positions, np.searchsorted(positions, edges[1:]))):
        if len(own):
            yield Copied(copy, files, own, own - start)


def blanked(copies: Sequence[Copy], positions: np.ndarray, files: LedgerFiles) -> list[Copy]:
    """With no values left in these rows, nor in any that no longer count."""
    wanted, kept = {id(part.copy): part.positions for part in parts_of(copies, positions, files)}, []
    for copy in copies:
        if id(copy) in wanted or copy.dropped:
            rows = from_bytes(files.get(copy.file)).take(copy.places(files))
            others = pa.array(np.arange(len(rows)), mask=np.isin(np.arange(len(rows)), wanted.get(id(copy), [])))
            content = pa.table([*rows.take(others).columns[:-2], *rows.columns[-2:]], rows.column_names)
            copy = copy.model_copy(update={"file": files.put(to_bytes(content, "lz4")), "origin": "", "dropped": []})
        kept.append(copy)
    return kept
