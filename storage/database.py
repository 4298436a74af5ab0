"""SQL tables and queries, through SQLAlchemy."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.exc import DataError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from ..core.errors import InputError, listed, quoted, suggestion
from ..core.tables.declared import declared_sheet
from ..core.tables.options import ReadOptions
from ..core.tables.sheet import Sheet
from .fetching import PassingError
from .sql_types import read_column, write_column

PASSING = re.compile(
    "connection refused|timeout expired|timed out|is locked|deadlock|is starting up|is shutting down"
    "|closed the conn|too many c|terminating conn"
)
BLOCK_ROWS = 10_000
READ_ONLY = {"sqlite": "PRAGMA query_only = ON", "postgresql": "SET TRANSACTION READ ONLY"}
# Records which tables sluicegate made, so that it never replaces anyone else's.
OWNED = sql.Table("sluicegate_outputs", sql.MetaData(), sql.Column("name", sql.String(255), primary_key=True))


@contextmanager
def _connected(address: str, must_exist: bool) -> Iterator[sql.Connection]:
    try:
        url = sql.make_url(re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", address))
        is_sqlite = url.get_backend_name() == "sqlite"
        if is_sqlite and must_exist and not Path(url.database or "").is_file():
            raise InputError("There is no such database file.")
        with sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True).connect() as connection:
            if is_sqlite:
                connection.exec_driver_sql("BEGIN")  # its driver would commit each change of schema at once
            yield connection
    except (ImportError, NoSuchModuleError) as error:
        raise InputError(f"Its database driver is not installed ({error}). For PostgreSQL, install psycopg.") from None
    except DBAPIError as error:
        reason = " ".join(str(error.orig).split())[:300]
        if isinstance(error, DataError):
            reason += ". To read such values, cast their column to text in --query."
        raise (PassingError if PASSING.search(reason.lower()) else InputError)(f"The database said: {reason}") from None
    except InputError:
        raise
    except (SQLAlchemyError, ValueError) as error:
        raise InputError(f"The database cannot be used: {error}") from None


def read_database(address: str, options: ReadOptions) -> Sheet:
    """Nothing is committed, and where the database can promise it the transaction is read-only."""
    with _connected(address, must_exist=True) as connection:
        dialect, declared = connection.dialect.name, {}
        if statement := READ_ONLY.get(dialect):
            connection.exec_driver_sql(statement)
        if connection.dialect.driver == "psycopg":
            _load_json_as_text(connection)
        if options.query:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(options.query)
        else:
            schema, name = _find_table(connection, options.table)
            key = sql.inspect(connection).get_pk_constraint(name, schema)["constrained_columns"]
            if dialect == "sqlite":
                listing = sql.text("SELECT name, lower(type) FROM pragma_table_info(:name)")
                declared = {row[0]: row[1] for row in connection.execute(listing, {"name": name})}
            everything = sql.select(sql.text("*")).select_from(sql.table(name, schema=schema))
            result = connection.execute(everything.order_by(*map(sql.column, key)))
        if not result.returns_rows:
            raise InputError("The query returns no table. Give one SELECT statement.")
        names = list(result.keys())
        described = zip(names, result.cursor.description if result.cursor else ())
        types = [getattr(column, "type_display", None) or declared.get(name, "") for name, column in described]
        columns = list(zip(*result.fetchall())) or [()] * len(names)
    typed = (read_column(values, kind, dialect) for values, kind in zip(columns, types))
    return declared_sheet([(name, *column) for name, column in zip(names, typed)], "SQL.")


def _load_json_as_text(connection: sql.Connection) -> None:
    from psycopg.types.json import set_json_loads

    set_json_loads(lambda content: bytes(content).decode(), connection.connection.driver_connection)  # pyright: ignore


def _find_table(connection: sql.Connection, table: str | None) -> tuple[str | None, str]:
    inspector = sql.inspect(connection)
    schema, _, name = (table or "").rpartition(".")
    if schema and schema in inspector.get_schema_names() and inspector.has_table(name, schema):
        return schema, name
    tables = [name for name in inspector.get_table_names() + inspector.get_view_names() if name != OWNED.name]
    if table in tables or (table is None and len(tables) == 1):
        return None, table or tables[0]
    problem = f"It has no table {quoted(table)}.{suggestion(table, tables)}" if table else "Give --table or --query."
    raise InputError(f"{problem} Its tables are {listed(tables) or 'none'}.")


def count_rows(address: str, table: str) -> int | None:
    """None if there is no such table."""
    with _connected(address, must_exist=True) as connection:
        if not sql.inspect(connection).has_table(table):
            return None
        return connection.scalar(sql.select(sql.func.count()).select_from(sql.table(table)))


def write_database(
    parts: Iterable[pa.Table], address: str, table: str, when_written: Callable[[], object] = lambda: None
) -> None:
    """Replace the table in one transaction, which is undone if `when_written` fails."""
    with _connected(address, must_exist=False) as connection:
        OWNED.create(connection, checkfirst=True)
        if connection.execute(OWNED.select().where(OWNED.c.name == table)).first() is None:
            if sql.inspect(connection).has_table(table):
                raise InputError(
                    f"It has a table {quoted(table)} that sluicegate did not make. Choose another --out-table."
                )
            connection.execute(OWNED.insert().values(name=table))
        target = None
        for rows in (
            part[start : start + BLOCK_ROWS] for part in parts for start in range(0, len(part) or 1, BLOCK_ROWS)
        ):
            types, columns = zip(*(write_column(cells, connection.dialect.name) for cells in rows.columns))
            keys = [f"c{place}" for place in range(rows.num_columns)]
            if target is None:
                named = (sql.Column(name, kind, key=key) for name, kind, key in zip(rows.column_names, types, keys))
                target = sql.Table(table, sql.MetaData(), *named)
                target.drop(connection, checkfirst=True)
                target.create(connection)
            if len(rows):
                connection.execute(target.insert(), [dict(zip(keys, row)) for row in zip(*columns)])
        when_written()
        connection.commit()
