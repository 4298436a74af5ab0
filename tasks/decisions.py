"""Carry out a person's decision through the workspace API, and say what it changed."""

from ..core.report.markdown import escape
from ..storage.workspace import Pipeline, Workspace
from .events import deliver_events
from .logs import publish, say
from .step import step


def _done(pipeline: Pipeline, *lines: str) -> str:
    deliver_events(pipeline)
    publish(pipeline.name, "decision", "\n\n".join(map(escape, lines)))
    say(message := " ".join(lines))
    return message


@step("promote")
def promote(name: str, version: int, workspace: str | None) -> str:
    pipeline = Workspace.at(workspace).existing(name)
    return _done(pipeline, f"Version {pipeline.promote(version).version} of {name} is live, by hand.")


@step("roll back")
def roll_back(name: str, workspace: str | None) -> str:
    pipeline = Workspace.at(workspace).existing(name)
    return _done(pipeline, f"Version {pipeline.rollback().version} of {name} is live, by hand.")


@step("accept")
def accept(name: str, dry_run: bool, workspace: str | None) -> str:
    pipeline = Workspace.at(workspace).existing(name)
    changes = pipeline.accept(dry_run=dry_run)
    lead = "Nothing was changed. Accepting would mean:" if dry_run else "Accepted."
    return _done(pipeline, lead, *(f"{flow}: {change}" for flow, lines in changes.items() for change in lines))
