"""Choose the separator: the one under which the records are most alike and their cells most like single values."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest

import numpy as np

from ...errors import InputError
from .aligned import find_alignment
from .cell_kinds import NUMBER, TEXT, cell_kind, usual_size

# Commas and spaces are common inside values and the others are not, so the others win a near tie.
PRIORS = {"\t": 1.0, ";": 1.0, "|": 1.0, ",": 0.95, " ": 0.8}
ONE_COLUMN_OF_TEXT, ONE_COLUMN_OF_VALUES = 0.45, 0.85
JUDGED_RECORDS, JUDGED_CELLS = 400, 1000


def find_separator(lines: Sequence[str]) -> str:
    """A tab for a single column, and a space for aligned text."""
    lines = list(islice((line for line in lines if line.strip()), JUDGED_RECORDS))
    scores = {mark: PRIORS[mark] * _score(_records(lines, mark), mark) for mark in PRIORS if mark != " "}
    if max(scores.values()) < PRIORS[" "] and _may_be_aligned(lines):
        alignment = find_alignment(lines)
        scores[" "] = PRIORS[" "] * _score([alignment.split(line) for line in lines], " ")
    are_values = sum(cell_kind(line.strip()) != TEXT for line in lines[1:]) > 0.8 * (len(lines) - 1)
    best, second = sorted(scores, key=lambda mark: -scores[mark])[:2]
    if scores[best] <= (ONE_COLUMN_OF_VALUES if are_values else ONE_COLUMN_OF_TEXT):
        return "\t"
    if scores[best] == scores[second]:
        raise InputError(f"It is as regular split at {best!r} as at {second!r}. Say which with --separator.")
    return best


def _records(lines: Sequence[str], mark: str) -> list[list[str]]:
    if not any(mark in line for line in lines):
        return []
    try:
        records = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"It is not delimited text: {error}.") from None
    # A quote that is never closed would hide the records below it.
    return records if len(records) > len(lines) / 20 else [line.split(mark) for line in lines]


def _may_be_aligned(lines: Sequence[str]) -> bool:
    def holds_for_most(answers: Iterable[object]) -> bool:
        return sum(map(bool, answers)) > len(lines) / 2

    if holds_for_most("  " in line.strip() for line in lines):
        return True
    words = [line.split() for line in lines]
    usual = usual_size(list(map(len, words)))
    numbers = [sum(cell_kind(word) >= NUMBER for word in row[:10]) for row in words]
    return usual > 1 and holds_for_most(count >= (1 if len(words[0]) == usual else 2) for count in numbers)


def _score(records: Sequence[Sequence[str]], mark: str) -> float:
    """From 0 to 1. Titles above the table and notes below it count against it only if they are the most lines."""
    widths = np.array([len(record) for record in records], int)
    if (usual := usual_size(widths)) < 2:
        return 0.0
    rows: list[int] = np.flatnonzero(widths == usual).tolist()
    block = widths[rows[0] : rows[-1] + 1]
    regularity = (len(rows) + 0.5 * ((block > 1).sum() - len(rows))) / len(block)
    sample = [records[row] for row in rows[:: len(rows) * usual // JUDGED_CELLS + 1]]
    has_values = np.mean([any(cell_kind(cell) >= NUMBER for cell in record) for record in sample]) >= 0.5
    # A few lines of prose may have the same number of commas by chance.
    if (share := (widths > 1).mean()) <= 0.5:
        regularity *= 0.6 + 0.8 * share if has_values and len(rows) > 2 and regularity > 0.9 else 0.8 * share
    first = next((row for row in rows[:3] if any(cell_kind(cell) >= NUMBER for cell in records[row])), rows[0])
    splits_the_header = not first or widths[first - 1] == usual
    return float(regularity * _wholeness(sample, mark) * (1 if splits_the_header else 0.8))


def _wholeness(records: Sequence[Sequence[str]], mark: str) -> float:
    """Less than 1 as far as cells of text hold another separator, or a column holds several numbers in each cell."""
    others = re.compile(f"[{re.escape(''.join(other for other in PRIORS if other not in (mark, ' ')))}]")
    columns = [[cell for cell in column if cell_kind(cell) == TEXT] for column in zip_longest(*records, fillvalue="")]
    joined = sum(bool(others.search(cell)) for column in columns for cell in column) / (len(columns) * len(records))
    spaced = max(sum(map(_is_several_values, column)) for column in columns) / len(records) if mark == "\t" else 0
    return (1 - 0.5 * joined) * (1 - 0.4 * spaced)


def _is_several_values(cell: str) -> bool:
    words = cell.split()
    return len(words) > 1 and sum(cell_kind(word) >= NUMBER for word in words) > 0.6 * len(words)
