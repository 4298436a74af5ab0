"""A run's output, which nobody sees until the run commits."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..core.config.addresses import is_database, is_local
from ..core.errors import InputError
from .atomic import DRAFT, drafted, remove, take_place
from .outputs import stamp_of, write_file, write_parts
from .secrets import BlockLoader, revealed
from .state import State


@dataclass(frozen=True)
class StagedFile:
    """Written under a draft name. The pointer names both, so if the run is killed, the next one renames it."""

    draft: Path
    path: Path

    @property
    def stamp(self) -> tuple[int, ...] | None:
        return stamp_of(str(self.draft), "")

    def publish(self, commit: Callable[[tuple[str, str] | None], object]) -> None:
        commit((str(self.draft), str(self.path)))
        try:
            take_place(self.draft, self.path)
        except OSError as error:
            problem = f"{self.path} cannot be replaced: {error.strerror}"
            raise InputError(f"The run is on record, but {problem}. The next run puts the output in place.") from None


@dataclass(frozen=True)
class StagedTable:
    """Written in a transaction, within which the pointer moves. A run that fails after that is never skipped."""

    parts: Iterable[pd.DataFrame]
    out: str
    table: str
    rows: int
    load_block: BlockLoader

    @property
    def stamp(self) -> tuple[int, ...]:
        return (self.rows,)

    def publish(self, commit: Callable[[tuple[str, str] | None], object]) -> None:
        write_parts(self.parts, self.out, self.table, self.load_block, lambda: commit(None))


def _prefix(path: Path, run: Path) -> str:
    """That of the drafts which this run's pipeline makes of this output."""
    return f"{DRAFT}{zlib.crc32(f'{run.parent} {path.name}'.encode()):08x}"


def remove_drafts(out: str, run: Path) -> None:
    """Those that killed runs left beside the output."""
    path = Path(out).expanduser().absolute()
    for stale in path.parent.glob(f"{_prefix(path, run)}-*") if is_local(out) else ():
        remove(stale)


def stage(
    parts: Iterable[pd.DataFrame], rows: int, out: str, table: str, run: Path, load_block: BlockLoader
) -> StagedFile | StagedTable:
    """`run` is the run's folder."""
    with revealed(out, load_block) as address:
        if is_database(address):
            return StagedTable(parts, out, table, rows, load_block)
        path = Path(address).expanduser().absolute()
        draft = path.with_name(f"{_prefix(path, run)}-{zlib.crc32(run.name.encode()):08x}{path.suffix}")
        with drafted(path, draft):
            write_file(parts, draft)
        return StagedFile(draft, path)


def complete(state: State) -> None:
    """Put the output of the last commit in place, if its run did not get that far."""
    if state.output and (draft := Path(state.output[0])).exists():
        try:
            take_place(draft, Path(state.output[1]))
        except OSError:
            remove(draft)  # it follows from the ledger, and this run writes it again
