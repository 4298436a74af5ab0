"""A table or a query as sheets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.errors import InputError, listed, quoted, suggestion
from ...core.tables.column_types import type_name
from ...core.tables.declared import declared_sheet, sheet_names
from ...core.tables.names import find_column
from ...core.tables.options import ReadOptions
from ...core.tables.sheet import Sheet
from ...core.tables.stacking import stack_sheets
from ..load_files import SourceTypes
from .database import Database, TableName

# Release 0.1.0 listed the tables that it made in this one.
FORMAT_1_LIST = "sluicegate_outputs"
NAME = re.compile(r"""(?:(?:\w+|"[^"]+"|`[^`]+`)\.?)+""")


@dataclass(frozen=True)
class Selectable:
    """What the options name: a query, or a table as one."""

    database: Database
    query: str
    # None, for a query in a database that tells them only with its rows.
    described: list[tuple[str, str]]
    # A table's name as SQL, and its primary key.
    table: str = ""
    key: Sequence[str] = ()

    @classmethod
    def of(cls, database: Database, options: ReadOptions) -> Selectable:
        if options.query:
            query = re.sub(r";(\s|;|--[^\n']*)*\Z", "", options.query)
            return cls(database, query, database.describe(query))
        name = _find_table(database, options.table)
        query = f"SELECT * FROM {database.spell(name)}"
        described = database.describe(query) or list(database.columns(name).items())
        return cls(database, query, described, database.spell(name), database.primary_key(name))

    @property
    def _from(self) -> str:
        return self.table or f"({self.query}\n) q"

    def column(self, name: str, option: str) -> str:
        """As the database spells it."""
        found, *_ = (
            [self.described] if self.described else self.database.fetch(f"SELECT * FROM {self._from} WHERE 0 = 1", ())
        )
        names = [column[0] for column in found]
        spelt = dict(zip(sheet_names(names), names))
        return spelt[find_column(name, spelt, option)]

    def sheets(
        self, columns: Sequence[str] = (), where: str = "", order: Sequence[str] | None = None
    ) -> Iterator[Sheet]:
        """A few megabytes each. By default a table is in the order of its primary key."""
        names, order = self.database.names, self.key if order is None else order
        query, types = self.query, dict(self.described)
        if columns or where or order:
            query = f"SELECT {names(columns) or '*'} FROM {self._from}"
            query += f" WHERE {where}" * bool(where) + f" ORDER BY {names(order)}" * bool(order)
        described = [(name, types[name]) for name in columns] if columns and types else self.described
        return (declared_sheet(part, "SQL.") for part in self.database.fetch(query, described))

    def types_of(self, sheet: Sheet) -> SourceTypes:
        pairs = zip(sheet.columns.items(), self.described)
        columns = {name: (own, type_name(cells.type)) for (name, cells), (_, own) in pairs if own}
        tables = _read_by(self.query, self.database)
        return SourceTypes(family=self.database.family, place=self.database.place()[0], tables=tables, columns=columns)


def _read_by(query: str, database: Database) -> list[str]:
    """Every name in it that may be a table's, and what stands behind each."""
    behind, schema, found, texts = database.behind(), database.place()[1], set(), [query]
    while texts:
        names = (TableName.parse(name.replace("`", '"')) for name in NAME.findall(texts.pop()))
        new = {f"{name.schema or schema}.{name.name}".lower() for name in names} - found
        texts += [text for name, text in behind if name.lower() in new]
        found |= new
    return sorted(found)


def _find_table(database: Database, table: str | None) -> TableName:
    for name in dict.fromkeys((TableName.parse(table), TableName(None, table))) if table else ():
        if database.columns(name):
            return name
    tables = [name for name in database.tables() if name != FORMAT_1_LIST]
    if table is None and len(tables) == 1:
        return TableName(None, tables[0])
    problem = f"It has no table {quoted(table)}.{suggestion(table, tables)}" if table else "Give --table or --query."
    raise InputError(f"{problem} Its tables are {listed(tables) or 'none'}.")


def size_of(sheet: Sheet) -> int:
    return sum(cells.nbytes for cells in sheet.columns.values())


def joined(sheets: Iterable[Sheet], first_row: int = 1) -> Sheet:
    """Those that are empty have no say in the types, unless all are."""
    sheets = list(sheets)
    sheets = [sheet for sheet in sheets if len(sheet.rows)] or sheets[:1]
    whole = stack_sheets({str(place): sheet for place, sheet in enumerate(sheets)}) if sheets[1:] else sheets[0]
    return replace(whole, rows=np.arange(len(whole.rows)) + first_row, files=None, notes=sheets[0].notes)
