"""The rows of one load, on disk. They outlast a run that is killed between its own commit and the database's."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from .atomic import published
from .ledger_files import from_bytes, to_bytes

BLOCK_ROWS = 100_000


class SourceTypes(BaseModel):
    """Of a source that is a database: its family, where it is, and the tables that were read."""

    family: str
    place: str
    tables: list[str]
    # By column: its SQL type, and the Arrow type that it was read as.
    columns: dict[str, tuple[str, str]]


class LoadTerms(BaseModel):
    key: list[str] = []
    accumulates: bool = False
    # Whether its rows are all that are published, or only those that changed; and how many are published.
    is_whole: bool = True
    count: int | None = None
    source: SourceTypes | None = None
    # The columns that the last load had and this one lacks, which a mirror empties.
    lapsed: list[str] = []


@dataclass(frozen=True)
class Load:
    path: Path

    @classmethod
    def write(cls, path: Path, parts: Iterable[pa.Table], terms: LoadTerms, removed: pa.Table | None = None) -> Load:
        """`removed` has the keys of the rows to delete."""
        first, options = next(parts := iter(parts)), pa.ipc.IpcWriteOptions(compression="lz4")
        about = {"terms": terms.model_dump_json(), "removed": base64.b64encode(to_bytes(removed)) if removed else b""}
        with (
            published(path) as draft,
            pa.ipc.new_file(str(draft), first.schema.with_metadata(about), options=options) as writer,
        ):
            for part in chain([first], parts):
                writer.write_table(part.cast(first.schema), BLOCK_ROWS)
        return cls(path)

    @cached_property
    def schema(self) -> pa.Schema:
        with pa.ipc.open_file(self.path) as file:
            return file.schema

    @cached_property
    def terms(self) -> LoadTerms:
        return LoadTerms.model_validate_json(self.schema.metadata[b"terms"])

    @property
    def removed(self) -> pa.Table | None:
        return from_bytes(base64.b64decode(content)) if (content := self.schema.metadata[b"removed"]) else None

    def nullable(self, key: Sequence[str]) -> set[str]:
        """Those of these columns that have nulls."""
        parts = chain(self.parts(key), filter(None, [self.removed]))
        return {name for rows in parts for name in key if rows[name].null_count}

    def parts(self, columns: Sequence[str] = ()) -> Iterator[pa.Table]:
        options = pa.ipc.IpcReadOptions(included_fields=[self.schema.names.index(name) for name in columns])
        with pa.ipc.open_file(self.path, options=options) as file:
            yield from (pa.Table.from_batches([file.get_batch(at)]) for at in range(file.num_record_batches))
