"""One run of a pipeline: where it keeps its files, and the lock that keeps runs from overlapping."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import httpx
from filelock import Timeout
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.pipelines.alerts import Alert
from ..core.pipelines.result import Blocked
from ..storage.atomic import DRAFT, remove, write_text
from ..storage.contracts import ContractStore
from ..storage.registry import Registry
from ..storage.relative_paths import anchored
from ..storage.runs import RunStore
from ..storage.workspace import Pipeline, Workspace
from .alerts import announce
from .cluster import cluster_at
from .events import deliver_events
from .logs import say

SCRATCH = f"{DRAFT}scratch"
Config = TypeVar("Config", bound=PipelineConfig, covariant=True)


@dataclass(frozen=True)
class Run(Generic[Config]):
    config: Config
    pipeline: Pipeline
    folder: Path
    started: datetime

    @property
    def contracts(self) -> ContractStore:
        return ContractStore(self.pipeline, self.config.flow)

    @property
    def registry(self) -> Registry:
        return self.pipeline.registry

    @property
    def runs(self) -> RunStore:
        return self.pipeline.runs

    @property
    def scratch(self) -> Path:
        """It is removed when the run ends."""
        return self.pipeline.folder / SCRATCH

    @property
    def out_table(self) -> str:
        """For an output that is a database."""
        usual = f"{self.pipeline.name}_{'clean' if self.config.flow == 'clean' else 'scores'}"
        return getattr(self.config, "out_table", None) or usual

    @property
    def anchored_config(self) -> dict[str, Any]:
        """The options with absolute paths, so that they can be run again from any folder."""
        options = self.config.model_dump(mode="json")
        return options | {key: anchored(options[key], Path.cwd()) for key in self.config.paths if options.get(key)}


@contextmanager
def start_run(config: Config) -> Iterator[Run[Config]]:
    """Wait for any other run of the pipeline, and clear up after one that was killed."""
    pipeline = Workspace.at(config.workspace).pipeline(config.pipeline)
    lock, marker = pipeline.lock(), pipeline.folder / ".running"
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another run of {pipeline.name} to finish.")
        lock.acquire()
    unrecorded = False
    try:
        if marker.exists():
            _clear_up_after_kill(pipeline, marker.read_text().strip())
        write_text(marker, flow_run.id or "")
        deliver_events(pipeline)
        now = datetime.now(UTC)
        with cluster_at(config.cluster):
            yield Run(config, pipeline, pipeline.runs.new_folder(config.flow, now), now)
    except Blocked:
        raise
    except Exception as error:
        # With the server gone, this run cannot record its end, so the next one is left to.
        unrecorded = isinstance(error, httpx.HTTPError)
        with suppress(InputError):  # the disk may be what failed
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}; see the run's log."
            pipeline.runs.note_failure(config.flow, datetime.now(UTC), f"Failed: {reason}")
        announce(config, [Alert("failed", f"Failed: {error}")])
        raise
    finally:
        remove(pipeline.folder / SCRATCH)
        if not unrecorded:
            remove(marker)
        lock.release()


def _clear_up_after_kill(pipeline: Pipeline, prefect_run: str) -> None:
    for draft in list(pipeline.folder.rglob(f"{DRAFT}*")):
        remove(draft)
    for folder in pipeline.folder.glob("runs/*"):
        if not (folder / "manifest.json").exists():
            remove(folder)
    with suppress(ObjectNotFound), get_client(sync_client=True) as client:
        state = client.read_flow_run(prefect_run).state if prefect_run else None  # pyright: ignore[reportArgumentType]
        if state and not state.is_final():
            client.set_flow_run_state(prefect_run, Crashed(message="Its process or the server was killed."), force=True)
