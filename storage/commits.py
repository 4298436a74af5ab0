"""All that one run changes, gathered as its steps go and then committed at once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from ..core.errors import InputError
from ..core.pipelines.result import EpisodeRecord
from ..core.validation.contract import Contract
from .atomic import DRAFT, remove
from .contracts import ContractStore, StoredContract
from .copies import Copy
from .folders import PipelineFolder
from .partition_cache import PartitionCache
from .pruning import spent_runs, sweep
from .replica import Cursor
from .runs import Manifest, RunStore
from .staged_output import Staged, complete
from .state import Live, Pointer, State

LIVE_MOVED = "Someone changed the live version just as this run was to replace it. Nothing was changed; run it again."


@dataclass
class Commit:
    pipeline: PipelineFolder
    flow: str
    keep_runs: int
    keep_versions: int | None = None
    # The contract after this run, the word for that in its history, and the copies of its rows if they change.
    contract: Contract | None = None
    event: str = "followed"
    copies: list[Copy] | None = None
    cursor: Cursor | None = None
    watched: int | None = None
    # A new model version, and what is to be live in place of the version that it was compared with.
    version: int | None = None
    promotion: tuple[int | None, bool] | None = None
    waits: bool = False
    # The pipeline's episodes after this run, if it looked for any.
    episodes: Sequence[EpisodeRecord] | None = None
    output: Staged | None = None
    is_done: bool = field(default=False, init=False)

    @cached_property
    def contracts(self) -> ContractStore:
        return ContractStore(self.pipeline, self.flow)

    @cached_property
    def stored(self) -> StoredContract:
        """The contract as this run found it."""
        return self.contracts.load()

    @cached_property
    def cache(self) -> PartitionCache:
        return PartitionCache(self.pipeline.folder / "partitions")

    def live_after(self, live: Live | None) -> Live | None:
        if self.waits and live:
            return live.model_copy(update={"waiting": self.version})
        if not (self.promotion and self.version and live):
            return live
        if live.version != self.promotion[0]:
            raise InputError(LIVE_MOVED)
        return live.moved_to(self.version, is_anchor=self.promotion[1])

    def episodes_after(self, state: State) -> list[EpisodeRecord]:
        """What a person decided during the run stands."""
        verdicts = {each.id: each.verdict for each in state.episodes}
        found = state.episodes if self.episodes is None else self.episodes
        return [each.model_copy(update={"verdict": verdicts.get(each.id, each.verdict)}) for each in found]

    def make(self, run: tuple[str, Manifest] | None = None, fingerprint: str = "") -> None:
        """Once the pointer has moved, the run stands. What follows that is only housekeeping."""
        runs, pointer, flow = RunStore(self.pipeline), Pointer(self.pipeline), None
        if self.contract:
            flow = self.contracts.write(self.stored, self.contract, self.event, [], self.copies, self.cursor)
            flow = flow.model_copy(update={"fingerprint": fingerprint, "watched": self.watched or flow.watched})
        finished = runs.finished(self.flow) | dict([run] if run else [])
        contract_version = (flow or self.stored.state).version

        def change(state: State) -> State:
            live = self.live_after(state.live)
            spent = spent_runs(self.pipeline, finished, live, self.keep_runs)
            names = [name for name in (*state.runs, *([run[0]] if run else [])) if name not in spent]
            state = state.with_(live=live, last_version=self.version or state.last_version, runs=names, output=None)
            state = state.with_(episodes=self.episodes_after(state))
            state = self.output.noted_in(state) if self.output else state
            return state.with_flow(self.flow, flow) if flow else state

        def move_pointer() -> None:
            if run:
                stamp = self.output.stamp if self.output else run[1].output_stamp
                runs.write_manifest(
                    run[0], run[1].model_copy(update={"contract_version": contract_version, "output_stamp": stamp})
                )
            pointer.commit(change)
            self.is_done = True

        self.output.publish(move_pointer) if self.output else move_pointer()
        with suppress(InputError, OSError):
            runs.clear_failure(self.flow)
            self.contracts.tidy()
            sweep(self.pipeline, pointer.read(), self.keep_versions)
            if self.output:
                self.cache.remove_unused()

    def abandon(self) -> None:
        """Remove what was written for a commit that did not happen."""
        with suppress(InputError, OSError):
            state = Pointer(self.pipeline).read()
            if self.output:
                self.output.discard(state)
            sweep(self.pipeline, state)


def recover(pipeline: PipelineFolder, state: State, was_killed: bool) -> None:
    """Before a run, under the pipeline's lock: finish the last commit, and remove what was never committed."""
    complete(state.output)
    if was_killed:
        sweep(pipeline, state)
        for draft in list(pipeline.folder.rglob(f"{DRAFT}*")):
            remove(draft)
