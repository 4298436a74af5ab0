"""Carry out a person's decision through the workspace API, and say what it changed."""

from ..core.pipelines.result import EpisodeVerdict
from ..core.report.markdown import escape
from ..storage.proposals import Action
from ..storage.workspace import Pipeline
from .deployed import workspace_of_run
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
    pipeline = workspace_of_run(workspace).existing(name)
    return _done(pipeline, pipeline.decide.promote(version).message)


@step("roll back")
def roll_back(name: str, workspace: str | None) -> str:
    pipeline = workspace_of_run(workspace).existing(name)
    return _done(pipeline, pipeline.decide.roll_back().message)


@step("decide")
def decide(
    name: str,
    action: Action,
    dry_run: bool,
    workspace: str | None,
    flow: str | None,
    block: int | None,
    batch: int | None = None,
) -> str:
    pipeline = workspace_of_run(workspace).existing(name)
    proposal = pipeline.propose(action, flow, block, batch)
    if not dry_run:
        pipeline.decide.carry_out(proposal)
    doing, done = {"accept": ("Accepting", "Accepted."), "reject": ("Rejecting", "Rejected.")}[action]
    lead = f"Nothing was changed. {doing} would mean:" if dry_run else done
    return _done(pipeline, lead, *(f"{flow}: {change}" for flow, lines in proposal.changes.items() for change in lines))


@step("dismiss")
def dismiss(name: str, workspace: str | None) -> str:
    pipeline = workspace_of_run(workspace).existing(name)
    return _done(pipeline, pipeline.decide.dismiss().message)


@step("mark")
def mark_episode(name: str, episode: int, verdict: EpisodeVerdict, workspace: str | None) -> str:
    pipeline = workspace_of_run(workspace).existing(name)
    return _done(pipeline, pipeline.decide.mark_episodes({episode: verdict}).message)
