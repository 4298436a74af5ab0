"""Take a run's outcome into the contract: a pass teaches it and renews its ledger, and a block only holds rows."""

from dataclasses import replace
from itertools import repeat

import numpy as np

from ..ledger.book import Block
from ..ledger.entries import LOSS, VERDICT, Ledger, RowVerdict, has_changed
from ..ledger.succession import with_cells_hashed
from ..tables.keys import is_among
from .batch_checks import check_sample
from .checks import LACKS, NEW_MEANING
from .contract import RECENT_BATCHES, Contract
from .findings import Finding, blocks_among
from .holds import count_suspects, held_in
from .judging import identity_of
from .learn import accept, follow
from .outcome import Outcome
from .suite import rules_digest, terms_digest

# A block whose rows have left the source holds them for so many batches more, in case they come back.
MENDED_BATCHES = 100
SHOWN_FAULTS = 5


def settle(contract: Contract, outcome: Outcome, options: object = None) -> Contract:
    """`contract` is the one that judged the source, and `options` are those of its `Occasion`."""
    contract = _published(contract, outcome, options) if outcome.passed else _held(contract, outcome)
    contract = contract.with_pending(observations=contract.pending.observations | dict(outcome.lessons))
    book = contract.ledger.book
    # A rejection can be taken back, and until another batch has passed, accepting the block would still teach.
    waiting = {
        each.id for each in book.blocks if each.holds or (each.state == "rejected" and each.lessons == book.lessons)
    }
    waiting |= {last.block} if (last := contract.pending.last_accept) else set()
    return contract.with_pending(
        observations={n: each for n, each in contract.pending.observations.items() if n in waiting}
    )


def describe_blocks(blocks: list[Finding]) -> str:
    more = [f"And {len(blocks) - SHOWN_FAULTS} more, in the report."] * (len(blocks) > SHOWN_FAULTS)
    return "\n".join([finding.message for finding in blocks[:SHOWN_FAULTS]] + more)


def _counted(block: Block, ledger: Ledger, lots: set[tuple[int, int]]) -> Block:
    """`lots` are those in this source. The others wait as they were."""
    held = ledger.marks["lot"][held_in(ledger, block)]
    counts = {lot: int((held == lot).sum()) if (block.id, lot) in lots else rows for lot, rows in block.lots.items()}
    return block.with_(lots=counts, suspects=count_suspects(ledger, block))


def _recounted(ledger: Ledger, outcome: Outcome) -> Ledger:
    """A source with a fault of its own closes no block."""
    is_sound = not any(finding.of_source for finding in outcome.blocks)
    for block in (block for block in ledger.book.blocks if block.holds):
        block = block.with_(runs=block.runs + 1)
        if is_sound and not block.checks & LACKS:
            block = _counted(block, ledger, outcome.reconciled.lots)
            block = block.with_(state="open" if block.rows else "mended")
        ledger = ledger.with_block(block)
    return ledger.with_book(batches=max(ledger.book.batches, int(ledger.rows["batch"].max(initial=0))))


def _published(contract: Contract, outcome: Outcome, options: object) -> Contract:
    now, seen = outcome.reconciled, outcome.observation
    added = [name for finding in outcome.findings if finding.check == "new columns" for name in finding.columns]
    if outcome.case:
        contract = contract.with_pending(new_columns={name: seen.columns[name] for name in added})
    contract, ledger = follow(contract, seen), _recounted(outcome.ledger, outcome)
    ledger = ledger.amended((ledger.standing == RowVerdict.PUBLISHED) & (ledger.marks["at"] >= 0), unchecked=False)
    identity = identity_of(contract, now.rows)
    if identity.key != ledger.book.key and ledger.book.columns.keys() >= set(identity.key):  # it was just inferred
        keys, present = identity.keys_of(now.rows), ledger.marks["at"] >= 0
        ledger = ledger.with_rows(key=keys).amended(present, key=keys[ledger.marks["at"][present]])
        ledger = ledger.with_book(key=identity.key)
    ledger = with_cells_hashed(_without_needless_marks(ledger, contract), now.rows, contract.terms.reading)
    book = ledger.book
    ledger = replace(ledger, losses=ledger.losses[:0]).with_book(
        rules=rules_digest(contract.terms, options),
        references=contract.references_digest,
        passes=book.passes + 1,
        lessons=book.lessons + bool(seen.profile),
        losses=(*book.losses, seen.lost)[-RECENT_BATCHES:] if seen.profile or seen.lost else book.losses,
    )
    if len(ledger) > now.n_source:
        ledger = ledger.on(ledger.rows.take(np.flatnonzero(kept_rows(ledger, now.n_source))))
    return replace(contract, ledger=ledger.amended(slice(None), recent=ledger.marks["at"] >= 0))


