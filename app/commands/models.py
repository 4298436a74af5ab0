"""Commands that show and change which model is live."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...core.pipelines.result import ClaimCheck
from ..flags import Json, PipelineName, WorkspaceFolder
from ..printing import answer, metrics_line, show, show_json, show_table, sparkline

if TYPE_CHECKING:
    from ...storage.workspace import Workspace

SHOWN_RUNS, SHOWN_DECISIONS = 15, 5
SHOWN_FIELDS = ("started", "flow", "status", "batch", "rows_in", "rows_quarantined", "rows_held", "version")


def status(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Default: every pipeline.")] = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Show each pipeline's last run, or one pipeline's runs and versions."""
    from ...storage.workspace import Workspace

    space = Workspace.at(workspace)
    if name is not None:
        return _show_one(space.existing(name).status(), as_json)
    pipelines = [pipeline.status() for pipeline in space.pipelines()]
    if as_json:
        return show_json({"status": "ok", "workspace": space.root, "pipelines": pipelines})
    if not pipelines:
        return show(f"{space.root} has no runs yet. Try `sluicegate demo`.")
    rows = [
        [p["name"], run["flow"], run["started"], _word(run, p), p["live_version"]]
        for p in pipelines
        for run in {r["flow"]: r for r in p["runs"] + p["failures"]}.values()
    ]
    show_table(["Pipeline", "Flow", "Last run (UTC)", "Status", "Live version"], rows)
    attention = [f"{each['name']} needs attention: {why}" for each in pipelines for why in each["attention"]]
    return show("", *attention) if attention else None


def _word(run: dict[str, Any], pipeline: dict[str, Any]) -> str:
    """Nothing with an open item is ok."""
    status = "approved" if run["status"] == "rejected" and run["version"] == pipeline["live_version"] else run["status"]
    word = "needs attention" if pipeline["attention"] else "to review" if pipeline["to_review"] else status
    return word if status in ("ok", "unchanged", "approved") else status


def _show_one(pipeline: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return show_json({"status": "ok"} | pipeline)
    runs = sorted(pipeline["runs"] + pipeline["failures"], key=lambda run: run["started"])[-SHOWN_RUNS:]
    show_table(
        ["Run (UTC)", "Flow", "Status", "Batch", "Rows in", "Quarantined", "Held", "Version"],
        ([*map(run.get, SHOWN_FIELDS)] for run in runs),
    )
    if pipeline["versions"]:
        show("")
        roles = {
            "live": pipeline["live_version"],
            "anchor": pipeline["anchor_version"],
            "waiting": pipeline["waiting_version"],
        }
        rows = (
            [
                v["version"],
                ", ".join(role for role, at in roles.items() if at == v["version"]) or "rejected" * v["rejected"],
                v["method"],
                metrics_line(v["metrics"], 3),
            ]
            for v in pipeline["versions"][-SHOWN_RUNS:]
        )
        show_table(["Version", "Role", "Method", "In its own test"], rows)
    if claims := [ClaimCheck.model_validate(each) for each in pipeline["claims"][-SHOWN_RUNS:]]:
        show("")
        show_table(ClaimCheck.HEADER, (each.cells for each in claims))
    trends = [
        [flow, name, sparkline(known[-2 * SHOWN_RUNS :]), float(known[-1])]
        for flow, series in pipeline["trends"].items()
        for name, values in series.items()
        if len(known := [value for value in values if value is not None]) > 1
    ]
    if trends:
        show("")
        show_table(["Flow", "Trend", "Oldest to newest", "Latest"], trends)
    if runs:
        last = runs[-1]
        report = f"Report: {last['report']}" if "report" in last else ""
        show("", last["message"], *filter(None, [last.get("next_step"), report]))
    if pipeline["attention"]:
        show("", *(f"Needs attention: {why}" for why in pipeline["attention"]))
    if pipeline["to_review"]:
        show("", *pipeline["to_review"])
    if decisions := pipeline["decisions"][:SHOWN_DECISIONS]:
        show("")
        show_table(
            ["Decided (UTC)", "What"], ([each["time"][:19].replace("T", " "), each["message"]] for each in decisions)
        )
    if pipeline["open_blocks"]:
        show("")
        fields = ("id", "flow", "rows", "runs", "reason")
        show_table(
            ["Open block", "Flow", "Rows", "Runs", "Reason"], ([*map(b.get, fields)] for b in pipeline["open_blocks"])
        )
    return None


def promote(
    name: PipelineName,
    version: Annotated[int, typer.Argument(min=1)],
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Make a version live by hand. It becomes the anchor. This approves one that waits."""
    from ...storage.workspace import Workspace

    (space := Workspace.at(workspace)).existing(name).decide.promote(version)
    _show_live(space, name, "live", as_json)


def rollback(name: PipelineName, workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Go back to the version that was live before."""
    from ...storage.workspace import Workspace

    (space := Workspace.at(workspace)).existing(name).decide.roll_back()
    _show_live(space, name, "live again", as_json)


def dismiss(name: PipelineName, workspace: WorkspaceFolder = None, as_json: Json = False) -> None:
    """Turn down the candidate that waits for approval."""
    from ...storage.workspace import Workspace
    from ..flow_runner import send_decision_events

    pipeline = (space := Workspace.at(workspace)).existing(name)
    answer(as_json, {"name": name, "version": pipeline.registry.live().waiting}, pipeline.decide.dismiss().message)
    send_decision_events(space, name)


def _show_live(space: Workspace, name: str, state: str, as_json: bool) -> None:
    from ..flow_runner import send_decision_events

    card = space.pipeline(name).registry.live_card()
    lines = f"Version {card.version} of {name} is {state}.", f"When it was made, on {card.created[:10]}: {card.verdict}"
    answer(as_json, {"name": name, "live_version": card.version}, *lines)
    send_decision_events(space, name)
