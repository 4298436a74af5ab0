"""A source after reading: typed values, the cells as written, and every decision taken."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from .arrow import Cells
from .options import ReadOptions
from .values import Kind


class ColumnReading(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Kind
    # The decimal mark of numbers or the order of dates, where the cells showed one.
    style: str | None = None


class Reading(BaseModel):
    """How a source was read. Later batches take its names and kinds, and its styles where they are ambiguous."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    options: ReadOptions = ReadOptions()
    columns: dict[str, ColumnReading] = {}


@dataclass(frozen=True)
class Table:
    """A cell that does not fit its column's kind stays in `values` as text."""

    values: pd.DataFrame
    cells: dict[str, Cells]
    rows: np.ndarray
    reading: Reading
    notes: tuple[str, ...] = ()
    malformed: dict[int, str] = field(default_factory=dict)
    files: np.ndarray | None = None
    # It is a quarantine file that was fed back in.
    supplement: bool = False

    def __len__(self) -> int:
        return len(self.rows)
