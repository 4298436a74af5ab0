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
from ..core.validation.holds import unpublished_and_absent
from ..core.validation.learn import blank_contract
from . import format_1
from .atomic import json_text, parse_json, read_json
from .copies import Copy
from .documents import document, read_document
from .folders import PipelineFolder
from .ledger_files import LedgerFiles
from .replica import Cursor
from .state import FlowState, Pointer

TABLES = {"marks": MARK, "lines": LINE, "losses": LOSS}
# Of a contract's history. Older ones go too only if they merely followed the data.
KEPT_VERSIONS = 100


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
    cursor: Cursor | None = None


@dataclass(frozen=True)
class StoredContract:
    contract: Contract
    state: FlowState = field(default_factory=FlowState)
    # The terms that were committed, the file that may hold edits of them, and the copies of the source's rows.
    terms: dict[str, Any] | None = None
    file: dict[str, Any] | None = None
    copies: list[Copy] = field(default_factory=list)
    cursor: Cursor | None = None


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
    def path(self) -> str:
        """That of the file which people edit."""
        return self.pipeline.store.locate(f"{self.prefix}/contract.json")

    def _file(self, folder: str = "") -> dict[str, Any] | None:
        return read_document(self.pipeline.store, f"{self.prefix}/{folder}contract.json")

    @cached_property
    def files(self) -> LedgerFiles:
        remedy = (
            f"Restore it, or delete {self.pipeline.store.locate(self.prefix)} to start a new contract, with no "
            "rows held."
        )
        return LedgerFiles(self.pipeline.store, f"{self.prefix}/ledger", remedy)

    def state(self) -> FlowState | None:
        """None if the flow has committed nothing, or a person deleted its folder to start again."""
        return Pointer(self.pipeline).read().flows.get(self.flow) if self.files.store.names(self.prefix) else None

    def load(self, with_rows: bool = True) -> StoredContract:
        """With the edits in its file. A blank contract if there is none yet."""
        file = self._file()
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
            name: self.files.get_table(memory.pages[name], FIELDS[name])
            for name in FIELDS.keys() & memory.pages
            if with_rows
        }
        terms = validated(Terms, self._edited(file, memory, state.version), self.path)
        ledger = Ledger(Register(memory.rows, columns), **tables, book=memory.book)
        contract = Contract(terms, memory.history, memory.pending, ledger)
        return StoredContract(contract, state, memory.terms, file, memory.copies, memory.cursor)

    def without_rows(self) -> Contract:
        """Its ledger has the marks and the blocks alone, so it is quick to load however large the source."""
        return self.load(with_rows=False).contract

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
            base = self._file(f"history/{stated:05d}/") if isinstance(stated, int) and stated < version else None
        if base is None:
            raise InputError(f"{self.path}: its version is not in its history. Put the number back as it was.")
        return merge(*({k: v for k, v in side.items() if k != "version"} for side in (base, file, memory.terms)))

    def write(
        self,
        stored: StoredContract,
        contract: Contract,
        event: str,
        changes: list[str],
        copies: list[Copy] | None = None,
        cursor: Cursor | None = None,
    ) -> FlowState:
        """Write all that the contract needs. Nothing changes until the state that this returns is committed.

        New `copies` come with their `cursor`, or with none.
        """
        terms, version = contract.terms.model_dump(mode="json"), stored.state.version
        if changes or (terms != stored.terms and (version or contract.history.batches)):
            version += 1
            entry = {"event": event, "time": datetime.now(UTC).isoformat(timespec="seconds"), "changes": changes}
            folder = f"{self.prefix}/history/{version:05d}"
            self.files.store.write(f"{folder}/contract.json", document({"version": version} | terms))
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
            cursor=stored.cursor if copies is None else cursor,
        )
        return FlowState(
            version=version,
            memory=self.files.put(memory.model_dump_json().encode()),
            open_blocks=summaries(contract, self.flow),
            released_absent=unpublished_and_absent(contract.ledger, last.block)
            if (last := contract.pending.last_accept) and last.block
            else 0,
            watched=stored.state.watched,
        )

    def tidy(self) -> None:
        """After a commit: bring the file up to date, with any edits in it, and remove what nothing names."""
        if (state := self.state()) is None:
            return
        memory, file = self._memory(state), self._file()
        if state.version and (file is None or file.get("version") != state.version):
            content = document({"version": state.version} | self._edited(file, memory, state.version))
            self.files.store.write(f"{self.prefix}/contract.json", content)
        pages = [page for pages in memory.pages.values() for page in pages]
        copies = [file for each in (*memory.copies, memory.cursor) if each for file in each.files]
        self.files.keep_only({state.memory, *pages, *copies})
        format_1.remove_memory(self.pipeline, self.flow)
        for folder in list(self.pipeline.numbered(f"{self.prefix}/history").values())[:-KEPT_VERSIONS]:
            if self._event(folder)["event"] == "followed":
                self.pipeline.store.delete(folder)

    def _event(self, folder: str) -> dict[str, Any]:
        store = self.pipeline.store
        return parse_json(store.read(f"{folder}/event.json") or b"", store.locate(folder))

    def history(self) -> list[dict[str, Any]]:
        last = state.version if (state := self.state()) else None
        return [
            {"version": number} | self._event(folder)
            for number, folder in self.pipeline.numbered(f"{self.prefix}/history").items()
            if last is None or number <= last
        ]


def stores_of(pipeline: PipelineFolder, flow: str | None = None) -> list[ContractStore]:
    stores = [ContractStore(pipeline, name) for name in pipeline.store.names("contracts")]
    flows = [store.flow for store in stores if store.state() or format_1.has_contract(pipeline, store.flow)]
    if not (chosen := [each for each in flows if flow in (None, each, each.removeprefix("retrain_"))]):
        raise InputError(f"{pipeline.name} has no contract for that flow. It has {listed(flows) or 'none'}.")
    return [ContractStore(pipeline, each) for each in chosen]
