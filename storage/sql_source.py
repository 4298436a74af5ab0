"""A SQL source as parts: a table in memory, pages on disk, or with a cursor the last run's copies and what changed."""

import hashlib
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..core.errors import InputError, counted, quoted
from ..core.tables.arrow import is_text, pc
from ..core.tables.identity import exact_hashes, hash_as, key_kinds
from ..core.tables.keys import is_among
from ..core.tables.names import find_column
from ..core.tables.options import ReadOptions
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Sheet
from ..core.tables.table import Reading, Table
from ..core.tables.values import to_times
from ..core.validation.suite import digest_of
from .atomic import published
from .copies import parts_of
from .databases.reading import Relation, joined, size_of
from .load_files import SourceTypes
from .partition_tables import InMemory, Part
from .replica import Cursor, Replica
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
class Following:
    """A cursor, and what it needs. With `scans`, the source's keys are read too, to find those that were deleted."""

    column: str
    overlap: float
    key: list[str]
    replica: Replica
    scans: bool
    is_forced: bool = False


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


def _as_parts(
    relation: Relation, sheets: Iterable[Sheet], options: ReadOptions, known: Reading, paging: Paging
) -> Fetched:
    if isinstance(found := _pages(sheets, paging), Sheet):
        first, types = type_source(found, options.over(known.options), known), relation.types_of(found)
        said = f"Read {counted(len(first), 'row')} and {counted(len(found.columns), 'column')}"
        return Fetched([InMemory(first, digest_of_sheet(found))], first, 0, types, said)
    types = relation.types_of(pickle.loads(found[0].path.read_bytes()))
    return Fetched([*found], found[0].read(options, known), 0, types, f"Read {counted(len(found), 'page')} of rows")


def fetch_source(
    relation: Relation, options: ReadOptions, known: Reading, paging: Paging, following: Following | None
) -> Fetched:
    if following is None:
        return _as_parts(relation, relation.sheets(), options, known, paging)
    follower = _Follower(relation, options, known, paging, following)
    return follower.changes() or follower.everything()


class _Follower:
    def __init__(
        self, relation: Relation, options: ReadOptions, known: Reading, paging: Paging, following: Following
    ) -> None:
        self.relation, self.options, self.known, self.paging, self.following = (
            relation,
            options,
            known,
            paging,
            following,
        )
        self.column, self.key = (
            relation.column(following.column, "--cursor"),
            [relation.column(name, "--key") for name in following.key],
        )
        shape = relation.described or [list(sheet.columns) for sheet in relation.sheets(where="0 = 1")]
        self.cursor = Cursor(
            signature=digest_of(relation.query, shape, self.column, self.key, options.over(known.options).given())
        )
        # With one row for each key there are no versions to put in order.
        self.order = (
            None
            if relation.key and set(relation.key) <= set(self.key)
            else [self.column, *self.key, *(name for name in relation.key if name not in self.key)]
        )

    def _read(self, where: str = "", keys: list[np.ndarray] | None = None) -> Fetched:
        def watched(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
            for sheet in sheets:
                self._advance(sheet)
                if keys is not None:
                    keys.append(self._keys_in(sheet))
                yield sheet

        found = _as_parts(
            self.relation,
            watched(self.relation.sheets(where=where, order=self.order)),
            self.options,
            self.known,
            self.paging,
        )
        return replace(found, cursor=self.cursor)

    def everything(self) -> Fetched:
        self.cursor = Cursor(signature=self.cursor.signature)
        return self._read()

    def changes(self) -> Fetched | None:
        """None if the copies cannot stand in for the rest, or the source has rows that the cursor never showed."""
        replica, database = self.following.replica, self.relation.database
        last, book, kinds = (
            replica.cursor,
            replica.ledger.book,
            {name: each.kind for name, each in self.known.columns.items()},
        )
        if self.following.is_forced or not (last and last.mark and last.signature == self.cursor.signature):
            return None
        if (
            not replica.is_complete
            or book.columns != kinds
            or list(book.key) != [find_column(n, kinds, "--key") for n in self.following.key]
        ):
            return None
        self.cursor, keys = Cursor(signature=last.signature, mark=last.mark, is_time=last.is_time), []
        unknown = [f"{database.quote(name)} IS NULL" for name in (self.column, *self.key)]
        found = self._read(
            " OR ".join([database.at_least(self.column, self._start(last), last.is_time), *unknown]), keys
        )
        earlier, changed = replica.ledger.rows["key"][: last.rows], np.concatenate(keys)
        stays = ~is_among(earlier, changed) & (earlier != 0)
        if self.following.scans:
            present = self._keys_in(joined(self.relation.sheets(self.key, order=())))
            if (stays := _still_there(earlier, stays, changed, present)) is None:
                return None
        parts = [*parts_of(replica.copies, np.flatnonzero(stays), replica.files)]
        said = f"Read {counted(len(changed), 'row')} that may have changed, by {quoted(self.column)},"
        return replace(found, parts=[*parts, *found.parts], place=len(parts), said=said)

    def _keys_in(self, sheet: Sheet) -> np.ndarray:
        book = self.following.replica.ledger.book
        own = sheet.named({name: find_column(name, sheet.columns, "--key") for name in book.key})
        table = type_sheet(own, ReadOptions(missing=self.known.options.missing), self.known)
        return hash_as(table.values, key_kinds(book.key, book.columns), self.known)

    def _start(self, last: Cursor) -> str:
        if not last.is_time:
            return f"{Decimal(last.mark or 0) - Decimal(str(self.following.overlap)):f}".removesuffix(".0")
        # By whole seconds, and for dates by whole days, which a database would round a time to.
        start = max(datetime.fromisoformat(last.mark or ""), datetime(1000, 1, 1)) - timedelta(
            seconds=self.following.overlap
        )
        return f"{start.date()}" if len(last.mark or "") == len("2026-01-31") else start.isoformat(" ", "seconds")

    def _advance(self, sheet: Sheet) -> None:
        """A time in the future moves no mark, or one wrong row would hide every change until then."""
        cells = sheet.columns[find_column(self.column, sheet.columns, "--cursor")].drop_null()
        if not len(cells):
            return
        types, kind, mark = pa.types, cells.type, self.cursor.mark
        if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
            if (highest := Decimal(str(pc.max(cells).as_py()))).is_finite():
                self.cursor.mark = str(max(highest, Decimal(mark or highest)))
            return
        is_stored_as_text = is_text(kind) and self.relation.database.family == "sqlite"
        times = (
            to_times((cells if is_stored_as_text else cells.cast(pa.timestamp("us"), safe=False)).to_pandas(), "ymd")[0]
            if is_stored_as_text or types.is_date(kind) or types.is_timestamp(kind)
            else None
        )
        if times is None or np.isnat(times).all():
            raise InputError(f"The cursor {quoted(self.column)} must hold times or numbers.")
        if len(times := times[times <= np.datetime64(datetime.now(UTC).replace(tzinfo=None))]):
            highest = times.max().item()
            spelt = str(highest.date()) if types.is_date(kind) else highest.isoformat(" ")
            self.cursor.mark, self.cursor.is_time = max(spelt, mark or spelt), True


def _still_there(earlier: np.ndarray, stays: np.ndarray, changed: np.ndarray, present: np.ndarray) -> np.ndarray | None:
    """The mask `stays`, less the keys that were deleted. None if the source has a key that was never read."""
    expected = np.append(earlier[stays], changed)
    if len(expected) == len(present) and expected.sum() == present.sum():
        return stays
    stays = stays & is_among(earlier, present)
    return stays if is_among(present, np.append(earlier[stays], changed)).all() else None
