"""A pipeline's contract for one flow. The pointer names its memory; `contract.json` is a copy for people to edit."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..core.config.checking import validated
from ..core.errors import InputError, listed
from ..core.ledger.book import Book
from ..core.ledger.entries import LINE, LOSS, MARK, Ledger
from ..core.ledger.register import FIELDS, Register
from ..core.pipelines.result import BlockSummary
from ..core.validation.contract import Contract, History, Pending, Suite, Terms
from ..core.validation.edits import merge
from ..core.validation.learn import blank_contract
from . import format_1
from .atomic import json_text, read_json
from .copies import Copy
from .documents import read_stored, stored_text
from .folders import PipelineFolder, numbered
from .ledger_files import LedgerFiles
from .state import FlowState, Pointer

TABLES = {"marks": MARK, "lines": LINE, "losses": LOSS}


class Memory(BaseModel):
    """All of a contract that is small, and the files that hold the rest."""

    terms: dict[str, Any]
    # The contract file as it was when these terms were made from it.
    based_on: dict[str, Any] | None = None
    history: History
    pending: Pending
    book: Book
    # The ledger's rows, and the pages of each of its tables and of each column of those rows.
    rows: int
    pages: dict[str, list[str]]
    copies: list[Copy] = []


@dataclass(frozen=True)
class StoredContract:
    contract: Contract
    state: FlowState = field(default_factory=FlowState)
    # The terms that were committed, the file that may hold edits of them, and the copies of the source's rows.
    terms: dict[str, Any] | None = None
    file: dict[str, Any] | None = None
    copies: list[Copy] = field(default_factory=list)


def read_suite(path: str) -> Suite:
    return validated(Suite, read_json(Path(path).expanduser()), path)


def summaries(contract: Contract, flow: str) -> list[BlockSummary]:
    return [
        BlockSummary(id=block.id, flow=flow, rows=block.rows, runs=block.runs, reason=block.reason)
        for block in contract.ledger.book.open_blocks
    ]


@dataclass(frozen=True)
class ContractStore:
    pipeline: PipelineFolder
    flow: str

    @property
    def prefix(self) -> str:
        return f"contracts/{self.flow}"

    @property
    def path(self) -> Path:
        return self.pipeline.folder / self.prefix / "contract.json"

    @cached_property
    def files(self) -> LedgerFiles:
        remedy = f"Restore it, or delete {self.path.parent} to start a new contract, with no rows held."
        return LedgerFiles(Pointer(self.pipeline).store, f"{self.prefix}/ledger", remedy)

    def state(self) -> FlowState | None:
        """None if the flow has committed nothing, or a person deleted its folder to start again."""
        return Pointer(self.pipeline).read().flows.get(self.flow) if self.files.store.names(self.prefix) else None

    def load(self) -> StoredContract:
        """With the edits in its file. A blank contract if there is none yet."""
        file = read_stored(self.path) if self.path.exists() else None
        if (state := self.state()) is None:
            contract, version, watched = format_1.read_contract(self.pipeline, self.flow, file) or (
                blank_contract(),
                0,
                None,
            )
            state = FlowState(version=version, watched=watched, open_blocks=summaries(contract, self.flow))
            return StoredContract(contract, state, None, file)
        memory = self._memory(state)
        tables = {name: self.files.get_table(memory.pages[name], dtype) for name, dtype in TABLES.items()}
        columns = {
            name: self.files.get_table(memory.pages[name], FIELDS[name]) for name in FIELDS.keys() & memory.pages
        }
        terms = validated(Terms, self._edited(file, memory, state.version), str(self.path))
        ledger = Ledger(Register(memory.rows, columns), **tables, book=memory.book)
        contract = Contract(terms, memory.history, memory.pending, ledger)
        return StoredContract(contract, state, memory.terms, file, memory.copies)

    def _memory(self, state: FlowState) -> Memory:
        return Memory.model_validate_json(self.files.get(state.memory))

    def _edited(self, file: dict[str, Any] | None, memory: Memory, version: int) -> dict[str, Any]:
        """The file may be of an earlier version: a run was killed, or a person had it open during one."""
        if file is None:
            return memory.terms
        base, stated = memory.terms, file.get("version")
        if stated != version and memory.based_on and stated == memory.based_on.get("version"):
            base = memory.based_on
        elif stated != version:
            if not (isinstance(stated, int) and stated < version and (path := self._version(stated)).exists()):
                raise InputError(f"{self.path}: its version is not in its history. Put the number back as it was.")
            base = read_stored(path)
        return merge(*({k: v for k, v in side.items() if k != "version"} for side in (base, file, memory.terms)))

    def _version(self, version: int) -> Path:
        return self.path.with_name("history") / f"{version:05d}" / "contract.json"

    def write(
        self,
        stored: StoredContract,
        contract: Contract,
        event: str,
        changes: list[str],
        copies: list[Copy] | None = None,
    ) -> FlowState:
        """Write all that the contract needs. Nothing changes until the state that this returns is committed."""
        terms, version = contract.terms.model_dump(mode="json"), stored.state.version
        if changes or (terms != stored.terms and (version or contract.history.batches)):
            version += 1
            entry = {"event": event, "time": datetime.now(UTC).isoformat(timespec="seconds"), "changes": changes}
            folder = f"{self.prefix}/history/{version:05d}"
            self.files.store.write(f"{folder}/contract.json", stored_text({"version": version} | terms).encode())
            self.files.store.write(f"{folder}/event.json", json_text(entry).encode())
        tables = {name: getattr(contract.ledger, name) for name in TABLES} | dict(contract.ledger.rows.columns)
        memory = Memory(
            terms=terms,
            based_on=stored.file,
            history=contract.history,
            pending=contract.pending,
            book=contract.ledger.book,
            rows=len(contract.ledger),
            pages={name: self.files.put_table(tables[name]) for name in sorted(tables)},
            copies=stored.copies if copies is None else copies,
        )
        return FlowState(
            version=version,
            memory=self.files.put(memory.model_dump_json().encode()),
            open_blocks=summaries(contract, self.flow),
            watched=stored.state.watched,
        )

    def tidy(self) -> None:
        """After a commit: bring the file up to date, with any edits in it, and remove what nothing names."""
        if (state := self.state()) is None:
            return
        memory, file = self._memory(state), read_stored(self.path) if self.path.exists() else None
        if state.version and (file is None or file.get("version") != state.version):
            text = stored_text({"version": state.version} | self._edited(file, memory, state.version))
            self.files.store.write(f"{self.prefix}/contract.json", text.encode())
        pages = [page for pages in memory.pages.values() for page in pages]
        self.files.keep_only({state.memory, *pages, *(copy.file for copy in memory.copies)})
        format_1.remove_memory(self.path.parent)

    def history(self) -> list[dict[str, Any]]:
        last = state.version if (state := self.state()) else None
        versions = numbered(self.path.with_name("history")).items()
        return [
            {"version": n} | read_json(folder / "event.json") for n, folder in versions if last is None or n <= last
        ]


def stores_of(pipeline: PipelineFolder, flow: str | None = None) -> list[ContractStore]:
    stores = [ContractStore(pipeline, name) for name in Pointer(pipeline).store.names("contracts")]
    flows = [store.flow for store in stores if store.state() or format_1.has_contract(store.path.parent)]
    if not (chosen := [each for each in flows if flow in (None, each, each.removeprefix("retrain_"))]):
        raise InputError(f"{pipeline.name} has no contract for that flow. It has {listed(flows) or 'none'}.")
    return [ContractStore(pipeline, each) for each in chosen]
