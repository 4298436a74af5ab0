"""Where state is kept: a folder, or a bucket. It asks no more of a store than object storage can do."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..core.config.addresses import is_bucket, redacted
from ..core.errors import InputError


class Unreachable(InputError):
    """The store did not answer, which says nothing of the files in it."""


@dataclass(frozen=True)
class FileInfo:
    size: int
    modified: float
    # It changes with each write.
    tag: str


class Store(Protocol):
    """Names have slashes between their parts. A write is whole or not at all."""

    @property
    def is_remote(self) -> bool: ...

    @property
    def local(self) -> Path:
        """A folder of this machine to work in. What must last is then passed to `send`."""
        ...

    def within(self, prefix: str) -> Store: ...

    def locate(self, name: str = "") -> str:
        """The path or URL by which people know it."""
        ...

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def swap(self, name: str, expected: bytes | None, content: bytes) -> bool:
        """Write it only if it still holds what is `expected`."""
        ...

    def info(self, name: str) -> FileInfo | None: ...

    def names(self, prefix: str) -> list[str]:
        """The parts that follow the prefix."""
        ...

    def files(self, prefix: str, deep: bool = False) -> dict[str, FileInfo]:
        """By name below the prefix."""
        ...

    def delete(self, name: str) -> None:
        """With all that is below it."""
        ...

    def send(self, prefix: str) -> None:
        """Keep the files that were written in this folder of `local`."""
        ...

    def fetch(self, name: str) -> Path:
        """A file or folder, as it is in `local` from then on."""
        ...

    def lock(self, on_wait: Callable[[], object]) -> AbstractContextManager[bool]:
        """Wait to be the one writer. It yields True if the last holder did not let go, and so may still be alive."""
        ...

    def is_locked(self) -> bool: ...


def store_at(address: str) -> Store:
    if is_bucket(address):
        from .bucket_store import BucketStore

        return BucketStore.at(address)
    if "://" in (path := address.removeprefix("file://")):
        raise InputError(f"{redacted(address)}: a workspace is a folder, or an address in s3://, gs:// or az://.")
    from .folder_store import FolderStore

    return FolderStore(Path(path).expanduser().resolve())
