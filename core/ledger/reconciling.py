"""Lay a source beside its ledger: which rows are known, which are new, which are new versions, and which have gone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..parameters import SourceIs
from ..tables.identity import key_kinds
from ..tables.keys import has_twin, is_among, is_repeat, number_repeats, positions_of
from ..tables.table import Reading
from .absence import Turnover, carries_on, edited_in_place, meet_by_chance
from .book import Columns
from .entries import Ledger, RowVerdict
from .register import Register
from .rows import RowSource
from .succession import Successors, by_key, by_likeness, cells_of, inherit


@dataclass(frozen=True)
class Identity:
    """How a contract knows its rows."""

    kinds: Mapping[str, str]
    key: Columns
    key_is_declared: bool
    source_is: SourceIs | None
    reading: Reading
    # Whether the versions of a row stand in their true order, in whatever order they arrived.
    is_ordered: bool = False

    def keys_of(self, rows: RowSource) -> np.ndarray:
        return rows.hashes(key_kinds(self.key, self.kinds)) if self.key else np.zeros(len(rows), np.uint64)

    def dates_of(self, rows: RowSource) -> np.ndarray:
        first = [name for name, kind in self.kinds.items() if kind == "date"][:1] * (not self.key)
        return rows.hashes(dict.fromkeys(first, "date")) if first else np.zeros(len(rows), np.uint32)


@dataclass(frozen=True)
class Reconciled:
    """`rows` are the source's `n_source`, then the last good versions that it no longer has. `ledger` is on them."""

    rows: RowSource
    n_source: int
    hashes: np.ndarray
    ledger: Ledger
    # The ledger's rows as the last run that passed left them.
    before: Register
    # The positions there of those that it no longer has.
    departed: np.ndarray
    carries_on: bool
    # Masks: the rows that were in that run, those that have had no verdict, and those of them that are new versions.
    known: np.ndarray
    new: np.ndarray
    revised: np.ndarray
    # The block and batch of each lot of held rows that belongs to this source.
    lots: set[tuple[int, int]]
    # For each of those blocks, the positions of the new versions that corrected its rows.
    corrected: dict[int, np.ndarray]
    turnover: Turnover


def reconcile(rows: RowSource, ledger: Ledger, identity: Identity) -> Reconciled:
    hashes, keys, n_source = rows.hashes(identity.kinds), identity.keys_of(rows), len(rows)
    ids, is_rekeyed = number_repeats(hashes), ledger.book.key != identity.key or not keys.any()
    earlier = _in_terms_of(identity, ledger, rows, ids, keys)
    at = positions_of(ids, earlier.rows["id"], rows.earlier_positions() if len(earlier) else None)
    shared = at >= 0
    if identity.key_is_declared and identity.source_is in (None, "batches"):
        shared[~shared] = is_among(keys[~shared], earlier.rows["key"])
    continues = carries_on(identity.source_is, shared, len(earlier), hashes)
    if continues and identity.key_is_declared and len(wanted := _last_good_versions(earlier, at, keys)):
        rows = rows.with_retained(wanted)
        wanted = wanted[: len(rows) - n_source]
        ids, keys = np.append(ids, earlier.rows["id"][wanted]), np.append(keys, earlier.rows["key"][wanted])
        at, hashes = np.append(at, wanted), np.append(hashes, ids[n_source:])
    known = (at >= 0) & continues
    now = earlier.rows.take(at) if continues else Register(len(ids))
    batches = np.where(known, now["batch"], np.uint32(earlier.book.batches + 1))
    ledger = earlier.on(now.with_(id=ids, key=keys, batch=batches, dated=identity.dates_of(rows)))
    unknown = np.flatnonzero(~known & ledger.unmarked) if len(ledger.marks) else at[:0]
    successors = _successors(ledger, rows, unknown, identity, continues, is_rekeyed)
    ledger, lots, successors = _lots_in_source(ledger, successors, identity, continues, hashes)
    if len(successors.rows):
        ledger = inherit(ledger, successors, cells_of(rows, ledger, successors.rows, identity.reading))
    judged = ledger.marks[ledger.marks["judged"] & (ledger.marks["at"] >= 0)]
    new, revised = ~known, np.zeros(len(now), bool)
    new[judged["at"]] = False
    # A row that comes back after others have passed in its place is their later version.
    batches[judged["at"][judged["recent"]]] = judged["batch"][judged["recent"]]
    if identity.is_ordered and len(twins := np.flatnonzero(has_twin(keys[:n_source]) & (keys[:n_source] != 0))):
        batches[twins] = pd.Series(batches[twins]).groupby(keys[twins]).cummax()
    ledger = ledger.with_rows(batch=batches).marked(judged["at"], batch=batches[judged["at"]])
    revised[successors.rows] = continues
    turnover = Turnover(0, int(new.sum()), 0, ids[:0])
    if continues:
        revised, turnover = _turnover(earlier, ledger, at, new, revised, successors, is_rekeyed)
    left, is_new = ledger.marks["block"][successors.marks], new[successors.rows]
    corrected = {block: successors.rows[(left == block) & is_new] for block, _ in lots}
    departed = np.flatnonzero(~_survivors(earlier, at)) if continues else np.arange(len(earlier))
    return Reconciled(
        rows,
        n_source,
        hashes,
        ledger,
        earlier.rows,
        departed,
        continues,
        known,
        new,
        revised & new,
        lots,
        corrected,
        turnover,
    )


