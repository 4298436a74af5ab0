"""A store in a folder."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import InputError
from .atomic import DRAFT, published, remove
from .store import FileInfo


def lock_on(path: Path) -> FileLock:
    """The operating system frees it when its holder dies, so it is never left stuck."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    except OSError as error:
        raise InputError(f"{path.parent} cannot be written: {error.strerror}. Choose another --workspace.") from None
    return FileLock(path)


def _info(status: os.stat_result) -> FileInfo:
    return FileInfo(status.st_size, status.st_mtime, f"{status.st_ino} {status.st_mtime_ns}")


@dataclass(frozen=True)
class FolderStore:
    local: Path
    is_remote = False

    def within(self, prefix: str) -> FolderStore:
        return FolderStore(self.local / prefix)

    def locate(self, name: str = "") -> str:
        return str(self.local / name)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.local / name).read_bytes()
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise InputError(f"{self.local / name} cannot be read: {error.strerror}.") from None

    def write(self, name: str, content: bytes) -> None:
        with published(self.local / name) as draft:
            draft.write_bytes(content)

    def swap(self, name: str, expected: bytes | None, content: bytes) -> bool:
        with lock_on(self.local / ".swap-lock"):
            if self.read(name) != expected:
                return False
            self.write(name, content)
        return True

    def info(self, name: str) -> FileInfo | None:
        try:
            return _info((self.local / name).stat())
        except OSError:
            return None

    def names(self, prefix: str) -> list[str]:
        folder = self.local / prefix
        return sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []

    def files(self, prefix: str, deep: bool = False) -> dict[str, FileInfo]:
        found = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.local / prefix) as entries:
            for entry in entries:
                if entry.is_file():
                    with suppress(FileNotFoundError):
                        found[entry.name] = _info(entry.stat())
                elif deep:
                    below = self.within(prefix).files(entry.name, deep)
                    found |= {f"{entry.name}/{name}": info for name, info in below.items()}
        return found

    def delete(self, name: str) -> None:
        if (path := self.local / name).is_dir():  # out of sight in one step, so that a kill leaves no half of it
            path = path.rename(path.with_name(f"{DRAFT}{secrets.token_hex(4)}"))
        remove(path)

    def send(self, prefix: str) -> None:
        pass

    def fetch(self, name: str) -> Path:
        return self.local / name

    @contextmanager
    def lock(self, on_wait: Callable[[], object]) -> Iterator[bool]:
        lock = lock_on(self.local / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield False
        finally:
            lock.release()

    def is_locked(self) -> bool:
        """True too if that cannot be known, as in a folder that is read-only."""
        try:
            with lock_on(self.local / ".lock").acquire(timeout=0):
                return False
        except Timeout, InputError, OSError:
            return True
