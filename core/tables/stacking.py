"""The files of a folder, as one sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError, counted, listed, private
from .arrow import Cells, LazyColumns, as_cells, is_text
from .column_types import Kind, cast, common_type
from .dates import parse_dates
from .names import match_names
from .numbers import parse_numbers
from .options import ReadOptions
from .reading import type_sheet
from .sheet import Origin, Sheet, as_text
from .table import Reading, Table
from .writing import in_standard_style, standard_cells


def type_files(sheets: dict[str, Sheet], options: ReadOptions, known: Reading | None) -> Table:
    """The files as one table. If they may differ in decimal mark or date order, each is read in its own.

    A file that does not show its own follows those that have its separator, and else earlier batches.
    """
    table = type_sheet(stack_sheets(sheets), options, known)
    separators = {sheet.separator for sheet in sheets.values()}
    if len(separators) == 1 and not _styles_clash(table):
        return table
    kinds, standard = _styled(table.reading, known), {}
    for separator in separators:
        alike = {file: sheet for file, sheet in sheets.items() if sheet.separator == separator}
        shared = type_sheet(stack_sheets(alike), options.model_copy(update={"types": {}}), kinds).reading
        standard |= {file: _in_standard_text(sheet, shared) for file, sheet in alike.items()}
    stacked = stack_sheets({file: standard[file] for file in sheets})
    table = type_sheet(stacked, ReadOptions(missing=options.missing), in_standard_style(table.reading))
    # The cells now have decimal points, which says nothing of the next batch's.
    return replace(table, reading=_styled(kinds, known, only="date"))


def _styled(reading: Reading, other: Reading | None, only: Kind | None = None) -> Reading:
    """With the styles of the other, or `only` those of its columns of one kind."""
    styles = {name: each.style for name, each in other.columns.items() if only in (None, each.kind)} if other else {}
    columns = {name: column.model_copy(update={"style": styles.get(name)}) for name, column in reading.columns.items()}
    return reading.model_copy(update={"columns": columns})


def _styles_clash(table: Table) -> bool:
    """Whether cells that cannot be read would be readable with the other decimal mark or date order."""
    for name, reading in table.reading.columns.items():
        column = table.values[name]
        if column.dtype != object or reading.kind == "boolean":
            continue
        odd = table.cells[name].filter(np.array([isinstance(value, str) for value in column], bool))
        parse, styles = (parse_dates, ("dmy", "mdy")) if reading.kind == "date" else (parse_numbers, (".", ","))
        if len(odd) and not all(parse(odd, style)[1].all() for style in styles):
            return True
    return False


def _in_standard_text(sheet: Sheet, whole: Reading) -> Sheet:
    table = type_sheet(sheet, whole.options.model_copy(update={"types": {}}), whole)
    columns = {name: standard_cells(table, name) for name in match_names(table.values.columns, sheet.columns)}
    return replace(sheet, columns=columns, origins=dict.fromkeys(columns, "stored"))


def with_absent_columns(table: Table, reading: Reading) -> Table:
    """With the columns that only other files of its folder have."""
    if not (absent := {name: each for name, each in reading.columns.items() if name not in table.reading.columns}):
        return table
    blank = as_cells([None] * len(table))
    added = type_sheet(Sheet(dict.fromkeys(absent, blank), table.rows), ReadOptions(), Reading(columns=absent))
    columns = {name: (table.reading.columns | absent)[name] for name in reading.columns | table.reading.columns}
    return replace(
        table,
        values=pd.concat([table.values, added.values], axis=1)[list(columns)],
        cells={**table.cells, **added.cells},
        reading=table.reading.model_copy(update={"columns": columns}),
    )


def stack_tables(tables: Sequence[Table]) -> Table:
    """Tables that were read with the same kinds, as one. Where their styles differ, cells are in the standard one."""
    if len(tables) == 1:
        return tables[0]
    reading = Reading(
        options=tables[0].reading.options,
        columns={name: column for table in tables for name, column in table.reading.columns.items()},
    )
    tables, standard = [with_absent_columns(table, reading) for table in tables], in_standard_style(reading).columns
    mixed = {name for name in standard if len({table.reading.columns[name].style for table in tables}) > 1}
    lengths = {str(place): len(table) for place, table in enumerate(tables)}

    def cells(name: str) -> Cells:
        parts = (standard_cells(table, name) if name in mixed else table.cells[name] for table in tables)
        return _stack(dict(zip(lengths, parts)), lengths)

    starts, files = np.cumsum([0, *lengths.values()]), [table.files for table in tables if table.files is not None]
    return replace(
        tables[0],
        values=pd.concat([table.values for table in tables], ignore_index=True),
        cells=LazyColumns({name: partial(cells, name) for name in standard}),
        rows=np.concatenate([table.rows for table in tables]),
        reading=reading.model_copy(update={"columns": reading.columns | {name: standard[name] for name in mixed}}),
        malformed={int(start + row): why for start, each in zip(starts, tables) for row, why in each.malformed.items()},
        files=np.concatenate(files) if len(files) == len(tables) else None,
        plain={},
    )


def stack_sheets(sheets: dict[str, Sheet]) -> Sheet:
    """Match columns by name. A column that a file lacks is missing there, for the gate to judge."""
    parts: dict[str, dict[str, Cells]] = {}
    origins: dict[str, set[Origin]] = {}
    for file, sheet in sheets.items():
        spelled = {found: name for name, found in match_names(parts, sheet.columns).items()}
        if parts and len(spelled) < min(len(parts), len(sheet.columns)) / 2:
            raise InputError(
                f"{file} is another table: it has the columns {listed(sheet.columns, spell=private)}, and the "
                "files before it have "
                f"{listed(parts, spell=private)}. Choose the files with a pattern such as 'orders-*.csv'."
            )
        for name, cells in sheet.columns.items():
            parts.setdefault(spelled.get(name, name), {})[file] = cells
            if cells.null_count < len(cells) or sheet.origins.get(name) == "declared":
                origins.setdefault(spelled.get(name, name), set()).add(sheet.origins.get(name, "written"))
    notes = list(dict.fromkeys(note for sheet in sheets.values() for note in sheet.notes))
    lengths = {file: len(sheet.rows) for file, sheet in sheets.items()}
    starts = np.cumsum([0, *lengths.values()])
    separators = {sheet.separator for sheet in sheets.values()}
    columns = {name: _stack(part, lengths) for name, part in parts.items()}
    return Sheet(
        columns,
        np.concatenate([sheet.rows for sheet in sheets.values()]),
        (f"{counted(len(sheets), 'file')}, stacked in order of name.", *notes[:20]),
        {
            int(start + row): why
            for start, sheet in zip(starts, sheets.values())
            for row, why in sheet.malformed.items()
        },
        separators.pop() if len(separators) == 1 else None,
        np.repeat(np.array(list(sheets), dtype=object), list(lengths.values())),
        {name: _shared_origin(found, parts[name], columns[name]) for name, found in origins.items()},
    )


def _shared_origin(origins: set[Origin], part: dict[str, Cells], stacked: Cells) -> Origin:
    """Where files disagree on a column's type, their cells decide."""
    became_text = is_text(stacked.type) and any(
        not is_text(cells.type) and cells.null_count < len(cells) for cells in part.values()
    )
    return "stored" if became_text else min(origins, key=("stored", "written", "quoted", "declared").index)


def _stack(part: dict[str, Cells], lengths: dict[str, int]) -> Cells:
    kind = common_type({cells.type for cells in part.values()}, part.values())
    if kind is None:
        part, kind = {file: as_text(cells) for file, cells in part.items()}, pa.large_string()
    chunks = (cast(part[file], kind).chunks if file in part else [pa.nulls(n, kind)] for file, n in lengths.items())
    return pa.chunked_array([chunk for group in chunks for chunk in group], kind)


def with_folder_columns(sheet: Sheet, values: Mapping[str, str | None]) -> Sheet:
    """With the columns that the file's place gives it, as the folder `year=2024` does."""
    absent = set(values) - set(match_names(values, sheet.columns))
    text = {name: pa.scalar(value, pa.string()) for name, value in values.items() if name in absent}
    added = {name: pa.chunked_array([pa.repeat(value, len(sheet.rows))]) for name, value in text.items()}
    return replace(sheet, columns={**sheet.columns, **added}) if added else sheet
