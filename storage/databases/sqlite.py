"""SQLite."""

import re
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, OperationalError

from ...core.errors import InputError, quoted
from ...core.tables.arrow import Cells, pc
from ...core.tables.column_types import FLOAT_DIGITS, cast
from ...core.tables.sheet import as_text
from .alchemy import AlchemyDatabase
from .database import LOCK_SECONDS, NO_SELECT, Matching, TableName
from .types import arrow_type, sql_type

NAMES = {
    "naive": "DATETIME",
    "zoned": "TIMESTAMPTZ",
    "time": "TIME",
    "duration": "INTERVAL",
    "binary": "BLOB",
    "text": "TEXT",
    pa.uint64(): "TEXT",
    **dict.fromkeys((pa.float32(), pa.float64()), "DOUBLE"),
}
# Every integer and every float of SQLite has 64 bits.
KINDS: dict[str, Any] = {
    **dict.fromkeys(("int", "integer", "tinyint", "mediumint"), pa.int64()),
    **dict.fromkeys(("real", "float"), pa.float64()),
}


class SqLite(AlchemyDatabase):
    family, can_merge, text_origin = "sqlite", True, "quoted"

    @classmethod
    def engine(cls, url: sql.URL, writing: bool) -> sql.Engine:
        if not writing and not Path(url.database or "").is_file():
            raise InputError("There is no such database file.")
        return super().engine(url.update_query_dict({"timeout": url.query.get("timeout", str(LOCK_SECONDS))}), writing)

    @classmethod
    def is_about_rows(cls, error: DBAPIError) -> bool:
        return not re.match(
            "no such|near |database is|unable to|file is|attempt to|\\w+ ?\\w* constraint", str(error.orig)
        )

    def begin(self, writing: bool) -> None:
        """Its driver would commit each change of schema at once."""
        for statement in ("BEGIN IMMEDIATE",) if writing else ("PRAGMA query_only = ON", "BEGIN"):
            self.run(statement)

    def quote(self, name: str) -> str:
        """A name in double quotes that is no column would be taken for a string."""
        return "`" + name.replace("`", "``") + "`"

    def place(self) -> tuple[str, str]:
        return self.run("SELECT file FROM pragma_database_list")[0][0], "main"

    def behind(self) -> list[tuple[str, str]]:
        return self.run("SELECT 'main.' || name, sql FROM sqlite_master WHERE type = 'view'")

    def columns(self, table: TableName) -> dict[str, str]:
        if table.schema not in (None, "main"):
            return {}
        return dict(
            self.run(f"SELECT name, type FROM pragma_table_xinfo({self.literal(table.name)}) WHERE hidden != 1")
        )

    def check_select(self, query: str) -> None:
        """Its driver runs only one statement, and only a SELECT can stand in these brackets."""
        try:
            self.run(f"SELECT 1 WHERE 0 AND EXISTS ({query}\n)")
        except OperationalError as error:
            raise (
                InputError(f"{NO_SELECT} The database said: {error.orig}") if "syntax" in str(error.orig) else error
            ) from None

    def at_least(self, column: str, value: str, is_time: bool) -> str:
        """Times are text here, in several spellings. One that cannot be read is always fetched."""
        name = self.quote(column)
        return (
            f"coalesce(julianday({name}) >= julianday({self.literal(value)}), 1)" if is_time else f"{name} >= {value}"
        )

    def sql_type(self, kind: Any) -> str:
        return "TEXT" if pa.types.is_decimal(kind) and kind.precision > FLOAT_DIGITS else sql_type(kind, NAMES)

    def arrow_type(self, sql_type: str) -> pa.DataType | None:
        return arrow_type(sql_type, KINDS)

    def create(self, table: TableName, types: Mapping[str, str]) -> None:
        if table.schema not in (None, "main"):
            raise InputError(
                f"SQLite has no schema {quoted(table.schema)}. For a name with a dot, write it in double quotes."
            )
        super().create(table, types)

    def widen(self, table: TableName, name: str, sql_type: str) -> None:
        """A column holds any number as it is. Text that looks like one would be turned into one."""
        if sql_type.upper() == "TEXT":
            raise InputError(
                f"Column {quoted(name)} has become text, and SQLite cannot change its type. Give a new --out-table."
            )

    def _index(self, name: str, table: TableName, columns: Sequence[str], condition: str = "") -> None:
        name = self.quote(f"{name} {secrets.token_hex(4)}")
        self.run(f"CREATE INDEX {name} ON {self.quote(table.name)} ({self.names(columns)}){condition}")

    def index(self, table: TableName, key: Sequence[str]) -> None:
        self._index("key", table, key)

    def staged(self, stage: TableName, key: Sequence[str]) -> None:
        self._index("key", stage, key)

    def mark(self, table: TableName) -> str:
        return " ".join(name for (name,) in self.run(f"SELECT name FROM pragma_index_list({self.literal(table.name)})"))

    def set_mark(self, table: TableName, text: str) -> None:
        """It has no comments, so the mark is the name of an index on no rows."""
        self._index(text, table, list(self.columns(table))[:1], " WHERE 0")

    def values(self, cells: Cells) -> list[Any]:
        kind, types = cells.type, pa.types
        if types.is_timestamp(kind):
            text = cells.cast(pa.timestamp("us")).cast(pa.string())
            return (pc.binary_join_element_wise(text, "+00:00", "") if kind.tz else text).to_pylist()
        if types.is_floating(kind):
            return cast(cells, pa.float64()).to_pylist()
        is_plain = types.is_signed_integer(kind) or types.is_boolean(kind) or self.sql_type(kind) == "BLOB"
        return (cells if is_plain else as_text(cells)).to_pylist()

    def delete(self, table: TableName, other: TableName, key: Matching, found: bool) -> None:
        """It would scan the table for EXISTS, and looks rows up for IN."""
        if not found or any(key.values()):
            return super().delete(table, other, key, found)
        self.run(
            f"DELETE FROM {self.spell(table)} WHERE ({self.names(key)}) IN (SELECT {self.names(key)} FROM "
            f"{self.spell(other)})"
        )
        return None
