"""DuckDB, which gives and takes Arrow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa
from sqlalchemy import make_url

from ...core.errors import InputError
from ...core.tables.arrow import Cells
from ...core.tables.column_types import DECIMAL_DIGITS
from ...core.tables.sheet import as_text
from .database import NO_SELECT, Columns, Database, TableName, refusal
from .types import arrow_type, as_durations, sql_type

NAMES = {
    "naive": "TIMESTAMP",
    "zoned": "TIMESTAMPTZ",
    "time": "TIME",
    "duration": "INTERVAL",
    "binary": "BLOB",
    "text": "VARCHAR",
    pa.uint64(): "UBIGINT",
    pa.uuid(): "UUID",
    pa.json_(): "JSON",
}
KINDS: dict[str, pa.DataType | None] = {
    **{
        f"u{name}": pa.type_for_alias(f"uint{bits}")
        for name, bits in (("tinyint", 8), ("smallint", 16), ("integer", 32), ("bigint", 64))
    },
    **{f"timestamp_{unit}": pa.timestamp(unit) for unit in ("s", "ms")},
    "timestamp_ns": pa.timestamp("us"),
    "hugeint": pa.decimal128(38, 0),
}  # pyright: ignore
PLAIN_ERRORS = (duckdb.CatalogException, duckdb.ParserException, duckdb.BinderException, duckdb.IOException)
# Arrow has no type for these, and would get another value.
AS_TEXT = ("TIME WITH TIME ZONE", "BIT", "UHUGEINT", "BIGNUM")
FETCHED_CELLS = 2_000_000


class DuckDb(Database):
    family = "duckdb"

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    @classmethod
    @contextmanager
    def connected(cls, address: str, writing: bool) -> Iterator[Self]:
        if not (path := make_url(address).database or "") or not (writing or Path(path).is_file()):
            raise InputError("There is no such database file.")
        try:
            with duckdb.connect(path, read_only=not writing) as connection:
                connection.execute("SET TimeZone = 'UTC'; BEGIN")
                yield cls(connection)
        except duckdb.Error as error:
            raise refusal(str(error).partition("\n\nLINE")[0], not isinstance(error, PLAIN_ERRORS)) from None

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(statement).fetchall()

    def _about(self, table: TableName, view: str, wanted: str, more: str = "") -> list[tuple[Any, ...]]:
        schema = self.literal(table.schema) if table.schema else "current_schema()"
        own = f"lower(schema_name) = lower({schema}) AND lower(table_name) = lower({self.literal(table.name)})"
        return self.run(f"SELECT {wanted} FROM duckdb_{view}() WHERE {own} {more}")

    def place(self) -> tuple[str, str]:
        path, schema = self.run(
            "SELECT path, current_schema() FROM duckdb_databases() WHERE database_name = current_database()"
        )[0]
        return str(Path(path).resolve()), schema

    def behind(self) -> list[tuple[str, str]]:
        return self.run("SELECT schema_name || '.' || view_name, sql FROM duckdb_views() WHERE NOT internal")

    def tables(self) -> list[str]:
        return [name for (name,) in self.run("SHOW TABLES")]

    def columns(self, table: TableName) -> dict[str, str]:
        return dict(self._about(table, "columns", "column_name, data_type", "ORDER BY column_index"))

    def primary_key(self, table: TableName) -> list[str]:
        keys = self._about(table, "constraints", "constraint_column_names", "AND constraint_type = 'PRIMARY KEY'")
        return keys[0][0] if keys else []

    def describe(self, query: str) -> list[tuple[str, str]]:
        if [each.type for each in self.connection.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise InputError(NO_SELECT)
        result = self.connection.sql(query)
        return list(zip(result.columns, map(str, result.types)))

    def fetch(self, query: str, columns: Sequence[tuple[str, str]]) -> Iterator[Columns]:
        def typed(rows: pa.Table) -> Columns:
            return [(name, _plain(cells), "declared") for (name, _), cells in zip(columns, rows.columns)]

        picked = (f"#{place}{'::VARCHAR' * (kind in AS_TEXT)}" for place, (_, kind) in enumerate(columns, 1))
        with self.connection.sql(f"SELECT {', '.join(picked)} FROM ({query}\n)").to_arrow_reader(
            FETCHED_CELLS // len(columns) + 1
        ) as batches:
            yield typed(batches.schema.empty_table())
            try:
                yield from (typed(pa.Table.from_batches([batch])) for batch in batches)
            except (OSError, pa.ArrowException) as error:
                raise refusal(str(error), True) from None

    def sql_type(self, kind: Any) -> str:
        if pa.types.is_nested(kind):
            return str(self.connection.from_arrow(pa.table({"value": pa.array([], kind)})).types[0])
        return "VARCHAR" if pa.types.is_decimal(kind) and kind.precision > DECIMAL_DIGITS else sql_type(kind, NAMES)

    def arrow_type(self, sql_type: str) -> pa.DataType | None:
        return arrow_type(sql_type, KINDS)

    def mark(self, table: TableName) -> str:
        return next((text for (text,) in self._about(table, "tables", "comment") if text), "")

    def append(self, table: TableName, rows: pa.Table) -> None:
        types = self.columns(table)
        columns = [
            as_text(cells) if types[name] == "VARCHAR" else cells
            for name, cells in zip(rows.column_names, rows.columns)
        ]
        self.connection.register("sluicegate_rows", pa.table(columns, [f"c{place}" for place in range(len(columns))]))
        self.run(f"INSERT INTO {self.spell(table)} ({self.names(rows.column_names)}) FROM sluicegate_rows")
        self.connection.unregister("sluicegate_rows")


def _plain(cells: Cells) -> Cells:
    if pa.types.is_interval(cells.type):
        return pa.chunked_array([as_durations(cells.combine_chunks())])
    return cells.cast(pa.timestamp(cells.type.unit, "UTC")) if getattr(cells.type, "tz", None) else cells
