"""Try an open block again, once its rows were corrected or the rule behind it changed. It never heals by itself."""

from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from ..errors import counted
from ..ledger.book import Block
from ..ledger.entries import Ledger
from ..ledger.reconciling import Reconciled
from .batch import Reader
from .batch_checks import Checks, Delivery, check_delivery
from .checks import CHECKS, WRITTEN
from .contract import Contract
from .findings import Finding, blocks_among
from .holds import count_suspects, held_in
from .suite import terms_digest, usual_volume


@dataclass(frozen=True)
class Retrial:
    """The `cleared` rows passed the `checks`."""

    checks: Checks
    cleared: np.ndarray


def retry(block: Block, ledger: Ledger, now: Reconciled, reader: Reader, new: np.ndarray) -> Retrial | None:
    """`new` masks the rows that have had no verdict. None if nothing calls for a trial, or if the block stands."""
    contract, marks, held = reader.contract, ledger.marks, held_in(ledger, block)
    corrected, is_written = now.corrected[block.id], block.checks <= WRITTEN
    corrected, rows = corrected[new[corrected] & ~ledger.barred[corrected]], ledger.where(held)
    suspects = count_suspects(ledger, block)
    is_edited = block.terms != terms_digest(contract.terms, contract.history) and (is_written or not block.overtaken)
    is_edited |= "rule" in block.checks and ledger.book.references != contract.references_digest
    is_mended = suspects < block.suspects / (2 if block.overtaken and not is_written else 1)
    rest = new & ~ledger.barred
    rest[corrected] = False
    extra = np.flatnonzero(rest) if not now.carries_on else np.empty(0, int)
    if not block.suspects and not block.of_source:
        extra = (
            _completing(block, ledger, reader, rows, np.flatnonzero(rest & ~now.revised)) if now.carries_on else extra
        )
        is_mended = bool(len(corrected) or len(extra)) or (is_written and len(rows) < block.rows)
    if not (block.of_source or is_edited or is_mended) or not (len(rows) or len(corrected)):
        return None
    tried = np.sort(np.concatenate([rows, corrected, extra]))
    has_volume = "volume" in block.checks or not now.carries_on
    delivery = Delivery(tried, tried[:0], tried, not now.carries_on, has_volume, may_hold=False)
    kinds = {CHECKS[name].suspects for name in block.checks}
    is_wrong = "wrong" in kinds or ("doubtful" in kinds and not len(corrected))
    stays = held & marks["suspect"] & bool(is_wrong and not is_edited)
    freed = ledger.amended(held & ~stays, block=0, suspect=False, unchecked=False)
    checks = check_delivery(delivery, freed, reader, now.hashes, ~new)
    # Their other columns passed on the night, and may have moved on together since, as a status does.
    found = [
        each for each in checks.findings if not CHECKS[each.check].moves_on or set(each.columns) & set(block.columns)
    ]
    if blocks_among(found) or not len(cleared := np.setdiff1d(tried, ledger.where(stays))):
        return None
    told = Finding(
        "drift", "mended", f"Block {block.id} was tried again, and passed with {counted(len(cleared), 'row')}."
    )
    return Retrial(replace(checks, findings=[*found, told], ledger=checks.ledger.marked(cleared, judged=True)), cleared)


def _completing(block: Block, ledger: Ledger, reader: Reader, rows: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Those of the `new` rows that belong to a batch which was held as incomplete.

    They are of the same days. With no dates, they are all or none: all if that makes a whole number of usual batches.
    """
    dates = [name for name, kind in ledger.book.columns.items() if kind == "date"]
    if not (len(rows) and len(new)):
        return new[:0]
    for name, held in reader.batch(rows, dates).frame.items() if dates else ():
        if name in dates and not held.hasnans:
            days = reader.batch(new, dates).frame[name].dt.normalize()
            return new[days.isin(held.dt.normalize()).to_numpy()]
    return (
        new if block.passes == ledger.book.passes and _fill_a_batch(reader.contract, len(rows), len(new)) else new[:0]
    )


def _fill_a_batch(contract: Contract, held: int, new: int) -> bool:
    if not (volumes := usual_volume(contract.history, False) or usual_volume(contract.history, True)):
        return True
    usual = median(volumes)
    together, alone = (abs(count - usual * max(1, round(count / usual))) for count in (held + new, new))
    return together < alone
