"""A run's output, which nobody sees until the run commits: a file, an object in a bucket, or a table."""

import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

import pandas as pd

from ..core.config.addresses import is_bucket, is_database
from ..core.errors import InputError
from .atomic import DRAFT, drafted, remove, take_place
from .folders import PipelineFolder
from .outputs import write_file
from .secrets import BlockLoader, revealed
from .staged_table import TableOutput, complete_load, table_stamp
from .state import State
from .store import store_at


class Staged(Protocol):
    @property
    def stamp(self) -> tuple[int, ...] | None:
        """What will show whether it is still as it was written. It is known by the time of the commit."""
        ...

    def noted_in(self, state: State) -> State:
        """With what the next run needs to finish publishing it."""
        ...

    def publish(self, commit: Callable[[], None]) -> None: ...

    def discard(self, state: State) -> None:
        """Unless this state has committed it."""
        ...


@dataclass(frozen=True)
class StagedFile:
    """Written under a draft name. The pointer names both, so if the run is killed, the next one renames it."""

    draft: str
    path: str

    @property
    def stamp(self) -> tuple[int, ...] | None:
        return _file_stamp(self.draft)

    def noted_in(self, state: State) -> State:
        return state.with_(output=(self.draft, self.path))

    def publish(self, commit: Callable[[], None]) -> None:
        commit()
        try:
            self.take_place()
        except InputError as error:
            raise InputError(f"The run is on record, but {error} The next run puts the output in place.") from None

    def take_place(self) -> None:
        if is_bucket(self.path):
            from .buckets import Bucket

            bucket, key = Bucket.holding(self.draft)
            return bucket.rename(key, Bucket.holding(self.path)[1])
        try:
            return take_place(Path(self.draft), Path(self.path))
        except OSError as error:
            raise InputError(f"{self.path} cannot be replaced: {error.strerror}.") from None

    def discard(self, state: State) -> None:
        if self.draft not in (state.output or ()):
            _remove(self.draft)


def _remove(draft: str) -> None:
    if not is_bucket(draft):
        return remove(Path(draft))
    from .buckets import Bucket

    bucket, key = Bucket.holding(draft)
    return bucket.delete([key])


def _file_stamp(address: str) -> tuple[int, ...] | None:
    """A file's size and time. An object's time does not survive its renaming, and its label does."""
    if is_bucket(address):
        from .buckets import Bucket

        bucket, key = Bucket.holding(address)
        return (info.size, zlib.crc32((bucket.label(key) or "").encode())) if (info := bucket.info(key)) else None
    try:
        status = Path(address).expanduser().stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def stamp_of(out: str, table: TableOutput, load_block: BlockLoader) -> tuple[int, ...] | None:
    """None if it is gone, or cannot be reached."""
    with suppress(InputError), revealed(out, load_block) as address:
        return table_stamp(address, table) if is_database(address) else _file_stamp(address)
    return None


def _drafts_of(address: str, pipeline: PipelineFolder) -> tuple[str, str, str]:
    """The output's folder and name, and how the names of this pipeline's drafts of it begin."""
    folder, _, name = (address if is_bucket(address) else Path(address).expanduser().absolute().as_posix()).rpartition(
        "/"
    )
    return folder, name, f"{DRAFT}{zlib.crc32(f'{pipeline.store.locate()} {name}'.encode()):08x}-"


def prepare_output(out: str, table: TableOutput, pipeline: PipelineFolder, load_block: BlockLoader) -> None:
    """Finish a load that a killed run had committed, and remove the drafts that such runs left."""
    with revealed(out, load_block) as address:
        if is_database(address):
            return complete_load(address, table, pipeline)
        folder, _, prefix = _drafts_of(address, pipeline)
        for name in store_at(folder or "/").names(""):
            if name.startswith(prefix):
                _remove(f"{folder}/{name}")
        return None


def stage_file(
    parts: Iterable[pd.DataFrame], address: str, pipeline: PipelineFolder, run: str, scratch: Path
) -> StagedFile:
    folder, name, prefix = _drafts_of(address, pipeline)
    draft = f"{prefix}{zlib.crc32(run.encode()):08x}{PurePosixPath(name).suffix}"
    place = scratch if is_bucket(address) else Path(folder or "/")
    with drafted(place / name, place / draft):
        write_file(parts, place / draft)
    if is_bucket(address):
        from .buckets import Bucket

        bucket, key = Bucket.holding(f"{folder}/{draft}")
        bucket.put(key, place / draft, label=run)
    return StagedFile(f"{folder}/{draft}", f"{folder}/{name}")


def complete(output: tuple[str, str] | None) -> None:
    """Put the file of the last commit in place, if its run did not get that far."""
    with suppress(InputError):  # it follows from the ledger, and this run writes it again
        if output and _file_stamp(output[0]):
            StagedFile(*output).take_place()
