"""Run flows from the command line, as real Prefect runs."""

import gc
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..core.pipelines.result import Blocked, RunResult
from ..storage.workspace import Workspace
from .printing import show
from .server import bypass_proxy, prefect_session, settings_for_up

RECORDING_SECONDS = 10
QUIET_CLIENT = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_CLIENT_MAX_RETRIES": "2",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
}


def _import_flows() -> Any:
    import_module("..core.validation.rules", __package__)
    return import_module("..flows", __package__)


def set_up_client() -> None:
    for name, value in QUIET_CLIENT.items():
        os.environ.setdefault(name, value)
    bypass_proxy()


def send_decision_events(workspace: Workspace, name: str) -> None:
    """Send a pipeline's pending decision events to the configured Prefect server, or that of `up`.

    With neither, they wait for the pipeline's next run or for `up`.
    """
    set_up_client()
    from prefect import settings

    if (updates := settings_for_up(workspace)) or settings.get_current_settings().api.url:
        from ..tasks.events import deliver_events

        with settings.temporary_settings(updates | {settings.PREFECT_CLIENT_MAX_RETRIES: 0}):
            if not deliver_events(workspace.pipeline(name)):
                show("The Prefect server did not take the event. The pipeline's next run sends it.", error=True)


@contextmanager
def flow_runner(workspace: Workspace) -> Iterator[Callable[[PipelineConfig], RunResult]]:
    """Yield a function that runs a configuration's flow. A blocked run is a result, and bad input is raised."""
    set_up_client()
    progress = logging.getLogger("sluicegate.progress")
    progress.handlers, progress.propagate = [logging.StreamHandler(sys.stderr)], False
    progress.setLevel(logging.INFO)
    gc.disable()  # imports make no garbage, and looking for some takes a fifth of their time
    with prefect_session(workspace, _import_flows):
        gc.freeze()
        gc.enable()
        try:
            yield _run
        finally:
            flush_records()


def _run(config: PipelineConfig) -> RunResult:
    import httpx

    try:
        return recorded(getattr(_import_flows(), config.flow)(config, return_state=True))
    except Blocked as blocked:
        return blocked.result
    except httpx.HTTPError as error:
        raise InputError(
            f"The Prefect server stopped answering during the run ({error or type(error).__name__}). "
            f"The live model is whole; `sluicegate status {config.pipeline}` shows it. Run again."
        ) from None


def recorded(state: Any) -> Any:
    """Return the result of a finished flow run, once the server has recorded all its tasks."""
    from ..flows.definition import result_of

    _wait_until_recorded(state.state_details.flow_run_id)
    try:
        return result_of(state)
    except InputError as error:
        from ..tasks.privacy import in_full

        raise in_full(error) from None


def flush_records() -> None:
    """Flush Prefect's queued logs and events."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=3)


def _wait_until_recorded(flow_run_id: Any) -> None:
    """Wait, for up to RECORDING_SECONDS, until the server has the final state of every task.

    The server learns of tasks from events, and would lose the last ones if it stopped now.
    """
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId

    from ..tasks.step import started_tasks

    flush_records()
    deadline, expected = time.monotonic() + RECORDING_SECONDS, started_tasks.pop(str(flow_run_id), 0)
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[flow_run_id])))
            if sum(bool(task.state and task.state.is_final()) for task in tasks) >= expected:
                return
            time.sleep(0.03)
