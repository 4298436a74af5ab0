"""A quarantine file beside its ledger: what each row is set aside for, and the lines that record decisions on it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from ..errors import InputError, counted, private, quoted
from ..tables.quarantine import BOOKKEEPING, ROW_ID, row_id
from ..tables.table import Reading
from .entries import Ledger, RowVerdict, blank_marks, causes_of

DAY, TIME = r"\d{4}-\d\d-\d\d", r"[ T]\d\d:\d\d(:\d\d(\.\d+)?)?"
# How a corrected cell is to be typed, by its column's kind or type.
FORMS = {
    "number": (r"[-+]?\d+(\.\d+)?(e[-+]?\d{1,3})?", "a number such as 1234.5"),
    "whole": (r"[-+]?\d+", "a whole number such as 1234"),
    "boolean": ("true|false", "true or false"),
    "day": (DAY, "a date such as 2026-03-31"),
    "date": (f"{DAY}({TIME})?", "a time such as 2026-03-31 14:30"),
    "zoned": (rf"{DAY}{TIME}(Z|[-+]\d\d:?\d\d)", "a time with its offset, such as 2026-03-31 14:30+01:00"),
}
# By row id and column, the new text.
type Corrections = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class QuarantinedRows:
    """`cells` are the file's lines as text. `facts` has the columns of `beside_ledger` for each."""

    cells: pd.DataFrame
    facts: pd.DataFrame
    reading: Reading

    def __len__(self) -> int:
        return len(self.cells)

    def where(self, mask: pd.Series | np.ndarray) -> QuarantinedRows:
        return replace(self, cells=self.cells[mask], facts=self.facts[mask])

    @property
    def columns(self) -> list[str]:
        """The source's own."""
        return [name for name in self.cells.columns if name not in BOOKKEEPING]

    @property
    def causes(self) -> list[tuple[str, int]]:
        return Counter(self.facts["cause"].tolist()).most_common()

    def to_review(self) -> QuarantinedRows:
        return self.where((self.facts["decision"] == "") & (self.facts["block"] == 0))

    def matching(self, cause: str, text: str) -> QuarantinedRows:
        """Those with this cause, if one is given, and with this text in any cell or in their reason."""
        found = self.where(self.facts["cause"] == cause) if cause else self
        if not text:
            return found
        searched = (column for name, column in found.cells.items() if name != ROW_ID)
        return found.where(np.any([each.str.contains(text, case=False, regex=False) for each in searched], axis=0))

    @property
    def places(self) -> list[str]:
        """Where each is in the source, in words."""
        columns = self.cells.reindex(columns=["source_file", "source_row"], fill_value="")
        return [f"{file} row {row}".strip() for file, row in columns.to_numpy().tolist()]

    def decided(self, word: str, corrections: Corrections) -> pd.DataFrame:
        """The lines of a decisions file. It refuses what the next run could not apply."""
        lines = self.cells.assign(decision=word)
        for row, cells in corrections.items():
            for name, text in cells.items():
                _check_kind(name, text, self.reading)
                lines.loc[lines[ROW_ID] == row, name] = text
        faulty = lines["reason"][self.facts["is_fault"] & ~lines[ROW_ID].isin(list(corrections))]
        if word == "keep" and len(faulty):
            which = f"Of these, {counted(len(faulty), 'row')}" if len(self) > 1 else "This row"
            raise InputError(
                f"{which} cannot be kept without a correction: {private(faulty.iloc[0], 200)}. A written rule or an "
                "unreadable value outweighs a keep."
            )
        return lines


def _check_kind(name: str, text: str, reading: Reading) -> None:
    """A correction must not change its column's type, or leave its zone to be guessed."""
    column = reading.columns.get(name) or reading.columns.get(name.removesuffix("_2"))
    if not (text and column and column.kind in FORMS):
        return
    named = column.type or ""
    form = (
        "day" if named.startswith("date") else "zoned" if "tz=" in named else "whole" if "int" in named else column.kind
    )
    pattern, example = FORMS[form]
    if not re.fullmatch(pattern, text, re.IGNORECASE) or (column.kind == "date" and not _is_a_date(text)):
        raise InputError(f"Column {quoted(name)} takes {example}, and {private(text)} is none. Nothing was done.")


def _is_a_date(text: str) -> bool:
    try:
        return bool(datetime.fromisoformat(text))
    except ValueError:
        return False


def beside_ledger(cells: pd.DataFrame, ledger: Ledger, reading: Reading, pending: pd.DataFrame) -> QuarantinedRows:
    """`pending` are the lines with decisions that no run has applied yet. A keep that did not help is none."""
    if len(pending):
        cells = cells.set_index(ROW_ID, drop=False)
        cells.update(pending.set_index(ROW_ID).drop(columns=["source_file", "source_row", "reason"], errors="ignore"))
        cells = cells.reset_index(drop=True)
    order = np.argsort(ledger.marks["at"], kind="stable")  # of marks with one label, that of a row in the source
    places = {row_id(label): slot for slot, label in zip(order.tolist(), ledger.marks["label"][order].tolist())}
    slots = np.array([places.get(each, -1) for each in cells[ROW_ID].tolist()], int)
    marks, standing = np.append(ledger.marks, blank_marks(1))[slots], np.append(ledger.standing, 0)[slots]
    blocks = {block.id: block.columns for block in ledger.book.blocks}
    causes = causes_of(marks)
    held = np.where(standing == RowVerdict.HELD, marks["block"], 0)
    about = [blocks.get(block) or columns for (_, columns), block in zip(causes, held.tolist())]
    facts = {
        "cause": [f"{cause}: {', '.join(columns)}" if columns else cause for cause, columns in causes],
        "about": [[f"{name}_2" if name in BOOKKEEPING else name for name in names] for names in about],
        "is_fault": marks["fault"] != "",
        "block": held,
        "decision": cells["decision"].str.strip().str.lower().mask(standing == RowVerdict.REJECTED, "drop"),
    }
    return QuarantinedRows(cells, pd.DataFrame(facts, cells.index), reading)
