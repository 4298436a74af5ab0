"""Fit rows to the columns of a table, so that the database rounds and cuts nothing."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ...core.errors import InputError, listed, quoted
from ...core.pipelines.loads import SURROGATE
from ...core.tables.arrow import Cells, is_text
from ...core.tables.column_types import common_type, in_type, kind_of_type, type_name
from ...core.tables.names import match_names
from ..load_files import Load, SourceTypes
from .database import Database, TableName
from .types import to_microseconds


def wanted_types(database: Database, schema: pa.Schema, source: SourceTypes | None) -> dict[str, str]:
    """The source's own, where it is a database of this family and the column is still as it was read."""
    if long := [name for name in schema.names if len(name.encode()) > database.longest_name]:
        raise InputError(
            f"The name of column {quoted(long[0])} is over its limit of {database.longest_name} bytes. Shorten it."
        )
    own = source.columns if source and source.family == database.family != "other" else {}
    own = {name: own[spelt] for name, spelt in match_names(schema.names, own).items()}

    def chosen(name: str, kind: pa.DataType) -> str:
        declared, read_as = own.get(name, ("", ""))
        is_same = (
            type_name(kind) == read_as or kind == pa.null() or (declared == "numeric" and pa.types.is_decimal(kind))
        )
        holds = (
            (own_kind := database.arrow_type(declared)) is None or not is_text(kind) or kind_of_type(own_kind) == "text"
        )
        return declared if declared and is_same and holds and database.has_type(declared) else database.sql_type(kind)

    return {name: chosen(name, kind) for name, kind in zip(schema.names, schema.types)}


def fitted(cells: Cells, kind: pa.DataType | None) -> Cells | None:
    """As a column of this type is to get them, or None if it would change one. What is opaque, the database checks."""
    cells = to_microseconds(cells)
    if kind is None or (kind_of_type(kind) == "text" and kind_of_type(cells.type) in ("text", "empty")):
        return cells
    if pa.types.is_time(cells.type) and pa.types.is_duration(kind):
        return cells
    if cells.type == pa.bool_() and pa.types.is_integer(kind):
        return cells.cast(kind)
    if kind == pa.bool_() and pa.types.is_integer(cells.type) and in_type(cells, pa.int8()).type == pa.int8():
        return cells
    return typed if (typed := in_type(cells, kind)).type == kind else None


def adapt(
    database: Database,
    table: TableName,
    wanted: Mapping[str, str],
    load: Load,
    is_ours: bool,
) -> dict[str, str]:
    """Our own table gains what it needs to hold the rows, and loses nothing. Returns its name for each column."""
    present = database.columns(table)
    names = match_names(wanted, present)
    if (absent := [name for name in wanted if name not in names]) and not is_ours:
        remedy = "Give --key, or add it as a BIGINT." if absent == [SURROGATE] else "Add it."
        raise InputError(
            f"The table {quoted(table)} has no column {listed(absent)}, and is not ours to alter. {remedy}"
        )
    for name in absent:
        database.add_column(table, name, wanted[name])
    for name, own in names.items():
        if present[own].lower() == wanted[name].lower():
            continue
        kind, misfit = database.holds(present[own]), load.schema.field(name).type
        if kind not in (None, misfit) and any(fitted(rows[0], kind) is None for rows in load.parts([name])):
            if not is_ours:
                raise InputError(
                    f"Column {quoted(own)} of {quoted(table)} is {present[own]}, which cannot hold these values of "
                    f"{type_name(misfit)} as they are. Change its type, or give a rule that quarantines them."
                )
            wider = _holding_both(kind, misfit)
            is_wanted = wider is not None and wider == database.arrow_type(wanted[name])
            database.widen(table, own, wanted[name] if is_wanted else database.sql_type(wider or pa.string()))
        elif is_ours and _has_grown(present[own], wanted[name]):
            database.widen(table, own, wanted[name])
    return {name: names.get(name, name) for name in wanted}


def _holding_both(old: Any, new: Any) -> pa.DataType | None:
    """None if only text does."""
    if pa.types.is_date(old) and pa.types.is_timestamp(new):
        return new
    if pa.types.is_decimal(old) and pa.types.is_integer(new):
        new = pa.decimal128(19, 0)
    return common_type({old, new}, ()) if kind_of_type(old) == kind_of_type(new) else None


def _has_grown(present: str, wanted: str) -> bool:
    """Whether the source's column now takes longer text, or more labels, than the table's."""
    limited = re.fullmatch(r"(?i)(?:character varying|varchar)\((\d+)\)|enum\((.*)\)", present)
    if not limited or present == wanted:
        return False
    if limited[2]:
        return wanted.lower().startswith(f"enum({limited[2].lower()}")
    length = re.fullmatch(r"(?i)(?:character varying|varchar)(?:\((\d+)\))?|\w*text", wanted)
    return bool(length) and int(length[1] or 1 << 31) > int(limited[1])
