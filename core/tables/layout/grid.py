"""Records as columns of text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np

from ..arrow import Cells, as_cells, flags, pc
from ..sheet import check_width


@dataclass(frozen=True)
class Grid:
    """The records below a header, empty ones and footnotes included. An empty cell is null."""

    columns: Sequence[Cells]
    # The number of fields of each record that is not as wide as the grid, by position.
    widths: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def records(self, start: int, stop: int) -> list[list[str]]:
        columns = [column[start:stop].to_pylist() for column in self.columns]
        return [[(cell or "").strip() for cell in record] for record in zip(*columns)]


def grid_of(records: Sequence[Sequence[str | None]], width: int) -> Grid:
    check_width(width)
    columns = list(zip_longest(*records))
    columns += [(None,) * len(records)] * (width - len(columns))
    return Grid([as_cells([cell or None for cell in column]) for column in columns])


def is_filled(cells: Cells) -> np.ndarray:
    return flags(pc.invert(pc.utf8_is_space(cells)))
