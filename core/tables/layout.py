"""Find the table in a grid: its header, and the titles, units, totals and footnotes around it."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np
import pyarrow as pa

from ..errors import InputError, counted, quoted
from .arrow import Cells, as_cells, flags, matches, pc
from .dates import parse_dates
from .gaps import GAP_WORDS
from .grid import Grid, Sheet
from .names import distinct_names, tidy
from .numbers import parse_numbers

HEAD_RECORDS, TAIL_RECORDS = 120, 30
# Opens the note on each row that touches the data and is left out, which a run repeats.
SKIPPED = "Skipped row"
EMPTY, GAP, TEXT, NUMBER, DATE = range(5)
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|totaal|totale", re.IGNORECASE)
RULE = re.compile(r"[-=_+:| ]{3,}")
BRACKETED = re.compile(r"[(\[].*[)\]]")
UNIT = re.compile(rf"{BRACKETED.pattern}|[-=_+: ]+|[$€£%]|°?[CF]|[kmc]?[gm]")
FOOTNOTE = re.compile(
    r"[*#†(©]|```"
    r"|(source|note|total|generated|exported|printed|data from|last updated|end of|confidential|copyright)s?\b",
    re.IGNORECASE,
)
SENTENCE = re.compile(r":|^\d+ |( .*){3}")
PERIODS = {"month": r"^\d{4}M\d\d$", "quarter": r"^\d{4}-?Q[1-4]$"}


def find_table(grid: Grid, header_row: int | None = None, keep_footer: bool = False) -> Sheet:
    """Name the columns and keep the data rows. `header_row` counts from 1, and 0 means that there is none."""
    filled = _filled_rows(grid)
    if not filled.any():
        raise InputError("It is empty. Check the export that wrote it.")
    if header_row is not None and header_row > len(grid):
        raise InputError(f"--header-row is {header_row}, but it has {counted(len(grid), 'row')}.")
    offset = header_row - 1 if header_row else int(filled.argmax())
    head = grid.records(offset, offset + HEAD_RECORDS)
    kinds = _cell_kinds(head)
    body_kinds = _body_kinds(kinds)
    header, start = (None, 0) if header_row == 0 else (0, 1) if header_row else _find_header(head, kinds, body_kinds)
    titles = head[header] if header is not None else [""] * len(grid.columns)

    keep = filled.copy()
    keep[: offset + start] = False
    notes = [
        "No header row: columns are named by position." if header is None else f"Header in row {offset + header + 1}."
    ]
    if above := int(filled[: offset + (start if header is None else header)].sum()):
        notes.append(f"Skipped {counted(above, 'row')} of titles above the data.")
    for row in range(start if header is None else header + 1, start):
        if text := " ".join(filter(None, head[row])):
            notes.append(f"{SKIPPED} {offset + row + 1}, a row of units or more names: {quoted(text)}.")
    if header is not None and (repeats := _repeats_of(titles, grid, keep)).size:
        keep[repeats] = False
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header.")
    for position, text in [] if keep_footer else _footer(grid, keep, kinds[start:], body_kinds):
        keep[position] = False
        notes.append(f"{SKIPPED} {position + 1}, a total or footnote: {quoted(text)}.")
    if blank := int((~filled[offset + start :]).sum()):
        notes.append(f"Skipped {counted(blank, 'empty row')}.")

    positions = np.flatnonzero(keep)
    unbroken = len(positions) and positions[-1] - positions[0] + 1 == len(positions)
    columns = [c.slice(positions[0], len(positions)) if unbroken else c.take(positions) for c in grid.columns]
    if header is not None and grid.widths.get(offset + header) == len(columns) - 1 and _has_row_names(columns):
        titles = ["", *titles[:-1]]
        notes.append("The header is one name short, so the first column is taken to name the rows.")
    used = [index for index, title in enumerate(titles) if title or _filled(columns[index]).any()]
    named = [(tidy(titles[index]), columns[index]) for index in used]
    if len(named) < len(columns):
        notes.append(f"Skipped {counted(len(columns) - len(named), 'column')} with no name and no values.")
    given = [title or _name_for(column, index) for index, (title, column) in enumerate(named)]
    names = distinct_names(given)
    notes += [
        f"Renamed a repeated column {quoted(old)} to {quoted(new)}." for old, new in zip(given, names) if old != new
    ]
    width = max((index + 1 for index, title in enumerate(titles) if title), default=len(titles))
    return Sheet(
        {name: column for name, (_, column) in zip(names, named)},
        positions + 1,
        tuple(notes),
        _malformed(grid, positions, columns[:width]),
        grid.separator,
        pointed=frozenset(name for name, index in zip(names, used) if index in grid.pointed),
        header_row=0 if header is None else offset + header + 1,
    )


def _has_row_names(columns: list[Cells]) -> bool:
    """As R writes tables: every row starts with a name of its own, over which the header has nothing."""
    rows = len(columns[0])
    return rows > 1 and _filled(columns[-1]).mean() > 0.5 and pc.count_distinct(columns[0]).as_py() == rows


def _filled(cells: Cells) -> np.ndarray:
    return flags(pc.invert(pc.utf8_is_space(cells)))


def _filled_rows(grid: Grid) -> np.ndarray:
    filled = np.zeros(len(grid), bool)
    for column in grid.columns:
        if filled.all():
            break
        filled |= _filled(column)
    return filled


def _cell_kinds(records: list[list[str]]) -> np.ndarray:
    texts = [cell for record in records for cell in record]
    cells = as_cells(texts)
    kinds = np.array([EMPTY if not text else GAP if text.lower() in GAP_WORDS else TEXT for text in texts])
    for kind, parse, styles in ((NUMBER, parse_numbers, ".,"), (DATE, parse_dates, ("dmy", "mdy"))):
        for style in styles:
            if (undecided := np.flatnonzero(kinds == TEXT)).size:
                kinds[undecided[~parse(cells.take(undecided), style)[1]]] = kind
    return kinds.reshape(len(records), -1)


def _body_kinds(kinds: np.ndarray) -> np.ndarray:
    """What each column mostly holds, judged on the later records, which are the likeliest to be data."""
    counts = (kinds > EMPTY).sum(axis=1)
    wide = kinds[counts >= min(2, counts.max())]
    later = wide[max(1, len(wide) // 3) :]
    votes = np.stack([(later == kind).sum(axis=0) for kind in (NUMBER, DATE, TEXT)])
    return np.where(votes.any(axis=0), np.array([NUMBER, DATE, TEXT])[votes.argmax(axis=0)], EMPTY)


def _find_header(head: list[list[str]], kinds: np.ndarray, body_kinds: np.ndarray) -> tuple[int | None, int]:
    """The position of the header, if there is one, and that of the first data row."""
    counts = (kinds > EMPTY).sum(axis=1)
    typed = body_kinds >= NUMBER
    fitting = ((kinds == body_kinds) & typed).sum(axis=1)
    foreign = ((kinds >= TEXT) & (kinds != body_kinds) & typed).sum(axis=1)
    usual = np.median(counts[len(counts) // 2 :])
    wide = (counts > 0.6 * usual) & (counts >= min(2, usual)) & (counts > 0)
    wide &= [not record[0].startswith(("```", "sep=")) for record in head]
    # In a narrow table, "Exported: today" is as wide as the header. An empty row below it gives it away.
    for blank in np.flatnonzero(counts[:20] == 0):
        below = blank + int(wide[blank:].argmax())
        if foreign[below] > fitting[below] and counts[below] >= counts[:blank].max() + 2 * (usual > 4):
            wide[:blank] &= (fitting[:blank] > 0).sum() > 3
    candidates = np.flatnonzero(wide)
    if not candidates.size:
        return 0, 1
    first = int(candidates[0])
    labels = list(
        takewhile(lambda row: foreign[row] > fitting[row] or RULE.fullmatch("".join(head[row])), candidates[:8])
    )
    if not labels and typed.any() and not _is_numbered_header(head, kinds, first, bool(foreign[first])):
        while first and fitting[first - 1] and not foreign[first - 1]:
            first -= 1  # a data row with many gaps
        return None, first
    header = int(max(labels or [first], key=lambda row: len(set(head[row]) - {""}) + 0.5 * (row == first)))
    start = header + 1
    for row in range(start, min(start + 4, len(head))):
        if not any(head[row]):
            continue
        if fitting[row] or not _continues_header(head[row], kinds[row], body_kinds):
            break
        start = row + 1
    return header, start


def _continues_header(record: list[str], kinds: np.ndarray, body_kinds: np.ndarray) -> bool:
    """Whether a row with no value that fits is units, a rule or more names. A row that could be data is data."""
    if all(RULE.fullmatch(cell) or BRACKETED.fullmatch(cell) for cell in record if cell):
        return True
    words = [cell for cell, kind, usual in zip(record, kinds, body_kinds) if usual >= NUMBER and kind >= TEXT]
    has_text = any(cell and not UNIT.fullmatch(cell) for cell, usual in zip(record, body_kinds) if usual == TEXT)
    if not has_text and any(UNIT.fullmatch(word) for word in words):
        return True
    # Names differ from each other, where a failed row repeats one word or holds a spreadsheet's errors.
    could_be_data = has_text and not any(UNIT.fullmatch(word) or "/" in word for word in words if word[0] != "#")
    return len({word for word in words if not word.startswith("#")}) > (3 if could_be_data else 1)


def _is_numbered_header(head: list[list[str]], kinds: np.ndarray, position: int, has_label: bool) -> bool:
    """Whether the numbers in this row are column names, such as years or item ids."""
    columns = np.flatnonzero(kinds[position] == NUMBER)
    cells = [head[position][column] for column in columns]
    if not cells or not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    numbers = np.array([float(cell) for cell in cells])
    below = [record[column] for record in head[position + 1 :] for column in columns if record[column]]
    years = all(1900 <= number <= 2100 for number in numbers)
    years_below = sum(bool(re.fullmatch(r"(19|20)\d\d", cell)) for cell in below) > len(below) / 2
    counting = len(numbers) > 2 and (numbers == np.arange(len(numbers))).all()
    has_names = (kinds[position] == TEXT).any() or len(numbers) > 2
    return has_label or bool(counting) or (years and not years_below and len(numbers) > 1 and has_names)


def _repeats_of(titles: list[str], grid: Grid, keep: np.ndarray) -> np.ndarray:
    positions = np.flatnonzero(keep)
    for title, column in zip(titles, grid.columns):
        if title and positions.size:
            cells = column if len(positions) > len(keep) / 2 else column.take(positions)
            same = flags(pc.equal(pc.utf8_lower(pc.utf8_trim(cells, " \t\ufeff")), title.lower()))
            positions = positions[same[positions] if cells is column else same]
    return positions


def _footer(grid: Grid, keep: np.ndarray, body: np.ndarray, body_kinds: np.ndarray) -> list[tuple[int, str]]:
    """The closing rows that are totals or notes. A row that could be data is data."""
    width = int((body_kinds > EMPTY).sum())
    usual = np.median((body > EMPTY).sum(axis=1)) if len(body) else 0
    found = []
    for position in np.flatnonzero(keep)[:0:-1][:TAIL_RECORDS]:
        record = grid.records(position, position + 1)[0]
        kinds = _cell_kinds([record])[0]
        cells = [cell for cell in record if cell]
        first = int((kinds > EMPTY).argmax())
        fits = ((kinds == body_kinds) & (kinds >= NUMBER)).any()
        apart = not keep[max(int(keep.argmax()), position - 5) : position].all()
        # A record that was cut short in a name is no sentence.
        is_sentence = position in grid.widths and (body_kinds[first] >= NUMBER or SENTENCE.search(cells[0]) is not None)
        prose = " " in cells[0] and (apart or is_sentence or len(cells[0]) > 40)
        note = len(cells) <= max(1, usual / 3) and kinds[first] == TEXT and not fits
        marked = FOOTNOTE.match(cells[0])
        # Where the first rows open the same way, as ids such as #17 do, the mark is no sign of a note.
        opening = grid.columns[first].take(np.flatnonzero(keep)[:1])
        marked = marked and not flags(pc.starts_with(opening, marked[0])).any()
        note &= bool(marked) or (width > 1 and (prose or (apart and body_kinds[first] >= NUMBER)))
        total = TOTAL.fullmatch(cells[0]) and (kinds == TEXT).sum() == 1 and fits
        if total:
            total = Counter(grid.columns[first][-1000:].to_pylist())[grid.columns[first][int(position)].as_py()] == 1
        if not (total or (note and (width > 1 or body_kinds[first] >= NUMBER or cells[0] == "```"))):
            break
        found.append((int(position), " ".join(cells)))
    return found[::-1]


def _name_for(column: Cells, index: int) -> str:
    sample = column[:100].drop_null()
    return next((name for name, form in PERIODS.items() if len(sample) and matches(sample, form).all()), f"col{index}")


def _look_shifted(grid: Grid, short: list[int], end: Cells) -> bool:
    """Whether the last numbers of short rows are strange for their place, and usual for the last column."""
    fields = Counter(grid.widths[row] for row in short).most_common(1)[0][0]
    is_short = np.zeros(len(grid), bool)
    is_short[[row for row in short if grid.widths[row] == fields]] = True
    own, last = (parse_numbers(pc.replace_substring(column, ",", "."))[0] for column in (grid.columns[fields - 1], end))
    found, *usual = (values[~np.isnan(values)] for values in (own[is_short], own[~is_short], last))
    if min(map(len, (found, *usual))) < 5:
        return False
    here, there = (np.quantile(values, 0.1) <= np.median(found) <= np.quantile(values, 0.9) for values in usual)
    return bool(there and not here)


def _malformed(grid: Grid, positions: np.ndarray, columns: list[pa.ChunkedArray]) -> dict[int, str]:
    """Rows with too many fields, and those with too few unless the file makes a habit of dropping empty ends."""
    width = max((index + 1 for index, column in enumerate(columns) if column.null_count < len(column)), default=0)
    ragged = np.intersect1d(np.array(list(grid.widths), int), positions, assume_unique=True) if grid.widths else []
    long = [row for row in ragged if grid.widths[row] > len(grid.columns)]
    short = [row for row in ragged if grid.widths[row] < width]
    is_habit = len(short) > max(1, len(positions) / 50) and not _look_shifted(grid, short, grid.columns[width - 1])
    odd = long + ([] if is_habit else short)
    return {
        int(np.searchsorted(positions, row)): f"the row has {counted(grid.widths[row], 'field')}, "
        f"and the header has {len(columns)}"
        for row in odd
    }
