"""Carry out a person's decision, and say what it changed."""

from ..core.alerts import Alert
from ..core.report.markdown import escape
from ..storage.contracts import accept_blocked
from ..storage.registry import Registry
from ..storage.workspace import Workspace
from .alerts import emit
from .step import step
from .telling import publish, say


def _done(name: str, *lines: str) -> str:
    publish(name, "decision", "\n\n".join(map(escape, lines)))
    say(message := " ".join(lines))
    return message


def _made_live(name: str, flow: str, version: int) -> str:
    emit(
        name, flow, Alert("promoted", message := f"Version {version} of {name} is live, by hand.", {"version": version})
    )
    return _done(name, message)


@step("promote")
def promote(name: str, version: int, workspace: str | None) -> str:
    Registry(Workspace.at(workspace).existing(name)).promote(version)
    return _made_live(name, "promote", version)


@step("roll back")
def roll_back(name: str, workspace: str | None) -> str:
    return _made_live(name, "rollback", Registry(Workspace.at(workspace).existing(name)).roll_back())


@step("accept")
def accept(name: str, dry_run: bool, workspace: str | None) -> str:
    changes = accept_blocked(Workspace.at(workspace).existing(name), dry_run=dry_run)
    lead = "Nothing was changed. Accepting would mean:" if dry_run else "Accepted."
    return _done(name, lead, *(f"{flow}: {change}" for flow, lines in changes.items() for change in lines))
