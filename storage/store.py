"""Where a pipeline's state is kept. It asks no more of a store than object storage can do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..core.errors import InputError
from .atomic import published, remove
from .folders import lock_on


class Store(Protocol):
    """Names have slashes between their parts. A write is whole or not at all."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None: ...

    def swap(self, name: str, expected: bytes | None, content: bytes) -> bool:
        """Write it only if it still holds what is `expected`."""
        ...

    def names(self, prefix: str) -> list[str]:
        """The parts that follow the prefix."""
        ...

    def delete(self, name: str) -> None:
        """With all that is below it."""
        ...


@dataclass(frozen=True)
class FolderStore:
    root: Path

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise InputError(f"{self.root / name} cannot be read: {error.strerror}.") from None

    def write(self, name: str, content: bytes) -> None:
        with published(self.root / name) as draft:
            draft.write_bytes(content)

    def swap(self, name: str, expected: bytes | None, content: bytes) -> bool:
        with lock_on(self.root / ".swap-lock"):
            if self.read(name) != expected:
                return False
            self.write(name, content)
        return True

    def names(self, prefix: str) -> list[str]:
        folder = self.root / prefix
        return sorted(entry.name for entry in folder.iterdir()) if folder.is_dir() else []

    def delete(self, name: str) -> None:
        remove(self.root / name)
