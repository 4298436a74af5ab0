"""A person's decision on a pipeline's contracts, in two steps: what it would change, and then just that."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from ..core.errors import InputError, listed
from ..core.validation import rulings
from ..core.validation.contract import Contract
from ..core.validation.rulings import Ruling
from .contracts import ContractStore, StoredContract
from .folders import PipelineFolder
from .journal import BlockRuling, Moved, stamp_of
from .state import Pointer

Action = Literal["accept", "reject", "undo", "reopen"]
EVENTS = {"accept": "accepted", "reject": "block-rejected", "undo": "accept-undone", "reopen": "reject-undone"}
IN_HISTORY = {"accept": "accepted", "reject": "rejected", "undo": "accept undone", "reopen": "reject undone"}
ACCUMULATED = "The table accumulates: rows that had left the source by its last load stay there, until you delete them."
NOTHING_TO = {
    "accept": "has no blocked batch or new column to accept.",
    "reject": "has no open block to reject. To withdraw a batch that passed, give --batch.",
    "undo": "has no accept to undo.",
}


@dataclass(frozen=True)
class Proposal:
    name: str
    action: Action
    # By flow: the contract that it was made from, and the ruling.
    rulings: dict[str, tuple[StoredContract, Ruling]]

    @property
    def changes(self) -> dict[str, list[str]]:
        return {flow: ruling.changes for flow, (_, ruling) in self.rulings.items()}

    @property
    def blocks(self) -> dict[str, int | None]:
        return {flow: ruling.block for flow, (_, ruling) in self.rulings.items()}

    @property
    def stamp(self) -> str:
        """Of the contracts that it was made from."""
        return stamp_of([_made_from(stored) for stored, _ in self.rulings.values()])

    @property
    def event(self) -> str:
        return EVENTS[self.action]

    @property
    def message(self) -> str:
        return {
            "accept": f"A change to the contract of {self.name} was accepted.",
            "reject": f"Rows of {self.name} were rejected for good.",
            "undo": f"The contract of {self.name} is as it was before the last accept.",
            "reopen": f"Rows of {self.name} that were rejected are held again.",
        }[self.action]


def _made_from(stored: StoredContract) -> object:
    return stored.state.memory, stored.file


def numbering_after(contract: Contract, pipeline: PipelineFolder) -> Contract:
    """A block's number is its own among all the open ones of the pipeline, so that `--block` needs no `--flow`."""
    taken = [block.id for flow in Pointer(pipeline).read().flows.values() for block in flow.open_blocks]
    return replace(
        contract, ledger=contract.ledger.with_book(last_block=max([contract.ledger.book.last_block, *taken]))
    )


def _ruling(contract: Contract, action: Action, number: int | None, batch: int | None) -> Ruling | None:
    book = contract.ledger.book
    if action == "undo":
        return (last := contract.pending.last_accept) and rulings.undo_accept(contract, last)
    if action == "reopen":
        return rulings.undo_reject(contract, number)
    if batch is not None:
        return rulings.withdraw_batch(contract, batch)
    if number is not None:
        block = next((block for block in book.open_blocks if block.id == number), None)
    else:
        block = rulings.latest_block(contract) if action == "accept" else next(reversed(book.open_blocks), None)
    if block:
        return (rulings.accept_block if action == "accept" else rulings.reject_block)(contract, block)
    has_columns = action == "accept" and number is None and contract.pending.new_columns
    return rulings.accept_columns(contract) if has_columns else None


def propose(
    pipeline: PipelineFolder, stores: list[ContractStore], action: Action, block: int | None, batch: int | None
) -> Proposal:
    """With neither a block nor a batch, it is about the latest block of each of these contracts."""
    if block is not None and batch is not None:
        raise InputError("Give a block or a batch, not both.")
    if batch is not None and len(stores) > 1:
        raise InputError(f"Each flow numbers its own batches, so give --flow: {listed(each.flow for each in stores)}.")
    stored = {store.flow: store.load() for store in stores}
    found = {flow: (each, _ruling(each.contract, action, block, batch)) for flow, each in stored.items()}
    if not (chosen := {flow: (each, ruling) for flow, (each, ruling) in found.items() if ruling}):
        numbers = ", ".join(str(each.id) for own in stored.values() for each in own.state.open_blocks)
        others = f"has no open block {block}. {f'The open ones are {numbers}.' if numbers else 'None is open.'}"
        raise InputError(f"{pipeline.name} {NOTHING_TO[action] if block is None or action == 'undo' else others}")
    for flow, (_, ruling) in chosen.items():
        if flow.startswith("retrain") and (batch is not None or action == "undo"):
            ruling.changes.append("The live model stays, and may have learned from these rows: retrain, or roll back.")
        if (
            (last := Pointer(pipeline).read().loads.get(flow))
            and last.accumulates
            and (batch is not None or action == "undo")
        ):
            ruling.changes.append(ACCUMULATED)
    if block is not None and len(chosen) > 1:
        raise InputError(f"Several flows have a block {block}, so give --flow: {listed(chosen)}.")
    return Proposal(pipeline.name, action, chosen)


def propose_reversal(pipeline: PipelineFolder, ruling: BlockRuling) -> Proposal:
    """Of accepts, only the last can be taken back."""
    action, rulings = "undo" if ruling.kind == "accept" else "reopen", {}
    for flow, block in ruling.blocks.items():
        rulings |= propose(pipeline, [ContractStore(pipeline, flow)], action, block, None).rulings
    if (proposal := Proposal(pipeline.name, action, rulings)).blocks != ruling.blocks:
        raise InputError(
            f"Another change to {pipeline.name} was accepted since, and only the last accept can be taken back."
        )
    return proposal


def carry_out(pipeline: PipelineFolder, proposal: Proposal) -> None:
    stores, pointer = {flow: ContractStore(pipeline, flow) for flow in proposal.rulings}, Pointer(pipeline)
    with pointer.held():
        states = {}
        for flow, (shown, ruling) in proposal.rulings.items():
            if _made_from(now := stores[flow].load()) != _made_from(shown):
                raise Moved(pipeline.name)
            states[flow] = stores[flow].write(now, ruling.contract, IN_HISTORY[proposal.action], ruling.changes)
        pointer.commit(lambda state: state.with_(flows=state.flows | states))
        with suppress(InputError, OSError):  # the decision stands
            for store in stores.values():
                store.tidy()
