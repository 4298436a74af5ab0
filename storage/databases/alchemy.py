"""Any database that SQLAlchemy has a driver for. It can be read, and its table replaced."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, NoSuchTableError, SQLAlchemyError

from ...core.errors import InputError
from ...core.tables.arrow import Cells
from ...core.tables.sheet import Origin, as_text
from .database import NO_SELECT, Columns, Database, TableName, refusal
from .types import arrow_type, read_column

FETCHED_CELLS = 400_000
# Strings, quoted names and comments; with backslashes as escapes, and without.
SKIPPED = [
    re.compile(rf"""'(?:{escape}[^'])*+'|"(?:{escape}[^"])*+"|`[^`]*`|--\s[^\n]*|/\*(?![!M]).*?\*/""", re.DOTALL)
    for escape in (r"\\.|", "")
]
CHANGES = re.compile(
    r"\b(insert|update|delete|merge|drop|alter|truncate|create|commit|exec|execute|grant|into)\b", re.I
)


class AlchemyDatabase(Database):
    family, can_merge = "other", False
    text_origin: Origin = "declared"

    def __init__(self, connection: sql.Connection) -> None:
        self.connection = connection

    @classmethod
    def engine(cls, url: sql.URL, writing: bool) -> sql.Engine:
        return sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True)

    @classmethod
    def is_about_rows(cls, error: DBAPIError) -> bool:
        return error.statement is not None

    def begin(self, writing: bool) -> None:
        pass

    @classmethod
    @contextmanager
    def connected(cls, address: str, writing: bool) -> Iterator[Self]:
        try:
            engine = cls.engine(sql.make_url(address), writing)
        except (ImportError, NoSuchModuleError) as error:
            raise InputError(f"Its database driver is not installed ({error}).") from None
        except (SQLAlchemyError, ValueError) as error:
            raise (
                error if isinstance(error, InputError) else InputError(f"The database cannot be used: {error}")
            ) from None
        try:
            with engine.connect() as connection:
                (database := cls(connection)).begin(writing)
                yield database
        except DBAPIError as error:
            raise refusal(str(error.orig), cls.is_about_rows(error)) from None
        except SQLAlchemyError as error:
            raise refusal(str(error), True) from None

    def _execute(self, statement: str, **options: Any) -> sql.CursorResult[Any]:
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True} | options)

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        result = self._execute(statement)
        return list(map(tuple, result)) if result.returns_rows else []

    def quote(self, name: str) -> str:
        """SQLAlchemy doubles a percent sign for the driver, which gets these statements with no parameters."""
        preparer = self.connection.dialect.identifier_preparer
        return (
            preparer.quote(name)
            if "%" not in name
            else preparer.quote_identifier(name.replace("%", "\0")).replace("\0", "%")
        )

    def place(self) -> tuple[str, str]:
        url = self.connection.engine.url
        return f"{url.host} {url.port} {url.database}", self.connection.dialect.default_schema_name or ""

    def tables(self) -> list[str]:
        inspector = sql.inspect(self.connection)
        return inspector.get_table_names() + inspector.get_view_names()

    def columns(self, table: TableName) -> dict[str, str]:
        try:
            return {
                each["name"]: str(each["type"])
                for each in sql.inspect(self.connection).get_columns(table.name, table.schema)
            }
        except NoSuchTableError:
            return {}

    def primary_key(self, table: TableName) -> list[str]:
        return sql.inspect(self.connection).get_pk_constraint(table.name, table.schema)["constrained_columns"]

    def check_select(self, query: str) -> None:
        """By its words, as nothing is known of what this database would let a transaction do."""
        if any(";" in (bare := each.sub(" ", query)) or CHANGES.search(bare) for each in SKIPPED):
            raise InputError(NO_SELECT)

    def describe(self, query: str) -> list[tuple[str, str]]:
        """The names come with the rows."""
        self.check_select(query)
        return []

    def fetch(self, query: str, columns: Sequence[tuple[str, str]]) -> Iterator[Columns]:
        with self._execute(query, stream_results=True) as result:
            if not result.returns_rows:
                raise InputError(NO_SELECT)
            names, types = list(result.keys()), dict(columns)
            kinds, size = [self.arrow_type(types.get(name, "")) for name in names], FETCHED_CELLS // len(names) + 1
            while True:
                values = list(zip(*(rows := result.fetchmany(size)))) or [()] * len(names)
                yield [(name, *self.read(own, kind)) for name, own, kind in zip(names, values, kinds)]
                if len(rows) < size:
                    return

    def read(self, values: Sequence[Any], kind: pa.DataType | None) -> tuple[Cells, Origin]:
        return read_column(values, kind, self.text_origin)

    def sql_type(self, kind: Any) -> str:
        types = pa.types
        chosen = (
            sql.Boolean() if types.is_boolean(kind)
            else sql.BigInteger() if types.is_integer(kind)
            else sql.Double() if types.is_floating(kind)
            else sql.Numeric(kind.precision, kind.scale) if types.is_decimal(kind)
            else sql.Date() if types.is_date(kind)
            else sql.DateTime(bool(kind.tz)) if types.is_timestamp(kind)
            else sql.Text()
        )  # fmt: skip
        return chosen.compile(self.connection.dialect)

    def arrow_type(self, sql_type: str) -> pa.DataType | None:
        """Only where its name says as much in every database."""
        return arrow_type(sql_type) if sql_type.lower().startswith(("numeric(", "decimal(")) else None

    def create(self, table: TableName, types: Mapping[str, str]) -> None:
        self.run(f"CREATE TABLE {self.spell(table)} ({self.definitions(types)})")

    def mark(self, table: TableName) -> str:
        with suppress(NotImplementedError):
            return sql.inspect(self.connection).get_table_comment(table.name, table.schema)["text"] or ""
        return ""

    def set_mark(self, table: TableName, text: str) -> None:
        if self.connection.dialect.supports_comments:
            marked = sql.Table(table.name, sql.MetaData(), schema=table.schema, comment=text)
            self.connection.execute(sql.schema.SetTableComment(marked))

    def values(self, cells: Cells) -> list[Any]:
        """As the driver takes them."""
        is_plain = self.sql_type(cells.type) != self.sql_type(pa.string())
        return (cells if is_plain else as_text(cells)).to_pylist()

    def append(self, table: TableName, rows: pa.Table) -> None:
        keys = [f"c{place}" for place in range(rows.num_columns)]
        columns = (sql.Column(name, key=key) for name, key in zip(rows.column_names, keys))
        statement = sql.Table(table.name, sql.MetaData(), *columns, schema=table.schema).insert()
        for start in range(0, len(rows), step := FETCHED_CELLS // len(keys) + 1):
            values = zip(*map(self.values, rows[start : start + step].columns))
            self.connection.execute(statement, [dict(zip(keys, row)) for row in values])

    def commit(self) -> None:
        self.connection.commit()