def kept_rows(ledger: Ledger, n_source: int) -> np.ndarray:
    """A mask of the source's rows, and of the last good versions that are still needed."""
    return np.append(np.ones(n_source, bool), ledger.published[n_source:])


def _without_needless_marks(ledger: Ledger, contract: Contract) -> Ledger:
    """A mark stays while it says something of a row in the source, or of one that must not come back unnoticed."""
    book, marks, last = ledger.book, ledger.marks, contract.pending.last_accept

    def is_spent(block: Block) -> bool:
        if block.state == "mended":
            return max(block.lots, default=0) < book.batches - MENDED_BATCHES
        return block.state == "accepted" and block.taught and not (last and last.block == block.id)

    in_block = np.isin(marks["block"], [block.id for block in book.blocks if not is_spent(block)])
    says = np.any([marks[name] != "" for name in (*VERDICT, "repairs") if name != "decided_by"], axis=0) & (
        marks["at"] >= 0
    )
    kept = says | in_block | (marks["decision"] != "")
    # A decision may yet be taken on an earlier version, in an old quarantine file.
    kept |= (marks["at"] < 0) & is_among(marks["lineage"], marks["lineage"][says])
    marks = marks[kept]
    marks["block"][~in_block[kept]] = 0
    blocks = [
        block
        for block in book.blocks
        if block.state == "open"
        or block.id in marks["block"]
        or (block.taught and block.checks & NEW_MEANING)
        or (last and last.block == block.id)
    ]
    return replace(ledger, marks=marks).with_book(blocks=tuple(blocks))


def _held(contract: Contract, outcome: Outcome) -> Contract:
    """The ledger keeps the rows of the last run that passed, as those are what is published."""
    now, ledger = outcome.reconciled, _recounted(outcome.ledger, outcome)
    if causes := [finding for finding in outcome.blocks if finding.check != "held"]:
        rows, book = outcome.unjudged, ledger.book
        block = _extended(contract, outcome, ledger) or Block(id=book.last_block + 1, reason="", faults=outcome.faults)
        block = block.with_(
            state="open",
            reason=describe_blocks(causes),
            of_source=all(finding.of_source for finding in causes),
            lots=block.lots | ({book.batches: 0} if len(rows) else {}),
            passes=book.passes,
            lessons=book.lessons,
            terms=terms_digest(contract.terms, contract.history),
        )
        suspects = np.isin(rows, np.concatenate([finding.rows for finding in causes]))
        marks = ledger.marks_at(rows)
        # A `keep` of an earlier version does not reach to cells that have changed since.
        decisions = np.where(has_changed(marks, repeat(block.columns)), "", marks["decision"]).tolist()
        ledger = ledger.marked(
            rows, block=block.id, lot=book.batches, suspect=suspects, judged=True, unchecked=True, decision=decisions
        )
        ledger = ledger.with_block(block)
        losses = np.zeros(len(outcome.absence.lost) * outcome.absence.is_unusual, LOSS)
        losses["id"], losses["block"] = outcome.absence.lost[: len(losses)], block.id
        losses = np.append(ledger.losses[ledger.losses["block"] != block.id], losses)
        ledger = replace(
            ledger.with_block(_counted(block, ledger, now.lots | {(block.id, book.batches)} if len(rows) else set())),
            losses=losses,
        )
        observations, seen = contract.pending.observations, outcome.lesson
        if seen.profile is None and (earlier := observations.get(block.id)):
            seen = earlier.model_copy(update={"lost": seen.lost, "source_is": seen.source_is})
        contract = contract.with_pending(observations=observations | {block.id: seen})
    ledger = with_cells_hashed(ledger, now.rows, contract.terms.reading)
    return replace(contract, ledger=ledger.amended(ledger.marks["at"] >= 0, recent=True).on(now.before))


def _extended(contract: Contract, outcome: Outcome, ledger: Ledger) -> Block | None:
    """The latest open block, if no batch has passed since, and accepting it would have let this one pass."""
    book, faults = contract.ledger.book, outcome.faults
    block = next((ledger.book.block(each.id) for each in book.open_blocks[-1:]), None)
    if (
        not block
        or block.segment
        or set(block.faults) != set(faults)
        or block.lessons != book.lessons
        or block.overtaken
    ):
        return None
    earlier = contract.pending.observations.get(block.id)
    if outcome.case and earlier and earlier.profile and block.checks & (NEW_MEANING - {"unreadable"}):
        case = replace(outcome.case, contract=accept(contract, earlier))
        if any(finding.check in NEW_MEANING for finding in blocks_among(check_sample(case, with_volume=False))):
            return None
    return block
