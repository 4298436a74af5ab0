"""A local source as partitions. Those of the last run stay as they were for as long as their files do."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import pyarrow as pa
from fsspec.utils import infer_compression
from pydantic import TypeAdapter

from ..core.config.addresses import is_local
from ..core.errors import InputError
from ..core.tables.options import ReadOptions
from ..core.tables.styles import Ambiguous
from ..core.tables.table import ColumnReading, Reading, Table
from .atomic import published
from .chunks import Chunk, chunks_of, stamp_of
from .listing import list_files
from .sources import type_source

LARGE, ASKED = 4, 5
# About how many times their size compressed files take up as text.
PACKING = 4
# So many partitions in a row are joined, if each is smaller than this and has fewer files than that.
JOINED, SMALL_BYTES = 16, 1 << 20


@dataclass(frozen=True)
class Partition:
    chunks: tuple[Chunk, ...]
    # The folder or glob that its files belong to, and how many files that has.
    folder: str | None = None
    n_files: int = 1

    @cached_property
    def identity(self) -> str:
        parts = ((each.file, each.offset, each.stop, each.digest, each.layout, each.options) for each in self.chunks)
        return hashlib.sha256(repr((list(parts), bool(self.folder))).encode()).hexdigest()

    @property
    def size(self) -> int:
        return sum(chunk.size for chunk in self.chunks)

    def read(self, options: ReadOptions, known: Reading | None) -> Table:
        options, sheets = options.over(known.options) if known else options, {}
        own = options.model_copy(update={"one_page": True}) if self.n_files > 1 else options  # they may be all pages
        for chunk in self.chunks:
            try:
                sheets[chunk.file] = chunk.sheet(own)
            except InputError as error:
                raise type(error)(f"{chunk.file}: {error}") from None
        is_all = len(self.chunks) == self.n_files and self.chunks[0].form == "whole"
        try:
            return type_source(sheets if self.folder else sheets[self.chunks[0].file], options, known, is_all)
        except InputError as error:
            raise type(error)(f"{self.folder or self.chunks[0].file}: {error}") from None


Layout = list[tuple[Chunk, ...]]
LAYOUT = TypeAdapter(Layout)


def read_layout(path: Path) -> Layout:
    try:
        return LAYOUT.validate_json(path.read_bytes())
    except OSError, ValueError:
        return []


def write_layout(path: Path, partitions: list[Partition]) -> None:
    with published(path) as draft:
        draft.write_bytes(LAYOUT.dump_json([partition.chunks for partition in partitions]))


def partitions_of(
    source: str, options: ReadOptions, megabytes: float, scratch: Path, earlier: Layout | None = None
) -> list[Partition]:
    """None at all for a source that is small enough to read whole, unless it is a folder with an `earlier` layout.

    Compressed text is unpacked into `scratch`.
    """
    try:
        files, size = list_files(source) if is_local(source) else {}, max(1024, int(megabytes * 2**20))
        stamps, folder = {file: stamp_of(file) for file in files}, source if list(files) != [source] else None
        sizes = {file: sum(stamp[:1]) * (PACKING if _is_packed(file) else 1) for file, stamp in stamps.items()}
        if (is_small := sum(sizes.values()) <= LARGE * size) and (earlier is None or not (files and folder)):
            return []
        known: dict[str, list[tuple[int, Chunk]]] = {}
        for place, chunk in ((place, chunk) for place, chunks in enumerate(earlier or ()) for chunk in chunks):
            if chunk.stamp == stamps.get(chunk.file) and not chunk.path.startswith(str(scratch)):
                known.setdefault(chunk.file, []).append((place, chunk))
        size, placed = LARGE * size if is_small else size, []
        for file in files:
            cut = (replace(each, stamp=stamps[file]) for each in chunks_of(file, sizes[file], options, size, scratch))
            placed += known.get(file) or [(-1, replace(each, folder_columns=files[file])) for each in cut]
    except (InputError, OSError, EOFError, pa.ArrowException) as error:
        raise InputError(f"{source}: {error}") from None
    groups: list[list[Chunk]] = []
    for place, run in groupby(placed, lambda each: each[0]):
        groups += [chunks] if (chunks := [chunk for _, chunk in run]) and place >= 0 else _grouped(chunks, size)
    return [Partition(tuple(group), folder, len(files)) for group in _compacted(groups)]


def _is_packed(file: str) -> bool:
    return bool(infer_compression(file)) or file.endswith((".parquet", ".pq"))


def _grouped(chunks: list[Chunk], size: int) -> list[list[Chunk]]:
    groups, filled = [], 0
    for chunk in chunks:
        if not groups or groups[-1][-1].file == chunk.file or filled >= size:
            groups.append([])
            filled = 0
        groups[-1].append(chunk)
        filled += chunk.size
    return groups


def _compacted(groups: list[list[Chunk]]) -> Iterator[list[Chunk]]:
    """Each night adds a partition, so years of small ones would cost more than their rows."""

    def is_small(group: list[Chunk]) -> bool:
        return len(group) < JOINED and group[0].form == "whole" and sum(chunk.size for chunk in group) < SMALL_BYTES

    for are_small, run in groupby(groups, is_small):
        run = list(run)
        while are_small and len(run) >= JOINED:
            yield [chunk for group in run[:JOINED] for chunk in group]
            run = run[JOINED:]
        yield from run


def read_first(partitions: list[Partition], options: ReadOptions, known: Reading | None) -> Table:
    """If the first does not show its date order or decimal mark, some later ones are asked."""
    try:
        return partitions[0].read(options, known)
    except Ambiguous:
        for later in partitions[: 0 : -max(1, len(partitions) // ASKED)]:
            with suppress(Ambiguous):
                shown, earlier = later.read(options, known).reading, known.columns if known else {}
                blank = ColumnReading(kind="empty")
                columns = {
                    name: each if each.style else earlier.get(name, blank) for name, each in shown.columns.items()
                }
                return partitions[0].read(options, shown.model_copy(update={"columns": columns}))
        raise
