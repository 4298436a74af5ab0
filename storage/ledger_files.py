"""A flow's immutable files. Each is named for its content, so a run writes only what changed, and damage shows."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ..core.errors import InputError
from .store import Store

# A table is kept in pages of this many rows, however many runs brought them.
PAGE_ROWS = 1 << 17


def to_bytes(table: pa.Table, compression: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def from_bytes(content: bytes) -> pa.Table:
    return pa.ipc.open_file(content).read_all()


def _name_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class LedgerFiles:
    store: Store
    prefix: str
    # What to tell a person if one is damaged.
    remedy: str
    # Those that are known to be whole.
    whole: set[str] = field(default_factory=set)

    def put(self, content: bytes) -> str:
        if (name := _name_of(content)) not in self.whole:
            self.store.write(f"{self.prefix}/{name}", content)
            self.whole.add(name)
        return name

    def get(self, name: str) -> bytes:
        content = self.store.read(f"{self.prefix}/{name}")
        if content is None or _name_of(content) != name:
            raise InputError(f"{self.prefix}/{name} is damaged or gone. {self.remedy}")
        self.whole.add(name)
        return content

    def put_table(self, entries: np.ndarray) -> list[str]:
        def page(part: np.ndarray) -> bytes:
            if not entries.dtype.hasobject:
                return part.tobytes()
            return to_bytes(pa.table({name: np.ascontiguousarray(part[name]) for name in entries.dtype.names or ()}))

        return [self.put(page(entries[start : start + PAGE_ROWS])) for start in range(0, len(entries), PAGE_ROWS)]

    def get_table(self, pages: list[str], dtype: np.dtype) -> np.ndarray:
        if not dtype.hasobject:
            return np.frombuffer(b"".join(map(self.get, pages)), dtype)
        tables = [from_bytes(self.get(page)) for page in pages]
        entries = np.zeros(sum(map(len, tables)), dtype)
        for name in dtype.names or () if tables else ():
            entries[name] = np.concatenate([table[name].to_numpy() for table in tables])
        return entries

    def keep_only(self, names: Collection[str]) -> None:
        for name in set(self.store.names(self.prefix)) - set(names):
            self.store.delete(f"{self.prefix}/{name}")
            self.whole.discard(name)
