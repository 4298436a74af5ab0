"""Prefect events: those of a run, and those that people's decisions left in a pipeline's outbox."""

from typing import Any

import httpx
from prefect.client.orchestration import get_client
from prefect.events import emit_event

from ..core.pipelines.alerts import Alert
from ..storage import outbox
from ..storage.folders import PipelineFolder
from .privacy import outward

MAX_TEXT = 3000


def resource_of(pipeline: str) -> str:
    return f"sluicegate.pipeline.{pipeline}"


def _event(pipeline: str, flow: str, name: str, message: str, details: dict[str, Any]) -> dict[str, Any]:
    resource = {
        "prefect.resource.id": resource_of(pipeline),
        "prefect.resource.name": pipeline,
        "sluicegate.flow": flow,
    }
    payload = {"message": outward(message)[:MAX_TEXT]} | outward(details)
    return {"event": f"sluicegate.{name}", "resource": resource, "payload": payload}


def emit(pipeline: str, flow: str, alert: Alert) -> None:
    emit_event(**_event(pipeline, flow, alert.event, alert.message, alert.details))


def deliver_events(pipeline: PipelineFolder) -> bool:
    """Send the outbox to the Prefect server in use. False if it did not take them, in which case they stay."""
    if not (waiting := outbox.waiting(pipeline)):
        return True
    events = [
        _event(pipeline.name, each.flow, each.event, each.message, each.details)
        | each.model_dump(mode="json", include={"id", "occurred"})
        for each in waiting.values()
    ]
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=events)
    except httpx.HTTPError:
        return False
    for name in waiting:
        pipeline.store.delete(name)
    return True
