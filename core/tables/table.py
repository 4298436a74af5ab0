"""A source after reading: typed values, the cells as written, and every decision taken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from .arrow import Cells, LazyColumns
from .column_types import Kind
from .options import ReadOptions
from .sheet import PlainNumbers


class ColumnReading(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Kind
    # The decimal mark of numbers or the order of dates, where the cells showed one.
    style: str | None = None
    # Its Arrow type, which later batches keep for as long as it holds their values.
    type: str | None = None


class Reading(BaseModel):
    """How a source was read. Later batches take its names and types, and its styles where they are ambiguous."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    options: ReadOptions = ReadOptions()
    columns: dict[str, ColumnReading] = {}
    # The kinds that a rules file states, for those of its columns that a batch has.
    stated: dict[str, Kind] = Field(default={}, exclude=True)


@dataclass(frozen=True)
class Table:
    """`values` are for checks and models: text is tidied, and a cell that does not fit its kind stays as text.

    `cells` are for outputs: each column as it was written, or in the type that its source gave it.
    """

    values: pd.DataFrame
    cells: Mapping[str, Cells]
    rows: np.ndarray
    reading: Reading
    notes: tuple[str, ...] = ()
    malformed: dict[int, str] = field(default_factory=dict)
    files: np.ndarray | None = None
    # It is a quarantine file that was fed back in.
    supplement: bool = False
    # The columns that the source declared as text, in which "NULL" and " a" are meant as they stand.
    verbatim: frozenset[str] = frozenset()
    # The columns as the source spells and orders them.
    source_names: tuple[str, ...] = ()
    # The columns of written numbers whose `cells` are made only when they are asked for.
    plain: Mapping[str, PlainNumbers] = field(default_factory=dict)

    def cells_at(self, name: str, positions: np.ndarray) -> Cells:
        return self.plain[name].cells_at(positions) if name in self.plain else self.cells[name].take(positions)

    def take(self, positions: np.ndarray, columns: Sequence[str] | None = None) -> Table:
        """The rows at these sorted positions, in those of these columns that it has."""
        if len(positions) == len(self) and columns is None:
            return self
        names = [name for name in self.values.columns if columns is None or name in columns]
        is_run = len(positions) and positions[-1] - positions[0] == len(positions) - 1
        values = self.values[names].iloc[slice(positions[0], positions[-1] + 1) if is_run else positions]
        ragged = np.flatnonzero(np.isin(positions, list(self.malformed))) if self.malformed else ()
        return replace(
            self,
            values=values.reset_index(drop=True),
            cells=LazyColumns({name: partial(self.cells_at, name, positions) for name in names}),
            rows=self.rows[positions],
            reading=self.reading.model_copy(update={"columns": {name: self.reading.columns[name] for name in names}}),
            malformed={int(place): self.malformed[positions[place]] for place in ragged},
            files=None if self.files is None else self.files[positions],
            plain={},
        )

    def __len__(self) -> int:
        return len(self.rows)
