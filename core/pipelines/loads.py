"""What a run must change in an output table, from the stamps that the ledger keeps of the last load."""

from dataclasses import dataclass

import numpy as np

from ..ledger.entries import Ledger
from ..ledger.reconciling import Reconciled
from ..parameters import SourceIs
from ..tables.keys import hash_texts, is_among, mix

# With no key, a table that accumulates has this column in place of one.
SURROGATE = "sluicegate_row"
HALF = np.uint64(32)


@dataclass(frozen=True)
class Difference:
    """Positions: of the rows to write; and of those to remove, in the source and among the last run's rows."""

    written: np.ndarray
    withdrawn: np.ndarray
    gone: np.ndarray


def stamps_of(ledger: Ledger, cells: np.ndarray, flags: bool) -> np.ndarray:
    """For each published row: half a hash of its exact `cells`, and half one of all that we change or add."""
    ours, rows = np.full(len(ledger), 1 + 2 * flags, np.uint64), ledger.where(ledger.changes)
    own = ledger.marks_at(rows)
    ours[rows] += (
        hash_texts(own["corrections"] + own["repairs"] + own["remedy"] + own["doubt"]) >> np.uint64(34) << np.uint64(2)
    )
    return (cells >> HALF << HALF | ours) * ledger.published


def difference(ledger: Ledger, now: Reconciled, stamps: np.ndarray, by_key: bool) -> Difference:
    """`by_key`, a row that a published version follows is overwritten, and need not be removed."""
    loaded, before = ledger.rows["loaded"], now.before
    withdrawn = np.flatnonzero((loaded != 0) & (stamps == 0))
    gone = now.departed[before["loaded"][now.departed] != 0]
    if by_key and (len(withdrawn) or len(gone)):
        keys = ledger.rows["key"][ledger.published]
        withdrawn, gone = (
            withdrawn[~is_among(ledger.rows["key"][withdrawn], keys)],
            gone[~is_among(before["key"][gone], keys)],
        )
    return Difference(np.flatnonzero((stamps != loaded) & (stamps != 0)), withdrawn, gone)


def superseded(now: Reconciled, gone: np.ndarray, source_is: SourceIs | None) -> np.ndarray:
    """Of the rows with no key that have `gone`, those that were corrected, and so are no history to keep."""
    if not now.carries_on:
        return gone[:0]
    is_sent_again = source_is == "batches" or (source_is is None and not now.turnover.arrived)
    return gone if is_sent_again else gone[is_among(now.before["id"][gone], now.turnover.replaced)]


def surrogates_of(ledger: Ledger) -> np.ndarray:
    """A row keeps its first. The same values in another batch are another row, and the same batch again is not."""
    ids, given = ledger.rows["id"], ledger.rows["surrogate"]
    return np.where(given != 0, given, mix(ids, int(ids.sum())))
