"""The part of a ledger that is not about single rows: its blocks, its counters, and what its hashes are of."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Columns = tuple[str, ...]
# The check and the columns of a finding that blocked.
Fault = tuple[str, Columns]


class Block(BaseModel):
    """Rows that are held for one cause. It is `mended` while none of them is in the source."""

    model_config = ConfigDict(frozen=True)

    id: int
    state: Literal["open", "mended", "accepted", "rejected"] = "open"
    reason: str
    # A batch that a person withdrew has none.
    faults: tuple[Fault, ...] = ()
    # If the rest of its batch went on: the column and value of its segment, or two blanks for a run of rows.
    segment: tuple[str, str] | None = None
    # The faults are the source's, such as lost history, and its rows only wait.
    of_source: bool = False
    # As last counted: its rows by the batch that brought them, and those in the source that show the fault.
    lots: dict[int, int] = {}
    suspects: int = 0
    # The runs since it opened, that one included.
    runs: int = 1
    # The book's counters, and the digest of what people wrote in the contract, when it last grew.
    passes: int = 0
    lessons: int = 0
    terms: str = ""
    # Another block was accepted since, so the contract is no longer the one that held these rows.
    overtaken: bool = False
    # Accepting it changed the contract.
    taught: bool = False

    @property
    def rows(self) -> int:
        return sum(self.lots.values())

    @property
    def holds(self) -> bool:
        return self.state in ("open", "mended")

    @property
    def headline(self) -> str:
        return self.reason.partition("\n")[0]

    @property
    def checks(self) -> set[str]:
        return {check for check, _ in self.faults}

    @property
    def columns(self) -> Columns:
        return tuple(dict.fromkeys(name for _, names in self.faults for name in names))

    def with_(self, **changes: object) -> Block:
        return self.model_copy(update=changes)


class Book(BaseModel):
    model_config = ConfigDict(frozen=True)

    # The columns and kinds that a row's id is a hash of, and those that its key is.
    columns: dict[str, str] = {}
    key: Columns = ()
    key_is_declared: bool = False
    # The order of the hashes in a mark's `cells`. It only grows.
    hashed_cells: Columns = ()
    # Digests of the rules that the rows were checked by, and of the options that they were screened for outliers by.
    rules: str = ""
    screening: str = ""
    # Of the repairs that apply.
    repairing: str = ""
    # And of the values that their references allowed.
    references: int = 0
    # Batches that arrived, runs that passed, and those of them that the contract learned from.
    batches: int = 0
    passes: int = 0
    lessons: int = 0
    # The published rows that left the source in each of the last runs.
    losses: tuple[int, ...] = ()
    blocks: tuple[Block, ...] = ()
    last_block: int = 0

    @property
    def open_blocks(self) -> list[Block]:
        return [block for block in self.blocks if block.state == "open"]

    @property
    def numbers(self) -> Columns:
        return tuple(name for name, kind in self.columns.items() if kind == "number")

    def block(self, number: int) -> Block | None:
        return next((block for block in self.blocks if block.id == number), None)
