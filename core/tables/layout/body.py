"""The data rows below a header: all but empty rows, repeats of the header with their titles, and the footer."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from ...errors import counted, private, quoted
from ..arrow import Cells, flags, matches, pc
from ..names import distinct_names, tidy
from ..sheet import Sheet
from .cell_kinds import EMPTY, NUMBER, TEXT, cell_kinds
from .facts import two_tables
from .grid import Grid, is_filled
from .head import ERROR, RULE
from .header import SKIPPED, Header
from .ragged import names_for_all, ragged_rows

TAIL_RECORDS, MAX_TITLES, MAX_BREAKS, SHOWN_TITLES = 30, 5, 20, 10
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe|gesamt|totaal|totale", re.IGNORECASE)
FOOTNOTE = re.compile(
    r"[*#†(©]|```"
    r"|(source|note|total|generated|exported|printed|data from|last updated|end of|confidential|copyright)s?\b",
    re.IGNORECASE,
)
SENTENCE = re.compile(r":|^\d+ |( .*){3}")
PERIODS = {"month": r"^\d{4}M\d\d$", "quarter": r"^\d{4}-?Q[1-4]$"}


def body_sheet(grid: Grid, header: Header, keep_footer: bool, is_chosen: bool) -> tuple[Sheet, list[int]]:
    """The sheet, and the grid's column for each of its own. If a person chose the header, another table ends it."""
    filled, notes, first_row = _filled_rows(grid), list(header.notes), header.start + 1
    keep, blank = filled.copy(), int((~filled).sum())
    kinds = np.pad(np.array(header.kinds), (0, len(grid.columns)))[: len(grid.columns)]
    if header.records and len(repeats := _repeats_of(header.records[0], grid, keep)):
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header.")
        titles = [title for row in repeats.tolist() for title in _drop_repeat(grid, header, kinds, keep, row)]
        notes += [f"{SKIPPED} {first_row + row}, a title: {private(text)}." for row, text in titles[:SHOWN_TITLES]]
    others = (_next_table(grid, kinds, keep, filled), _reordered_header(grid, header.names, keep))
    if (other := min((row for row in others if row is not None), default=None)) is not None:
        if not is_chosen:
            raise two_tables(header.row, first_row + other)
        keep[other:] = False
        notes.append(f"{SKIPPED} {first_row + other} and all below it, which are another table.")
    for position, text in [] if keep_footer else _footer(grid, keep, header.filled, kinds):
        keep[position] = False
        notes.append(f"{SKIPPED} {first_row + position}, a total or footnote: {private(text)}.")
    if blank:
        notes.append(f"Skipped {counted(blank, 'empty row')}.")

    positions = np.flatnonzero(keep)
    unbroken = len(positions) and positions[-1] - positions[0] + 1 == len(positions)
    columns = [c.slice(positions[0], len(positions)) if unbroken else c.take(positions) for c in grid.columns]
    titles, remarks = names_for_all(grid, header, positions, columns)
    used = [
        index
        for index, column in enumerate(columns)
        if (index < len(titles) and titles[index]) or is_filled(column).any()
    ]
    if len(used) < len(columns):
        remarks.append(f"Skipped {counted(len(columns) - len(used), 'column')} with no name and no values.")
    given = [tidy("".join(titles[index : index + 1])) or _name_for(columns[index], at) for at, index in enumerate(used)]
    names = distinct_names(given)
    remarks += [
        f"Renamed a repeated column {quoted(old)} to {quoted(new)}." for old, new in zip(given, names) if old != new
    ]
    named = {name: columns[index] for name, index in zip(names, used)}
    return Sheet(named, positions + first_row, (*notes, *remarks), ragged_rows(grid, positions, columns, titles)), used


def _filled_rows(grid: Grid) -> np.ndarray:
    filled = np.zeros(len(grid), bool)
    for column in grid.columns:
        if filled.all():
            break
        filled |= is_filled(column)
    return filled


def _repeats_of(titles: tuple[str, ...], grid: Grid, keep: np.ndarray) -> np.ndarray:
    positions = np.flatnonzero(keep) if any(titles) else np.empty(0, int)
    for title, column in zip(titles, grid.columns):
        if title and positions.size:
            cells = column if len(positions) > len(keep) / 2 else column.take(positions)
            same = flags(pc.equal(pc.utf8_lower(pc.utf8_trim(cells, " \t\ufeff")), title.lower()))
            positions = positions[same[positions] if cells is column else same]
    return positions


