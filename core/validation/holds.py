"""The rows that a block holds, and blocks of a part of a batch, which waits while the rest goes on."""

from collections.abc import Container, Sequence

import numpy as np

from ..ledger.book import Block
from ..ledger.entries import Ledger, RowVerdict
from .checks import LACKS
from .findings import Finding
from .periods import Segment


def held_in(ledger: Ledger, block: Block) -> np.ndarray:
    """A mask of the marks that the block holds in this source, less those that a later version follows."""
    return (ledger.marks["block"] == block.id) & ledger.current & (ledger.standing == RowVerdict.HELD)


def count_suspects(ledger: Ledger, block: Block) -> int:
    """Those still in the source. A person's word on one is no correction of the others."""
    return int(((ledger.marks["block"] == block.id) & ledger.current & ledger.marks["suspect"]).sum())


def unpublished_and_absent(ledger: Ledger, block: int) -> int:
    """The rows of those lots of a block that were gone by the last run that passed, and were never published."""
    marks = ledger.marks
    absent = (marks["block"] == block) & marks["unchecked"] & ~marks["recent"] & (marks["decision"] == "")
    lots = set(marks["lot"][absent].tolist()) - set(marks["lot"][(marks["block"] == block) & ~absent].tolist())
    return sum(each.lots.get(lot, 0) for each in ledger.book.blocks if each.id == block for lot in lots)


def block_of(ledger: Ledger, finding: Finding) -> Block | None:
    """Holds in a row with one cause and segment extend one block."""
    fault = ((finding.check, finding.columns),)
    lasting = (each for each in ledger.book.open_blocks if each.segment == finding.segment and each.faults == fault)
    return next((each for each in lasting if each.lessons >= ledger.book.lessons or not each.rows), None)


def with_holds(ledger: Ledger, holds: Sequence[Finding], batch: int, teaches: bool) -> Ledger:
    """The rest of the batch passes. If that `teaches` the contract, these blocks count its lesson already."""
    for finding in holds:
        book, rows = (
            ledger.book,
            finding.rows[~ledger.barred[finding.rows] | (ledger.marks_at(finding.rows)["block"] == 0)],
        )
        block = block_of(ledger, finding) or Block(
            id=book.last_block + 1,
            reason="",
            faults=((finding.check, finding.columns),),
            segment=finding.segment,
            runs=0,
        )
        lots = block.lots | ({batch: len(rows)} if len(rows) else {})
        ledger = ledger.with_block(
            block.with_(reason=finding.message, lots=lots, passes=book.passes, lessons=book.lessons + teaches)
        )
        ledger = ledger.marked(
            rows, block=block.id, lot=batch, suspect=np.isin(rows, finding.suspects), judged=True, unchecked=True
        )
    return ledger


def with_returns(ledger: Ledger, present: Container[Segment | None]) -> Ledger:
    """After a batch whose segments were judged: one that it has, and not too little of, is back."""
    for block in ledger.book.open_blocks:
        if block.checks & LACKS and block.segment in present and block.lessons <= ledger.book.lessons:
            ledger = ledger.with_block(block.with_(state="mended"))
    return ledger


def released_if_mended(ledger: Ledger, block: Block) -> Ledger:
    """Its other rows only waited for those that showed the fault, which have all been corrected or deleted."""
    if not block.suspects or count_suspects(ledger, block):
        return ledger
    return ledger.amended(held_in(ledger, block), block=0, unchecked=True)
