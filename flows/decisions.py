"""A person's decisions, as flows, so that they can be taken in the Prefect UI and are on record there."""

from typing import Annotated

from pydantic import Field

from ..core.config.pipelines import Name
from ..tasks import decisions
from .definition import decision_flow

Pipeline = Annotated[Name, Field(description="The pipeline's name.")]
Folder = Annotated[str | None, Field(description="The workspace, if not the usual one.")]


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
    name: Pipeline,
    dry_run: Annotated[bool, Field(description="Only show what would change.")] = False,
    workspace: Folder = None,
) -> str:
    """Take the last blocked batch as the new normal, or take in new columns."""
    return decisions.accept(name, dry_run, workspace)
