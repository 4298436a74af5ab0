"""The first records of a file, and which of them look like names, units or data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..names import sounds_like_date
from .cell_kinds import DATE, EMPTY, NUMBER, TEXT, cell_kinds, column_kinds, usual_size

MAX_HEADER_ROWS = 4
ERROR = re.compile(r"#[A-Z/0]+[!?]?$")
YEAR = re.compile(r"(19|20)\d\d")
RULE = re.compile(r"[-=_+:| ]{3,}")
BRACKETED = re.compile(r"[(\[].*[)\]]")
UNIT = re.compile(rf"{BRACKETED.pattern}|[-=_+: ]+|[$€£%]|°?[CF]|[kmc]?[gm]")


class Head:
    """The first records of a file, each compared with what the columns mostly hold."""

    def __init__(self, records: Sequence[Sequence[str]], comments: int, may_have_facts: bool = False) -> None:
        self.records = [[cell.strip() for cell in record] for record in records]
        self.kinds = kinds = cell_kinds(self.records)
        self._name_the_years()
        self.counts = (kinds > EMPTY).sum(axis=1)
        self.spans = ((kinds > EMPTY) * np.arange(1, kinds.shape[1] + 1)).max(axis=1)
        # The kind of each record's first filled cell.
        self.leading = kinds[np.arange(len(kinds)), (kinds > EMPTY).argmax(axis=1)]
        top = max(0, comments - 1)  # the last comment may name the columns
        self.top = self._below_listed_facts(top) if may_have_facts else top
        usable = (np.arange(len(records)) >= self.top) & (self.counts > 0)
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

    def _name_the_years(self) -> None:
        """The first numbers are headings if they are years, with words and no values below them."""
        row = int((np.append((self.kinds == NUMBER).sum(axis=1), 2) > 1).argmax())
        if row + 1 < len(self.records):
            places, below = np.flatnonzero(self.kinds[row] == NUMBER), self.kinds[row + 1]
            are_years = all(YEAR.fullmatch(self.records[row][at]) for at in places)
            is_first = not ((self.kinds[:row] == TEXT)[:, places]).all(axis=1).any()
            if are_years and is_first and (below[places] == TEXT).all() and (below <= TEXT).all():
                self.kinds[row, places] = TEXT

    def surely_names(self, row: int) -> bool:
        """Words of its own over nearly every column of numbers or dates, and data soon after."""
        is_over_values = self.foreign[row] >= 0.8 * self.typed.sum()
        return is_over_values and self._has_own_words(row) and bool(self.is_data[row : row + MAX_HEADER_ROWS + 2].any())

    def _has_own_words(self, row: int) -> bool:
        """Names begin with a letter, and are no values of the rows below, as the words of a failed row would be."""
        record = self.records[row]
        below = {cell for other in self.records[row + 1 :] if other != record for cell in other}
        words = {
            cell for cell, kind in zip(record, self.kinds[row]) if kind == TEXT and cell.lstrip("# ")[:1].isalpha()
        }
        return len({word for word in words - below if not ERROR.match(word)}) >= max(0.8 * self.counts[row], 1)

    def _below_listed_facts(self, top: int) -> int:
        """Past the keys and values from `top` that an empty row sets apart from a row of names."""
        found, is_listed = top, (self.counts <= 2) & (self.leading <= TEXT)
        for row in range(top + 2, len(self.records) - 1):
            if not is_listed[row - 2 : row].all():
                break
            if self.counts[row - 1] or self.counts[row] < 2 or not self._has_own_words(row):
                continue
            facts = [at for at in range(found, row) if self.counts[at]]
            has_keys = any(cell.endswith(":") for at in facts for cell in self.records[at][:1])
            has_values = any((self.kinds[row + 1 : row + 4] >= NUMBER).any(axis=1))
            # A table of two columns would go on below the empty row, and has values of one kind.
            differ = len({tuple(self.kinds[at]) for at in facts[1:]}) > 1 and self.counts[facts].min() == 2
            if has_keys or self.counts[row] > 2 or (has_values and (len(facts) <= 2 or differ) and len(facts) < 20):
                found = row
        return found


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
    if head.counts[row] == 1 and head.columns[0] == DATE and sounds_like_date("".join(record[:1])):
        return not only_units  # the name of the index, as pandas writes it below several rows of names
    words = [cell for cell, kind, typed in zip(record, head.kinds[row], head.typed) if typed and kind >= TEXT]
    has_text = any(cell and not UNIT.fullmatch(cell) for cell, usual in zip(record, head.columns) if usual == TEXT)
    are_units = [bool(UNIT.fullmatch(word)) for word in words]
    if only_units:
        return not has_text and bool(words) and all(are_units)
    is_under_headings = row > 1 and len(words) == head.typed.sum() > 1 and not head.kinds[row - 2 : row + 1, 0].any()
    if not has_text and (any(are_units) or is_under_headings):
        return True
    # Names differ from each other, where a failed row repeats one word or holds a spreadsheet's errors.
    words = [word for word in words if not word.startswith("#")]
    could_be_data = has_text and not any(UNIT.fullmatch(word) or "/" in word for word in words)
    return len(set(words)) > (3 if could_be_data else 1)
