"""What is kept of each partition between runs, so that one which has not changed is not read again."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .atomic import published, remove


def name_for(*depends_on: object) -> str:
    return hashlib.sha256(repr(depends_on).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class PartitionCache:
    """An entry is named for all that it depends on, so it is never stale. Deleting the folder costs only time."""

    folder: Path
    used: set[Path] = field(default_factory=set)

    def place(self, *depends_on: object) -> Path:
        self.used.add(place := self.folder / name_for(*depends_on))
        return place

    def remove_unused(self) -> None:
        for entry in set(self.folder.iterdir()) - self.used if self.used and self.folder.is_dir() else ():
            remove(entry)


def put_hashes(place: Path, hashes: np.ndarray) -> None:
    with published(place) as draft, draft.open("wb") as file:
        np.save(file, hashes)


def hashes_at(place: Path) -> np.ndarray | None:
    try:
        return np.load(place)
    except OSError, ValueError, EOFError:
        return None
