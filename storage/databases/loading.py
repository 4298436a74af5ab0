"""Change a table's rows in one transaction. The table itself stays, with its grants, indexes, policies and views."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from ...core.errors import InputError, counted, quoted
from ..load_files import Load, SourceTypes
from .database import Database, TableName
from .fitting import adapt, fitted, wanted_types
from .ownership import Claim, TableState, check_may_load, is_ours, state_of, take_over_from_format_1


class OutOfStep(InputError):
    """After a load, a mirror has not the rows that it should."""


@dataclass(frozen=True)
class Target:
    """A table, with its name and type for each column of a load."""

    database: Database
    table: TableName
    names: dict[str, str]
    kinds: dict[str, pa.DataType | None]

    def append(self, to: TableName, parts: Iterator[pa.Table]) -> None:
        """What does not fit by now is going to SQLite, which holds any number in any column."""
        for rows in (part for part in parts if len(part)):
            columns = {
                self.names[name]: fitted(rows[name], self.kinds[name]) or rows[name] for name in rows.column_names
            }
            self.database.append(to, pa.table(columns))

    def staged(self, name: str, columns: Sequence[str], key: Sequence[str], parts: Iterator[pa.Table]) -> TableName:
        key = [self.names[each] for each in key]
        stage = self.database.stage(name, self.table, [self.names[each] for each in columns], key)
        self.append(stage, parts)
        self.database.staged(stage, key)
        return stage


def apply(database: Database, table: TableName, load: Load, claim: Claim) -> TableState:
    """All but the commit. To apply a load again changes nothing, unless it only appends."""
    terms = load.terms
    if not database.can_merge and terms.accumulates:
        raise InputError("`load: accumulate` works with PostgreSQL, MariaDB, SQLite and DuckDB.")
    _check_it_is_no_source(database, table, terms.source)
    wanted, is_new = wanted_types(database, load.schema, terms.source), not database.columns(table)
    if is_new:
        database.create(table, wanted)
        database.set_mark(table, claim.mark)
        if terms.key and database.ends_transactions:
            database.index(table, terms.key)
    else:
        take_over_from_format_1(database, table, claim, list(wanted))
    check_may_load(database, table, claim, before := state_of(database, table, claim))
    names = adapt(database, table, wanted, load, is_ours(claim, before))
    types = database.columns(table)
    target = Target(database, table, names, {name: database.arrow_type(types[own]) for name, own in names.items()})
    if lapsed := [
        f"{database.quote(name)} = NULL" for name in terms.lapsed if name in types and is_ours(claim, before)
    ]:
        database.run(f"UPDATE {database.spell(table)} SET {', '.join(lapsed)}")
    if before.rows and database.can_merge and (key := terms.key or (_own_key(target) if terms.is_whole else [])):
        _merge(target, load, key)
    else:
        if terms.is_whole and before.rows:
            database.run(f"DELETE FROM {database.spell(table)}")
        target.append(table, load.parts())
    if is_new and terms.key and not database.ends_transactions:
        database.index(table, terms.key)
    after = state_of(database, table)
    if not terms.accumulates and terms.count not in (None, after.rows):
        raise OutOfStep(
            f"The table {quoted(table)} would have {counted(after.rows, 'row')}, and {terms.count:,} are published, so "
            "nothing was changed. Look for a trigger, a policy or a collation that hides or merges rows."
        )
    return after


def _check_it_is_no_source(database: Database, table: TableName, source: SourceTypes | None) -> None:
    if source and source.place == database.place()[0] and database.qualified(table) in source.tables:
        raise InputError(
            f"The table {quoted(table)} is the source, and a source is never changed. Choose another --out-table."
        )


def _own_key(target: Target) -> list[str]:
    """Its primary key, if the rows have it. Deleting them all would take along whatever refers to them."""
    ours, key = {own: name for name, own in target.names.items()}, target.database.primary_key(target.table)
    return [ours[own] for own in key] if ours.keys() >= set(key) else []


def _merge(target: Target, load: Load, identity: list[str]) -> None:
    """A row that stays is updated in place, so other columns, and rows that refer to it, stay too."""
    database, table, terms, columns = target.database, target.table, load.terms, load.schema.names
    nullable, removed = load.nullable(identity), load.removed
    key = {target.names[name]: name in nullable for name in identity}
    if removed:
        gone = target.staged("sluicegate_removed", identity, identity, iter([removed]))
        database.delete(table, gone, key, found=True)
        database.drop_stage(gone)
    stage = target.staged("sluicegate_staged", columns, identity, load.parts())
    if terms.is_whole and not terms.accumulates:
        database.delete(table, stage, key, found=False)
    if others := [target.names[name] for name in columns if name not in identity]:
        database.update(table, stage, key, others)
    database.delete(stage, table, key, found=True)
    listed = database.names([target.names[name] for name in columns])
    database.run(
        f"INSERT INTO {database.spell(table)} ({listed}){database.overriding} SELECT {listed} FROM "
        f"{database.spell(stage)}"
    )
    database.drop_stage(stage)
