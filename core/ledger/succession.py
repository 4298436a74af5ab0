"""Recognise a new version of a marked row. It keeps the verdict for as long as the cells that this was about stay."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
import pandas as pd

from ..tables.identity import hash_cells
from ..tables.keys import has_twin, is_among, mix, number_repeats, positions_of
from ..tables.table import Reading
from .book import Columns
from .entries import VERDICT, Ledger, pack, unpack
from .rows import RowSource, slice_rows, slices, values_of

# The slices of rows whose cells one run hashes for its marks, and the rows that one search for a successor may hash.
HASHED_SLICES, SEARCH_BUDGET = 5, 50_000_000
# With no key, a successor differs in one column of at least three, or in two of at least five.
LEAST_WIDTHS = (0, 3, 5)


@dataclass(frozen=True)
class Successors:
    """The row at each of `rows` is a new version of that of each of `marks`."""

    rows: np.ndarray
    marks: np.ndarray


def cells_of(rows: RowSource, ledger: Ledger, positions: np.ndarray, reading: Reading) -> np.ndarray:
    kinds, order = ledger.book.columns, ledger.book.hashed_cells
    parts = (hash_cells(values_of(rows.take(part)), kinds, reading, order) for part in slices(positions, len(kinds)))
    return np.concatenate([np.zeros((0, len(order)), np.uint32), *parts])


def with_cells_hashed(ledger: Ledger, rows: RowSource, reading: Reading) -> Ledger:
    lacking = ledger.where(ledger.marks["cells"] == b"")[: HASHED_SLICES * slice_rows(len(ledger.book.columns))]
    cells = np.empty(len(lacking), object)  # a list would become NumPy's bytes, which drop their last zeros
    cells[:] = [row.tobytes() for row in cells_of(rows, ledger, lacking, reading)]
    return ledger.marked(lacking, cells=cells)


def _stored_cells(marks: np.ndarray, width: int) -> np.ndarray:
    content = b"".join(cells.ljust(4 * width, b"\0") for cells in marks["cells"])
    return np.frombuffer(content, np.uint32).reshape(len(marks), width)


def by_key(ledger: Ledger, new: np.ndarray, eligible: np.ndarray) -> Successors:
    """Pair the rows at `new` with the latest of the `eligible` marks that has their key."""
    marks = np.flatnonzero(eligible & (ledger.marks["key"] != 0))
    marks = marks[np.argsort(ledger.marks["batch"][marks], kind="stable")]
    marks = marks[~pd.Series(ledger.marks["key"][marks]).duplicated(keep="last").to_numpy()]
    found = pd.Index(ledger.marks["key"][marks]).get_indexer(pd.Index(ledger.rows["key"][new]))
    return Successors(new[found >= 0], marks[found[found >= 0]])


def by_likeness(
    ledger: Ledger, new: np.ndarray, eligible: np.ndarray, hashed: Callable[[np.ndarray], np.ndarray], moves_on: bool
) -> Successors:
    """Pair rows that agree in all but a column or two, if what they agree in tells them from all the others.

    A row of another day is often like an old one by chance. So one date must agree if the source `moves_on` to other
    days, and otherwise if a second column differs too, unless most of the rows changed in that way.
    """
    marks, order = np.flatnonzero(eligible & (ledger.marks["cells"] != b"")), ledger.book.hashed_cells
    if not (len(marks) and len(new)):
        return Successors(new[:0], marks[:0])
    sides = [hashed(new), _stored_cells(ledger.marks[marks], len(order))]
    common = np.flatnonzero(sides[0].any(axis=0) & sides[1].any(axis=0)).tolist()
    dated = {place for place in common if ledger.book.columns.get(order[place]) == "date"}

    def part(side: np.ndarray, columns: list[int] | tuple[int, ...]) -> np.ndarray:
        return sum((mix(side[:, at].astype(np.uint64), at) for at in columns), np.zeros(len(side), np.uint64))

    totals, partner = [part(side, common) for side in sides], np.full(len(new), -1)
    counts = [count for count, least in enumerate(LEAST_WIDTHS) if len(common) >= least]
    choices = chain.from_iterable(combinations(common, count) for count in counts)
    for _, left_out in zip(range(SEARCH_BUDGET // (len(new) + len(marks) + 5000)), choices):
        if (is_undated := bool(dated) and dated <= set(left_out)) and moves_on:
            continue
        ours, theirs = (total - part(side, left_out) for total, side in zip(totals, sides))
        if is_among(theirs, ours).sum() <= len(marks) / 2 * (is_undated and len(left_out) > 1):
            continue
        free = np.setdiff1d(np.flatnonzero(~has_twin(theirs)) if left_out else np.arange(len(marks)), partner)
        asking = np.flatnonzero((partner < 0) & ~(has_twin(ours) & bool(left_out)))
        found = positions_of(number_repeats(ours[asking]), number_repeats(theirs[free]))
        partner[asking] = np.append(free, -1)[found]
        if (partner >= 0).sum() == min(len(new), len(marks)):
            break
    return Successors(new[partner >= 0], marks[partner[partner >= 0]])


def inherit(ledger: Ledger, successors: Successors, cells: np.ndarray) -> Ledger:
    """Hand on each verdict, and each place in a block, whose cells have not changed. `cells` are the successors'."""
    marks, order = ledger.marks[successors.marks], np.array(ledger.book.hashed_cells, dtype=object)
    stored = _stored_cells(marks, len(order))
    # A column that has gone corrects nothing: its values may still be there, under another name.
    differs, known = (cells != stored) & (cells != 0), marks["cells"] != b""
    is_whole = ~(differs & (stored != 0)).any(axis=1)

    def untouched(columns: Columns) -> np.ndarray:
        columns = columns if not columns or ledger.book.columns.keys() & set(columns) else ledger.book.numbers
        return known & (~differs[:, np.isin(order, columns)].any(axis=1) if columns else is_whole)

    lacks_a_column = ((cells == 0) & (stored != 0)).any(axis=1)
    marks["decision"][lacks_a_column & (marks["corrections"] != "")] = ""
    marks["corrections"][lacks_a_column] = ""

    keeps, stays = np.zeros(len(marks), bool), np.zeros(len(marks), bool)
    for about in set(marks["about"]):
        keeps |= (marks["about"] == about) & untouched(unpack(about))
    keeps &= (marks["fault"] != "") | (marks["doubt"] != "") | (marks["decision"] != "")
    for block in (block for block in ledger.book.blocks if (marks["block"] == block.id).any()):
        only_waits = ~marks["suspect"] & bool(block.faults) & (not block.columns)
        columns = block.columns if block.faults else ledger.book.numbers
        stays |= (marks["block"] == block.id) & (untouched(columns) | only_waits)
    either, rows = keeps | stays, successors.rows
    changed = [pack((*unpack(old), *order[own])) for old, own in zip(marks["changed"][either], differs[either])]
    ledger = ledger.marked(rows[either], lineage=marks["lineage"][either], changed=changed, unchecked=True)
    ledger = ledger.marked(rows[keeps], **{name: marks[name][keeps] for name in VERDICT})
    return ledger.marked(rows[stays], judged=True, **{name: marks[name][stays] for name in ("block", "lot", "suspect")})
