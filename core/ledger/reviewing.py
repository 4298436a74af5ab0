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
from ..tables.review import NUMBER
from ..tables.table import Reading
from .entries import Ledger, RowVerdict, blank_marks, causes_of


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

    def decided(self, word: str, corrections: Mapping[str, str]) -> pd.DataFrame:
        """The lines of a decisions file. It refuses what the next run could not apply."""
        for name, text in corrections.items():
            _check_kind(name, text, self.reading)
        if word == "keep" and not corrections and (faulty := self.cells["reason"][self.facts["is_fault"]]).size:
            which = f"{counted(len(faulty), 'row')} of these" if len(self) > 1 else "This row"
            raise InputError(
                f"{which} cannot be kept as it stands: {private(faulty.iloc[0], 200)}. A written rule or an unreadable "
                "value outweighs a keep. Correct the cell, or drop the row."
            )
        return self.cells.assign(**corrections, decision=word)


def _check_kind(name: str, text: str, reading: Reading) -> None:
    column = reading.columns.get(name) or reading.columns.get(name.removesuffix("_2"))
    if not (text and column):
        return
    fits, example = {
        "number": (lambda: NUMBER.fullmatch(text) and "," not in text, "a number such as 1234.5"),
        "date": (lambda: _is_iso_date(text), "a date such as 2026-03-31 or 2026-03-31 14:30"),
        "boolean": (lambda: text.lower() in ("true", "false"), "true or false"),
    }.get(column.kind, (lambda: True, ""))
    if not fits():
        raise InputError(f"Column {quoted(name)} takes {example}, and {private(text)} is none. Nothing was done.")


def _is_iso_date(text: str) -> bool:
    try:
        return bool(re.match(r"\d{4}-\d\d-\d\d", text) and datetime.fromisoformat(text))
    except ValueError:
        return False


def beside_ledger(cells: pd.DataFrame, ledger: Ledger, reading: Reading, pending: Mapping[str, str]) -> QuarantinedRows:
    """`pending` has, by row id, the decisions that no run has applied yet. A keep that did not help is none."""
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
        "decision": cells[ROW_ID].map(pending).fillna("").mask(standing == RowVerdict.REJECTED, "drop"),
    }
    return QuarantinedRows(cells, pd.DataFrame(facts, cells.index), reading)
