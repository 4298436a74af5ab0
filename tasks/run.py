"""One run of a pipeline: its folder, what it will commit, and the lock that keeps runs from overlapping."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from traceback import format_exception
from typing import Any, Generic, TypeVar

import httpx
import pandas as pd
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Crashed

from ..core.config.addresses import is_database
from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.pipelines.alerts import Alert
from ..core.pipelines.result import Blocked
from ..core.pipelines.threshold_choice import standing
from ..core.tables.arrow import arrow_table
from ..core.validation import Contract, Outcome
from ..storage.atomic import DRAFT, remove
from ..storage.commits import Commit, recover
from ..storage.load_files import Load, LoadTerms
from ..storage.registry import DamagedModel, Registry
from ..storage.relative_paths import anchored
from ..storage.runs import KILLED, RunStore
from ..storage.secrets import revealed
from ..storage.staged_output import stage_file
from ..storage.staged_table import StagedTable, TableOutput
from ..storage.state import Pointer, State
from ..storage.workspace import Pipeline
from .alerts import announce
from .cluster import cluster_at
from .deployed import check_nothing_was_lost, check_still_running, workspace_of_run
from .events import deliver_events
from .logs import say
from .privacy import in_full, stand_in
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
    name: str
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

    @property
    def folder(self) -> Path:
        """What is written there is kept with the run."""
        return self.pipeline.folder / "runs" / self.name

    def locate(self, file: str) -> str:
        """Where people will find a file of its folder."""
        return self.runs.locate(self.name, file)

    def stage_output(self, parts: Iterable[pd.DataFrame], default_name: str) -> str:
        """Returns where the rows will be once the run commits. They replace all that is there."""
        out = getattr(self.config, "out", None) or self.locate(default_name)
        if self.loads_a_table:
            self.stage_load(lambda path, _: Load.write(path, map(arrow_table, parts), LoadTerms()))
        else:
            with revealed(out, load_secret) as address:
                self.commit.output = stage_file(parts, address, self.pipeline, self.name, self.scratch)
        return out

    def stage_load(self, write: Callable[[Path, bool], Load]) -> None:
        self.commit.output = StagedTable(self.table, self.pipeline, self.name, write, load_secret)

    @property
    def registry(self) -> Registry:
        return self.pipeline.registry

    def chosen_goal(self) -> dict[str, Any]:
        """The options that follow from a person's choice of the live version's threshold."""
        with suppress(DamagedModel):
            if card := self.pipeline.live_card():
                return standing(card.goal, card.config, self.config.model_dump())
        return {}

    @property
    def runs(self) -> RunStore:
        return self.pipeline.runs

    @property
    def scratch(self) -> Path:
        """It is removed when the run ends."""
        return self.pipeline.folder / SCRATCH

    @property
    def table(self) -> TableOutput:
        """For an output that is a database."""
        flow, options = self.config.flow, vars(self.config)
        usual, named = f"{self.pipeline.name}_{'clean' if flow == 'clean' else 'scores'}", options.get("out_table")
        return TableOutput(flow, options.get("out") or "", named or usual, bool(named), options.get("load"))

    @property
    def loads_a_table(self) -> bool:
        with revealed(self.table.out, load_secret) as address:
            return is_database(address)

    @property
    def anchored_config(self) -> dict[str, Any]:
        return _anchored(self.config)


def _anchored(config: PipelineConfig) -> dict[str, Any]:
    """The options with absolute paths, so that they can be run again from any folder."""
    options = config.model_dump(mode="json")
    return options | {key: anchored(options[key], Path.cwd()) for key in config.paths if options.get(key)}


@contextmanager
def start_run(config: Config) -> Iterator[Run[Config]]:
    """Wait for any other run of the pipeline, and clear up after one that was killed.

    The run commits in its report step, or else when the block ends. If it fails before that, nothing has changed.
    """
    with ExitStack() as stack:
        pipeline = None
        try:
            pipeline = (workspace := workspace_of_run(config.workspace)).pipeline(config.pipeline)
            waits = partial(say, f"Waiting for another run of {pipeline.name} to finish.")
            state = stack.enter_context(Pointer(pipeline).held(waits))
            if not (state.runs or state.flows):
                check_nothing_was_lost(config, workspace)
            with _recorded(config, pipeline, state) as run, cluster_at(config.cluster):
                yield run
                if not run.commit.is_done and (run.settled_contract() or run.commit.version):
                    check_still_running()
                    run.commit.make()
        except Blocked:
            raise
        except Exception as error:
            advice = f"Needs attention: see `sluicegate status {config.pipeline}`."
            announce(config, pipeline, [Alert("failed", f"Failed: {stand_in(error)}\n{advice}")])
            raise


@contextmanager
def _recorded(config: Config, pipeline: Pipeline, state: State) -> Iterator[Run[Config]]:
    """A run that leaves a note if it fails, and a marker if it is killed."""
    runs, is_recorded = pipeline.runs, False
    commit = Commit(pipeline, config.flow, config.keep_runs, getattr(config, "keep_versions", None))
    try:
        recover(pipeline, state, was_killed=bool(killed := runs.marked()))
        if killed:
            _record_kill(pipeline, *killed)
        runs.mark(flow_run.id or "", config.flow)
        is_recorded = True
        deliver_events(pipeline)
        yield Run(config, pipeline, runs.new_name(config.flow, now := datetime.now(UTC)), now, commit)
    except Blocked:
        raise
    except Exception as error:
        # With the server gone or the disk full, this run cannot record its end, so the next one is left to.
        was_started, is_recorded, cause = is_recorded, False, in_full(error)
        with suppress(InputError):
            reason = str(cause) if isinstance(cause, InputError) else "".join(format_exception(cause, limit=-3))
            runs.note_failure(config.flow, datetime.now(UTC), f"Failed: {reason}", _anchored(config))
            is_recorded = was_started and not isinstance(error, httpx.HTTPError)
        raise
    finally:
        if not commit.is_done:
            commit.abandon()
        with suppress(OSError):  # a bucket's folder is made on first use, for which the disk may be too full
            remove(pipeline.folder / SCRATCH)
        if is_recorded:
            with suppress(InputError):
                runs.unmark()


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
