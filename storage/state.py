"""A pipeline's one pointer. All else is written first, and counts for nothing until `state.json` names it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ..core.errors import InputError
from ..core.pipelines.result import BlockSummary, EpisodeRecord
from .documents import NewerFormat, document, with_format
from .folders import PipelineFolder
from .store import Store

POINTER, SPARE, FORMAT_1_POINTER = "state.json", "state.spare.json", "models/live.json"


class Live(BaseModel):
    """`earlier` are the versions that were live before, the latest last."""

    version: int | None = None
    anchor: int | None = None
    earlier: list[int] = []
    # The candidate that waits for a person's approval.
    waiting: int | None = None

    def moved_to(self, version: int, is_anchor: bool = True) -> Live:
        earlier = [*self.earlier, self.version] if self.version and self.version != version else self.earlier
        return Live(version=version, anchor=version if is_anchor or not self.anchor else self.anchor, earlier=earlier)


class FlowState(BaseModel):
    # That of its contract, and the file that holds all the rest.
    version: int = 0
    memory: str = ""
    open_blocks: list[BlockSummary] = []
    # The rows that the last accept released, and that wait for a run on their own file.
    released_absent: int = 0
    # Of everything that the last run depended on. The same again is no work.
    fingerprint: str = ""
    # For `monitor`: the live version that its contract started from.
    watched: int | None = None


class LastLoad(BaseModel):
    """A flow's last load into a table. Its rows wait in `loads/FLOW/RUN` until the database has them for sure."""

    run: str
    # A digest of the output's address and table; and the table's `TableState` before and after.
    target: str
    before: dict[str, Any] | None = None
    after: dict[str, Any]
    key: list[str] = []
    accumulates: bool = False
    columns: list[str] = []


class State(BaseModel):
    flows: dict[str, FlowState] = {}
    # None if the file that named the live version was damaged.
    live: Live | None = Live()
    last_version: int = 0
    episodes: list[EpisodeRecord] = []
    runs: list[str] = []
    # An output that was written under a draft name, and the name that it is to have.
    output: tuple[str, str] | None = None
    loads: dict[str, LastLoad] = {}
    # How often the lock was taken from a run that had gone silent. Counting stops that run's commit.
    takeovers: int = 0

    def with_(self, **changes: object) -> State:
        return self.model_copy(update=changes)

    def with_flow(self, flow: str, state: FlowState) -> State:
        return self.with_(flows=self.flows | {flow: state})


@dataclass(frozen=True)
class Pointer:
    pipeline: PipelineFolder

    @property
    def store(self) -> Store:
        return self.pipeline.store

    def read(self) -> State:
        return self._read()[0]

    def _read(self) -> tuple[State, bytes | None]:
        """If the pointer is damaged, its spare stands in, and the next commit mends it."""
        found = self.store.read(POINTER)
        if state := self._parsed(found, POINTER) or self._parsed(self.store.read(SPARE), SPARE):
            return state, found
        if found is not None or self.store.read(SPARE) is not None:
            raise InputError(
                f"{self.store.locate(POINTER)} is damaged, and so is its spare. Restore it from a backup. "
                f"Or delete both and the folder contracts, and run `sluicegate promote {self.pipeline.name} VERSION`."
            )
        return self._as_found(), None

    def _parsed(self, content: bytes | None, name: str) -> State | None:
        try:
            return State.model_validate(with_format(content, self.store.locate(name))[0])
        except NewerFormat:
            raise
        except ValueError:
            return None

    def _as_found(self) -> State:
        """Format 1 has no pointer: its state is the files that are there."""
        store, live = self.store, Live()
        if (content := store.read(FORMAT_1_POINTER)) is not None:
            try:
                live = Live.model_validate(with_format(content, store.locate(FORMAT_1_POINTER))[0])
            except NewerFormat:
                raise
            except ValueError:
                live = None
        runs = [name for name in store.names("runs") if "manifest.json" in store.names(f"runs/{name}")]
        versions = [int(name) for name in store.names("models") if name.isdecimal()]
        return State(live=live, last_version=max(versions, default=0), runs=runs)

    @contextmanager
    def held(self, on_wait: Callable[[], object] = lambda: None) -> Iterator[State]:
        """Be the pipeline's one writer, apart from those who only move the live version. It mends the pointer."""
        with self.store.lock(on_wait) as was_abandoned:
            yield self.commit(lambda state: state.with_(takeovers=state.takeovers + was_abandoned))

    def commit(self, change: Callable[[State], State]) -> State:
        """`change` sees the state as it is at that moment, and may be asked again if another commit came first."""
        while True:
            state, found = self._read()
            content = document((state := change(state)).model_dump(mode="json"))
            if content == found or self.store.swap(POINTER, found, content):
                break
        with suppress(InputError, OSError):  # the commit stands
            if self.store.read(SPARE) != content:
                self.store.write(SPARE, content)
                if self.store.info(FORMAT_1_POINTER):
                    self.store.delete(FORMAT_1_POINTER)
        return state