def _in_terms_of(identity: Identity, ledger: Ledger, rows: RowSource, ids: np.ndarray, keys: np.ndarray) -> Ledger:
    """The ledger with the ids and keys that its rows have now, if the columns that those are made of have changed."""
    book, kinds = ledger.book, dict(identity.kinds)
    moved = kinds.keys() != book.columns.keys() or any(
        kind != book.columns[name] != "empty" for name, kind in kinds.items()
    )
    if (moved or book.key != identity.key) and (len(ledger) or len(ledger.marks)):
        former = number_repeats(rows.hashes(book.columns)) if moved else ids
        own, marks = {name: ledger.rows[name].copy() for name in ("id", "key")}, ledger.marks.copy()
        for entries in (own, marks):
            found = (at := positions_of(entries["id"], former)) >= 0
            entries["id"][found], entries["key"][found] = ids[at[found]], keys[at[found]]
            if moved and entries is marks:
                marks["cells"][found] = b""
        ledger = replace(ledger.with_rows(**own), marks=marks)
    order = tuple(dict.fromkeys((*book.hashed_cells, *kinds)))
    return ledger.with_book(
        columns=kinds, key=identity.key, key_is_declared=identity.key_is_declared, hashed_cells=order
    )


def _survivors(earlier: Ledger, at: np.ndarray) -> np.ndarray:
    survives = np.zeros(len(earlier) + 1, bool)
    survives[at] = True
    return survives[:-1]


