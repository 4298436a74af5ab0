"""The Arrow type of a column: its name in a contract, its kind, and when another type can take its place."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

import pandas as pd
import pyarrow as pa

from .arrow import Cells, arrow_series, is_text

# How checks and models see a column. A duration is a number of seconds, and an opaque type, such as a list, is text.
Kind = Literal["number", "date", "boolean", "text", "empty"]
CATEGORICAL = ("text", "boolean")
FLOAT_DIGITS, DECIMAL_DIGITS = 15, 38


def type_name(kind: pa.DataType) -> str:
    return "string" if is_text(kind) else str(kind).removesuffix("[day]")


def named_type(name: str | None) -> pa.DataType | None:
    """None for an opaque type, which only its source can supply."""
    if zoned := re.fullmatch(r"timestamp\[(s|ms|us|ns), tz=(.+)\]", name or ""):
        return pa.timestamp(zoned[1], zoned[2])  # pyright: ignore
    try:
        if decimal := re.fullmatch(r"(decimal(?:32|64|128|256))\((\d+), (-?\d+)\)", name or ""):
            return getattr(pa, decimal[1])(int(decimal[2]), int(decimal[3]))
        return pa.type_for_alias(name or "")  # pyright: ignore
    except ValueError:
        return None


def kind_of_type(kind: pa.DataType) -> Kind:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_duration(kind):
        return "number"
    if types.is_date(kind) or types.is_timestamp(kind):
        return "date"
    return "boolean" if types.is_boolean(kind) else "empty" if types.is_null(kind) else "text"


def decimal_type(whole_digits: int, scale: int) -> pa.DataType | None:
    """With room to grow, so that the type of a column seldom changes."""
    digits = next((room for room in (FLOAT_DIGITS, DECIMAL_DIGITS) if whole_digits + scale <= room), None)
    return pa.decimal128(digits, scale) if digits else None


def cast(cells: Cells, to: pa.DataType) -> Cells:
    """By way of the digits where a direct cast would turn 0.1 into 0.10000000149."""
    if cells.type == to:
        return cells
    if cells.null_count == len(cells):
        return pa.chunked_array([pa.nulls(len(cells), to)])
    by_digits = any(pa.types.is_decimal(kind) or pa.types.is_float32(kind) for kind in (cells.type, to))
    return (cells.cast(pa.string()) if by_digits and not pa.types.is_integer(to) else cells).cast(to)


def in_type(cells: Cells, to: pa.DataType | None) -> Cells:
    """In that type if it holds every value exactly, else as they are."""
    if to is None or cells.type == to:
        return cells
    if cells.null_count == len(cells):
        return cast(cells, to)
    if kind_of_type(to) != kind_of_type(cells.type) or pa.types.is_duration(to) != pa.types.is_duration(cells.type):
        return cells
    try:
        recast = cast(cells, to)
        return recast if cast(recast, cells.type).equals(cells) else cells
    except pa.ArrowException:
        return cells


def common_type(kinds: Collection[pa.DataType], parts: Iterable[Cells]) -> pa.DataType | None:
    """The type that holds every value of the parts of one column, which have these types."""
    if len(kinds := set(kinds) - {pa.null()}) <= 1:
        return kinds.pop() if kinds else pa.null()
    try:
        wider = pa.unify_schemas([pa.schema([("", kind)]) for kind in kinds], promote_options="permissive").types
    except pa.ArrowException:
        wider = []
    fitting = [*wider, *sorted(kinds, key=str)]
    for part in parts:
        fitting = [kind for kind in fitting if in_type(part, kind).type == kind]
    return next(iter(fitting), None)


def to_series(cells: Cells) -> pd.Series:
    """Numbers, dates or truth values in the dtype that pandas users know, as far as it holds them."""
    if pa.types.is_decimal(cells.type) and not cells.type.scale:
        cells = in_type(cells, pa.int64())
    if pa.types.is_decimal(cells.type):
        return arrow_series(cells)
    if pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("us")).to_pandas()
    if pa.types.is_null(cells.type):
        return cells.cast(pa.float64()).to_pandas()
    if pa.types.is_integer(cells.type) and cells.null_count:
        return cells.to_pandas(types_mapper=lambda kind: pd.UInt64Dtype() if kind == pa.uint64() else pd.Int64Dtype())
    return cells.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
