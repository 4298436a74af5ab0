"""A source's rows by position, from its partitions. A table that is read whole is one partition."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..core.numeric.distributed import distributed_map
from ..core.tables.identity import hash_as
from ..core.tables.stacking import stack_tables, with_absent_columns
from ..core.tables.table import Table
from .copies import Copy, read_copies, write_copy
from .ledger_files import LedgerFiles
from .partition_cache import PartitionCache, hashes_at, name_for, put_hashes
from .partition_tables import InMemory, Partitions
from .partitions import Partition

# Rows from more partitions than this are copied out, so that the partitions need not stay in memory.
HELD_TOGETHER = 2


@dataclass(frozen=True)
class SourceRows:
    partitions: Partitions
    # What a row's id is made of.
    kinds: Mapping[str, str]
    cache: PartitionCache
    # The copies of the last source that passed, and where they are.
    copies: Sequence[Copy]
    files: LedgerFiles
    known: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"known": {}, "edges": self.edges, "cache": PartitionCache(self.cache.folder)}

    @cached_property
    def edges(self) -> np.ndarray:
        """Partition `i` holds the rows from `edges[i]`."""
        return np.cumsum([0, *map(len, self._hashes(self.kinds))])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def basis(self, place: int) -> tuple[object, ...]:
        """All that a partition's rows depend on."""
        kinds = {name: column.kind for name, column in self.partitions.reading.columns.items() if name in self.kinds}
        return self.partitions.parts[place].identity, self.partitions.reading.options.given(), kinds

    def hashes(self, kinds: Mapping[str, str]) -> np.ndarray:
        """The partitions' own become views of them, so that they are held once."""
        parts = self._hashes(kinds)
        if (whole := parts[0].base) is None or len(whole) != len(self) or parts[-1].base is not whole:
            parts[:] = np.split(whole := np.concatenate(parts), self.edges[1:-1])
        return whole

    def _hashes(self, kinds: Mapping[str, str]) -> list[np.ndarray]:
        partitions, found = self.partitions, self.known.setdefault(repr(dict(kinds)), [])
        lacking = range(len(found), len(partitions.parts))
        places = {
            at: self.cache.place(self.basis(at), dict(kinds))
            for at in lacking
            if isinstance(partitions.parts[at], Partition)
        }
        hashes = {at: cached for at, place in places.items() if (cached := hashes_at(place)) is not None}

        def hash_one(at: int) -> np.ndarray:
            return hash_as(partitions.values(at).values, kinds, partitions.reading)

        unread = [at for at in places if at not in hashes]
        for at, own in zip(unread, distributed_map("hash a partition", hash_one, unread)):
            put_hashes(places[at], own)
            hashes[at] = own
        found += [hashes[at] if at in hashes else hash_one(at) for at in lacking]
        return found

    def by_partition(self, positions: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each partition that has some of these sorted positions, with their positions in it."""
        cuts = np.searchsorted(positions, self.edges)
        for place in np.flatnonzero(np.diff(cuts)).tolist():
            yield place, positions[cuts[place] : cuts[place + 1]] - self.edges[place]

    def take(self, positions: np.ndarray, columns: Sequence[str] | None = None) -> Table:
        partitions, wanted = self.partitions, list(self.by_partition(positions)) or [(len(self.edges) - 2, positions)]
        are_many = sum(place not in partitions.remembered for place, _ in wanted) > HELD_TOGETHER
        return stack_tables([partitions.take(place, own, columns, are_many) for place, own in wanted])

    def with_retained(self, positions: np.ndarray) -> Self:
        if positions[-1] >= sum(copy.rows for copy in self.copies):
            return self
        if (table := read_copies(self.copies, positions, self.partitions.reading, self.files.get)) is None:
            return self
        part = InMemory(with_absent_columns(table, self.partitions.reading), name_for(self.copies, positions.tobytes()))
        partitions = replace(self.partitions, parts=[*self.partitions.parts, part])
        return replace(self, partitions=partitions, known={key: list(found) for key, found in self.known.items()})

    def copied(self, kept: np.ndarray) -> list[Copy]:
        """Write a copy of the rows in the mask `kept`, unless there is one."""
        earlier, copies = {copy.origin: copy for copy in self.copies}, []
        for place, own in self.by_partition(np.flatnonzero(kept)):
            origin = name_for(self.basis(place), own.tobytes() if len(own) < np.diff(self.edges)[place] else None)
            copies.append(earlier.get(origin) or write_copy(self.partitions[place].take(own), origin, self.files))
        return copies
