"""Which rows of a source are new, and which were blocked before and are still there."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..tables.keys import is_among, number_repeats
from .contract import Contract, HeldBatch

INTACT = 0.9


@dataclass(frozen=True)
class Growth:
    # A hash for each row that tells copies apart, and masks over the rows.
    keys: np.ndarray
    new: np.ndarray
    held: np.ndarray
    still_held: tuple[HeldBatch, ...]
    # The source keeps its old rows and adds to them; or it changed some of them in place.
    appended: bool
    edited: bool
    seen_share: float


def find_new_rows(row_hashes: np.ndarray, contract: Contract, vouched: Collection[int] = ()) -> Growth:
    """`vouched` are rows that a person kept. If no others are new, they were corrected, and are no batch."""
    keys = number_repeats(row_hashes)
    held, still_held = np.zeros(len(keys), bool), []
    for batch in contract.held:
        remaining = is_among(batch.suspects, keys)
        if remaining.mean() < INTACT:
            if not (batch.exact and remaining.any()):
                continue
            batch = HeldBatch(batch.suspects[remaining], batch.suspects[remaining], True, batch.reason)
        held |= is_among(keys, batch.rows)
        still_held.append(batch)
    seen = is_among(keys, contract.seen)
    seen_share = float(seen.mean()) if len(keys) else 0.0
    if seen.sum() <= len(contract.seen) / 2 or _meet_by_chance(row_hashes, seen):
        # A fresh table is judged afresh, whatever rows it shares with one that was blocked.
        nothing = np.zeros(len(keys), bool)
        return Growth(keys, ~nothing, nothing, (), False, False, seen_share)
    new = ~seen & ~held
    gone = len(contract.seen) - int(seen.sum())
    old = np.flatnonzero(seen)
    at_the_ends = int(new[: old[0]].sum() + new[old[-1] :].sum())
    edited = bool(new.any() and gone >= new.sum() / 2 and (at_the_ends < new.sum() / 2 or new.sum() < 5))
    edited |= bool(0 < new.sum() == new[list(vouched)].sum())
    return Growth(keys, new, held, tuple(still_held), not edited, edited, seen_share)


def _meet_by_chance(row_hashes: np.ndarray, seen: np.ndarray) -> bool:
    """With few distinct rows, any two batches share most of theirs. A grown one has its old rows in one run."""
    sample = row_hashes[:20_000]
    if len(set(sample.tolist())) > len(sample) / 2:
        return False
    return not (seen[: seen.sum()].all() or seen[::-1][: seen.sum()].all())
