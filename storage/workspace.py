"""The folder that holds every pipeline's contracts, runs and models."""

import os
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock

from ..core.errors import InputError, listed, quoted, suggestion
from .atomic import json_text, read_json, write_text

FORMAT = 1
DEFAULT = "sluicegate-workspace"


class NewerFormat(InputError):
    pass


def read_stored(path: Path) -> dict[str, Any]:
    data = read_json(path)
    if not isinstance(data, dict) or not isinstance(version := data.pop("format", None), int):
        raise InputError(f"{path} is not a file that sluicegate wrote. Restore it from a backup.")
    if version > FORMAT:
        raise NewerFormat(f"{path} has format {version}, and this sluicegate reads up to {FORMAT}. Upgrade sluicegate.")
    return data


def stored_text(data: dict[str, Any]) -> str:
    return json_text({"format": FORMAT} | data)


def write_stored(path: Path, data: dict[str, Any]) -> None:
    write_text(path, stored_text(data))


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
class Pipeline:
    name: str
    folder: Path

    def lock(self) -> FileLock:
        return lock_on(self.folder / ".lock")


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: str | PathLike[str] | None = None) -> "Workspace":
        return cls(Path(folder or os.environ.get("SLUICEGATE_WORKSPACE") or DEFAULT).expanduser().resolve())

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    def names(self) -> list[str]:
        """A pipeline counts once a run of it got as far as the gate."""
        return sorted(
            runs.parent.name
            for runs in self.root.glob("pipelines/*/runs")
            if any(runs.glob("*/manifest.json")) or any(runs.parent.glob("models/*"))
        )

    def pipeline(self, name: str) -> Pipeline:
        return Pipeline(name, self.root / "pipelines" / name)

    def existing(self, name: str) -> Pipeline:
        if name not in (names := self.names()):
            known = f"It has {listed(names)}." if names else "It has none yet; is --workspace right?"
            raise InputError(f"There is no pipeline {quoted(name)} in {self.root}.{suggestion(name, names)} {known}")
        return self.pipeline(name)
