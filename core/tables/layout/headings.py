"""Headers of several rows, in which a heading stands over a group of columns."""

import re
from itertools import pairwise

from .cell_kinds import EMPTY, NUMBER
from .head import MAX_HEADER_ROWS, YEAR, Head, continues_header


def with_group_rows(head: Head, row: int) -> list[int]:
    """The rows whose words together name the columns, as `Yes` and `No` do above `count` and `share`."""

    def faults(rows: list[int]) -> int:
        names = [
            name for name, kind in zip(joined_names([head.records[at] for at in rows]), head.columns) if kind > EMPTY
        ]
        return 2 * (len(named := list(filter(None, names))) - len(set(named))) + names.count("")

    def groups_columns(upper: int) -> bool:
        return any(a and a == b for a, b in pairwise(head.records[upper]))

    rows, below = [row], row + 1
    if below < len(head.records) and head.counts[below] > 1 and not continues_header(head, below, only_units=True):
        has_gaps = groups_columns(row) or "" in head.records[row][1 : head.spans[below]]
        is_names = head.foreign[below] > head.fitting[below] or _are_years(head.records[below][1:])
        if has_gaps and is_names and faults([row, below]) < min(2, faults(rows)):
            rows.append(below)
    while (upper := rows[0] - 1) >= 0 and len(rows) < MAX_HEADER_ROWS and head.counts[upper] > 1:
        is_title = len(set(head.records[upper]) - {""}) == 1 and head.counts[upper] >= head.filled
        has_values = (head.kinds[upper] >= NUMBER).any() and not _are_years(head.records[upper])
        if is_title or has_values or not (groups_columns(upper) or faults([upper, *rows]) <= (faults(rows) - 2) / 2):
            break
        rows.insert(0, upper)
    return rows


def _are_years(record: list[str]) -> bool:
    numbers = [cell for cell in record if re.search(r"\d", cell)]
    return bool(numbers) and all(YEAR.fullmatch(cell) for cell in numbers)


def joined_names(records: list[list[str]]) -> list[str]:
    """A heading stands for the columns to its right too, up to the next one."""
    names = list(records[-1]) if records else []
    for upper in reversed(records[:-1]):
        names += [""] * (len(upper) - len(names))
        heading, is_spread = "", any(a and a == b for a, b in pairwise(upper))
        for place, name in enumerate(names):
            own = upper[place] if place < len(upper) else ""
            heading = own if own or is_spread or not name else heading
            names[place] = name if heading in ("", name) else f"{heading} {name}".strip()
            heading = heading if name else ""
    return names
