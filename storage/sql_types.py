"""Between the types of SQL columns and Arrow's."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql

from ..core.tables.arrow import Cells, is_text
from ..core.tables.column_types import DECIMAL_DIGITS, FLOAT_DIGITS, cast, in_type
from ..core.tables.dates import parse_durations
from ..core.tables.declared import stored_column
from ..core.tables.sheet import Origin, as_text

# By the names that PostgreSQL reports and that people write in SQLite.
ARROW_TYPES: dict[str, pa.DataType] = {
    name: kind
    for names, kind in {
        "bool boolean": pa.bool_(),
        "int2 smallint": pa.int16(),
        "int4": pa.int32(),
        "int8 bigint int integer": pa.int64(),
        "float4": pa.float32(),
        "float8 float real double": pa.float64(),
        "date": pa.date32(),
        "timestamp datetime": pa.timestamp("us"),
        "timestamptz": pa.timestamp("us", "UTC"),
        "interval": pa.duration("us"),
        "time": pa.time64("us"),
        "bytea blob": pa.binary(),
        "uuid": pa.uuid(),
        "json jsonb": pa.json_(),
    }.items()
    for name in names.split()
}
SQL_TYPES: dict[pa.DataType, Any] = {
    pa.bool_(): sql.Boolean(),
    **dict.fromkeys((pa.int8(), pa.uint8(), pa.int16()), sql.SmallInteger()),
    **dict.fromkeys((pa.uint16(), pa.int32()), sql.Integer()),
    **dict.fromkeys((pa.uint32(), pa.int64()), sql.BigInteger()),
    pa.float32(): sql.REAL(),
    pa.float64(): sql.Double(),
    **dict.fromkeys((pa.date32(), pa.date64()), sql.Date()),
    **dict.fromkeys((pa.binary(), pa.large_binary()), sql.LargeBinary()),
}


class _Named(sql.types.UserDefinedType[Any]):
    """A column whose values the driver sends as they are."""

    cache_ok = True

    def __init__(self, name: str) -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name


def read_column(values: Sequence[Any], declared: str, dialect: str) -> tuple[Cells, Origin]:
    """In the `declared` type, such as `numeric(9,3)`, if that holds the values. SQLite lets a cell hold anything."""
    if declared == "timetz":  # Arrow has no such type, and would drop the offset
        values = [value and str(value) for value in values]
    if declared.startswith("numeric"):
        values = [None if value != value else value for value in values]
    cells, origin = stored_column(values, "quoted" if dialect == "sqlite" else "declared")
    if decimal := re.fullmatch(r"(?:numeric|decimal) *\((\d+)(?:, *(\d+))?\)", declared):
        digits, scale = int(decimal[1]), int(decimal[2] or 0)
        kind = (pa.decimal128 if digits <= DECIMAL_DIGITS else pa.decimal256)(digits, scale) if digits <= 76 else None
    else:
        kind = ARROW_TYPES.get(re.sub(r"[ (][^\[]*$", "", declared))
        if declared.endswith("[]") and (item := ARROW_TYPES.get(declared[:-2])):
            with suppress(pa.ArrowException):
                return cells.cast(pa.list_(item)), "declared"
    if kind is None:
        return cells, origin
    if kind == pa.json_() and is_text(cells.type):
        return pa.chunked_array([pa.array(cells.to_pylist(), kind)]), "declared"
    typed = cells
    with suppress(pa.ArrowException):
        if is_text(cells.type) and kind == pa.duration("us"):
            micros = pa.array((parse_durations(cells) * 1e6).round(), from_pandas=True)
            if micros.null_count == cells.null_count:
                typed = pa.chunked_array([micros.cast(pa.int64()).cast(kind)])
        elif (is_text(cells.type) and kind != pa.binary()) or (kind == pa.bool_() and set(values) <= {0, 1, None}):
            typed = cells.cast(kind)
    typed = in_type(typed, kind)
    return (typed, "declared") if typed.type == kind else (cells, "written" if origin == "quoted" else origin)


def write_column(cells: Cells, dialect: str) -> tuple[Any, list[Any]]:
    """A SQL type that holds any value of the column's type, and the values to send."""
    kind, types, is_sqlite = cells.type, pa.types, dialect == "sqlite"
    if is_sqlite and types.is_float32(kind):
        return sql.Double(), cast(cells, pa.float64()).to_pylist()
    if kind in SQL_TYPES:
        return SQL_TYPES[kind], cells.to_pylist()
    if types.is_decimal(kind) and (not is_sqlite or kind.precision <= FLOAT_DIGITS):
        return sql.Numeric(kind.precision, kind.scale), cells.to_pylist()
    if kind == pa.uint64() and not is_sqlite:
        return sql.Numeric(20, 0), cells.to_pylist()
    if types.is_timestamp(kind) and not (kind.tz and is_sqlite):
        return sql.DateTime(bool(kind.tz)), cells.cast(pa.timestamp("us", kind.tz), safe=False).to_pylist()
    if types.is_time(kind):
        return sql.Time(), cells.to_pylist()
    if dialect == "postgresql":
        if types.is_duration(kind):
            return sql.Interval(), cells.cast(pa.duration("us"), safe=False).to_pylist()
        if kind == pa.uuid():
            return sql.Uuid(), cells.to_pylist()
        if types.is_list(kind) and (item := sql.Text() if is_text(kind.value_type) else SQL_TYPES.get(kind.value_type)):
            return postgresql.ARRAY(item), cells.to_pylist()
        if kind == pa.json_():
            return _Named("JSONB"), cells.to_pylist()
    texts = as_text(cells).to_pylist()
    if is_sqlite and (types.is_timestamp(kind) or types.is_duration(kind)):
        return _Named("TIMESTAMPTZ" if types.is_timestamp(kind) else "INTERVAL"), texts
    return sql.Text(), texts
