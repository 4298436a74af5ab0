"""Find the header among the first records: the names directly above the rows that agree on their columns' kinds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np

from ...errors import InputError, counted, private
from ..names import sounds_like_date
from .cell_kinds import DATE, EMPTY, NUMBER, TEXT
from .facts import below_the_facts, refuse_a_table_above
from .head import MAX_HEADER_ROWS, YEAR, Head, below_the_units, continues_header
from .headings import joined_names, with_group_rows

# Opens the note on each row that touches the data and is left out, which a run repeats.
SKIPPED = "Skipped row"


@dataclass(frozen=True)
class Header:
    """`names` is empty if there is no header. The data begin at record `start`, from 0."""

    names: tuple[str, ...]
    start: int
    # As `header_row` would give it.
    row: int
    # The header's own records, by which a repeat of it is known.
    records: tuple[tuple[str, ...], ...]
    # Of the rows below: the kind of each column, and the usual numbers of fields and of filled cells.
    kinds: tuple[int, ...]
    width: int
    filled: int
    is_titled: bool
    notes: tuple[str, ...]


def find_header(records: Sequence[Sequence[str]], header_row: int | None, comments: int = 0) -> Header:
    """`header_row` counts from 1, and 0 means that there is none. The first `comments` records are comments."""
    if not any(cell.strip() for record in records for cell in record):
        raise InputError("It is empty. Check the export that wrote it.")
    if header_row and header_row > len(records):
        raise InputError(f"--header-row is {header_row}, but it has {counted(len(records), 'row')}.")
    offset = header_row - 1 if header_row else 0
    if header_row:
        # Another table may follow, which says nothing of this one's columns.
        stop = next((row for row in range(offset + 3, len(records)) if not "".join(records[row]).strip()), None)
        head, rows, start = Head(records[offset:stop], 0), [0], 1
    elif header_row == 0:
        head, rows, start = Head(records, comments), [], comments
    else:
        head = Head(records, comments, may_have_facts=True)
        row, start = _choose(head, below_the_facts(head), comments)
        rows = [] if row is None else with_group_rows(head, row)
        start = rows[-1] + 1 if rows else start
        refuse_a_table_above(head, rows[0] if rows else start)
    start = below_the_units(head, start) if rows else start
    names = joined_names([head.records[row] for row in rows])
    if rows and 1 < comments > offset + rows[0] and not header_row:
        names[0] = names[0].lstrip("# ")
    numbers = " and ".join(str(offset + row + 1) for row in rows)
    notes = [
        f"Header in row{'s' * (len(rows) > 1)} {numbers}." if rows else "No header row: columns are named by position."
    ]
    if above := sum(bool("".join(record).strip()) for record in records[: offset + (rows[0] if rows else start)]):
        notes.append(f"Skipped {counted(above, 'row')} of titles above the data.")
    for row in range(rows[-1] + 1 if rows else start, start):
        if text := " ".join(filter(None, head.records[row])):
            notes.append(f"{SKIPPED} {offset + row + 1}, a row of units or more names: {private(text)}.")
    own = tuple(tuple(record) for record in head.records[rows[0] : start] if any(record)) if rows else ()
    width = max(head.width or len(head.records[min(start, len(head.records) - 1)]), len(names))
    number = offset + rows[-1] + 1 if rows else 0
    return Header(
        tuple(names),
        offset + start,
        number,
        own,
        tuple(head.columns.tolist()),
        width,
        head.filled,
        above > 0,
        tuple(notes),
    )


def _choose(head: Head, top: int, comments: int) -> tuple[int | None, int]:
    """The row of names, if there is one, and the first row after it."""
    wide = [row for row in np.flatnonzero(head.is_wide).tolist() if row >= top]
    if len(wide) > 1 and wide[0] < comments and (head.is_names[wide[1]] or len(head.records[wide[0]]) != head.width):
        wide = wide[1:]
    if not wide:
        first = int((head.counts > 0).argmax())
        return first, first + 1
    if not head.typed.any():
        # Among words alone, only an empty row and a wider one below it give titles away.
        blanks = [row for row in np.flatnonzero(head.counts[:20] == 0).tolist() if wide[0] < row < wide[-1]]
        below = next((row for row in wide if blanks and row > blanks[-1]), wide[0])
        row = below if head.counts[below] > head.counts[:below].max(initial=0) else wide[0]
        return row, row + 1

    def is_fact(row: int) -> bool:
        """It is of another length than the data, and not their header: that has no numbers, or stands just above."""
        has_other_width = len(head.records[row]) != head.width and head.foreign[row] > 0
        is_far = len(head.records[row]) > head.width and not head.is_wide[row + 1 : row + 3].all()
        return has_other_width and (head.fitting[row] > 0 or is_far) and not _is_numbered(head, row)

    opening = list(takewhile(lambda row: head.is_names[row] or is_fact(row), wide))
    first = wide[len(opening)] if len(opening) < len(wide) else len(head.records)
    stack = [
        row
        for row in opening
        if not is_fact(row) or (row + 1 == first and head.is_names[row] and not head.fitting[row])
    ]
    # Titles that are as wide as the table are set off from its header by an empty row.
    for upper, lower in reversed(list(pairwise(stack))):
        if not head.counts[upper:lower].all() and head.surely_names(lower) and head.counts[lower] >= head.counts[upper]:
            stack = stack[stack.index(lower) :]
            break
    # Words below a row of values are a failed row of data.
    is_values = (head.fitting > 0) & (head.foreign == 0)
    stack = [row for row in stack if not is_values[stack[0] : row].any()]
    if len(stack) > 1 and head.filled <= 3 and _are_keys_and_values(head, stack):
        stack = [row for row in stack[-2:] if not continues_header(head, row, only_units=True)][-1:]
        stack = [
            row
            for row in stack
            if head.is_wide[row:first][head.counts[row:first] > 0].all() and DATE not in head.kinds[row]
        ]
        if not stack:
            return None, first
    covers_all = any(head.counts[row] >= head.filled for row in stack)
    if first < len(head.records) and not covers_all and _is_numbered(head, first):
        return first, first + 1
    if not stack:
        while first > top and is_values[first - 1]:
            first -= 1  # a data row with many empty cells, or with fewer fields than later ones
        # pandas leaves the name of its index empty.
        words = (head.kinds[first - 1] == TEXT).sum() + (head.kinds[first - 1, 0] == EMPTY)
        has_names = first > top and words >= head.counts[first] > 1 and head.foreign[first - 1]
        return first - 1 if has_names else None, first

    def aptness(row: int) -> float:
        names = {cell for cell, kind in zip(head.records[row], head.columns) if cell and kind > EMPTY}
        overhangs = bool(((head.kinds[row] > EMPTY) & (head.columns == EMPTY)).any())
        dated = any(sounds_like_date(cell) for cell, kind in zip(head.records[row], head.columns) if kind == DATE)
        has_values = np.mean([bool(re.match(r"\W*\d", cell)) for cell in head.records[row]]) >= 0.5
        is_prose = len(head.records[row]) > max(head.width, len(head.records[stack[-1]]))
        return len(names) * (not is_prose) + 0.5 * (row == stack[0]) + dated - 0.75 * (overhangs or has_values)

    row = max(stack[: 2 * MAX_HEADER_ROWS], key=aptness)
    return row, row + 1


def _are_keys_and_values(head: Head, stack: list[int]) -> bool:
    """Facts differ from each other, where failed rows of data repeat a few words."""
    values = [tuple(head.records[row][1:]) for row in stack]
    has_keys = any(head.records[row][0].endswith(":") for row in stack[:-1])
    return has_keys or (stack[-1] - stack[0] >= MAX_HEADER_ROWS - 1 and len(set(values)) == len(values))


def _is_numbered(head: Head, row: int) -> bool:
    """Whether the numbers in this row are column names, such as years or item ids."""
    columns = np.flatnonzero(head.kinds[row] == NUMBER)
    cells = [head.records[row][column] for column in columns]
    if not cells or not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    numbers = np.array([float(cell) for cell in cells])
    below = [record[at] for record in head.records[row + 1 :] for at in columns if at < len(record) and record[at]]
    years = all(1900 <= number <= 2100 for number in numbers)
    years_below = sum(bool(YEAR.fullmatch(cell)) for cell in below) > len(below) / 2
    is_run = len(numbers) > 2 and (np.diff(numbers) == 1).all()
    years_below = years_below and not (is_run and head.kinds[row, 0] == TEXT and len(set(below)) > len(below) / 2)
    counting = len(numbers) > 2 and (numbers == np.arange(len(numbers))).all()
    has_names = (head.kinds[row] == TEXT).any() or len(numbers) > 2
    has_label = head.foreign[row] > 0 and len(head.records[row]) == head.width
    return bool(has_label or counting or (years and not years_below and len(numbers) > 1 and has_names))
