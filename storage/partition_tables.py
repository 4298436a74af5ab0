"""The tables of a source's parts, which are parsed as seldom as memory allows."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..core.tables.arrow import Cells, LazyColumns
from ..core.tables.options import ReadOptions
from ..core.tables.stacking import with_absent_columns
from ..core.tables.table import Reading, Table
from .atomic import published
from .copies import Copied
from .partition_cache import name_for
from .partitions import Partition


class Part(Protocol):
    """A partition of files, a page of a SQL result, rows of a copy, or a table in memory."""

    @property
    def identity(self) -> Any: ...

    @property
    def size(self) -> int:
        """The bytes that are read for it."""
        ...

    def read(self, options: ReadOptions, known: Reading) -> Table: ...


@dataclass(frozen=True)
class InMemory:
    table: Table
    identity: str
    size: int = 0

    def read(self, options: ReadOptions, known: Reading) -> Table:
        return self.table


@dataclass(frozen=True)
class Partitions:
    """Reads each part as `reading` says, and remembers the last ones, up to `budget` bytes of source."""

    parts: Sequence[Part]
    options: ReadOptions
    reading: Reading
    budget: float = 0
    # A folder of this run's own, for the values of partitions that do not all fit in memory.
    spool: Path | None = None
    remembered: dict[int, Table] = field(default_factory=dict)

    def __getitem__(self, place: int) -> Table:
        if place not in self.remembered:
            part = self.parts[place]
            while self.remembered and sum(self._size(each) for each in (place, *self.remembered)) > self.budget:
                del self.remembered[next(iter(self.remembered))]
            self.remembered[place] = part.read(self.options, self.reading)
        table = self.remembered[place]
        return with_absent_columns(table, self.reading) if len(self.parts) > 1 and table.files is not None else table

    def _size(self, place: int) -> int:
        return self.parts[place].size

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"remembered": {}}

    def values(self, place: int) -> Table:
        """For those who want its values. If they do ask for its cells, it is parsed again."""
        if not (self.spool and isinstance(self.parts[place], Partition)):
            return self[place]
        if (path := self.spool / name_for(self.parts[place].identity, self.reading)).exists():
            with path.open("rb") as file:
                table: Table = pickle.load(file)
        else:
            table = replace(self[place], cells={}, plain={})
            self.remembered.clear()
            with published(path, durably=False) as draft, draft.open("wb") as file:
                pickle.dump(table, file, pickle.HIGHEST_PROTOCOL)
        return replace(table, cells=self._cells(place, np.arange(len(table)), table))

    def take(self, place: int, positions: np.ndarray, columns: Sequence[str] | None, alone: bool) -> Table:
        """If they are to stand `alone`, the rows do not keep their partition in memory."""
        if (
            isinstance(part := self.parts[place], Copied)
            and place not in self.remembered
            and len(positions) < len(part) / 2
        ):
            return part.take(positions, self.reading).take(np.arange(len(positions)), columns)
        table = self.values(place).take(positions, columns)
        if not alone:
            return table
        cells = self._cells(place, positions, table) if self.spool else dict(table.cells)
        return replace(table, values=table.values.copy(), cells=cells, plain={})

    def _cells(self, place: int, positions: np.ndarray, table: Table) -> LazyColumns:
        def cells(name: str) -> Cells:
            return self[place].cells_at(name, positions)

        return LazyColumns({name: partial(cells, name) for name in table.values.columns})
