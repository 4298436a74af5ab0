"""A store in a bucket. What a run keeps on its own machine lasts only as long as its lock."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .atomic import DRAFT, drafted, remove
from .buckets import Bucket
from .lease import Lease
from .store import FileInfo


@dataclass(frozen=True)
class BucketStore:
    bucket: Bucket
    prefix: str
    is_remote = True

    @classmethod
    def at(cls, address: str) -> BucketStore:
        return cls(*Bucket.holding(address))

    def __reduce__(self) -> tuple[Any, ...]:
        return BucketStore, (self.bucket, self.prefix)

    @cached_property
    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="sluicegate-", ignore_cleanup_errors=True)

    @property
    def local(self) -> Path:
        return Path(self._temporary.name, "files")

    @cached_property
    def _lease(self) -> Lease:
        return Lease(self.bucket, self._key(".lock"))

    def _key(self, name: str) -> str:
        return f"{self.prefix}/{name}".strip("/")

    def within(self, prefix: str) -> BucketStore:
        return BucketStore(self.bucket, self._key(prefix))

    def locate(self, name: str = "") -> str:
        return f"{self.bucket.address}/{self._key(name)}".rstrip("/")

    def read(self, name: str) -> bytes | None:
        return found.content if (found := self.bucket.get(self._key(name))) else None

    def write(self, name: str, content: bytes | Path) -> None:
        self._lease.check()
        self.bucket.put(self._key(name), content)

    def swap(self, name: str, expected: bytes | None, content: bytes) -> bool:
        """A run that takes over a lease changes the pointer, so no swap that began before that can succeed."""
        if ((found := self.bucket.get(self._key(name))) and found.content) != expected:
            return False
        self._lease.renew()
        return self.bucket.replace(self._key(name), found, content) is not None

    def info(self, name: str) -> FileInfo | None:
        return self.bucket.info(self._key(name))

    def names(self, prefix: str) -> list[str]:
        files, folders = self.bucket.listing(self._key(prefix), deep=False)
        return sorted({*files, *folders})

    def files(self, prefix: str, deep: bool = False) -> dict[str, FileInfo]:
        return self.bucket.listing(self._key(prefix), deep)[0]

    def delete(self, name: str) -> None:
        below = [self._key(f"{name}/{file}") for file in self.files(name, deep=True)]
        self._lease.check()
        self.bucket.delete([self._key(name), *below])

    def send(self, prefix: str) -> None:
        for path in (self.local / prefix).rglob("*"):
            if path.is_file() and not path.name.startswith(DRAFT):
                self.write(path.relative_to(self.local).as_posix(), path)

    def fetch(self, name: str) -> Path:
        for file in [f"{name}/{below}" for below in self.files(name, deep=True)] or [name]:
            if (content := self.read(file)) is not None:
                with drafted(path := self.local / file, path, durably=False):
                    path.write_bytes(content)
        return self.local / name

    @contextmanager
    def lock(self, on_wait: Callable[[], object]) -> Iterator[bool]:
        try:
            with self._lease.taken(on_wait) as was_abandoned:
                yield was_abandoned
        finally:
            if "_temporary" in vars(self):
                remove(Path(vars(self).pop("_temporary").name))

    def is_locked(self) -> bool:
        return self._lease.is_taken()
