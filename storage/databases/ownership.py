"""Whose table it is. A name proves nothing, as anyone can drop a table and make another of that name."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from ...core.errors import InputError, counted, quoted
from .database import Database, TableName
from .reading import FORMAT_1_LIST

MARK = re.compile(r"Loaded by sluicegate for (.*?) \((\w+)\)")


class TableState(BaseModel):
    """What shows whether a table is still as a load left it. `owner` is in its mark, if it has one."""

    owner: str = ""
    identity: str = ""
    rows: int = 0


@dataclass(frozen=True)
class Claim:
    """Who loads a table: a name for people, and a token. And what the user said."""

    name: str
    token: str
    is_named: bool = False
    load: Literal["mirror", "accumulate"] | None = None
    # What their last load left, if it went to this table.
    last: TableState | None = None

    @property
    def mark(self) -> str:
        return f"Loaded by sluicegate for {self.name} ({self.token})"


def state_of(database: Database, table: TableName, claim: Claim | None = None) -> TableState:
    """Counting takes long, so the `claim`'s own table is taken to have the rows that it was left, if it has any."""
    found = MARK.search(database.mark(table))
    state = TableState(owner=found[2] if found else "", identity=database.identity(table))
    if claim and claim.last and claim.last.rows and is_ours(claim, state) and database.can_merge:
        return state.model_copy(
            update={"rows": claim.last.rows * len(database.run(f"SELECT 1 FROM {database.spell(table)} LIMIT 1"))}
        )
    return state.model_copy(update={"rows": database.count(table)})


def is_ours(claim: Claim, state: TableState) -> bool:
    """A workspace that was moved has another token, and remembers the old one."""
    return bool(state.owner) and state.owner in (claim.token, claim.last and claim.last.owner)


def is_as_left(database: Database, claim: Claim, state: TableState) -> bool:
    """Someone may have written a comment of their own over the mark."""
    if claim.last is None or (state.identity, state.rows) != (claim.last.identity, claim.last.rows):
        return False
    return state.owner == claim.last.owner or (database.knows_identity and not state.owner)


def check_may_load(database: Database, table: TableName, claim: Claim, state: TableState) -> None:
    """A table of the user's takes rows if they name it, and loses any of theirs only if they ask for a mirror."""
    if is_ours(claim, state) or is_as_left(database, claim, state):
        return
    if claim.is_named and (claim.load or not (state.rows or state.owner)):
        return
    other = MARK.search(database.mark(table))
    whose = (
        f"that sluicegate loads for {other[1]}, perhaps from another workspace"
        if other
        else "that sluicegate did not make"
    )
    raise InputError(
        f"It has a table {quoted(table)} {whose}, with {counted(state.rows, 'row')}. Choose another --out-table, or "
        "name this one and give --load: accumulate keeps its rows, and mirror replaces them."
    )


def take_over_from_format_1(database: Database, table: TableName, claim: Claim, names: list[str]) -> None:
    """Mark a table that is listed as ours by name alone, if it still has the columns that we write."""
    listing, own = TableName(None, FORMAT_1_LIST), f"name = {database.literal(table.name)}"
    if table.schema or not database.columns(listing) or not database.run(f"SELECT 1 FROM {FORMAT_1_LIST} WHERE {own}"):
        return
    if set(database.columns(table)) <= set(names):
        database.set_mark(table, claim.mark)
        database.run(f"DELETE FROM {FORMAT_1_LIST} WHERE {own}")
