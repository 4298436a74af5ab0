"""A run's load into a table. The pointer moves inside the database's transaction, and the rows wait for both."""

import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..core.config.addresses import redacted
from ..core.errors import InputError
from .atomic import remove
from .databases import connected
from .databases.database import Database, TableName
from .databases.loading import OutOfStep, apply
from .databases.ownership import Claim, TableState, is_as_left, is_ours, state_of
from .folders import PipelineFolder
from .load_files import Load
from .secrets import BlockLoader, revealed
from .state import LastLoad, Pointer, State


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class TableOutput:
    """What a flow's options say of the table, for an output that is a database."""

    flow: str
    out: str
    name: str
    is_named: bool = False
    load: Literal["mirror", "accumulate"] | None = None

    @property
    def table(self) -> TableName:
        return TableName.parse(self.name) if self.is_named else TableName(None, self.name)

    @property
    def target(self) -> str:
        return _digest(f"{self.out} {self.table}")

    def last_load(self, pipeline: PipelineFolder) -> LastLoad | None:
        last = Pointer(pipeline).read().loads.get(self.flow)
        return last if last and last.target == self.target else None

    def claim(self, pipeline: PipelineFolder, last: LastLoad | None) -> Claim:
        token = _digest(f"{pipeline.store.locate()} {self.flow} {self.load == 'accumulate'}")
        return Claim(pipeline.name, token, self.is_named, self.load, last and TableState(**last.after))


def _stamp(state: TableState) -> tuple[int, ...]:
    return state.rows, zlib.crc32(state.identity.encode())


def table_stamp(address: str, output: TableOutput) -> tuple[int, ...] | None:
    with connected(address) as database:
        return _stamp(state_of(database, output.table)) if database.columns(output.table) else None


@dataclass
class StagedTable:
    """`write` makes the load at a path: only what has changed, if it may and can, and else every published row."""

    output: TableOutput
    pipeline: PipelineFolder
    run: str
    write: Callable[[Path, bool], Load]
    load_block: BlockLoader
    _noted: LastLoad | None = field(default=None, init=False)

    @property
    def _folder(self) -> str:
        return f"loads/{self.output.flow}"

    @property
    def stamp(self) -> tuple[int, ...] | None:
        return self._noted and _stamp(TableState(**self._noted.after))

    def noted_in(self, state: State) -> State:
        return state.with_(loads=state.loads | {self.output.flow: self._noted})

    def publish(self, commit: Callable[[], None]) -> None:
        last, is_committed = self.output.last_load(self.pipeline), False
        claim = self.output.claim(self.pipeline, last)
        try:
            with revealed(self.output.out, self.load_block) as address:
                for only_changes in (True, False) if self._is_in_step(address, claim) else (False,):
                    load = self.write(self.pipeline.folder / self._folder / self.run, only_changes)
                    self.pipeline.store.send(self._folder)
                    with suppress(*[OutOfStep] * only_changes), connected(address, writing=True) as database:
                        after = apply(database, self.output.table, load, claim)
                        facts = {"before": last and last.after, "after": after.model_dump()}
                        facts |= load.terms.model_dump(include={"key", "accumulates"}) | {"columns": load.schema.names}
                        self._noted = LastLoad(run=self.run, target=self.output.target, **facts)
                        commit()
                        is_committed = True
                        database.commit()
                        break
        except InputError as error:
            ending = " The run is on record, and the next one completes its load." * is_committed
            raise InputError(f"{redacted(self.output.out)}: {error}{ending}") from None
        with suppress(InputError, OSError):
            self.pipeline.store.delete(self._folder)

    def _is_in_step(self, address: str, claim: Claim) -> bool:
        """Whether the table has what the ledger says it was given. One that accumulates may be pruned or shared."""
        if claim.last is None:
            return False
        with suppress(InputError), connected(address) as database:
            if database.can_merge and database.columns(self.output.table):
                state = state_of(database, self.output.table, claim)
                is_the_same = state.rows > 0 and (is_ours(claim, state) or state.identity == claim.last.identity)
                return is_the_same if claim.load == "accumulate" else is_as_left(database, claim, state)
        return False

    def discard(self, state: State) -> None:
        if (last := state.loads.get(self.output.flow)) is None or last.run != self.run:
            self.pipeline.store.delete(self._folder)


def complete_load(address: str, output: TableOutput, pipeline: PipelineFolder) -> None:
    """If a load's rows still wait, its run may have died between the two commits."""
    if not (waiting := pipeline.store.names(folder := f"loads/{output.flow}")):
        return
    if (last := output.last_load(pipeline)) and last.run in waiting:
        load, after = Load(pipeline.store.fetch(f"{folder}/{last.run}")), TableState(**last.after)
        try:
            with suppress(OutOfStep), connected(address, writing=True) as database:
                _apply_again(
                    database,
                    output,
                    load,
                    output.claim(pipeline, last),
                    TableState(**last.before) if last.before else None,
                    after,
                )
        except InputError as error:
            raise InputError(f"{redacted(output.out)}: the load of the last run cannot be completed. {error}") from None
    pipeline.store.delete(folder)
    remove(pipeline.folder / folder)


def _apply_again(
    database: Database, output: TableOutput, load: Load, claim: Claim, before: TableState | None, after: TableState
) -> None:
    is_as_after = bool(database.columns(output.table)) and state_of(database, output.table) == after
    if not (is_as_after and not load.terms.key and not load.terms.is_whole):  # those rows are appended
        apply(database, output.table, load, replace(claim, last=after if is_as_after else before))
        database.commit()
