"""A source's rows by position, from its parts. A table that is read whole is one part."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched, groupby
from typing import Any, Self

import numpy as np

from ..core.ledger.book import Book
from ..core.ledger.rows import slice_rows
from ..core.numeric.distributed import distributed_map
from ..core.tables.identity import exact_hashes, hash_table, key_kinds
from ..core.tables.stacking import stack_tables
from ..core.tables.table import Table
from .copies import Copied, Copy, parts_of, read_copy, write_copy
from .partition_cache import PartitionCache, hashes_at, name_for, put_hashes
from .partition_tables import InMemory, Partitions
from .replica import POSITIONS, Cursor, Replica

# Rows from more partitions than this are copied out, so that the partitions need not stay in memory.
HELD_TOGETHER = 2
# So many small copies in a row are joined, or years of nights would cost more than their rows.
JOINED = 8
EXACT = "exact"


@dataclass(frozen=True)
class SourceRows:
    partitions: Partitions
    # What a row's id is made of.
    kinds: Mapping[str, str]
    cache: PartitionCache
    replica: Replica | None = None
    known: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"known": {}, "edges": self.edges, "cache": PartitionCache(self.cache.folder)}

    @cached_property
    def edges(self) -> np.ndarray:
        """Part `i` holds the rows from `edges[i]`."""
        return np.cumsum([0, *map(len, self._hashes(self.kinds))])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def basis(self, place: int) -> tuple[object, ...]:
        """All that a part's rows depend on."""
        kinds = {name: column.kind for name, column in self.partitions.reading.columns.items() if name in self.kinds}
        return self.partitions.parts[place].identity, self.partitions.reading.options.given(), kinds

    def hashes(self, kinds: Mapping[str, str]) -> np.ndarray:
        """The parts' own become views of them, so that they are held once."""
        parts = self._hashes(kinds)
        if (whole := parts[0].base) is None or len(whole) != len(self) or parts[-1].base is not whole:
            parts[:] = np.split(whole := np.concatenate(parts), self.edges[1:-1])
        return whole

    def _hashes(self, kinds: Mapping[str, str]) -> list[np.ndarray]:
        partitions, book = self.partitions, self.replica.ledger.book if self.replica else Book()
        kept = next(
            (name for name, own in (("id", book.columns), ("key", key_kinds(book.key, book.columns))) if own == kinds),
            "",
        )
        return self._each(dict(kinds), lambda at: hash_table(partitions.values(at), kinds, partitions.reading), kept)

    def exact_hashes(self) -> np.ndarray:
        """Of every cell. A row that comes from a copy has not changed, and has that which it was loaded with."""
        partitions = self.partitions

        def hashed(at: int) -> np.ndarray:
            table = partitions[at]
            columns = {
                name: table.plain[name].values if name in table.plain else table.cells[name]
                for name in table.reading.columns
            }
            return exact_hashes(columns, len(table))

        return np.concatenate(self._each(EXACT, hashed, "loaded"))

    def _each(self, what: object, hash_one: Callable[[int], np.ndarray], kept: str) -> list[np.ndarray]:
        """For each part. Those of a copy are `kept` in that column of the ledger, and those of files in the cache."""
        parts, found = self.partitions.parts, self.known.setdefault(repr(what), [])
        lacking, hashes, places = range(len(found), len(parts)), {}, {}
        for at in lacking:
            if isinstance(part := parts[at], Copied) and kept and self.replica:
                hashes[at] = self.replica.ledger.rows[kept][part.earlier]
            elif not isinstance(part, InMemory):
                places[at] = self.cache.place(self.basis(at), what)
        hashes |= {at: cached for at, place in places.items() if (cached := hashes_at(place)) is not None}
        unread = [at for at in places if at not in hashes]
        for at, own in zip(unread, distributed_map("hash a partition", hash_one, unread)):
            put_hashes(places[at], own)
            hashes[at] = own
        found += [hashes[at] if at in hashes else hash_one(at) for at in lacking]
        return found

    def by_partition(self, positions: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each part that has some of these sorted positions, with their positions in it."""
        cuts = np.searchsorted(positions, self.edges.astype(positions.dtype))
        for place in np.flatnonzero(np.diff(cuts)).tolist():
            yield place, positions[cuts[place] : cuts[place + 1]] - self.edges[place]

    def take(self, positions: np.ndarray, columns: Sequence[str] | None = None) -> Table:
        partitions, wanted = self.partitions, list(self.by_partition(positions)) or [(self._nearest, positions)]
        are_many, tables = sum(place not in partitions.remembered for place, _ in wanted) > HELD_TOGETHER, []
        for has_them, run in groupby(
            ((place, own, self._in_excerpt(place, own)) for place, own in wanted), lambda each: each[2] is not None
        ):
            if has_them:
                tables.append(self._excerpt.take(np.concatenate([each[2] for each in run]), columns))  # pyright: ignore
            else:
                tables += [partitions.take(place, own, columns, are_many) for place, own, _ in run]
        return stack_tables(tables)

    @property
    def _nearest(self) -> int:
        """The last part that was read from the source itself."""
        parts = self.partitions.parts
        return next((at for at in reversed(range(len(parts))) if not isinstance(parts[at], Copied)), len(parts) - 1)

    @cached_property
    def _excerpt_rows(self) -> np.ndarray:
        return self.replica.excerpt_rows() if self.replica else np.empty(0, int)

    @cached_property
    def _excerpt(self) -> Table:
        assert self.replica and self.replica.cursor and self.replica.cursor.excerpt
        copy = self.replica.cursor.excerpt
        return read_copy(copy, np.arange(copy.rows), self.partitions.reading, self.replica.files)

    def _in_excerpt(self, place: int, rows: np.ndarray) -> np.ndarray | None:
        """Their positions there, if it has them all. Last good versions stand out of order, so are not looked for."""
        part = self.partitions.parts[place]
        if not (isinstance(part, Copied) and place < self._nearest and len(excerpt := self._excerpt_rows)):
            return None
        found = np.searchsorted(excerpt, part.earlier[rows]).clip(max=len(excerpt) - 1)
        return found if (excerpt[found] == part.earlier[rows]).all() else None

    def earlier_positions(self) -> np.ndarray | None:
        copied = [part.earlier for part in self.partitions.parts[: self._nearest] if isinstance(part, Copied)]
        return np.concatenate(copied) if copied else None

    def earlier(self, positions: np.ndarray) -> list[Copied] | None:
        """The rows that had these positions in the last run that passed, if it has copies of them."""
        if not (self.replica and self.replica.is_complete):
            return None
        parts = list(parts_of(self.replica.copies, positions, self.replica.files))
        return parts if all(part.copy.fits(self.partitions.reading) for part in parts) else None

    def with_retained(self, positions: np.ndarray) -> Self:
        if not (parts := self.earlier(positions)):
            return self
        partitions = replace(self.partitions, parts=[*self.partitions.parts, *parts])
        return replace(self, partitions=partitions, known={key: list(found) for key, found in self.known.items()})

    def copied(self, kept: np.ndarray) -> list[Copy]:
        """Write a copy of the rows in the mask `kept`, unless there is one."""
        assert self.replica
        earlier, files, copies = {copy.origin: copy for copy in self.replica.copies}, self.replica.files, []
        for place, own in self.by_partition(np.flatnonzero(kept)):
            if isinstance(part := self.partitions.parts[place], Copied):
                origin, copy = "", part.narrowed(own)
            else:
                origin = name_for(self.basis(place), own.tobytes() if len(own) < np.diff(self.edges)[place] else None)
                copy = earlier.get(origin)
            copies.append(
                copy
                or write_copy(
                    self.partitions.take(place, own, None, False) if not origin else self.partitions[place].take(own),
                    origin,
                    files,
                )
            )
        return copies

    def compacted(self, copies: list[Copy], kept: np.ndarray) -> list[Copy]:
        """For a source whose rows are never read again, so that no copy need match a part of it."""
        assert self.replica
        positions, start, result = np.flatnonzero(kept), 0, []
        for are_small, run in groupby(copies, lambda copy: copy.rows < slice_rows(len(self.kinds)) / JOINED):
            for group in batched(run, JOINED, strict=False):
                rows = positions[start : (start := start + sum(copy.rows for copy in group))]
                result += (
                    [write_copy(self.take(rows), "", self.replica.files)]
                    if are_small and len(group) == JOINED
                    else group
                )
        return result

    def with_excerpt(self, cursor: Cursor, noted: np.ndarray) -> Cursor:
        """The rows that each run lists again lie all over the copies, so up to a slice of them get one of their own."""
        assert self.replica
        if not len(noted := noted[noted < cursor.rows][: slice_rows(len(self.kinds))]):
            return cursor
        files = self.replica.files
        excerpt = {
            "excerpt": write_copy(self.take(noted), "", files),
            "excerpt_rows": files.put_table(noted.astype(POSITIONS)),
        }
        return cursor.model_copy(update=excerpt)
