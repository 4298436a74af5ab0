"""MariaDB, and MySQL as far as it is the same."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, ProgrammingError

from ...core.errors import InputError
from ...core.tables.arrow import Cells
from ...core.tables.column_types import cast
from ...core.tables.sheet import Origin, as_text
from .alchemy import SKIPPED, AlchemyDatabase
from .database import CONNECT_SECONDS, LOCK_SECONDS, NO_SELECT, Columns, Matching, TableName
from .types import arrow_type, sql_type

NAMES = {
    **dict.fromkeys(("naive", "zoned"), "DATETIME(6)"),
    "time": "TIME(6)",
    "binary": "LONGBLOB",
    **dict.fromkeys(("text", "duration"), "LONGTEXT"),
    pa.uint64(): "BIGINT UNSIGNED",
    **dict.fromkeys((pa.float32(), pa.float64()), "DOUBLE"),
}
KINDS: dict[str, pa.DataType | None] = {
    "tinyint unsigned": pa.uint8(),
    "smallint unsigned": pa.uint16(),
    **dict.fromkeys(("mediumint unsigned", "int unsigned"), pa.uint32()),
    "bigint unsigned": pa.uint64(),
    "timestamp": pa.timestamp("us", "UTC"),
    "year": pa.int16(),
    "time": pa.duration("us"),
    **dict.fromkeys(("uuid", "json"), None),
}
MOST_DIGITS, MOST_DECIMALS, INDEXED_CHARACTERS = 65, 30, 191
# The code of that type in its protocol.
FLOAT = 4
# Its errors about a connection, a name, a right, syntax or a lock, which quote no row.
PLAIN_ERRORS = {1040, 1044, 1045, 1049, 1054, 1064, 1142, 1143, 1146, 1205, 1213, 1792, 2003, 2006, 2013}


class MariaDb(AlchemyDatabase):
    family, can_merge, knows_identity = "mariadb", True, True
    ends_transactions, longest_name = True, 64

    @classmethod
    def engine(cls, url: sql.URL, writing: bool) -> sql.Engine:
        url = url if "+" in url.drivername else url.set(drivername="mysql+pymysql")
        defaults = {"charset": "utf8mb4", "connect_timeout": str(CONNECT_SECONDS)}
        try:
            return super().engine(url.set(query=defaults | dict(url.query)), writing)
        except ImportError as error:
            raise InputError(
                f"Its driver, {error.name}, is not installed. Install sluicegate with its extra, mariadb."
            ) from None

    @classmethod
    def is_about_rows(cls, error: DBAPIError) -> bool:
        return next(iter(error.orig.args if error.orig else ()), None) not in PLAIN_ERRORS

    def begin(self, writing: bool) -> None:
        waits = f"lock_wait_timeout = {LOCK_SECONDS}, innodb_lock_wait_timeout = {LOCK_SECONDS}"
        self.run(f"SET time_zone = '+00:00', {waits}, net_write_timeout = 600")
        if writing:  # or it would cut a value that does not fit
            self.run("SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'")
        self.run("SET SESSION TRANSACTION " + ("ISOLATION LEVEL REPEATABLE READ" if writing else "READ ONLY"))

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def place(self) -> tuple[str, str]:
        return self.run("SELECT concat(@@hostname, @@datadir), coalesce(database(), '')")[0]

    def behind(self) -> list[tuple[str, str]]:
        return self.run("SELECT concat(table_schema, '.', table_name), view_definition FROM information_schema.views")

    def _about(self, table: TableName, view: str, wanted: str) -> list[tuple[Any, ...]]:
        schema = self.literal(table.schema) if table.schema else "database()"
        own = f"table_schema = {schema} AND table_name = {self.literal(table.name)}"
        order = " ORDER BY ordinal_position" * (view == "columns")
        return self.run(f"SELECT {wanted} FROM information_schema.{view} WHERE {own}{order}")

    def columns(self, table: TableName) -> dict[str, str]:
        return dict(self._about(table, "columns", "column_name, column_type"))

    def check_select(self, query: str) -> None:
        """Only a SELECT can stand in these brackets. Some drivers would run a second statement."""
        if all(";" in each.sub(" ", query) for each in SKIPPED) or (
            ";" in query and self.connection.dialect.driver != "pymysql"
        ):
            raise InputError(NO_SELECT)
        try:
            self.run(f"SELECT 1 FROM DUAL WHERE 0 AND EXISTS ({query}\n)")
        except ProgrammingError as error:
            raise (
                InputError(f"{NO_SELECT} The database said: {error.orig}") if "1064" in str(error.orig) else error
            ) from None

    def fetch(self, query: str, columns: Sequence[tuple[str, str]]) -> Iterator[Columns]:
        """It would send only six digits of a FLOAT. A subquery keeps its order only if it has a limit."""
        limited = (
            query if re.search(r"(?i)\blimit\s+\d[\d\s,]*(offset\s+\d+)?\s*\Z", query) else f"{query}\nLIMIT {2**63}"
        )
        floats = {}
        # A query that repeats a name can be no subquery.
        with suppress(DBAPIError), self._execute(f"SELECT * FROM ({limited}) q LIMIT 0") as result:
            floats = {column[0]: column[1] == FLOAT for column in getattr(result.cursor, "description", ())}
        if not any(floats.values()):
            return super().fetch(query, columns)
        picked = (f"{self.quote(name)}{' + 0e0' * is_float} AS {self.quote(name)}" for name, is_float in floats.items())
        types = dict(columns) | {name: "float" for name, is_float in floats.items() if is_float}
        return super().fetch(f"SELECT {', '.join(picked)} FROM ({limited}) q", list(types.items()))

    def holds(self, sql_type: str) -> pa.DataType | None:
        return self.arrow_type(re.sub(r"(?i)^(double|float)(?=\(\d+,)", "decimal", sql_type))

    def read(self, values: Sequence[Any], kind: pa.DataType | None) -> tuple[Cells, Origin]:
        """Its zero date is a missing one."""
        if kind == pa.float32():
            return pa.chunked_array([pa.array(values, kind)]), "declared"
        if kind is not None and (pa.types.is_date(kind) or pa.types.is_timestamp(kind)):
            values = [None if isinstance(value, str) and value.startswith("0000-00-00") else value for value in values]
        return super().read(values, kind)

    def sql_type(self, kind: Any) -> str:
        is_long = pa.types.is_decimal(kind) and (kind.precision > MOST_DIGITS or kind.scale > MOST_DECIMALS)
        return NAMES["text"] if is_long else sql_type(kind, NAMES)

    def arrow_type(self, sql_type: str) -> pa.DataType | None:
        """A time has whole seconds, unless its type says otherwise."""
        spelt = re.sub(r"^(datetime|timestamp)$", r"\1(0)", sql_type.lower().removesuffix(" zerofill"))
        return (
            pa.bool_()
            if spelt == "tinyint(1)"
            else arrow_type(re.sub(r"^(decimal.*|double|float) unsigned", r"\1", spelt), KINDS)
        )

    def definitions(self, types: Mapping[str, str]) -> str:
        return super().definitions({name: f"{kind} NULL" for name, kind in types.items()})

    def create(self, table: TableName, types: Mapping[str, str]) -> None:
        """Its usual collations would take the keys a and A for one."""
        if table.schema and not self.run(f"SHOW DATABASES WHERE `Database` = {self.literal(table.schema)}"):
            self.run(f"CREATE SCHEMA {self.quote(table.schema)}")
        self.run(f"CREATE TABLE {self.spell(table)} ({self.definitions(types)}) ENGINE = InnoDB COLLATE utf8mb4_bin")

    def widen(self, table: TableName, name: str, sql_type: str) -> None:
        self.run(f"ALTER TABLE {self.spell(table)} MODIFY {self.definitions({name: sql_type})}")

    def _indexed(self, table: TableName, key: Sequence[str]) -> str:
        types = self.columns(table)
        return ", ".join(
            self.quote(name) + f"({INDEXED_CHARACTERS})" * types[name].endswith(("text", "blob")) for name in key
        )

    def index(self, table: TableName, key: Sequence[str]) -> None:
        self.run(f"ALTER TABLE {self.spell(table)} ADD INDEX ({self._indexed(table, key)})")

    def mark(self, table: TableName) -> str:
        return self._about(table, "tables", "table_comment")[0][0] or ""

    def set_mark(self, table: TableName, text: str) -> None:
        self.run(f"ALTER TABLE {self.spell(table)} COMMENT = {self.literal(text)}")

    def identity(self, table: TableName) -> str:
        return str(self._about(table, "tables", "create_time")[0][0])

    def values(self, cells: Cells) -> list[Any]:
        kind = cells.type
        if pa.types.is_timestamp(kind):
            return cells.cast(pa.timestamp("us")).to_pylist()
        if pa.types.is_floating(kind):  # it has no NaN
            return [None if value != value else value for value in cast(cells, pa.float64()).to_pylist()]
        return as_text(cells).to_pylist() if pa.types.is_duration(kind) else super().values(cells)

    def stage(self, name: str, table: TableName, columns: Sequence[str], key: Sequence[str]) -> TableName:
        """An index that is added later would commit the transaction."""
        selected = f"SELECT {self.names(columns)} FROM {self.spell(table)} LIMIT 0"
        self.run(
            f"CREATE TEMPORARY TABLE {self.spell(stage := TableName(table.schema, name))} (INDEX "
            f"({self._indexed(table, key)})) AS {selected}"
        )
        return stage

    def delete(self, table: TableName, other: TableName, key: Matching, found: bool) -> None:
        exists = f"EXISTS (SELECT 1 FROM {self.spell(other)} AS b WHERE {self.matches(key)})"
        self.run(f"DELETE a FROM {self.spell(table)} AS a WHERE {'' if found else 'NOT '}{exists}")

    def update(self, table: TableName, other: TableName, key: Matching, columns: Sequence[str]) -> None:
        changes = ", ".join(f"a.{name} = b.{name}" for name in map(self.quote, columns))
        self.run(f"UPDATE {self.spell(table)} AS a JOIN {self.spell(other)} AS b ON {self.matches(key)} SET {changes}")

    def drop_stage(self, stage: TableName) -> None:
        self.run(f"DROP TEMPORARY TABLE {self.spell(stage)}")
