"""Events of people's decisions, kept in the workspace until a Prefect server has taken them.

A rollback must work while Prefect is down or not running, so the decision never waits for its event.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from ..core.errors import InputError
from .documents import read_stored, write_stored
from .folders import PipelineFolder


class DecisionEvent(BaseModel):
    # The server drops a second event with the same id, so sending one again does no harm.
    id: UUID = Field(default_factory=uuid4)
    occurred: datetime = Field(default_factory=lambda: datetime.now(UTC))
    event: str
    flow: str
    message: str
    details: dict[str, Any] = {}


def post(pipeline: PipelineFolder, event: DecisionEvent) -> None:
    name = f"{event.occurred:%Y%m%d-%H%M%S-%f}-{event.id.hex[:8]}.json"
    write_stored(pipeline.folder / "outbox" / name, event.model_dump(mode="json"))


def waiting(pipeline: PipelineFolder) -> dict[Path, DecisionEvent]:
    """Oldest first. Whoever delivers one deletes its file."""
    events = {}
    for path in sorted(pipeline.folder.glob("outbox/[0-9]*.json")):
        with suppress(InputError, ValueError):
            events[path] = DecisionEvent.model_validate(read_stored(path))
    return events
