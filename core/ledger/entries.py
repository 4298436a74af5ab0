"""A ledger, and the verdict that follows from it for each row.

Every row has a few numbers in `rows`. A row about which there is more to say also has a mark.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache, cached_property
from itertools import compress, repeat
from typing import Any

import numpy as np

from ..tables.keys import has_twin, positions_of
from .book import Block, Book, Columns
from .register import Register

MARK = np.dtype(
    [
        ("id", "u8"),
        ("key", "u8"),
        ("batch", "u4"),
        ("label", "u8"),  # its id in quarantine files, which a change of columns does not move
        ("lineage", "u8"),  # the label of the first version that had this verdict
        ("at", "i8"),  # its position in `rows`, or -1
        ("recent", "?"),  # it has been in the source since the last run that passed
        ("judged", "?"),  # its batch has had its verdict
        ("unchecked", "?"),  # it must pass the checks of single rows before it is published
        ("block", "u4"),
        ("lot", "u4"),  # the batch that brought it, or its first version, into that block
        ("suspect", "?"),  # it shows the fault of its block
        ("fault", "O"),  # why it is quarantined whatever a person says: a written rule, or an unreadable value
        ("doubt", "O"),  # why it is quarantined unless a person keeps it
        ("doubted_by", "O"),  # the learned rules behind the doubt, or OUTLIER
        ("remedy", "O"),  # for an outlier that stays: FLAG, NOTABLE, or its new cells as JSON
        ("decision", "O"),  # keep or drop
        ("decided_by", "u8"),  # the signature of that line of a decisions file
        ("corrections", "O"),  # the cells that a person typed, as JSON
        ("repairs", "O"),  # for each cell of text that is repaired, its new value and the reason, as JSON
        ("about", "O"),  # the columns that the verdict is about; with none, the whole row
        ("changed", "O"),  # the columns in which it differs from the version that the verdict was on
        ("cells", "O"),  # a 32-bit hash of each cell
    ]
)
# A line of a decisions file that was read.
LINE = np.dtype([("file", "u8"), ("signature", "u8"), ("applied", "?")])
# A published row that left the source, in the block that this caused.
LOSS = np.dtype([("id", "u8"), ("block", "u4")])
# The fields of a mark that make its verdict, apart from its block.
VERDICT = ("fault", "doubt", "doubted_by", "remedy", "decision", "decided_by", "corrections", "about")
OUTLIER, FLAG, NOTABLE, DROPPED = "outlier", "flag", "notable", "a person marked it drop"


class RowVerdict(IntEnum):
    PUBLISHED = 0
    QUARANTINED = 1
    HELD = 2
    REJECTED = 3
    REPLACED = 4


def pack(names: Iterable[str]) -> str:
    """Names as one field of a mark."""
    return "\x1f".join(dict.fromkeys(names))


def unpack(packed: str) -> Columns:
    return tuple(packed.split("\x1f")) if packed else ()


def has_changed(marks: np.ndarray, columns: Iterable[Columns]) -> np.ndarray:
    """A mask of the marks whose row differs, in its own of these `columns`, from the version that had the verdict."""
    moved = (bool(own) and not set(unpack(own)).isdisjoint(names) for own, names in zip(marks["changed"], columns))
    return np.fromiter(moved, bool, len(marks))


def causes_of(marks: np.ndarray) -> list[tuple[str, Columns]]:
    """The kind of reason for which each row is set aside, and the columns that it is about. It names no value."""

    @cache
    def cause(is_dropped: bool, has_fault: bool, doubted_by: str | None, block: int, about: str) -> tuple[str, Columns]:
        if is_dropped:
            return DROPPED, ()
        if has_fault or doubted_by not in (None, OUTLIER):
            return "a written rule or an unreadable value" if has_fault else "a learned rule", unpack(about)
        return (f"block {block}", ()) if block and doubted_by is None else (OUTLIER, unpack(about))

    doubts = np.where(marks["doubt"] == "", np.array(None), marks["doubted_by"])
    fields = marks["decision"] == "drop", marks["fault"] != "", doubts, marks["block"], marks["about"]
    return list(map(cause, *(each.tolist() for each in fields)))


def blank_marks(count: int) -> np.ndarray:
    marks = np.zeros(count, MARK)
    for name in (name for name in MARK.names or () if MARK[name].kind == "O"):
        marks[name] = b"" if name == "cells" else ""
    return marks


@dataclass(frozen=True, eq=False)
class Ledger:
    """`rows` are those of a source, in its order: as of the last run that passed, or during a run as they are now."""

    rows: Register = field(default_factory=Register)
    marks: np.ndarray = field(default_factory=lambda: blank_marks(0))
    lines: np.ndarray = field(default_factory=lambda: np.zeros(0, LINE))
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0, LOSS))
    book: Book = field(default_factory=Book)

    def __len__(self) -> int:
        return len(self.rows)

    def with_book(self, **changes: object) -> Ledger:
        return replace(self, book=self.book.model_copy(update=changes))

    def with_block(self, block: Block) -> Ledger:
        blocks = {each.id: each for each in self.book.blocks} | {block.id: block}
        return self.with_book(blocks=tuple(blocks.values()), last_block=max(block.id, self.book.last_block))

    def with_rows(self, **columns: np.ndarray) -> Ledger:
        return replace(self, rows=self.rows.with_(**columns))

    def on(self, rows: Register) -> Ledger:
        """The same marks, placed on other rows."""
        marks = self.marks.copy()
        marks["at"] = positions_of(marks["id"], rows["id"])
        return replace(self, rows=rows, marks=marks)

    def amended(self, which: np.ndarray | slice, **fields: Any) -> Ledger:
        """With these fields changed in the marks that `which` picks."""
        marks = self.marks.copy()
        for name, values in fields.items():
            marks[name][which] = values
        return replace(self, marks=marks)

    def marked(self, positions: np.ndarray, **fields: Any) -> Ledger:
        """With these fields set for the rows at `positions`, which get a mark if they have none."""
        if not len(positions):
            return self
        slots = self.slots_at(positions)
        rows, added = self.rows.take(positions[slots < 0]), blank_marks(int((slots < 0).sum()))
        added["id"] = added["label"] = added["lineage"] = rows["id"]
        added["key"], added["batch"], added["recent"] = rows["key"], rows["batch"], True
        added["at"], slots[slots < 0] = positions[slots < 0], len(self.marks) + np.arange(len(added))
        return replace(self, marks=np.concatenate([self.marks, added])).amended(slots, **fields)

    def slots_at(self, positions: np.ndarray) -> np.ndarray:
        """For each of these rows, the position of its mark, or -1."""
        present = np.flatnonzero(self.marks["at"] >= 0)
        present = present[np.argsort(self.marks["at"][present], kind="stable")]
        slots = np.append(-1, present)[np.searchsorted(self.marks["at"][present], positions, side="right")]
        return np.where(np.append(self.marks["at"], -1)[slots] == positions, slots, -1)

    @property
    def unmarked(self) -> np.ndarray:
        """A mask of the rows."""
        unmarked = np.ones(len(self), bool)
        unmarked[self.where(np.ones(len(self.marks), bool))] = False
        return unmarked

    def marks_at(self, positions: np.ndarray) -> np.ndarray:
        """Blank, but for the label, where a row has none."""
        slots, marks = self.slots_at(positions), blank_marks(len(positions))
        marks["label"], marks["at"] = self.rows["id"][positions], positions
        marks[slots >= 0] = self.marks[slots[slots >= 0]]
        return marks

    def where(self, which: np.ndarray) -> np.ndarray:
        """The sorted positions of the rows whose marks the mask `which` picks."""
        return np.sort(self.marks["at"][which & (self.marks["at"] >= 0)])

    def in_blocks(self, *states: str) -> np.ndarray:
        """A mask of the marks."""
        return np.isin(self.marks["block"], [block.id for block in self.book.blocks if block.state in states])

    @cached_property
    def standing(self) -> np.ndarray:
        """The verdict of each mark, whatever other versions of its row there are."""
        marks, standing = self.marks, np.zeros(len(self.marks), np.uint8)
        undecided = marks["decision"] == ""
        standing[(marks["fault"] != "") | ((marks["doubt"] != "") & (marks["remedy"] == "") & undecided)] = (
            RowVerdict.QUARANTINED
        )
        standing[self.in_blocks("open", "mended") & undecided] = RowVerdict.HELD
        standing[(self.in_blocks("rejected") & undecided) | (marks["decision"] == "drop")] = RowVerdict.REJECTED
        return standing

    @property
    def outliers(self) -> np.ndarray:
        """A mask of the marks."""
        return (self.marks["doubted_by"] == OUTLIER) & (self.marks["doubt"] != "") & (self.marks["decision"] == "")

    @property
    def precedents(self) -> np.ndarray:
        """A mask of the marks of outliers that were taken as real, by a person or for want of evidence."""
        marks = self.marks
        return (marks["doubt"] != "") & ((marks["remedy"] == NOTABLE) | (marks["decision"] == "keep"))

    @property
    def changes(self) -> np.ndarray:
        """A mask of the marks of rows that the output changes or flags."""
        marks = self.marks
        return (marks["corrections"] != "") | (marks["repairs"] != "") | ~np.isin(marks["remedy"], ["", NOTABLE])

    @cached_property
    def barred(self) -> np.ndarray:
        """A mask of the rows that are quarantined, held or rejected."""
        barred = np.zeros(len(self), bool)
        barred[self.where(self.standing != RowVerdict.PUBLISHED)] = True
        return barred

    @cached_property
    def versions(self) -> np.ndarray:
        """The positions of the rows that share a declared key, by key, and within it from the earliest."""
        if not self.book.key_is_declared:
            return np.empty(0, int)
        shared = np.flatnonzero(has_twin(self.rows["key"]))
        rows = self.rows.take(shared := shared[self.rows["key"][shared] != 0])
        return shared[np.lexsort((rows["batch"], rows["key"]))]

    def followed_by(self, successors: np.ndarray) -> np.ndarray:
        """The positions of the rows that have a later version among the mask `successors`."""
        order, places = self.versions, np.arange(len(self.versions))
        keys = self.rows["key"][order]
        groups = np.cumsum(np.diff(keys, prepend=keys[:1]) != 0)
        latest = np.full(len(order), -1)
        np.maximum.at(latest, groups[successors[order]], places[successors[order]])
        return order[places < latest[groups]]

    @cached_property
    def current(self) -> np.ndarray:
        """A mask of the marks whose row is in the source, with no later version."""
        return (self.marks["at"] >= 0) & ~np.isin(self.marks["at"], self.followed_by(np.ones(len(self), bool)))

    @cached_property
    def verdicts(self) -> np.ndarray:
        verdicts, present = np.zeros(len(self), np.uint8), self.marks["at"] >= 0
        verdicts[self.marks["at"][present]] = self.standing[present]
        verdicts[self.followed_by(~self.barred)] = RowVerdict.REPLACED
        return verdicts

    @property
    def published(self) -> np.ndarray:
        return self.verdicts == RowVerdict.PUBLISHED

    @property
    def noted(self) -> np.ndarray:
        """The positions of the rows that are set aside, changed or notable."""
        return self.where((self.standing != RowVerdict.PUBLISHED) | self.changes | self.precedents)

    @property
    def set_aside(self) -> np.ndarray:
        """A mask of the rows that belong in a quarantine file."""
        return self.barred & (self.verdicts != RowVerdict.REPLACED)

    def reasons(self, positions: np.ndarray) -> list[str]:
        """Why each of these rows is set aside."""
        blocks = {
            block.id: f"{'held in' if block.holds else 'rejected with'} block {block.id}: {block.headline}"
            for block in self.book.blocks
            if block.state != "accepted"
        }

        def reason(block: int, fault: str, doubt: str, decision: str) -> str:
            if decision:
                return DROPPED if decision == "drop" else f"marked keep, but {fault}"
            return "; ".join(filter(None, (fault, doubt, blocks.get(block))))

        marks = self.marks[self.slots_at(positions)]
        return list(map(reason, marks["block"].tolist(), marks["fault"], marks["doubt"], marks["decision"]))

    def causes(self, positions: np.ndarray) -> Counter[tuple[str, Columns]]:
        """How many of these rows are set aside for each kind of reason, and about which columns."""
        return Counter(causes_of(self.marks_at(positions)))

    def objecting(self, positions: np.ndarray, reasons: Iterable[str], columns: Columns, rule: str = "") -> Ledger:
        """With reasons to quarantine these rows: doubts if a learned `rule` is named, and else faults.

        A `keep` of an earlier version does not reach to cells that have changed since.
        """
        marks, name = self.marks_at(positions), "doubt" if rule else "fault"
        if rule.startswith("range"):  # an outlier that stays has had its verdict, in this version or an earlier one
            is_open = (marks["remedy"] == "") | has_changed(marks, repeat(columns))
            positions, marks, reasons = positions[is_open], marks[is_open], compress(reasons, is_open)
        added = [new if not old else old if new in old else f"{old}; {new}" for old, new in zip(marks[name], reasons)]
        fields = {name: added, "about": [pack((*unpack(about), *columns)) for about in marks["about"]]}
        if rule:
            has_lapsed = has_changed(marks, repeat(columns)) & (marks["decision"] == "keep")
            fields["decision"] = np.where(has_lapsed, "", marks["decision"]).tolist()
            fields["doubted_by"] = [pack((*unpack(rules), rule)) for rules in marks["doubted_by"]]
            fields["remedy"] = [""] * len(positions)
        return self.marked(positions, **fields)
