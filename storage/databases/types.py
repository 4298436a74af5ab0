"""Between the types of SQL columns and Arrow's."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ...core.tables.arrow import Cells, is_text
from ...core.tables.column_types import DECIMAL_DIGITS, in_type
from ...core.tables.dates import parse_durations
from ...core.tables.declared import stored_column
from ...core.tables.sheet import Origin

WIDEST_DECIMAL, DAY_MICROSECONDS = 76, 86_400_000_000
ARROW_TYPES: dict[str, pa.DataType] = {
    name: kind
    for names, kind in {
        "bool,boolean": pa.bool_(),
        "tinyint": pa.int8(),
        "smallint,int2": pa.int16(),
        "int,integer,int4,mediumint": pa.int32(),
        "bigint,int8": pa.int64(),
        "real,float,float4": pa.float32(),
        "double,double precision,float8": pa.float64(),
        "date": pa.date32(),
        "timestamp,datetime,timestamp without time zone": pa.timestamp("us"),
        "timestamptz,timestamp with time zone": pa.timestamp("us", "UTC"),
        "interval": pa.duration("us"),
        "time,time without time zone": pa.time64("us"),
        "bytea,blob,longblob,mediumblob,varbinary": pa.binary(),
        "uuid": pa.uuid(),
        "json,jsonb": pa.json_(),
    }.items()
    for name in names.split(",")
}
STANDARD: dict[pa.DataType, str] = {
    pa.bool_(): "BOOLEAN",
    **dict.fromkeys((pa.int8(), pa.uint8(), pa.int16()), "SMALLINT"),
    **dict.fromkeys((pa.uint16(), pa.int32()), "INTEGER"),
    **dict.fromkeys((pa.uint32(), pa.int64()), "BIGINT"),
    pa.uint64(): "NUMERIC(20, 0)",
    pa.float32(): "REAL",
    pa.float64(): "DOUBLE PRECISION",
    **dict.fromkeys((pa.date32(), pa.date64()), "DATE"),
}


def arrow_type(sql_type: str, own: Mapping[str, pa.DataType | None] = {}) -> pa.DataType | None:
    """By the usual names of types, or a database's `own`."""
    spelt = sql_type.lower()
    name, numbers = re.sub(r" *\(.*?\)", "", spelt), [int(each) for each in re.findall(r"(?<=[(,]) *(\d+)", spelt)]
    if name.endswith("[]"):
        item = arrow_type(sql_type[:-2], own)
        return pa.list_(item or pa.string()) if item or name[:-2] in ("text", "character varying", "varchar") else None
    if name in ("numeric", "decimal") and numbers and numbers[0] <= WIDEST_DECIMAL:
        digits, scale = (*numbers, 0)[:2]
        return (pa.decimal128 if digits <= DECIMAL_DIGITS else pa.decimal256)(digits, scale)
    kind: Any = own[name] if name in own else ARROW_TYPES.get(name)
    if kind is not None and pa.types.is_timestamp(kind) and numbers:
        return pa.timestamp(("s", "ms", "us")[min(2, numbers[0] // 3)], kind.tz)
    return kind


def sql_type(kind: Any, own: Mapping[Any, str]) -> str:
    """A database's `own` names go by Arrow type, and by "naive", "zoned", "time", "duration", "binary" and "text"."""
    types = pa.types
    if named := own.get(kind) or STANDARD.get(kind):
        return named
    if types.is_decimal(kind):
        return f"NUMERIC({kind.precision}, {kind.scale})"
    if types.is_timestamp(kind):
        return own["zoned" if kind.tz else "naive"]
    is_binary = types.is_binary(kind) or types.is_large_binary(kind)
    return own[
        "time" if types.is_time(kind) else "duration" if types.is_duration(kind) else "binary" if is_binary else "text"
    ]


def to_microseconds(cells: Cells) -> Cells:
    """No database keeps finer times."""
    kind = cells.type
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    if pa.types.is_duration(kind) or pa.types.is_time(kind):
        return cells.cast(pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us"), safe=False)
    return cells


def as_durations(intervals: pa.Array) -> pa.Array:
    """A month is 30 days."""
    parts = np.frombuffer(intervals.buffers()[1] or b"", "i4,i4,i8")[intervals.offset :][: len(intervals)]
    micros = (parts["f0"] * np.int64(30) + parts["f1"]) * DAY_MICROSECONDS + parts["f2"] // 1000
    return pa.array(micros, pa.duration("us"), mask=intervals.is_null().to_numpy(zero_copy_only=False))


def read_column(values: Sequence[Any], kind: pa.DataType | None, text: Origin = "declared") -> tuple[Cells, Origin]:
    """A driver's values, in the declared `kind` if that holds them. SQLite lets a cell hold anything."""
    if kind == pa.uint64():
        return pa.chunked_array([pa.array(values, kind)]), "declared"
    cells, origin = stored_column(values, text)
    if kind is None:
        return cells, origin
    if pa.types.is_list(kind):
        with suppress(pa.ArrowException):
            return cells.cast(kind), "declared"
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