def _drop_repeat(grid: Grid, header: Header, kinds: np.ndarray, keep: np.ndarray, row: int) -> list[tuple[int, str]]:
    """Leave out the header's rows from here, and the titles above them, which are returned."""
    keep[row] = False
    for at, (found, own) in enumerate(zip(grid.records(row, row + len(header.records)), header.records)):
        keep[row + at] &= list(filter(None, found)) != list(filter(None, own))
    top, titles, is_apart = max(0, row - MAX_TITLES), [], header.is_titled
    above = grid.records(top, row)
    for at, (record, own) in reversed(list(enumerate(zip(above, cell_kinds(above, len(kinds))), top))):
        cells = list(filter(None, record))
        is_title = len(cells) < min(header.filled, 2 + "".join(cells[:1]).endswith(":"))
        if not is_title or (cells and not header.is_titled and ((own == kinds) & (own >= NUMBER)).any()):
            break
        is_apart = is_apart or not cells or at in grid.widths
        if cells and keep[at]:
            titles.insert(0, (at, " ".join(cells)))
    # With nothing to set it apart, a row with one cell may as well be data.
    titles = titles if is_apart else []
    keep[[at for at, _ in titles]] = False
    return titles


def _next_table(grid: Grid, kinds: np.ndarray, keep: np.ndarray, filled: np.ndarray) -> int | None:
    """Where other names stand below an empty row, with rows of values under them."""
    starts = (np.flatnonzero(filled[1:] & ~filled[:-1]) + 1).tolist()
    for start in starts if len(starts) <= MAX_BREAKS else ():
        records = grid.records(start, start + 4)
        found = cell_kinds(records, len(kinds))
        at = int((found[0] > EMPTY).sum() == 1)  # below a title
        if len(records) < at + 3 or not keep[start + at] or not keep[:start].any():
            continue
        names, is_text = set(records[at]) - {""}, found[at] == TEXT
        has_values = (found[at + 1 : at + 3] >= NUMBER).any(axis=1).all() and (found[at] < NUMBER).all()
        is_foreign = (is_text & (kinds >= NUMBER)).any() and all(name[0].isalpha() for name in names)
        if has_values and is_foreign and len(names) == is_text.sum() >= max(2, (found[at + 1] > EMPTY).sum()):
            # The words of a failed row are likely to be in other rows too, and a header's only where a table opens.
            counts = [
                pc.sum(pc.equal(cells, name)).as_py() or 0 for cells, name in zip(grid.columns, records[at]) if name
            ]
            if len(set(counts)) == 1 and counts[0] <= len(starts):
                return start + at
    return None


def _reordered_header(grid: Grid, names: tuple[str, ...], keep: np.ndarray) -> int | None:
    """Where the same names stand again in another order."""
    wanted = sorted(filter(None, names))
    if len(wanted) < 2:
        return None
    starts_so = flags(pc.is_in(grid.columns[0], pa.array(wanted, grid.columns[0].type))) & keep
    rows = np.flatnonzero(starts_so)[:MAX_BREAKS].tolist()
    return next((row for row in rows if sorted(filter(None, grid.records(row, row + 1)[0])) == wanted), None)


def _footer(grid: Grid, keep: np.ndarray, usual: int, body_kinds: np.ndarray) -> list[tuple[int, str]]:
    """The closing rows that are totals or notes. A row that could be data is data."""
    width = int((body_kinds > EMPTY).sum())
    found, top = [], int(np.append(keep, True).argmax())
    # An empty row sets nothing apart where the data have many.
    early = keep[top : len(keep) - min(TAIL_RECORDS, 2 * len(keep) // 3)]
    is_dense = early.sum() >= 0.95 * len(early)
    for position in np.flatnonzero(keep)[:0:-1][:TAIL_RECORDS]:
        record = grid.records(position, position + 1)[0]
        kinds = cell_kinds([record])[0]
        cells = [cell for cell in record if cell]
        first = int((kinds > EMPTY).argmax())
        fits = ((kinds == body_kinds) & (kinds >= NUMBER)).any()
        apart = is_dense and not keep[max(top, position - 5) : position].all()
        # A record that was cut short in a name is no sentence.
        is_sentence = position in grid.widths and (body_kinds[first] >= NUMBER or SENTENCE.search(cells[0]) is not None)
        prose = " " in cells[0] and (apart or is_sentence or len(cells[0]) > 40)
        note = len(cells) <= max(1, usual / 3) and kinds[first] == TEXT and not fits
        marked = not ERROR.match(cells[0]) and FOOTNOTE.match(cells[0])
        # Where the first rows open the same way, as ids such as #17 do, the mark is no sign of a note.
        opening = grid.columns[first].take(np.flatnonzero(keep)[:1])
        marked = marked and not flags(pc.starts_with(opening, marked[0])).any()
        note &= bool(marked) or (width > 1 and (prose or (apart and body_kinds[first] >= NUMBER)))
        is_words = (kinds == TEXT).sum() > 2 * (kinds >= NUMBER).sum() and body_kinds[first] >= NUMBER
        note |= bool(marked and apart and is_words) or bool(RULE.fullmatch("".join(cells)) and len(cells) == 1 < width)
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
