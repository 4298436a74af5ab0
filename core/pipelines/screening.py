"""The outlier step and the ledger. A row is screened once, among the published rows before it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..ledger.entries import OUTLIER, Ledger, has_changed, pack
from ..ledger.rows import slice_rows
from ..numeric.positions import rows_in, together
from ..validation.checks import NEW_MEANING

MIN_ROWS = 10
# New rows are compared with so many times as many published ones, within these limits, as those must be read again.
CONTEXT_FACTOR, LEAST_CONTEXT, MOST_CONTEXT = 20, 2000, 20_000
# And with one outlier that proved real for each so many of those.
PRECEDENT_FACTOR = 40


@dataclass(frozen=True)
class Doubt:
    """Why a row is an outlier, and the columns to blame; with none, all its numbers are."""

    reason: str
    columns: tuple[str, ...] = ()
    remedy: str = ""


def for_options(ledger: Ledger, digest: str) -> Ledger:
    """With other options, every row is screened again. Its mark still says that it was an outlier."""
    if ledger.book.screening == digest:
        return ledger
    ledger = ledger.amended(ledger.marks["doubted_by"] == OUTLIER, doubt="", remedy="")
    return ledger.with_rows(screened=np.zeros(len(ledger), bool)).with_book(screening=digest)


def unscreened(ledger: Ledger, with_precedents: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions of the rows to screen and of their context, for each stretch in which the numbers meant the same."""
    waiting, ordinary, eras = ~ledger.rows["screened"] & ~ledger.barred, ledger.published, _eras(ledger)
    ordinary = ordinary & ledger.rows["screened"]
    ordinary[ledger.where(ledger.marks["doubt"] != "")] = False
    precedents = ledger.where(ledger.precedents)
    precedents = precedents[(ledger.published & ledger.rows["screened"])[precedents]]
    most = min(MOST_CONTEXT, slice_rows(len(ledger.book.columns)) // 2)
    for era in np.unique(eras[waiting]).tolist():
        rows = rows_in(waiting & (eras == era))
        context, own = context_for(rows, ordinary & (eras == era), most), precedents[eras[precedents] == era]
        yield rows, together(context, own[-(len(context) // PRECEDENT_FACTOR + 1) :]) if with_precedents else context


def context_for(rows: np.ndarray, ordinary: np.ndarray, most: int) -> np.ndarray:
    """The last of the rows in the mask `ordinary`."""
    return rows_in(ordinary)[-min(most, max(LEAST_CONTEXT, CONTEXT_FACTOR * len(rows))) :].copy()


def _eras(ledger: Ledger) -> np.ndarray:
    """A change of unit that was accepted as the new normal starts one. One that was only let through stands apart."""
    eras = np.zeros(len(ledger), np.uint32)
    changes = [block for block in ledger.book.blocks if block.state == "accepted" and block.checks & NEW_MEANING]
    for block in (block for block in changes if block.taught and block.lots and block.segment != ("", "")):
        eras[ledger.rows["batch"] >= min(block.lots)] = block.id
    for block in changes:
        eras[ledger.where(ledger.marks["block"] == block.id)] = block.id
    return eras


def is_a_shift(outliers: int, rows: int) -> bool:
    """If most of a batch stands out, the world has moved, and the gate has let that pass."""
    return rows >= MIN_ROWS and outliers > rows / 2


def with_outliers(ledger: Ledger, doubts: Mapping[int, Doubt], screened: np.ndarray) -> Ledger:
    """`screened` is a mask. A `keep` or a remedy stands, unless the cells to blame have changed since."""
    rows = np.array(sorted(doubts), dtype=int)
    marks, own = ledger.marks_at(rows), [doubts[row] for row in rows.tolist()]
    blamed = [doubt.columns or ledger.book.numbers for doubt in own]
    counts = ((marks["decision"] == "") & (marks["doubt"] == "")) | has_changed(marks, blamed)
    fields = {
        "doubt": [doubt.reason for doubt in own],
        "remedy": [doubt.remedy for doubt in own],
        "about": [pack(names) for names in blamed],
    }
    fields = {name: np.array(values, dtype=object)[counts] for name, values in fields.items()}
    ledger = ledger.marked(rows[counts], doubted_by=OUTLIER, decision="", **fields)
    marks = ledger.marks
    is_cleared = (marks["doubted_by"] == OUTLIER) & (marks["doubt"] == "") & np.append(screened, False)[marks["at"]]
    return ledger.amended(is_cleared, doubted_by="").with_rows(screened=ledger.rows["screened"] | screened)
