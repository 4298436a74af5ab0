"""What waits in the workspace to be sent: events of people's decisions, and notifications that did not get through.

A rollback must work while Prefect is down or not running, so the decision never waits for its event.
"""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel, Field

from .documents import document, read_document
from .folders import PipelineFolder

UNSENT = "unsent-"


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
    pipeline.store.write(f"outbox/{name}", document(event.model_dump(mode="json")))


def waiting(pipeline: PipelineFolder) -> dict[str, DecisionEvent]:
    """By name in the store, oldest first. Whoever delivers one deletes its file."""
    events = {}
    for name in (f"outbox/{name}" for name in pipeline.store.names("outbox") if name[0].isdecimal()):
        with suppress(ValueError):
            events[name] = DecisionEvent.model_validate(read_document(pipeline.store, name))
    return events


class Message(BaseModel):
    """A run's notification. One that could not be sent waits for the flow's next run, with the `problem`."""

    subject: str
    body: str
    facts: dict[str, Any]
    problem: str = ""


def keep_unsent(pipeline: PipelineFolder, flow: str, message: Message | None) -> None:
    if message:
        pipeline.store.write(f"outbox/{UNSENT}{flow}.json", document(message.model_dump(mode="json")))
    else:
        pipeline.store.delete(f"outbox/{UNSENT}{flow}.json")


def unsent(pipeline: PipelineFolder) -> dict[str, Message]:
    """By flow."""
    messages = {}
    for name in (name for name in pipeline.store.names("outbox") if name.startswith(UNSENT)):
        with suppress(ValueError):
            flow = name.removeprefix(UNSENT).removesuffix(".json")
            messages[flow] = Message.model_validate(read_document(pipeline.store, f"outbox/{name}"))
    return messages
