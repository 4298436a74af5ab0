"""A SQL source by a cursor: the last run's copies, less the rows that changed or went, and then those that changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa

from ..core.errors import InputError, counted, quoted
from ..core.tables.arrow import is_text, pc
from ..core.tables.column_types import kind_of_type, to_series
from ..core.tables.identity import hash_table, key_kinds
from ..core.tables.keys import is_among
from ..core.tables.names import find_column
from ..core.tables.options import ReadOptions
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Sheet
from ..core.tables.table import Reading
from ..core.tables.values import to_times
from ..core.validation.suite import digest_of
from .copies import parts_of
from .databases.reading import Selectable, joined
from .replica import Cursor, Replica
from .sql_source import Fetched, Paging, as_parts

# A number this many times its fellows is in another unit, or a mistake.
OUTLYING = 10


@dataclass(frozen=True)
class Following:
    """A cursor, and what it needs. With `scans`, the source's keys are read too, to find those that were deleted."""

    column: str
    overlap: float
    key: list[str]
    replica: Replica
    scans: bool
    is_forced: bool = False


class Follower:
    def __init__(
        self, relation: Selectable, options: ReadOptions, known: Reading, paging: Paging, following: Following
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

        found = as_parts(
            self.relation,
            watched(self.relation.sheets(where=where, order=self.order)),
            self.options,
            self.known,
            self.paging,
        )
        return replace(found, cursor=self.cursor)

    def fetch(self) -> Fetched:
        return self._changes() or self._everything()

    def _everything(self) -> Fetched:
        self.cursor = Cursor(signature=self.cursor.signature)
        return self._read()

    def _changes(self) -> Fetched | None:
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
        return hash_table(table, key_kinds(book.key, book.columns), self.known)

    def _start(self, last: Cursor) -> str:
        if not last.is_time:
            return f"{Decimal(last.mark or 0) - Decimal(str(self.following.overlap)):f}".removesuffix(".0")
        # By whole seconds, and for dates by whole days, which a database would round a time to.
        start = max(datetime.fromisoformat(last.mark or ""), datetime(1000, 1, 1)) - timedelta(
            seconds=self.following.overlap
        )
        return f"{start.date()}" if len(last.mark or "") == len("2026-01-31") else start.isoformat(" ", "seconds")

    def _advance(self, sheet: Sheet) -> None:
        """A time in the future or an outlying number moves no mark, or one wrong row would hide every later change."""
        cells = sheet.columns[find_column(self.column, sheet.columns, "--cursor")].drop_null()
        if not len(cells):
            return
        mark, kind = self.cursor.mark, kind_of_type(cells.type)
        if kind == "number":
            values = np.abs(cells.cast(pa.float64(), safe=False).to_numpy())
            usual = max(1, np.quantile(np.append(values, [abs(float(mark))] if mark else []), 0.5, method="lower"))
            if (highest := pc.max(cells.filter(values <= OUTLYING * usual)).as_py()) is not None:
                self.cursor.mark = str(max(Decimal(str(highest)), Decimal(mark or str(highest))))
            return
        may_be_times = kind == "date" or (is_text(cells.type) and self.relation.database.family == "sqlite")
        if not may_be_times or np.isnat(times := to_times(to_series(cells), "ymd")[0]).all():
            raise InputError(f"The cursor {quoted(self.column)} must hold times or numbers.")
        if len(times := times[times <= np.datetime64(datetime.now(UTC).replace(tzinfo=None))]):
            highest = times.max().item()
            spelt = str(highest.date()) if pa.types.is_date(cells.type) else highest.isoformat(" ")
            self.cursor.mark, self.cursor.is_time = max(spelt, mark or spelt), True


def _still_there(earlier: np.ndarray, stays: np.ndarray, changed: np.ndarray, present: np.ndarray) -> np.ndarray | None:
    """The mask `stays`, less the keys that were deleted. None if the source has a key that was never read."""
    expected = np.append(earlier[stays], changed)
    if len(expected) == len(present) and expected.sum() == present.sum():
        return stays
    stays = stays & is_among(earlier, present)
    return stays if is_among(present, np.append(earlier[stays], changed)).all() else None
