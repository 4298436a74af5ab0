"""PostgreSQL. psycopg describes and writes; ADBC reads, as it gives Arrow with no Python value for each cell."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import permutations
from typing import Any, Self

import adbc_driver_postgresql.dbapi as adbc
import psycopg
import pyarrow as pa
import pyarrow.csv
from psycopg import errors, pq, sql
from psycopg.adapt import Transformer
from psycopg.conninfo import make_conninfo
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from ...core.errors import InputError, quoted
from ...core.tables.arrow import Cells, as_cells, blank_where, pc
from ...core.tables.column_types import decimal_type
from ...core.tables.sheet import Origin, as_text, cell_text
from .database import CONNECT_SECONDS, LOCK_SECONDS, NO_SELECT, Columns, Database, TableName, refusal
from .types import STANDARD, arrow_type, as_durations, read_column, sql_type

NAMES = {
    "naive": "TIMESTAMP",
    "zoned": "TIMESTAMPTZ",
    "time": "TIME",
    "duration": "INTERVAL",
    "binary": "BYTEA",
    "text": "TEXT",
    pa.uuid(): "UUID",
    pa.json_(): "JSONB",
}
# The classes of SQLSTATE whose messages are about the connection, a name, a right or a lock, and so quote no row.
PLAIN_STATES = ("08", "0A", "25", "28", "2B", "3D", "3F", "40", "42", "53", "55", "57")
SETTINGS = f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'", "SET LOCAL TimeZone = 'UTC'", "SET LOCAL DateStyle = 'ISO'"
READ_ONLY = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
COPIED_ROWS = 10_000
YEAR_1, YEAR_10000 = -62_135_596_800, 253_402_300_800


class PostgreSql(Database):
    family, knows_identity = "postgresql", True
    longest_name, overriding = 63, " OVERRIDING SYSTEM VALUE"

    def __init__(self, conninfo: str, stack: ExitStack, writing: bool) -> None:
        self.conninfo, self.stack = conninfo, stack
        self.connection: Any = psycopg.connect(conninfo, prepare_threshold=None)
        stack.callback(self.connection.close)
        for statement in ("SET CONSTRAINTS ALL IMMEDIATE" if writing else READ_ONLY, *SETTINGS):
            self.run(statement)

    @classmethod
    @contextmanager
    def connected(cls, address: str, writing: bool) -> Iterator[Self]:
        try:
            url = make_url(address)
            parts = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", "application_name": "sluicegate"}
            parts |= url.translate_connect_args(username="user", database="dbname")
            parts |= {name: ",".join(values) for name, values in url.normalized_query.items()}
        except (ArgumentError, ValueError) as error:
            raise InputError(f"The database cannot be used: {error}") from None
        try:
            with ExitStack() as stack:
                yield cls(make_conninfo(**parts), stack, writing)
        except (psycopg.Error, adbc.Error) as error:
            state = error.sqlstate if re.fullmatch(r"\w{5}", error.sqlstate or "") else None
            said = re.sub(r"(?s)^.*?ERROR: |\s*(Query was|LINE \d+):.*", "", str(error))
            raise refusal(said, not (state or "08").startswith(PLAIN_STATES)) from None

    @cached_property
    def _reader(self) -> Any:
        """All that it reads is of one moment."""
        cursor = self.stack.enter_context(self.stack.enter_context(adbc.connect(self.conninfo)).cursor())
        for statement in (READ_ONLY, *SETTINGS):
            cursor.execute(statement)
        return cursor

    def run(self, statement: str) -> list[tuple[Any, ...]]:
        cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def literal(self, text: str) -> str:
        return sql.Literal(text).as_string(self.connection)

    def _oid(self, table: TableName) -> str:
        return f"to_regclass({self.literal(self.spell(table))})"

    def place(self) -> tuple[str, str]:
        return self.run(
            "SELECT extract(epoch FROM pg_postmaster_start_time()) || current_database(), current_schema()"
        )[0]

    def behind(self) -> list[tuple[str, str]]:
        """A partition and its parent each have rows of the other."""
        name = (
            "(SELECT nspname || '.' || relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE "
            "pg_class.oid = {})"
        )
        pairs = [
            f"SELECT {name.format(one)}, {other}::regclass::text FROM pg_inherits"
            for one, other in permutations(("inhrelid", "inhparent"))
        ]
        views = (
            "SELECT schemaname || '.' || viewname, definition FROM pg_views WHERE schemaname !~ '^(pg_|information_)'"
        )
        return self.run(" UNION ALL ".join([views, *pairs]))

    def tables(self) -> list[str]:
        visible = "relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND pg_table_is_visible(oid)"
        own = "relnamespace::regnamespace::text !~ '^(pg_|information_schema)'"
        return [name for (name,) in self.run(f"SELECT relname FROM pg_class WHERE {visible} AND {own} ORDER BY 1")]

    def columns(self, table: TableName) -> dict[str, str]:
        """Of a domain, the type behind it."""
        spelt = (
            "CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END"
        )
        return dict(
            self.run(
                f"SELECT attname, {spelt} FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid "
                f"WHERE attrelid = {self._oid(table)} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
            )
        )

    def primary_key(self, table: TableName) -> list[str]:
        key = f"(SELECT conkey FROM pg_constraint WHERE conrelid = {self._oid(table)} AND contype = 'p')"
        numbered = f"unnest({key}) WITH ORDINALITY AS k(attnum, place) JOIN pg_attribute USING (attnum)"
        rows = self.run(f"SELECT attname FROM {numbered} WHERE attrelid = {self._oid(table)} ORDER BY place")
        return [name for (name,) in rows]

    def describe(self, query: str) -> list[tuple[str, str]]:
        """The server prepares only a single statement, and `fetch` puts that where only a SELECT can stand."""
        server = self.connection.pgconn
        if (result := server.prepare(b"", query.encode())).status != pq.ExecStatus.COMMAND_OK:
            error = errors.error_from_result(result)
            raise InputError(NO_SELECT) if "multiple commands" in str(error) else error
        if not (count := (result := server.describe_prepared(b"")).nfields):
            raise InputError(NO_SELECT)
        types = self.run(
            "VALUES " + ", ".join(f"(format_type({result.ftype(at)}, {result.fmod(at)}))" for at in range(count))
        )
        return [(result.fname(at).decode(), types[at][0]) for at in range(count)]

    def fetch(self, query: str, columns: Sequence[tuple[str, str]]) -> Iterator[Columns]:
        """What ADBC would give as raw bytes, or flatten, comes as text."""
        aliases, kinds = [f"c{place}" for place in range(len(columns))], [arrow_type(kind) for _, kind in columns]
        as_is = [kind is not None and not (pa.types.is_list(kind) or pa.types.is_decimal(kind)) for kind in kinds]
        picked = [alias if keeps else _as_text(alias, kind) for alias, keeps, (_, kind) in zip(aliases, as_is, columns)]
        self._reader.execute(f"SELECT {', '.join(picked)} FROM ({query}\n) AS q({', '.join(aliases)})")
        with self._reader.fetch_record_batch() as batches:
            yield self._typed(batches.schema.empty_table(), columns)
            try:
                yield from (self._typed(pa.Table.from_batches([batch]), columns) for batch in batches)
            except (OSError, pa.ArrowException) as error:
                raise refusal(str(error), True) from None

    def _typed(self, rows: pa.Table, columns: Sequence[tuple[str, str]]) -> Columns:
        return [(name, *self._column(name, cells, kind)) for cells, (name, kind) in zip(rows.columns, columns)]

    def _column(self, name: str, cells: Cells, spelt: str) -> tuple[Cells, Origin]:
        kind = arrow_type(spelt)
        if spelt.startswith("numeric") and not spelt.endswith("]"):
            return _decimals(cells, kind), "declared"
        if kind is not None and pa.types.is_list(kind):
            loader = Transformer(self.connection).get_loader(self._type_oid(spelt), pq.Format.TEXT)
            return read_column([text and loader.load(text.encode()) for text in cells.to_pylist()], kind)
        if pa.types.is_interval(cells.type):
            return pa.chunked_array([as_durations(cells.combine_chunks())]), "declared"
        if pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type):
            is_date = pa.types.is_date(cells.type)
            ends = pc.min_max(cells.cast(pa.int32() if is_date else pa.int64())).as_py().values()
            if not all(YEAR_1 <= (end or 0) * (86_400 if is_date else 1e-6) <= YEAR_10000 for end in ends):
                raise InputError(
                    f"Column {quoted(name)} holds infinity, or a year outside 1 to 9999. Cast it to text in --query."
                )
        return cells, "declared"

    def _type_oid(self, spelt: str) -> int:
        return self.run(f"SELECT to_regtype({self.literal(spelt)})::oid")[0][0]

    def sql_type(self, kind: Any) -> str:
        if pa.types.is_list(kind) and (kind.value_type in STANDARD or "string" in str(kind.value_type)[-6:]):
            return f"{sql_type(kind.value_type, NAMES)}[]"
        return sql_type(kind, NAMES)

    def arrow_type(self, sql_type: str) -> pa.DataType | None:
        return arrow_type(sql_type)

    def holds(self, sql_type: str) -> pa.DataType | None:
        return pa.decimal128(19, 2) if sql_type == "money" else arrow_type(sql_type)

    def has_type(self, sql_type: str) -> bool:
        return bool(self._type_oid(sql_type))

    def index(self, table: TableName, key: Sequence[str]) -> None:
        self.run(f"CREATE INDEX ON {self.spell(table)} ({self.names(key)})")

    def mark(self, table: TableName) -> str:
        return self.run(f"SELECT obj_description({self._oid(table)}, 'pg_class')")[0][0] or ""

    def identity(self, table: TableName) -> str:
        return str(self.run(f"SELECT {self._oid(table)}::oid")[0][0])

    def append(self, table: TableName, rows: pa.Table) -> None:
        """As text, which the server reads into any type. It does so while the next rows are spelt."""
        types, options = self.columns(table), pyarrow.csv.WriteOptions(include_header=False)
        with self.connection.cursor().copy(
            f"COPY {self.spell(table)} ({self.names(rows.column_names)}) FROM STDIN (FORMAT csv)"
        ) as copy:
            for start in range(0, len(rows), COPIED_ROWS):
                part = rows[start : start + COPIED_ROWS]
                spelt = {name: _spelt(cells, types[name]) for name, cells in zip(part.column_names, part.columns)}
                pyarrow.csv.write_csv(pa.table(spelt), text := io.BytesIO(), options)
                copy.write(text.getvalue())

    def staged(self, stage: TableName, key: Sequence[str]) -> None:
        """With the default costs, a few rows are merged into a large table by scanning it, after compiling the plan."""
        self.run(
            f"ANALYZE {self.spell(stage)} ({self.names(key)}); SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1"
        )


def _as_text(alias: str, spelt: str) -> str:
    """A cast would spell an address with its mask, and drop the padding of a `char`."""
    is_plain = spelt.startswith(("text", "character", "numeric")) and not spelt.endswith("]")
    return alias if is_plain else f"CASE WHEN num_nulls({alias}) = 0 THEN format('%s', {alias}) END"


def _decimals(cells: Cells, kind: pa.DataType | None) -> Cells:
    """NaN is a missing value. With no declared digits, they are those that the values need; if too many, it is text."""
    text = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in cells.chunks], pa.string())
    text = blank_where(text, pc.equal(pc.utf8_lower(text), "nan"))
    if kind is None:
        lengths, points = pc.utf8_length(text), pc.find_substring(text, ".")
        wholes = pc.if_else(pc.less(points, 0), lengths, points)
        kind = decimal_type(
            pc.max(wholes).as_py() or 1, max(0, (pc.max(pc.subtract(lengths, wholes)).as_py() or 0) - 1)
        )
    try:
        return text.cast(kind or pa.string())
    except pa.ArrowInvalid:
        return text


def _spelt(cells: Cells, spelt: str) -> Cells:
    kind, types = cells.type, pa.types
    if spelt.endswith("]") and (types.is_list(kind) or types.is_large_list(kind)):
        return as_cells([items if items is None else _array(items) for items in cells.to_pylist()])
    if types.is_duration(kind) and spelt.startswith("interval"):
        return pc.binary_join_element_wise(cells.cast(pa.int64()).cast(pa.string()), " microseconds", "")
    is_plain = types.is_integer(kind) or types.is_floating(kind) or types.is_date(kind) or types.is_timestamp(kind)
    if is_plain or (types.is_decimal(kind) and spelt.startswith("numeric")) or (kind == pa.bool_() and spelt != "text"):
        return cells
    return as_text(cells)


def _array(items: list[Any]) -> str:
    def item(value: Any) -> str:
        if value is None or isinstance(value, list):
            return "NULL" if value is None else _array(value)
        return '"' + re.sub(r'["\\]', r"\\\g<0>", cell_text(value) or "") + '"'

    return "{" + ",".join(map(item, items)) + "}"
