"""The first records of a file, and which of them look like names, units or data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from .cell_kinds import DATE, EMPTY, NUMBER, TEXT, cell_kinds, column_kinds, usual_size

MAX_HEADER_ROWS = 4
RULE = re.compile(r"[-=_+:| ]{3,}")
BRACKETED = re.compile(r"[(\[].*[)\]]")
UNIT = re.compile(rf"{BRACKETED.pattern}|[-=_+: ]+|[$€£%]|°?[CF]|[kmc]?[gm]")


class Head:
    """The first records of a file, each compared with what the columns mostly hold."""

    def __init__(self, records: Sequence[Sequence[str]], comments: int) -> None:
        self.records = [[cell.strip() for cell in record] for record in records]
        self.kinds = kinds = cell_kinds(self.records)
        self.counts = (kinds > EMPTY).sum(axis=1)
        self.spans = ((kinds > EMPTY) * np.arange(1, kinds.shape[1] + 1)).max(axis=1)
        # The last comment may name the columns.
        usable = (np.arange(len(records)) >= comments - 1) & (self.counts > 0)
        usable &= [not "".join(record[:1]).startswith(("```", "sep=")) for record in self.records]
        body = np.flatnonzero(usable & (self.counts > 0.6 * usual_size(self.counts[usable])))
        # A list of facts, as keys and values, may be longer than the table below it.
        wider = np.flatnonzero(usable & (self.counts > 2))
        if 2 < len(wider) < len(body) and (kinds[wider[0]] <= TEXT).all() and body[-1] - wider[0] < 1.2 * len(wider):
            body = wider
        sparse = np.flatnonzero(usable & (self.counts > 1))
        body = sparse if len(body) < 3 else body
        body = np.flatnonzero(usable) if len(body) < 2 else body
        later = body[max(1, len(body) // 3) :]
        self.columns = column_kinds(kinds[later])
        self.filled = int(np.median(self.counts[later if len(later) else usable])) if usable.any() else 0
        self.width = Counter(len(records[row]) for row in later[::-1]).most_common(1)[0][0] if len(later) else 0
        self.typed = self.columns >= NUMBER
        self.fitting = ((kinds == self.columns) & self.typed).sum(axis=1)
        self.foreign = (((kinds == TEXT) | (kinds == DATE)) & (kinds != self.columns) & self.typed).sum(axis=1)
        self.is_wide = usable & (self.counts > 0.6 * self.filled) & (self.counts >= min(2, self.filled))
        is_rule = np.array([bool(RULE.fullmatch("".join(record))) for record in self.records])
        self.is_names = self.is_wide & ((self.foreign > self.fitting) | is_rule)
        self.is_data = self.is_wide & ~self.is_names & (self.fitting > 0)

    def surely_names(self, row: int) -> bool:
        """Different words over nearly every column of numbers or dates, and data soon after."""
        words = [cell for cell, kind in zip(self.records[row], self.kinds[row]) if kind == TEXT and cell[0] != "#"]
        enough = max(0.8 * self.counts[row] - (self.records[row][0][:1] == "#"), 1)
        is_distinct = len(set(words)) >= enough and self.foreign[row] >= 0.8 * self.typed.sum()
        return is_distinct and bool(self.is_data[row : row + MAX_HEADER_ROWS + 2].any())


def below_the_units(head: Head, start: int) -> int:
    for row in range(start, min(start + MAX_HEADER_ROWS, len(head.records))):
        if not head.counts[row]:
            continue
        if head.fitting[row] or not continues_header(head, row):
            break
        start = row + 1
    return start


def continues_header(head: Head, row: int, only_units: bool = False) -> bool:
    """Whether a row with no value that fits is units, a rule or more names. A row that could be data is data."""
    record = head.records[row]
    is_labelled = "".join(record[:1]).lower().rstrip(":") in ("unit", "units") and not only_units
    if is_labelled or all(RULE.fullmatch(cell) or BRACKETED.fullmatch(cell) for cell in record if cell):
        return True
    words = [cell for cell, kind, typed in zip(record, head.kinds[row], head.typed) if typed and kind >= TEXT]
    has_text = any(cell and not UNIT.fullmatch(cell) for cell, usual in zip(record, head.columns) if usual == TEXT)
    are_units = [bool(UNIT.fullmatch(word)) for word in words]
    if only_units:
        return not has_text and bool(words) and all(are_units)
    if not has_text and any(are_units):
        return True
    # Names differ from each other, where a failed row repeats one word or holds a spreadsheet's errors.
    words = [word for word in words if not word.startswith("#")]
    could_be_data = has_text and not any(UNIT.fullmatch(word) or "/" in word for word in words)
    return len(set(words)) > (3 if could_be_data else 1)
