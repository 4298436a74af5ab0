"""Rows that have more or fewer fields than the header has names."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...errors import InputError, counted
from ..arrow import Cells, pc, spread_sample
from ..names import sounds_like_date, sounds_like_id
from ..numbers import parse_numbers
from .cell_kinds import DATE, EMPTY, NUMBER, TEXT, cell_kinds, column_kinds
from .grid import Grid, is_filled
from .header import Header


def names_for_all(
    grid: Grid, header: Header, rows: np.ndarray, columns: Sequence[Cells]
) -> tuple[list[str], list[str]]:
    """The names, with an empty one for each field that all rows have, or all from some row on; and notes on that."""
    names, named = list(header.names), len(header.names)
    if not names or len(columns) <= named or not any(is_filled(column).any() for column in columns[named:]):
        return names + [""] * (len(columns) - named), []
    is_wide = np.array([grid.widths.get(row, len(columns)) > named for row in rows.tolist()])
    first, padded = int(is_wide.argmax()), names + [""] * (len(columns) - named)
    if is_wide[first:].mean() <= 0.9 or is_wide.sum() < 2:
        return names, []
    if not first and len(columns) == named + 1 and header.row and _are_row_names(names[0], columns[0]):
        return ["", *names], ["The header is one name short, so the first column is taken to name the rows."]
    where = f"From row {header.start + rows[first] + 1} on, rows have {len(columns)} fields, and the header has {named}"
    if not (
        _stay_in_place(columns, named, first) if first else not header.row or _names_its_kind(names[0], columns[0])
    ):
        raise InputError(
            f"{where}. Add the missing names to the header, or put quotes around values that hold the separator."
        )
    return padded, [f"{where}. The last are named by position."]


def _kind(cells: Cells) -> int:
    return int(column_kinds(cell_kinds([[cell or ""] for cell in spread_sample(cells, 200).to_pylist()]))[0])


def _names_its_kind(name: str, cells: Cells) -> bool:
    return sounds_like_date(name) if _kind(cells) == DATE else sounds_like_id(name)


def _are_row_names(name: str, cells: Cells) -> bool:
    """As R writes tables: every row starts with a name or a number of its own, which the header leaves out."""
    if pc.count_distinct(cells).as_py() < len(cells):
        return False
    if _kind(cells) != NUMBER:
        return _kind(cells) == TEXT and not sounds_like_id(name)
    return bool(np.nanmin(parse_numbers(cells)[0]) <= len(cells))


def _usual_for(values: np.ndarray, usual: np.ndarray) -> bool:
    values, usual = values[~np.isnan(values)], usual[~np.isnan(usual)]
    return bool(len(values) and len(usual) and np.quantile(usual, 0.1) <= np.median(values) <= np.quantile(usual, 0.9))


def _numbers(cells: Cells) -> np.ndarray:
    return parse_numbers(pc.replace_substring(cells, ",", "."))[0]


def _stay_in_place(columns: Sequence[Cells], named: int, first: int) -> bool:
    """Whether the fields that rows gain from `first` on are at their end, and not among the others."""
    before, after = ([_kind(column[part]) for column in columns] for part in (slice(first), slice(first, None)))
    if any(old != new and EMPTY not in (old, new) for old, new in zip(before[:named], after)):
        return False
    if before[named - 1] != after[named]:
        return True
    last, gained = columns[named - 1], columns[named][first:]
    if after[named] == NUMBER:
        usual = _numbers(last[:first])
        has_lost_fractions = (usual % 1 > 0).any() and not (_numbers(last[first:]) % 1 > 0).any()
        return (
            _usual_for(_numbers(last[first:]), usual)
            and not _usual_for(_numbers(gained), usual)
            and not has_lost_fractions
        )
    own, other = (pc.mean(pc.is_in(cells, pc.unique(last[:first]))).as_py() for cells in (last[first:], gained))
    return own > 0.5 > other


def ragged_rows(grid: Grid, rows: np.ndarray, columns: Sequence[Cells], names: Sequence[str]) -> dict[int, str]:
    """Rows with too many fields, and those with too few unless the file makes a habit of dropping empty ends."""
    named = max((index + 1 for index, name in enumerate(names) if name), default=len(names))
    width = max((index + 1 for index, cells in enumerate(columns[:named]) if cells.null_count < len(cells)), default=0)
    ragged = np.intersect1d(np.array(list(grid.widths), int), rows, assume_unique=True) if grid.widths else []
    long = {row for row in ragged if grid.widths[row] > len(columns)}
    long.update(row for cells in columns[len(names) :] for row in rows[is_filled(cells)].tolist())
    short = [row for row in ragged if grid.widths[row] < width]
    is_habit = len(short) > max(1, len(rows) / 50) and not _look_shifted(grid, short, grid.columns[width - 1])
    return {
        int(np.searchsorted(rows, row)): f"the row has {counted(grid.widths.get(row, len(columns)), 'field')}, "
        f"and the header has {named}"
        for row in [*sorted(long), *([] if is_habit else short)]
    }


def _look_shifted(grid: Grid, short: list[int], end: Cells) -> bool:
    """Whether the last numbers of short rows are strange for their place, and usual for the last column."""
    fields = Counter(grid.widths[row] for row in short).most_common(1)[0][0]
    is_short = np.zeros(len(grid), bool)
    is_short[[row for row in short if grid.widths[row] == fields]] = True
    own, last = _numbers(grid.columns[fields - 1]), _numbers(end)
    if min((~np.isnan(values)).sum() for values in (own[is_short], own[~is_short], last)) < 5:
        return False
    return _usual_for(own[is_short], last) and not _usual_for(own[is_short], own[~is_short])
