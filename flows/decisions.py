"""A person's decisions, as flows, so that they can be taken in the Prefect UI and are on record there."""

from typing import Annotated

from pydantic import Field

from ..core.config.pipelines import Name
from ..core.pipelines.result import EpisodeVerdict
from ..tasks import decisions
from .definition import decision_flow

Pipeline = Annotated[Name, Field(description="The pipeline's name.")]
Folder = Annotated[str | None, Field(description="The workspace, if not the usual one.")]
DryRun = Annotated[bool, Field(description="Only show what would change.")]
BlockNumber = Annotated[int | None, Field(ge=1, description="The block's number. Default: the latest.")]
FlowName = Annotated[str | None, Field(description="Only the contract of this flow, such as clean.")]


@decision_flow
def promote(name: Pipeline, version: Annotated[int, Field(ge=1)], workspace: Folder = None) -> str:
    """Make a version live by hand. It becomes the anchor."""
    return decisions.promote(name, version, workspace)


@decision_flow
def rollback(name: Pipeline, workspace: Folder = None) -> str:
    """Go back to the version that was live before."""
    return decisions.roll_back(name, workspace)


@decision_flow
def accept_contract(
    name: Pipeline, dry_run: DryRun = False, workspace: Folder = None, block: BlockNumber = None, flow: FlowName = None
) -> str:
    """Release the rows of a block, by default the latest, or take in new columns."""
    return decisions.decide(name, "accept", dry_run, workspace, flow, block)


@decision_flow
def reject_block(
    name: Pipeline,
    dry_run: DryRun = False,
    workspace: Folder = None,
    block: BlockNumber = None,
    batch: Annotated[int | None, Field(ge=1, description="Withdraw this batch, which passed, instead.")] = None,
    flow: FlowName = None,
) -> str:
    """Drop the rows of a block for good, by default the latest."""
    return decisions.decide(name, "reject", dry_run, workspace, flow, block, batch)


@decision_flow
def dismiss(name: Pipeline, workspace: Folder = None) -> str:
    """Turn down the candidate that waits for approval."""
    return decisions.dismiss(name, workspace)


@decision_flow
def mark_episode(
    name: Pipeline, episode: Annotated[int, Field(ge=1)], verdict: EpisodeVerdict, workspace: Folder = None
) -> str:
    """Say whether an episode was a real anomaly, or is normal and may be learned from."""
    return decisions.mark_episode(name, episode, verdict, workspace)
