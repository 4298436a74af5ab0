"""One run of a pipeline: its folder, what it will commit, and the lock that keeps runs from overlapping."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import httpx
import pandas as pd
from filelock import Timeout
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.pipelines.alerts import Alert
from ..core.pipelines.result import Blocked
from ..core.validation import Contract, Outcome
from ..storage.atomic import DRAFT, remove, write_text
from ..storage.commits import Commit, recover
from ..storage.registry import Registry
from ..storage.relative_paths import anchored
from ..storage.runs import KILLED, RunStore
from ..storage.staged_output import stage
from ..storage.workspace import Pipeline, Workspace
from .alerts import announce
from .cluster import cluster_at
from .events import deliver_events
from .logs import say
from .step import load_secret

SCRATCH = f"{DRAFT}scratch"
Config = TypeVar("Config", bound=PipelineConfig, covariant=True)


@dataclass
class Progress:
    outcome: Outcome | None = None
    settle: Callable[[], None] | None = None


@dataclass(frozen=True)
class Run(Generic[Config]):
    config: Config
    pipeline: Pipeline
    folder: Path
    started: datetime
    commit: Commit
    progress: Progress = field(default_factory=Progress)

    @property
    def outcome(self) -> Outcome | None:
        """The verdicts as the last step left them."""
        return self.progress.outcome

    def hand_in(self, outcome: Outcome, settle: Callable[[], None] | None) -> None:
        """`settle` puts these verdicts into the commit. Only the last step's is called."""
        self.progress.outcome, self.progress.settle = outcome, settle

    def settled_contract(self) -> Contract | None:
        """The one that this run will commit, if it changes."""
        if settle := self.progress.settle:
            settle()
            self.progress.settle = None
        return self.commit.contract

    def stage_output(self, parts: Iterable[pd.DataFrame], rows: int, default_name: str) -> str:
        """Returns where the rows will be once the run commits."""
        out = getattr(self.config, "out", None) or str(self.folder / default_name)
        self.commit.output = stage(parts, rows, out, self.out_table, self.folder, load_secret)
        return out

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
    """Wait for any other run of the pipeline, and clear up after one that was killed.

    The run commits in its report step, or else when the block ends. If it fails before that, nothing has changed.
    """
    pipeline = Workspace.at(config.workspace).pipeline(config.pipeline)
    lock, runs = pipeline.lock(), pipeline.runs
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another run of {pipeline.name} to finish.")
        lock.acquire()
    commit = Commit(pipeline, config.flow, config.keep_runs, getattr(config, "keep_versions", None))
    is_recorded = False
    try:
        recover(pipeline, was_killed=bool(killed := runs.marked()))
        if killed:
            _record_kill(pipeline, *killed)
        write_text(runs.marker, f"{flow_run.id or ''} {config.flow}")
        is_recorded = True
        deliver_events(pipeline)
        now = datetime.now(UTC)
        with cluster_at(config.cluster):
            yield (run := Run(config, pipeline, runs.new_folder(config.flow, now), now, commit))
            if not commit.is_done and (run.settled_contract() or commit.version):
                commit.make()
    except Blocked:
        raise
    except Exception as error:
        # With the server gone or the disk full, this run cannot record its end, so the next one is left to.
        was_started, is_recorded = is_recorded, False
        with suppress(InputError):
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}; see the run's log."
            runs.note_failure(config.flow, datetime.now(UTC), f"Failed: {reason}")
            is_recorded = was_started and not isinstance(error, httpx.HTTPError)
        announce(
            config, [Alert("failed", f"Failed: {error}\nNeeds attention: see `sluicegate status {pipeline.name}`.")]
        )
        raise
    finally:
        try:
            if not commit.is_done:
                commit.abandon()
            remove(pipeline.folder / SCRATCH)
            if is_recorded:
                remove(runs.marker)
        finally:
            lock.release()


def _record_kill(pipeline: Pipeline, prefect_run: str, flow: str, started: datetime) -> None:
    if not pipeline.runs.has_failed(flow):
        pipeline.runs.note_failure(flow, started, KILLED)
    if prefect_run:
        with suppress(ObjectNotFound), get_client(sync_client=True) as client:
            state = client.read_flow_run(prefect_run).state  # pyright: ignore[reportArgumentType]
            if state and not state.is_final():
                client.set_flow_run_state(
                    prefect_run, Crashed(message="Its process or the server was killed."), force=True
                )
