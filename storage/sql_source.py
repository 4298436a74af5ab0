"""A SQL source as parts: a table in memory, or pages on disk."""

import hashlib
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import counted
from ..core.tables.identity import exact_hashes
from ..core.tables.options import ReadOptions
from ..core.tables.sheet import Sheet
from ..core.tables.table import Reading, Table
from .atomic import published
from .databases.reading import Selectable, joined, size_of
from .load_files import SourceTypes
from .partition_tables import InMemory, Part
from .replica import Cursor
from .sources import type_source


@dataclass(frozen=True)
class Page:
    """Some rows of a result that does not fit in memory, in a file of this run's own."""

    path: Path
    identity: str
    size: int

    def read(self, options: ReadOptions, known: Reading | None) -> Table:
        return type_source(
            pickle.loads(self.path.read_bytes()), options.over(known.options) if known else options, known, False
        )


@dataclass(frozen=True)
class Paging:
    """A result of over `budget` bytes goes to `folder`, in pages of `size` bytes."""

    budget: float
    size: float
    folder: Path


@dataclass(frozen=True)
class Fetched:
    parts: list[Part]
    # The first part that was read from the source, and its place.
    first: Table
    place: int
    types: SourceTypes
    said: str
    cursor: Cursor | None = None


def digest_of_sheet(sheet: Sheet) -> str:
    return hashlib.sha256(
        repr(list(sheet.columns)).encode() + exact_hashes(sheet.columns, len(sheet.rows)).tobytes()
    ).hexdigest()


def _pages(sheets: Iterable[Sheet], paging: Paging) -> Sheet | list[Page]:
    waiting, size, pages, rows = [], 0, [], 0

    def write(group: list[Sheet]) -> None:
        nonlocal rows
        sheet = joined(group, rows + 1)
        with published(path := paging.folder / f"page-{len(pages)}", durably=False) as draft, draft.open("wb") as file:
            pickle.dump(sheet, file, pickle.HIGHEST_PROTOCOL)
        pages.append(Page(path, f"{rows} {digest_of_sheet(sheet)}", size_of(sheet)))
        rows += len(sheet.rows)

    for sheet in sheets:
        waiting.append(sheet)
        size += size_of(sheet)
        while size > (paging.size if pages else paging.budget):
            count = int(np.searchsorted(np.cumsum([size_of(each) for each in waiting]), paging.size)) + 1
            write(waiting[:count])
            size = sum(map(size_of, waiting := waiting[count:]))
    if pages and any(len(sheet.rows) for sheet in waiting):
        write(waiting)
    return pages or joined(waiting)


def as_parts(
    relation: Selectable, sheets: Iterable[Sheet], options: ReadOptions, known: Reading, paging: Paging
) -> Fetched:
    if isinstance(found := _pages(sheets, paging), Sheet):
        first, types = type_source(found, options.over(known.options), known), relation.types_of(found)
        said = f"Read {counted(len(first), 'row')} and {counted(len(found.columns), 'column')}"
        return Fetched([InMemory(first, digest_of_sheet(found))], first, 0, types, said)
    types = relation.types_of(pickle.loads(found[0].path.read_bytes()))
    return Fetched([*found], found[0].read(options, known), 0, types, f"Read {counted(len(found), 'page')} of rows")
