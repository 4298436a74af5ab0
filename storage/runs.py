"""A pipeline's runs: one folder each, which counts once the pointer names it."""

import fnmatch
import sys
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any, get_args

from pydantic import BaseModel

from ..core.errors import InputError
from ..core.pipelines.result import RunResult, SegmentScore, Status
from .documents import document, read_document, with_format
from .folders import PipelineFolder
from .state import Pointer
from .store import Store

LIBRARIES = ("sluicegate", "prefect", "great-expectations", "pandas", "numpy", "scikit-learn", "numba")
QUARANTINE, CHANGES, REPORT, MARKER = "quarantine.csv", "changes.csv", "report.html", ".running"
# Outliers that were published; wrong cells; and the repairs for those, exactly, as a spreadsheet may not keep them.
NOTABLE_ROWS, CELLS, REPAIRS = "notable.csv", "cells.csv", "repairs.json"
# The last readings of each series.
RECENT = "recent.npz"
# So many manifests are fetched from a bucket at once.
READERS = 16
# The statuses of the runs that the gate let through, and of all that were not skipped.
PASSED = ("ok", "rejected")
WORKED = (*PASSED, "blocked")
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
    # The quarantine file's size and checksum as written, and its tag, which show whether someone has edited it.
    quarantine_stamp: tuple[int, int] | None = None
    quarantine_tag: str | None = None
    result: RunResult
    by_segment: list[SegmentScore] = []


@cache
def library_versions() -> dict[str, str]:
    return {"python": sys.version.split()[0]} | {name: version(name) for name in LIBRARIES}


def _note(flow: str, started: datetime, message: str) -> dict[str, Any]:
    return {"flow": flow, "started": f"{started:%Y-%m-%d %H:%M:%S}", "message": message}


@dataclass(frozen=True)
class RunStore:
    pipeline: PipelineFolder

    @property
    def store(self) -> Store:
        return self.pipeline.store

    def new_name(self, flow: str, now: datetime) -> str:
        return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03d}-{flow}"

    def locate(self, run: str, file: str) -> str:
        return self.store.locate(f"runs/{run}/{file}")

    def write_manifest(self, run: str, manifest: Manifest) -> None:
        self.store.write(f"runs/{run}/manifest.json", document(manifest.model_dump(mode="json")))

    def has_failed(self, flow: str) -> bool:
        return self.store.info(_failure(flow)) is not None

    def clear_failure(self, flow: str) -> None:
        if self.has_failed(flow):
            self.store.delete(_failure(flow))

    def note_failure(self, flow: str, started: datetime, message: str, config: dict[str, Any] | None = None) -> None:
        """A run that fails has no folder. The latest of each flow that has ever run is kept, for `status` to show."""
        if self.names(flow):
            self.store.write(_failure(flow), document(_note(flow, started, message) | {"config": config}))

    def mark(self, prefect_run: str, flow: str) -> None:
        """The marker is there while a run works, and after one was killed."""
        self.store.write(MARKER, f"{prefect_run} {flow}".encode())

    def unmark(self) -> None:
        self.store.delete(MARKER)

    def marked(self) -> tuple[str, str, datetime] | None:
        """The Prefect run, the flow and the start of the run that left the marker."""
        if not ((info := self.store.info(MARKER)) and (content := self.store.read(MARKER))):
            return None
        prefect_run, _, flow = content.decode(errors="replace").strip("\n").partition(" ")
        return prefect_run, flow, datetime.fromtimestamp(info.modified, UTC)

    def _killed(self) -> list[dict[str, Any]]:
        # A run may end, or start, between any two of these questions.
        if (marked := self.marked()) and not self.store.is_locked() and marked == self.marked():
            return [_note(marked[1], marked[2], KILLED)] if self.names(marked[1]) else []
        return []

    def names(self, flow: str) -> list[str]:
        return [name for name in Pointer(self.pipeline).read().runs if flow == "*" or name.endswith(f"-{flow}")]

    def failures(self) -> list[dict[str, Any]]:
        """Of the flows that have finished no run since."""
        failures = []
        for name in fnmatch.filter(self.store.names(""), _failure("*")):
            with suppress(InputError):
                failures += filter(None, [read_document(self.store, name)])
        return list({failure["flow"]: failure for failure in failures + self._killed()}.values())

    def finished(self, flow: str = "*") -> dict[str, Manifest]:
        """By name, oldest first. A run whose manifest is damaged is left out."""
        with ThreadPoolExecutor(READERS) as pool:
            found = zip(names := self.names(flow), (pool.map if self.store.is_remote else map)(self._manifest, names))
            return {name: manifest for name, manifest in found if manifest}

    def last(self, flow: str) -> Manifest | None:
        return next(filter(None, map(self._manifest, reversed(self.names(flow)))), None)

    def latest(self, runs: Sequence[str], among: Container[Status] = get_args(Status)) -> dict[str, Manifest]:
        """By flow, the last of these runs that has one of these statuses."""
        found: dict[str, Manifest] = {}
        for run in reversed(runs):
            flow = run.rpartition("-")[2]
            if flow not in found and (manifest := self._manifest(run)) and manifest.result.status in among:
                found[flow] = manifest
        return found

    def with_evidence(self, run: str) -> tuple[Manifest, Manifest | None]:
        """A run, and the one that did its work: itself, unless it was skipped."""
        if run not in (names := self.names("*")) or not (manifest := self._manifest(run)):
            raise InputError(f"{self.pipeline.name} has no such run. Old ones are removed, as keep_runs says.")
        return manifest, self.latest(names[: names.index(run) + 1], WORKED).get(manifest.result.flow)

    def tables(self, run: str) -> list[str]:
        return [name for name in self.store.names(f"runs/{run}") if name.endswith(".csv")]

    def read(self, run: str, file: str) -> bytes:
        return self.store.read(f"runs/{run}/{file}") or b""

    def last_options(self, flow: str) -> dict[str, Any] | None:
        """Those of its last run, even if that failed."""
        failed = next((each.get("config") for each in self.failures() if each["flow"] == flow), None)
        return failed or ((last := self.last(flow)) and last.config)

    def _manifest(self, run: str) -> Manifest | None:
        if run not in (known := self.pipeline.manifests):
            content = self.store.read(f"runs/{run}/manifest.json")
            with suppress(ValueError):
                known[run] = Manifest.model_validate(with_format(content, run)[0])
        return known.get(run)


def _failure(flow: str) -> str:
    return f"failed-{flow}.json"
