"""Checks that blame single rows. Those rows are quarantined while they are few, and block when they are many."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..errors import counted, listed, quoted
from ..ledger.rows import slices
from ..numeric.distributed import distributed_map
from ..tables.names import fold, match_names
from .batch import Batch, Reader
from .case import Case
from .contract import ColumnTerms, Contract, Rule
from .descriptions import describe_rule
from .findings import Finding
from .offences import Offence, cell_offences, merged, range_offences, written_offences
from .rule_view import ABOUT_NAMES
from .rulebook import note_of
from .rules import broken, effect_of
from .suite import check_of, type_of, written_rules

ROW_WISE = re.compile("_column_values_|_value_lengths_|_pair_values_|_multicolumn_|_within_record")
ACROSS_ROWS = re.compile("to_be_unique$|creasing|outliers")
FEW_STRAYS, FEW_BEYOND = 0.01, 0.1


@dataclass(frozen=True)
class Group:
    """Rows that are checked together, and the number of rows `among` which its offenders must be few."""

    positions: np.ndarray
    among: int
    # Learned bounds apply only to rows that have had no verdict.
    is_new: bool = True

    def are_few(self, rows: np.ndarray, share: float) -> bool:
        return len(rows) <= max(self.among > 1, share * self.among)


def is_row_wise(rule: Rule) -> bool:
    return bool(ROW_WISE.search(type_of(rule))) and not ACROSS_ROWS.search(type_of(rule))


def check_rows(group: Group, reader: Reader, case: Case | None = None) -> list[Finding]:
    """A `case` of the same rows spares reading them again."""
    contract, is_new = reader.contract, group.is_new and not reader.contract.terms.rules_only
    rules = [rule for rule in written_rules(contract.terms) if is_row_wise(rule)]

    def offences(batch: Batch, positions: np.ndarray) -> list[Offence]:
        ranges = range_offences(batch, contract) if is_new else ()
        found = (*cell_offences(batch, contract), *ranges, *written_offences(batch, contract, rules))
        return [replace(offence, rows=positions[offence.rows]) for offence in found]

    if case and np.array_equal(case.sampled, group.positions):
        found = [offences(case.batch, group.positions)]
    else:
        parts = slices(group.positions, len(reader.rows.kinds))
        found = distributed_map("check a slice", lambda part: offences(reader.batch(part), part), parts)
    graded = (grade(offence, group, contract) for offence in merged(each for part in found for each in part))
    return [finding for finding in graded if finding]


def check_table_rules(case: Case, reader: Reader) -> Iterator[Finding]:
    """People's rules about the batch as a whole. They see all of its rows, in the columns that they name."""
    if not (rules := [rule for rule in written_rules(case.contract.terms) if not is_row_wise(rule)]):
        return
    batch = case.batch
    if len(case.sampled) < len(case.positions):
        text, sees_all = fold(str(rules)), any(check_of(rule) and ABOUT_NAMES.search(type_of(rule)) for rule in rules)
        batch = reader.batch(case.positions, [name for name in batch.columns if sees_all or fold(name) in text])
    for offence in written_offences(batch, case.contract, rules):
        placed = replace(offence, rows=case.positions[offence.rows])
        if finding := grade(placed, Group(case.positions, len(case.positions)), case.contract):
            yield finding


def grade(offence: Offence, group: Group, contract: Contract) -> Finding | None:
    if offence.error:
        return broken(offence.rule, offence.error)
    if offence.check == "rule":
        return _written(offence, group, contract)
    if not len(rows := offence.rows):
        return None
    name, limit = "".join(offence.columns), contract.terms.limits.max_quarantined
    if offence.check == "range":
        # A value is a stray only if it is far outside and few others are outside at all. Otherwise the column moved.
        message = f"Column {quoted(name)}: {counted(len(rows), 'value')} far outside the usual {offence.example}."
        has_moved = len(rows) > max(1, FEW_STRAYS * group.among) or offence.count > max(1, FEW_BEYOND * group.among)
        if has_moved or contract.terms.spares_strays:
            return Finding("drift", "range", message, offence.columns)
        return Finding("quarantine", "range", message, offence.columns, rows, offence.reasons)
    if offence.check == "ragged":
        message = f"{counted(len(rows), 'row')} cannot be lined up with the header: {offence.example}."
        if_many = "Values that hold the separator need quotes."
    else:
        limit = contract.terms.columns.get(name, ColumnTerms(kind="empty")).max_unreadable
        message = f"Column {quoted(name)}: {counted(len(rows), 'value')} cannot be read as {offence.example}."
        if_many = f"That is {len(rows) / group.among:.0%} of the batch; over {limit:.0%} blocks a run."
    if group.are_few(rows, limit):
        stated = contract.terms.rulebook.kinds if contract.terms.rulebook else {}
        if contract.terms.rules_only and offence.check == "unreadable" and not match_names(stated, [name]):
            return Finding("drift", offence.check, f"{message} No rule states its type, so they stay.", offence.columns)
        return Finding("quarantine", offence.check, message, offence.columns, rows, offence.reasons)
    return Finding("block", offence.check, f"{message} {if_many}", offence.columns, rows, offence.reasons)


def _written(offence: Offence, group: Group, contract: Contract) -> Finding | None:
    """A person's rule. Rows that break it are quarantined while they are few, or within its `mostly`."""
    rule, rows, names, effect = offence.rule, offence.rows, offence.columns, effect_of(offence.rule)
    described, about_nulls = describe_rule(rule), "null" in type_of(rule)
    where, columns = f"Column {listed(names)}: " if names else "", contract.terms.columns
    empty = [
        name for name in names if name not in offence.filled and not (name in columns and columns[name].gaps_accepted)
    ]
    # A rules file has `required` to say that.
    if (
        empty
        and not (about_nulls or "exist" in described or note_of(rule, "says"))
        and group.among == len(group.positions)
    ):
        return Finding(
            effect, "rule", f"Column {quoted(empty[0])} has no values, so {described} checks nothing.", names
        )
    if offence.found:
        return Finding(effect, "rule", f"{where}Found {offence.found}; expected {described}.", names)
    mostly, tested = rule["kwargs"].get("mostly", 1), offence.count * group.among / len(group.positions)
    succeeds = not len(rows) or (tested > 0 and (tested - len(rows)) / tested >= mostly)
    if not len(rows) or (succeeds and (about_nulls or effect == "drift")):
        return None
    message = f"{where}{counted(len(rows), 'row')} fail, such as {offence.example}; expected {described}."
    tolerated = succeeds if mostly < 1 else group.are_few(rows, contract.terms.limits.max_quarantined)
    effect = "quarantine" if effect == "block" and tolerated else effect
    return Finding(effect, "rule", message, names, rows, () if effect == "drift" else offence.reasons)
