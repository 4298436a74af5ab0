"""Open any source as parts, reading no more of it than has changed."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.config.addresses import is_database, is_local, redacted
from ..core.errors import InputError, counted
from ..core.tables.identity import kinds_of
from ..core.tables.options import ReadOptions
from ..core.tables.stacking import with_absent_columns
from ..core.tables.table import Table
from ..core.validation.contract import Contract
from ..core.validation.suite import written_rules
from .databases import connected
from .databases.reading import Selectable
from .fetching import with_retries
from .following import Follower, Following
from .listing import wait_until_still
from .load_files import SourceTypes
from .partition_cache import PartitionCache
from .partition_tables import InMemory, Partitions
from .partitions import LARGE, partitions_of, read_first, read_layout, write_layout
from .replica import Cursor
from .secrets import BlockLoader, revealed
from .sources import read_source
from .sql_source import Paging, as_parts

LEAST_MB_IN_MEMORY = 8


@dataclass(frozen=True)
class SourceRequest:
    source: str
    options: ReadOptions
    contract: Contract
    # With none, the source is read whole.
    partition_mb: float | None
    scratch: Path
    cache: PartitionCache
    load_block: BlockLoader | None = None
    following: Following | None = None

    @property
    def budget(self) -> float:
        """The bytes of source that may be in memory."""
        return max(LARGE * self.partition_mb, LEAST_MB_IN_MEMORY) * 2**20 if self.partition_mb else math.inf


@dataclass(frozen=True)
class Opened:
    partitions: Partitions
    # The part that showed how the source is to be read, and a sentence on what was.
    first: Table
    said: str
    types: SourceTypes | None = None
    cursor: Cursor | None = None

    @classmethod
    def whole(cls, table: Table, digest: str, options: ReadOptions, said: str) -> Opened:
        return cls(Partitions([InMemory(table, digest)], options, table.reading), table, said)

    @property
    def digest(self) -> str:
        return " ".join(part.identity for part in self.partitions.parts)

    @property
    def kinds(self) -> dict[str, str]:
        reading = self.partitions.reading
        found = kinds_of(with_absent_columns(self.first, reading).values, reading)
        return {name: reading.columns[name].kind if kind == "empty" else kind for name, kind in found.items()}


def open_source(request: SourceRequest) -> Opened:
    source, digest = request.source, hashlib.sha256()
    try:
        with revealed(source, request.load_block) as address:
            if is_database(address):
                return with_retries(lambda: _from_database(address, request))
            if request.following:
                raise InputError("A cursor needs a database. Of a folder, only the files that changed are read anyway.")
    except InputError as error:
        raise type(error)(f"{redacted(source)}: {error}") from None
    wait_until_still(source)
    if request.partition_mb and is_local(source) and (opened := _in_partitions(request, request.partition_mb)):
        return opened
    table = read_source(source, request.options, request.contract.reading, request.load_block, digest.update)
    said = f"Read {counted(len(table), 'row')} and {counted(table.values.shape[1], 'column')} from {redacted(source)}."
    return Opened.whole(table, digest.hexdigest(), request.options, said)


def _from_database(address: str, request: SourceRequest) -> Opened:
    size = request.partition_mb * 2**20 if request.partition_mb else math.inf
    paging = Paging(LARGE * size, size, request.scratch)
    with connected(address) as database:
        relation = Selectable.of(database, request.options)
        how = request.options, request.contract.reading, paging
        found = (
            Follower(relation, *how, request.following).fetch()
            if request.following
            else as_parts(relation, relation.sheets(), *how)
        )
    partitions = Partitions(found.parts, request.options, found.first.reading, request.budget / LARGE)
    partitions.remembered[found.place] = found.first
    partitions = _with_every_kind(partitions, list(range(found.place + 1, len(found.parts))), False)
    return Opened(partitions, found.first, f"{found.said} from {redacted(request.source)}.", found.types, found.cursor)


def _in_partitions(request: SourceRequest, megabytes: float) -> Opened | None:
    """Only the partitions that have changed are read."""
    source, contract, known = request.source, request.contract, request.contract.reading
    options = request.options.over(known.options)
    earlier = read_layout(place := request.cache.place("layout", source, options.given(), megabytes))
    if not (parts := partitions_of(source, options, megabytes, request.scratch, earlier)):
        return None
    unchanged = {chunks[0].digest: chunks for chunks in earlier if contract.history.batches}
    fresh = [at for at, part in enumerate(parts) if unchanged.get(part.chunks[0].digest) != part.chunks]
    said = f"{source} has {counted(len(parts), 'partition')}, of which {len(fresh):,} must be read."
    fresh = fresh or [len(parts) - 1]
    first = read_first([parts[at] for at in fresh], request.options, known)
    reading = (with_absent_columns(first, known) if len(parts) > 1 and parts[0].folder else first).reading
    partitions = Partitions(parts, request.options, reading, request.budget)
    if sum(parts[at].size for at in fresh) > partitions.budget:
        partitions = replace(partitions, budget=0, spool=None if written_rules(contract.terms) else request.scratch)
    partitions.remembered[fresh[0]] = first
    if [part.chunks for part in parts] != earlier:
        write_layout(place, parts)
    return Opened(
        _with_every_kind(partitions, fresh[1:], bool(parts[0].folder) and not contract.history.batches), first, said
    )


def _with_every_kind(partitions: Partitions, places: list[int], may_gain_columns: bool) -> Partitions:
    """A column that is empty or absent so far takes its kind, in all, from the first partition that has values."""
    for place in places:
        known = partitions.reading.columns
        if not may_gain_columns and all(each.kind != "empty" for each in known.values()):
            break
        shown = partitions.values(place).reading.columns
        if filled := {n: each for n, each in shown.items() if n not in known or known[n].kind == "empty" != each.kind}:
            reading = partitions.reading.model_copy(update={"columns": known | filled})
            partitions = replace(partitions, reading=reading, remembered={})
    return partitions
