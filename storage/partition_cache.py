"""What is kept of each partition between runs, so that one which has not changed is not read again."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from .atomic import published, remove
from .documents import read_stored, write_stored
from .partition_rows import write_piece


@dataclass(frozen=True)
class PartitionCache:
    """An entry is named for all that it depends on, so it is never stale. Deleting the folder costs only time."""

    folder: Path

    def place(self, *depends_on: object) -> Path:
        return self.folder / hashlib.sha256(repr(depends_on).encode()).hexdigest()[:32]

    def keep_only(self, places: Collection[Path]) -> None:
        for entry in set(self.folder.iterdir()) - set(places):
            remove(entry)


def put_hashes(place: Path, hashes: np.ndarray) -> None:
    with published(place) as draft, draft.open("wb") as file:
        np.save(file, hashes)


def joined_hashes(places: Collection[Path], line: int) -> tuple[np.ndarray, np.ndarray]:
    """One line of the hashes of every partition, end to end, and the edges of the partitions."""
    edges = np.cumsum([0, *(np.load(place, mmap_mode="r").shape[1] for place in places)])
    hashes = np.empty(edges[-1], np.uint64)
    for place, start, stop in zip(places, edges, edges[1:]):
        hashes[start:stop] = np.load(place)[line]
    return hashes, edges


def put_rows(place: Path, frames: Mapping[str, pd.DataFrame], counts: Counter[str]) -> None:
    for name, rows in frames.items():
        write_piece(rows, place / name)
    write_stored(place / "counts.json", dict(counts))


def counts_at(place: Path) -> Counter[str] | None:
    """None unless its rows are all there."""
    return Counter(read_stored(path)) if (path := place / "counts.json").exists() else None
