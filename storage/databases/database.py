"""What reading and loading ask of a database, with the standard SQL for it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa

from ...core.errors import InputError, private
from ...core.tables.arrow import Cells
from ...core.tables.sheet import Origin
from ..fetching import PassingError

# How long a statement waits for another's lock, or for the server to answer at all.
LOCK_SECONDS, CONNECT_SECONDS = 10, 20
PASSING = re.compile(
    "connection refused|timeout expired|timed out|is locked|deadlock|is starting up|is shutting down"
    "|closed the conn|too many c|terminating conn|lost connection|conflicting lock"
)
LOCKED = re.compile("lock timeout|lock wait timeout|is locked|conflicting lock")
NO_SELECT = "The query must be one SELECT statement, as a source is never changed."

# Some rows of a result: each column's name, its cells and their origin.
Columns = list[tuple[str, Cells, Origin]]
# The columns that identify a row, and for each whether it may be null.
Matching = Mapping[str, bool]


@dataclass(frozen=True)
class TableName:
    schema: str | None
    name: str

    @classmethod
    def parse(cls, text: str) -> TableName:
        """`analytics.orders` names a schema. A part in double quotes may hold dots."""
        parts = re.fullmatch(r'(?:("[^"]+"|[^".]+)\.)?("[^"]+"|[^".]+)', text)
        return cls(parts[1] and parts[1].strip('"'), parts[2].strip('"')) if parts else cls(None, text)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


def refusal(said: str, is_about_rows: bool) -> InputError:
    """A complaint that `is_about_rows` may quote one."""
    said = " ".join(said.split())
    advice = " Another transaction holds the table; run again when it has ended." * bool(LOCKED.search(said.lower()))
    kind = PassingError if PASSING.search(said.lower()) else InputError
    return kind(f"The database said: {private(said, 300) if is_about_rows else said[:300]}{advice}")


class Database(ABC):
    # Two databases of one `family` spell their types alike.
    family: ClassVar[str]
    # Whether it can merge by key, and whether `identity` tells a table from a later one of its name.
    can_merge: ClassVar[bool] = True
    knows_identity: ClassVar[bool] = False
    # Whether a change of schema commits the transaction, and so must come before any change of rows.
    ends_transactions: ClassVar[bool] = False
    # The bytes of a name that it keeps, and what lets an INSERT set a column that it would number itself.
    longest_name: ClassVar[int] = 1000
    overriding: ClassVar[str] = ""

    @classmethod
    @abstractmethod
    def connected(cls, address: str, writing: bool) -> AbstractContextManager[Self]: ...

    @abstractmethod
    def run(self, statement: str) -> list[tuple[Any, ...]]: ...

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def spell(self, table: TableName) -> str:
        return ".".join(map(self.quote, filter(None, (table.schema, table.name))))

    def names(self, columns: Sequence[str] | Mapping[str, Any]) -> str:
        return ", ".join(map(self.quote, columns))

    @abstractmethod
    def place(self) -> tuple[str, str]:
        """What tells it from other databases, whatever address it was reached by; and its usual schema."""

    def qualified(self, table: TableName) -> str:
        return f"{table.schema or self.place()[1]}.{table.name}".lower()

    def behind(self) -> list[tuple[str, str]]:
        """Qualified names, each with SQL that names the tables whose rows it shows, as a view's definition does."""
        return []

    @abstractmethod
    def tables(self) -> list[str]:
        """With the views, in the usual schema."""

    @abstractmethod
    def columns(self, table: TableName) -> dict[str, str]:
        """With their SQL types. None at all if there is no such table."""

    @abstractmethod
    def primary_key(self, table: TableName) -> list[str]: ...

    @abstractmethod
    def describe(self, query: str) -> list[tuple[str, str]]:
        """The names of its columns, with their types where those are known. Anything but one SELECT is refused."""

    @abstractmethod
    def fetch(self, query: str, columns: Sequence[tuple[str, str]]) -> Iterator[Columns]:
        """Its rows, a few megabytes at a time, and at least once."""

    def at_least(self, column: str, value: str, is_time: bool) -> str:
        return f"{self.quote(column)} >= {self.literal(value) if is_time else value}"

    @abstractmethod
    def sql_type(self, kind: pa.DataType) -> str:
        """One that holds any value of this type."""

    @abstractmethod
    def arrow_type(self, sql_type: str) -> pa.DataType | None:
        """None for text, and for any type that is read from text."""

    def holds(self, sql_type: str) -> pa.DataType | None:
        """The type whose values such a column keeps unrounded."""
        return self.arrow_type(sql_type)

    def has_type(self, sql_type: str) -> bool:
        return True

    def create(self, table: TableName, types: Mapping[str, str]) -> None:
        if table.schema and not self.run(
            f"SELECT 1 FROM information_schema.schemata WHERE schema_name = {self.literal(table.schema)}"
        ):
            self.run(f"CREATE SCHEMA {self.quote(table.schema)}")
        self.run(f"CREATE TABLE {self.spell(table)} ({self.definitions(types)})")

    def definitions(self, types: Mapping[str, str]) -> str:
        return ", ".join(f"{self.quote(name)} {kind}" for name, kind in types.items())

    def add_column(self, table: TableName, name: str, sql_type: str) -> None:
        self.run(f"ALTER TABLE {self.spell(table)} ADD COLUMN {self.quote(name)} {sql_type}")

    def widen(self, table: TableName, name: str, sql_type: str) -> None:
        self.run(f"ALTER TABLE {self.spell(table)} ALTER COLUMN {self.quote(name)} TYPE {sql_type}")

    def index(self, table: TableName, key: Sequence[str]) -> None:  # noqa: B027
        """For a new table, where that speeds up later merges."""

    @abstractmethod
    def mark(self, table: TableName) -> str:
        """Any text that goes with the table, and that a new table of its name would lack."""

    def set_mark(self, table: TableName, text: str) -> None:
        self.run(f"COMMENT ON TABLE {self.spell(table)} IS {self.literal(text)}")

    def identity(self, table: TableName) -> str:
        return ""

    def count(self, table: TableName) -> int:
        return int(self.run(f"SELECT count(*) FROM {self.spell(table)}")[0][0])

    @abstractmethod
    def append(self, table: TableName, rows: pa.Table) -> None: ...

    def stage(self, name: str, table: TableName, columns: Sequence[str], key: Sequence[str]) -> TableName:
        """An empty temporary table, with these columns of another."""
        self.run(f"CREATE TEMPORARY TABLE {name} AS SELECT {self.names(columns)} FROM {self.spell(table)} LIMIT 0")
        return TableName(None, name)

    def staged(self, stage: TableName, key: Sequence[str]) -> None:  # noqa: B027
        """Called once a temporary table is filled."""

    def matches(self, key: Matching) -> str:
        """The condition on which a row of `a` is one of `b`."""
        return " AND ".join(
            f"(a.{name} = b.{name}{f' OR (a.{name} IS NULL AND b.{name} IS NULL)' * nullable})"
            for name, nullable in zip(map(self.quote, key), key.values())
        )

    def delete(self, table: TableName, other: TableName, key: Matching, found: bool) -> None:
        """The rows that are `found` in the other table, or those that are not."""
        exists = f"EXISTS (SELECT 1 FROM {self.spell(other)} AS b WHERE {self.matches(key)})"
        self.run(f"DELETE FROM {self.spell(table)} AS a WHERE {'' if found else 'NOT '}{exists}")

    def update(self, table: TableName, other: TableName, key: Matching, columns: Sequence[str]) -> None:
        changes = ", ".join(f"{name} = b.{name}" for name in map(self.quote, columns))
        self.run(
            f"UPDATE {self.spell(table)} AS a SET {changes} FROM {self.spell(other)} AS b WHERE {self.matches(key)}"
        )

    def drop_stage(self, stage: TableName) -> None:
        self.run(f"DROP TABLE {self.spell(stage)}")

    def commit(self) -> None:
        self.run("COMMIT")