def _last_good_versions(earlier: Ledger, at: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The positions of the published rows that have gone, and whose later version is new or was set aside."""
    if (survives := _survivors(earlier, at)).all():
        return np.empty(0, int)
    gone = np.flatnonzero(~survives & earlier.published)
    later = earlier.set_aside & survives
    later[earlier.followed_by(~survives & earlier.published)] = False
    return gone[is_among(earlier.rows["key"][gone], np.append(keys[at < 0], earlier.rows["key"][later]))]


def _successors(
    ledger: Ledger, rows: RowSource, unknown: np.ndarray, identity: Identity, continues: bool, is_rekeyed: bool
) -> Successors:
    marks, is_held = ledger.marks, ledger.standing == RowVerdict.HELD
    has_gone = marks["at"] < 0
    if ledger.rows["key"].any() and not (is_rekeyed and (has_gone & marks["recent"]).any()):
        # Under a key that was only inferred, a second row with it is a repeat, unless the first is held.
        eligible = has_gone | is_held | identity.key_is_declared
        return by_key(ledger, unknown, eligible & (continues or (marks["block"] > 0) | (marks["decision"] != "")))
    eligible = has_gone & (
        marks["recent"] if continues else ledger.in_blocks("open") | (marks["recent"] & (marks["block"] > 0))
    )
    moves_on = not continues or identity.source_is == "window"
    return by_likeness(ledger, unknown, eligible, partial(cells_of, rows, ledger, reading=identity.reading), moves_on)


def _lots_in_source(
    ledger: Ledger, successors: Successors, identity: Identity, continues: bool, hashes: np.ndarray
) -> tuple[Ledger, set[tuple[int, int]], Successors]:
    """A fresh table is judged afresh. Only decisions on its rows hold, and the lots of which it has most rows."""
    marks, present = ledger.marks, set()
    found, elsewhere = (marks["at"] >= 0) | np.isin(np.arange(len(marks)), successors.marks), marks["block"] > 0
    for number, lot, rows in ((block.id, *lot) for block in ledger.book.blocks for lot in block.lots.items()):
        own, here = (marks["block"] == number) & (marks["lot"] == lot), np.zeros(len(ledger), bool)
        here[ledger.where(own)] = True
        is_own = continues and (identity.source_is != "batches" or marks["recent"][own].any())
        if is_own or (found[own].sum() >= max(1, rows / 2) and not meet_by_chance(hashes, here)):
            present.add((number, lot))
            elsewhere &= ~own
    if not continues:
        afresh = dict.fromkeys(("fault", "doubt", "doubted_by", "remedy", "repairs"), "")
        ledger = ledger.amended((marks["block"] == 0) | (elsewhere & (marks["decision"] != "")), judged=False, **afresh)
    ledger = ledger.amended(elsewhere & (marks["decision"] == ""), at=-1)
    # Two marks may have one id, if a row of a later batch has the values of one that is held.
    at = ledger.marks["at"]
    ledger = ledger.amended(is_repeat(at[::-1].astype(np.uint64))[::-1] & (at >= 0), at=-1)
    counts = ~elsewhere[successors.marks] | (marks["decision"][successors.marks] != "")
    return ledger, present, Successors(successors.rows[counts], successors.marks[counts])


def _turnover(
    earlier: Ledger,
    ledger: Ledger,
    at: np.ndarray,
    new: np.ndarray,
    revised: np.ndarray,
    successors: Successors,
    is_rekeyed: bool,
) -> tuple[np.ndarray, Turnover]:
    """The mask of all new versions, and what came and went."""
    survives, keys, fresh = _survivors(earlier, at), ledger.rows["key"], np.flatnonzero(new)
    gone, replaced = np.flatnonzero(~survives), fresh[:0]
    if ledger.book.key and not is_rekeyed:
        revised[fresh] |= is_among(keys[fresh], earlier.rows["key"][gone])
        gone = gone[~is_among(earlier.rows["key"][gone], keys)]
    elif len(gone):
        edited, replaced = edited_in_place(at >= 0, survives, ledger.rows["dated"], earlier.rows["dated"])
        revised[edited], gone = True, np.setdiff1d(gone, replaced, assume_unique=True)
    if ledger.book.key_is_declared:
        revised[fresh] |= (is_among(keys[fresh], np.where(new, np.uint64(0), keys)) | is_repeat(keys[fresh])) & (
            keys[fresh] != 0
        )
    accepted = [block.id for block in ledger.book.blocks if block.state == "accepted"]
    excused = np.append(
        ledger.marks["id"][successors.marks], ledger.losses["id"][np.isin(ledger.losses["block"], accepted)]
    )
    lost = earlier.rows["id"][gone[earlier.published[gone]] if len(gone) else gone]
    published = int(earlier.published.sum()) if len(gone) else len(earlier)
    count = int((revised & new).sum())
    held, replaced = (
        int(((at < 0) & ~new).sum()),
        np.append(earlier.rows["id"][replaced], ledger.marks["id"][successors.marks]),
    )
    return revised, Turnover(published, len(fresh) - count, count, lost[~is_among(lost, excused)], held, replaced)
