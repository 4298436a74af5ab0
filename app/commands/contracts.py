"""Commands that show and change contracts."""

import sys
from typing import Annotated

import typer

from ...core.errors import InputError
from .. import printing
from ..flags import Json, PipelineName, WorkspaceFolder

Flow = Annotated[str | None, typer.Option(help="Only the contract of this flow, such as clean or retrain_predictor.")]
SHOWN_HISTORY = 10


def show(name: PipelineName, flow: Flow = None, workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Show what the gate expects, the contract's history, and what accepting would change."""
    from ...core.validation.descriptions import describe_changes, describe_columns
    from ...storage.workspace import Workspace

    found = {}
    for store in Workspace.at(workspace).existing(name).contracts(flow):
        contract, blocked, history = store.load(), store.blocked(), store.history()
        found[store.flow] = {
            "path": str(store.path),
            "history": history,
            "blocked": blocked and blocked["reason"],
        } | contract.terms.model_dump(mode="json")
        if as_json:
            continue
        printing.show(f"The contract of {name} for {store.flow}. Edit it in {store.path}", "")
        printing.show_table(["Column", "Type", "Rules"], describe_columns(contract))
        shown = [entry for entry in history[:-1] if entry["event"] != "followed"][-SHOWN_HISTORY:] + history[-1:]
        printing.show(
            "",
            *(
                " ".join([f"{entry['version']:>4}", entry["time"], f"{entry['event']}.", *entry["changes"]])
                for entry in shown
            ),
            "",
        )
        if blocked:
            printing.show(f"The last blocked batch: {blocked['reason']}")
        if blocked and blocked["profile"]:
            try:
                changes = describe_changes(contract, store.if_accepted())
            except InputError as refusal:
                printing.show(str(refusal), "")
            else:
                printing.show("Accepting it would mean:", *(f"  {change}" for change in changes), "")
    if as_json:
        printing.show_json({"status": "ok", "name": name, "contracts": found})


def accept(
    name: PipelineName,
    flow: Flow = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first on a terminal.")] = False,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Take the last blocked batch as the new normal, or take in new columns."""
    from ...storage.workspace import Workspace
    from ..flow_runner import send_decision_events

    pipeline = Workspace.at(workspace).existing(name)
    changes = pipeline.accept(flow, dry_run=True)
    if not as_json:
        printing.show(*(f"{each}: {change}" for each, lines in changes.items() for change in lines))
    if not dry_run:
        if sys.stdin.isatty() and not (yes or as_json):
            typer.confirm("Accept?", abort=True)
        changes = pipeline.accept(flow)
    closing = (
        "Nothing was changed."
        if dry_run
        else f"Accepted. Run the pipeline again; `sluicegate contract undo {name}` takes this back."
    )
    printing.answer(as_json, {"name": name, "accepted": not dry_run, "changes": changes}, closing)
    if not dry_run:
        send_decision_events(Workspace.at(workspace), name)


def undo(name: PipelineName, flow: Flow = None, workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Go back to the contract from before the last accept."""
    from ...storage.workspace import Workspace
    from ..flow_runner import send_decision_events

    flows = Workspace.at(workspace).existing(name).undo_accept(flow)
    printing.answer(
        as_json, {"name": name, "undone": flows}, f"The contract of {name} is as it was before the last accept."
    )
    send_decision_events(Workspace.at(workspace), name)
