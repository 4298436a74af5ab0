"""Commands that show and export contracts, decide on their blocks, and erase rows."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.config.addresses import is_local
from ...core.errors import InputError, counted
from .. import printing
from ..flags import Json, PipelineName, WorkspaceFolder

if TYPE_CHECKING:
    from ...core.ledger.book import Block
    from ...core.validation import Contract
    from ...storage.proposals import Proposal

Flow = Annotated[str | None, typer.Option(help="Only the contract of this flow, such as clean or retrain_predictor.")]
BlockNumber = Annotated[int | None, typer.Option(min=1, metavar="ID", help="Default: the latest open block.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first on a terminal.")]
SHOWN_HISTORY = 10


def show(name: PipelineName, flow: Flow = None, workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Show what the gate expects, the contract's history, its open blocks, and what accepting each would change."""
    from ...core.validation.descriptions import describe_columns
    from ...storage.workspace import Workspace

    found = {}
    for store in Workspace.at(workspace).existing(name).contracts(flow):
        stored, history = store.load(), store.history()
        contract, blocks = stored.contract, stored.state.open_blocks
        found[store.flow] = {
            "path": store.path,
            "history": history,
            "blocked": blocks[-1].reason if blocks else None,
            "open_blocks": [block.model_dump(mode="json") for block in blocks],
        } | contract.terms.model_dump(mode="json")
        if as_json:
            continue
        printing.show(f"The contract of {name} for {store.flow}. Edit it in {store.path}", "")
        printing.show_table(["Column", "Type", "Rules"], describe_columns(contract))
        shown = [entry for entry in history[:-1] if entry["event"] != "followed"][-SHOWN_HISTORY:] + history[-1:]
        lines = (
            " ".join([f"{each['version']:>4}", each["time"], f"{each['event']}.", *each["changes"]]) for each in shown
        )
        printing.show("", *lines, "")
        for block in contract.ledger.book.open_blocks:
            _show_block(name, contract, block)
    if as_json:
        printing.show_json({"status": "ok", "name": name, "contracts": found})


def _show_block(name: str, contract: Contract, block: Block) -> None:
    from ...core.validation.rulings import accept_block

    printing.show(f"Needs attention: block {block.id} holds {counted(block.rows, 'row')}. {block.reason}")
    try:
        printing.show("Accepting it would mean:", *(f"  {line}" for line in accept_block(contract, block).changes[1:]))
        printing.show(f"To accept it: `sluicegate contract accept {name} --block {block.id}`")
    except InputError as refusal:
        printing.show(str(refusal))
    printing.show(*[f"To drop its rows: `sluicegate contract reject {name} --block {block.id}`"] * bool(block.rows), "")


def _decide(proposal: Proposal, workspace: str | None, dry_run: bool, asks: bool, as_json: bool) -> None:
    """Show the proposal, and carry out just that."""
    from ...storage.workspace import Workspace
    from ..flow_runner import send_decision_events

    name, action, space = proposal.name, proposal.action, Workspace.at(workspace)
    if not as_json:
        printing.show(*(f"{flow}: {change}" for flow, lines in proposal.changes.items() for change in lines))
    if not dry_run:
        if asks and sys.stdin.isatty() and not as_json:
            typer.confirm(f"{action.capitalize()}?", abort=True)
        space.existing(name).decide.carry_out(proposal)
    done, closing = {
        "accept": (
            {"accepted": not dry_run},
            f"Accepted. Run the pipeline again; `sluicegate contract undo {name}` takes this back.",
        ),
        "reject": (
            {"rejected": not dry_run},
            "Rejected. Any of these rows that are in the output leave it with the next run that passes.",
        ),
        "undo": ({"undone": list(proposal.changes)}, "Undone. Run the pipeline again to bring its output in line."),
    }[action]
    facts = {"name": name, "changes": proposal.changes, "blocks": proposal.blocks} | done
    printing.answer(as_json, facts, "Nothing was changed." if dry_run else closing)
    if not dry_run:
        send_decision_events(space, name)


def accept(
    name: PipelineName,
    block: BlockNumber = None,
    flow: Flow = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Release the rows of one block, or take in new columns."""
    from ...storage.workspace import Workspace

    proposal = Workspace.at(workspace).existing(name).propose("accept", flow, block)
    _decide(proposal, workspace, dry_run, not yes, as_json)


def reject(
    name: PipelineName,
    block: BlockNumber = None,
    batch: Annotated[
        int | None, typer.Option(min=1, metavar="ID", help="Withdraw this batch, which passed, and what it taught.")
    ] = None,
    flow: Flow = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Drop the rows of one block, or of one published batch, for good."""
    from ...storage.workspace import Workspace

    proposal = Workspace.at(workspace).existing(name).propose("reject", flow, block, batch)
    _decide(proposal, workspace, dry_run, not yes, as_json)


def undo(name: PipelineName, flow: Flow = None, workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Take back the last accept, and hold its rows again."""
    from ...storage.workspace import Workspace

    _decide(Workspace.at(workspace).existing(name).propose("undo", flow), workspace, False, False, as_json)


def forget(
    name: PipelineName,
    key: Annotated[list[str], typer.Option(metavar="VALUE", help="The row's key; once for each of its columns.")],
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Purge the workspace's copies of the rows that have one key, and name the models to retrain."""
    from ...storage.workspace import Workspace

    erasure = Workspace.at(workspace).existing(name).forget(key)
    versions = ", ".join(map(str, erasure.versions))
    found = f"Purged the ledger's copies, and {counted(erasure.files, 'file')} of earlier runs."
    lines = [
        found if erasure.is_known or erasure.files else "Nothing that is stored has that key. Check its spelling.",
        "Delete the rows from the source too, or the next run reads them again.",
        "The output table accumulates, so delete them there as well."
        if erasure.accumulates
        else "That run then rewrites the output.",
        *[f"These versions may have learned from them; retrain, and delete them: {versions}."] * bool(versions),
        *(f"Not searched: {path}" for path in erasure.left),
    ]
    printing.answer(
        as_json,
        {
            "name": name,
            "found": bool(erasure.is_known or erasure.files),
            "files": erasure.files,
            "versions": erasure.versions,
            "left": erasure.left,
        },
        *lines,
    )


def export(
    name: PipelineName,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Default: print it.")] = None,
    flow: Flow = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Draft a rules file from what the contract has learned."""
    from ...core.validation.drafting import draft_rules
    from ...storage.atomic import write_text
    from ...storage.rule_files import rulebook_text
    from ...storage.workspace import Workspace

    if out and not is_local(out):
        raise InputError("A rules file belongs in your repository, so --out must be a local file.")
    # That of `monitor` has only the columns that its model reads.
    contract = (
        min(Workspace.at(workspace).existing(name).contracts(flow), key=lambda each: each.flow == "monitor")
        .load()
        .contract
    )
    if not contract.terms.columns:
        raise InputError(f"No batch of {name} has passed, so there is nothing to draft rules from.")
    text = rulebook_text(draft_rules(contract), name)
    if out and Path(out).exists():
        raise InputError(f"{out} already exists. Choose another --out.")
    if out:
        write_text(Path(out), text)
    said = f"Wrote {out}. Edit it, then give --rules {out}." if out else text.rstrip()
    printing.answer(as_json, {"name": name, "rules": text, "path": out}, said)
