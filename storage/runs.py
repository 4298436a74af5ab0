"""A pipeline's runs: one folder each, whose manifest is written last."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..core.errors import InputError
from ..core.pipelines.result import RunResult
from .documents import read_stored, write_stored
from .folders import PipelineFolder

LIBRARIES = ("sluicegate", "prefect", "great-expectations", "pandas", "numpy", "scikit-learn", "numba")
QUARANTINE = "quarantine.csv"


class Manifest(BaseModel):
    started: datetime
    finished: datetime
    source_sha256: str
    config: dict[str, Any]
    seed: int
    versions: dict[str, str]
    prefect_run: str | None
    contract_version: int | None = None
    # Of everything that the run depended on, with the contract as it left it. The same again is no work.
    fingerprint: str = ""
    # The quarantine file's size and checksum as written, which show whether someone has edited it.
    quarantine_stamp: tuple[int, int] | None = None
    result: RunResult


def library_versions() -> dict[str, str]:
    return {"python": sys.version.split()[0]} | {name: version(name) for name in LIBRARIES}


@dataclass(frozen=True)
class RunStore:
    pipeline: PipelineFolder

    @property
    def folder(self) -> Path:
        return self.pipeline.folder / "runs"

    def new_folder(self, flow: str, now: datetime) -> Path:
        return self.folder / f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03d}-{flow}"

    def finish(self, folder: Path, manifest: Manifest) -> None:
        write_stored(folder / "manifest.json", manifest.model_dump(mode="json"))
        self._failure(manifest.result.flow).unlink(missing_ok=True)

    def note_failure(self, flow: str, started: datetime, message: str) -> None:
        """A run that fails has no folder. The latest of each flow that has ever run is kept, so that `status` can show
        it.
        """
        if any(self.folder.glob(f"*-{flow}/manifest.json")):
            failure = {"flow": flow, "started": f"{started:%Y-%m-%d %H:%M:%S}", "message": message}
            write_stored(self._failure(flow), failure)

    def failures(self) -> list[dict[str, Any]]:
        """Of the flows that have finished no run since."""
        failures = []
        for path in sorted(self.pipeline.folder.glob(self._failure("*").name)):
            with suppress(InputError):
                failures.append(read_stored(path))
        return failures

    def _failure(self, flow: str) -> Path:
        return self.pipeline.folder / f"failed-{flow}.json"

    def finished(self, flow: str = "*") -> dict[Path, Manifest]:
        """Oldest first. A run whose manifest cannot be read is left out."""
        return dict(self._read(flow, newest_first=False))

    def last(self, flow: str) -> Manifest | None:
        return next((manifest for _, manifest in self._read(flow, newest_first=True)), None)

    def _read(self, flow: str, newest_first: bool) -> Iterator[tuple[Path, Manifest]]:
        for path in sorted(self.folder.glob(f"*-{flow}/manifest.json"), reverse=newest_first):
            with suppress(InputError, ValueError):
                yield path.parent, Manifest.model_validate(read_stored(path))
