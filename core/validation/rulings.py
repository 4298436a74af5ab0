"""What a person can decide about a block or a batch. Each ruling gives the new contract, and says what it changes."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, counted, listed
from ..ledger.book import Block
from .checks import WRITTEN
from .contract import RECENT_BATCHES, Accept, Contract, Observation
from .descriptions import describe_changes
from .holds import unpublished_and_absent
from .learn import accept, overtaken, unlearn
from .suite import is_untouched, label_of, lifted_rules

OVERWRITTEN = "Any earlier versions that these rows overwrote in the source are no longer kept, and do not come back."


@dataclass(frozen=True)
class Ruling:
    contract: Contract
    changes: list[str]
    block: int | None = None


def latest_block(contract: Contract) -> Block | None:
    """The open block that came last, unless new columns came after it."""
    book = contract.ledger.book
    block = next(iter(book.open_blocks[-1:]), None)
    return None if block and contract.pending.new_columns and block.lessons < book.lessons else block


def _undoable(contract: Contract, block: int | None) -> Accept:
    return Accept(terms=contract.terms, history=contract.history, block=block, batches=contract.ledger.book.batches)


def accept_columns(contract: Contract) -> Ruling:
    wider = contract.with_terms(columns=contract.terms.columns | contract.pending.new_columns)
    wider = wider.with_pending(new_columns={}, last_accept=_undoable(contract, None))
    return Ruling(wider, describe_changes(contract, wider))


def accept_block(contract: Contract, block: Block) -> Ruling:
    """It is the new normal only if no batch has passed since. Otherwise the old normal went on."""
    if block.checks <= WRITTEN:
        raise InputError(
            f"Block {block.id} breaks a rule that a person wrote, which accepting never moves. "
            "Change the rule in the file that `sluicegate contract show` names."
        )
    if "empty" in block.checks:
        raise InputError("An empty batch cannot be accepted. Fix the export, and run again.")
    ledger, seen = contract.ledger, contract.pending.observations.get(block.id, Observation())
    teaches = block.lessons == ledger.book.lessons
    taught = accept(contract.read_as(seen.reading) if seen.profile else contract, seen) if teaches else contract
    changes = [f"Block {block.id}: {block.reason}"]
    if "lost" in block.checks and (lost := int((ledger.losses["block"] == block.id).sum())):
        changes.append(f"The {lost:,} rows that the source lost leave the output.")
        ledger = ledger.with_book(losses=(*ledger.book.losses, lost * (seen.source_is == "window"))[-RECENT_BATCHES:])
    changes += describe_changes(contract, taught) if teaches else ["Later batches have passed, so the contract stays."]
    if teaches and block.segment:
        changes = [changes[0], "From now on that is taken as usual there."]
    changes += [f"The {block.rows:,} rows that were blocked are let through."] if block.rows else []
    if absent := unpublished_and_absent(ledger, block.id):
        changes.append(f"The source no longer has {absent:,} of them. Those are published by a run on their own file.")
    ledger = overtaken(ledger) if teaches else ledger
    ledger = ledger.with_block(block.with_(state="accepted", taught=teaches and seen.profile is not None))
    columns = {name: terms for name, terms in contract.pending.new_columns.items() if name not in taught.terms.columns}
    taught = taught.with_pending(last_accept=_undoable(contract, block.id), new_columns=columns)
    return Ruling(replace(taught, ledger=ledger), changes, block.id)


def reject_block(contract: Contract, block: Block) -> Ruling:
    if not block.rows:
        raise InputError(f"Block {block.id} holds no rows to reject. It closes once a run finds its cause gone.")
    changes = [
        f"Block {block.id}: {block.reason}",
        f"Its {counted(block.rows, 'row')}, as they stand, are dropped for good.",
    ]
    return Ruling(
        replace(contract, ledger=contract.ledger.with_block(block.with_(state="rejected"))), changes, block.id
    )


def withdraw_batch(contract: Contract, batch: int) -> Ruling:
    """Reject the rows of a batch that passed, and forget what it taught. Its held rows stay in their blocks."""
    ledger, lesser = overtaken(contract.ledger), unlearn(contract, batch)
    rows = np.flatnonzero(ledger.rows["batch"] == batch)
    blocks = [block.id for block in ledger.book.blocks if block.state != "accepted"]
    marks = ledger.marks_at(rows)
    rows = rows[~np.isin(marks["block"], blocks) | (marks["decision"] == "keep")]
    if not len(rows) and lesser is contract:
        raise InputError(f"Batch {batch} has no published rows, and nothing that it taught is left.")
    block = Block(
        id=ledger.book.last_block + 1,
        state="rejected",
        reason=f"A person withdrew batch {batch}.",
        lots={batch: len(rows)},
    )
    decisions = np.where(ledger.marks_at(rows)["decision"] == "drop", "drop", "").tolist()
    ledger = ledger.with_block(block).marked(
        rows, block=block.id, lot=batch, suspect=False, judged=True, decision=decisions
    )
    if last := contract.pending.last_accept:
        before = unlearn(Contract(last.terms, last.history), batch)
        lesser = lesser.with_pending(
            last_accept=last.model_copy(update={"terms": before.terms, "history": before.history})
        )
    changes = [
        f"The {counted(len(rows), 'row')} of batch {batch} are dropped for good, and what it taught is forgotten."
    ]
    changes += [] if lesser.history.batches else ["The next batch makes the contract anew."]
    latest = next(reversed(contract.ledger.book.open_blocks), None)
    if (
        latest
        and not latest.overtaken
        and [each.batch for each in contract.history.recent[-1:]] == [batch]
        and min(latest.lots, default=0) > batch
    ):
        ledger = ledger.with_block(latest.with_(terms=""))
        changes.append(f"Block {latest.id} was judged against it, and is tried again by the next run.")
    changes += [OVERWRITTEN] * ledger.book.key_is_declared
    return Ruling(replace(lesser, ledger=ledger), changes, block.id)


def undo_accept(contract: Contract, last: Accept) -> Ruling:
    """Back to what was learned before it. The rules that people have written, edited or deleted since then stay."""
    now, ledger, changes = (
        contract.terms,
        overtaken(contract.ledger),
        ["The contract is as it was before the last accept."],
    )
    lifted = lifted_rules(now, contract.history)
    rules = [rule for rule in last.terms.suite.expectations if is_untouched(rule) and label_of(rule) not in lifted]
    rules += [rule for rule in now.suite.expectations if not is_untouched(rule)]
    earlier = {name: getattr(last.terms, name) for name in ("columns", "reading", "source_is")}
    if block := ledger.book.block(last.block or 0):
        ledger = ledger.with_block(block.with_(state="open", taught=False, overtaken=True))
        ledger = ledger.amended(ledger.marks["block"] == block.id, unchecked=True)
        changes.append(f"The rows of block {block.id} are held again.")
        changes += [OVERWRITTEN] * (ledger.book.key_is_declared and block.passes < ledger.book.passes)
    if since := [each.batch for each in contract.history.recent if each.batch > last.batches]:
        changes.append(f"These batches passed since then, and stay unless you reject them: {listed(since)}.")
    undone = contract.with_terms(suite=now.suite.model_copy(update={"expectations": rules}), **earlier)
    history = last.history.model_copy(update={"learned": sorted({*last.history.learned, *lifted})})
    return Ruling(replace(undone, history=history, ledger=ledger).with_pending(last_accept=None), changes, last.block)


def undo_reject(contract: Contract, number: int | None) -> Ruling:
    if not (block := contract.ledger.book.block(number or 0)) or block.state != "rejected" or not block.faults:
        raise InputError(f"Block {number} is not rejected, so there is nothing to take back.")
    ledger = contract.ledger.with_block(block.with_(state="open", overtaken=True))
    return Ruling(replace(contract, ledger=ledger), [f"The rows of block {block.id} are held again."], block.id)
