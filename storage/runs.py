"""A pipeline's runs: one folder each, which counts once the pointer names it."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import Timeout
from pydantic import BaseModel

from ..core.errors import InputError
from ..core.pipelines.result import RunResult
from .documents import read_stored, write_stored
from .folders import PipelineFolder
from .state import Pointer

LIBRARIES = ("sluicegate", "prefect", "great-expectations", "pandas", "numpy", "scikit-learn", "numba")
QUARANTINE, CHANGES = "quarantine.csv", "changes.csv"
KILLED = "Failed: its process or the Prefect server was killed."


class Manifest(BaseModel):
    started: datetime
    finished: datetime
    source_sha256: str
    config: dict[str, Any]
    seed: int
    versions: dict[str, str]
    prefect_run: str | None
    contract_version: int | None = None
    # What shows whether its output is still as it was written.
    output_stamp: tuple[int, ...] | None = None
    # The quarantine file's size and checksum as written, which show whether someone has edited it.
    quarantine_stamp: tuple[int, int] | None = None
    result: RunResult


@cache
def library_versions() -> dict[str, str]:
    return {"python": sys.version.split()[0]} | {name: version(name) for name in LIBRARIES}


def _note(flow: str, started: datetime, message: str) -> dict[str, Any]:
    return {"flow": flow, "started": f"{started:%Y-%m-%d %H:%M:%S}", "message": message}


@dataclass(frozen=True)
class RunStore:
    pipeline: PipelineFolder

    @property
    def folder(self) -> Path:
        return self.pipeline.folder / "runs"

    def new_folder(self, flow: str, now: datetime) -> Path:
        return self.folder / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03d}-{flow}"

    def write_manifest(self, folder: Path, manifest: Manifest) -> None:
        write_stored(folder / "manifest.json", manifest.model_dump(mode="json"))

    def has_failed(self, flow: str) -> bool:
        return self._failure(flow).exists()

    def clear_failure(self, flow: str) -> None:
        self._failure(flow).unlink(missing_ok=True)

    def note_failure(self, flow: str, started: datetime, message: str) -> None:
        """A run that fails has no folder. The latest of each flow that has ever run is kept, for `status` to show."""
        if self._names(flow):
            write_stored(self._failure(flow), _note(flow, started, message))

    @property
    def marker(self) -> Path:
        """It is there while a run works, and after one was killed."""
        return self.pipeline.folder / ".running"

    def marked(self) -> tuple[str, str, datetime] | None:
        """The Prefect run, the flow and the start of the run that left the marker."""
        try:
            started = datetime.fromtimestamp(self.marker.stat().st_mtime, UTC)
            prefect_run, _, flow = self.marker.read_text().strip("\n").partition(" ")
        except OSError:
            return None
        return prefect_run, flow, started

    def _killed(self) -> list[dict[str, Any]]:
        with suppress(Timeout, InputError, OSError):
            if self.marker.exists():
                with self.pipeline.lock().acquire(timeout=0):
                    if (marked := self.marked()) and self._names(marked[1]):
                        return [_note(marked[1], marked[2], KILLED)]
        return []

    def _names(self, flow: str) -> list[str]:
        return [name for name in Pointer(self.pipeline).read().runs if flow == "*" or name.endswith(f"-{flow}")]

    def failures(self) -> list[dict[str, Any]]:
        """Of the flows that have finished no run since."""
        failures = []
        for path in sorted(self.pipeline.folder.glob(self._failure("*").name)):
            with suppress(InputError):
                failures.append(read_stored(path))
        return list({failure["flow"]: failure for failure in failures + self._killed()}.values())

    def _failure(self, flow: str) -> Path:
        return self.pipeline.folder / f"failed-{flow}.json"

    def finished(self, flow: str = "*") -> dict[Path, Manifest]:
        """Oldest first. A run whose manifest cannot be read is left out."""
        return dict(self._read(flow, newest_first=False))

    def last(self, flow: str) -> Manifest | None:
        return next((manifest for _, manifest in self._read(flow, newest_first=True)), None)

    def _read(self, flow: str, newest_first: bool) -> Iterator[tuple[Path, Manifest]]:
        for name in self._names(flow)[:: -1 if newest_first else 1]:
            with suppress(InputError, ValueError):
                yield self.folder / name, Manifest.model_validate(read_stored(self.folder / name / "manifest.json"))
