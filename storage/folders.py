"""A pipeline's folder, its numbered entries, and its locks."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..core.errors import InputError


def numbered(folder: Path) -> dict[int, Path]:
    """The entries whose names are numbers, in order."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return dict(sorted((int(entry.name), entry) for entry in entries if entry.name.isdecimal()))


def lock_on(path: Path) -> FileLock:
    """The operating system frees it when its holder dies, so it is never left stuck."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    except OSError as error:
        raise InputError(f"{path.parent} cannot be written: {error.strerror}. Choose another --workspace.") from None
    return FileLock(path)


@dataclass(frozen=True)
class PipelineFolder:
    name: str
    folder: Path

    def lock(self) -> FileLock:
        return lock_on(self.folder / ".lock")
