"""SQL tables and queries, through SQLAlchemy."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, SQLAlchemyError

from ..core.errors import InputError, listed, quoted, suggestion
from ..core.tables.declared import declared_sheet
from ..core.tables.grid import Sheet
from ..core.tables.options import ReadOptions
from .fetching import PassingError

PASSING = re.compile(
    "connection refused|timeout expired|timed out|is locked|deadlock|is starting up|is shutting down"
    "|closed the conn|too many c|terminating conn"
)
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
    except (DBAPIError, pd.errors.DatabaseError) as error:
        cause = error if isinstance(error, DBAPIError) else error.__cause__  # pandas wraps it, and quotes the rows
        reason = " ".join(str(getattr(cause, "orig", cause)).split())[:300]
        raise (PassingError if PASSING.search(reason.lower()) else InputError)(f"The database said: {reason}") from None
    except InputError:
        raise
    except (SQLAlchemyError, ValueError) as error:
        raise InputError(f"The database cannot be used: {error}") from None


def read_database(address: str, options: ReadOptions) -> Sheet:
    """Nothing is committed, and where the database can promise it the transaction is read-only."""
    with _connected(address, must_exist=True) as connection:
        if statement := READ_ONLY.get(connection.dialect.name):
            connection.exec_driver_sql(statement)
        if options.query:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(options.query)
        else:
            schema, name = _find_table(connection, options.table)
            key = sql.inspect(connection).get_pk_constraint(name, schema)["constrained_columns"]
            everything = sql.select(sql.text("*")).select_from(sql.table(name, schema=schema))
            result = connection.execute(everything.order_by(*map(sql.column, key)))
        if not result.returns_rows:
            raise InputError("The query returns no table. Give one SELECT statement.")
        names = list(result.keys())
        columns = list(zip(*result.fetchall())) or [()] * len(names)
    return declared_sheet([(name, list(values)) for name, values in zip(names, columns)], "SQL.")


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


def has_table(address: str, table: str) -> bool:
    with _connected(address, must_exist=True) as connection:
        return sql.inspect(connection).has_table(table)


def write_database(parts: Iterable[pd.DataFrame], address: str, table: str) -> None:
    """Replace the table in one transaction."""
    with _connected(address, must_exist=False) as connection:
        OWNED.create(connection, checkfirst=True)
        if connection.execute(OWNED.select().where(OWNED.c.name == table)).first() is None:
            if sql.inspect(connection).has_table(table):
                raise InputError(
                    f"It has a table {quoted(table)} that sluicegate did not make. Choose another --out-table."
                )
            connection.execute(OWNED.insert().values(name=table))
        for number, rows in enumerate(parts):
            rows.to_sql(table, connection, if_exists="append" if number else "replace", index=False, chunksize=10_000)
        connection.commit()
