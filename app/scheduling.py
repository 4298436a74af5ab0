"""Keep the Prefect server up, and run the deployments' runs, until told to stop."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from ..core.errors import InputError
from ..storage.atomic import remove, write_text
from ..storage.folder_store import lock_on
from ..storage.workspace import Workspace
from .pipeline_files import PipelineFile
from .printing import show
from .server import Server, address_of_up, bypass_proxy, started_server

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

POLL_SECONDS, RUNS_AT_ONCE = 3, 2


def keep_up(
    workspace: Workspace, files: Mapping[str, PipelineFile], port: int, on_ready: Callable[[str], None]
) -> None:
    """Run the Prefect server and the pipelines' deployments until Ctrl-C or SIGTERM.

    A server that dies is started again on the same port.
    """
    lock, record = lock_on(workspace.prefect / ".up"), workspace.prefect / "up.json"
    try:
        lock.acquire(timeout=1)
    except Timeout:
        address = (address_of_up(workspace) or "").removesuffix("/api")
        raise InputError(f"`sluicegate up` is already running for this workspace. {address}") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        remove(record)
        while True:
            with started_server(workspace, port, full=True) as server:
                server.open()
                port = int(server.api_url.rpartition(":")[2].removesuffix("/api"))
                _set_run_environment(server, workspace)
                from ..tasks.events import deliver_events
                from .deployments import deployments_of

                deployments = deployments_of(files)
                server.wait_until_ready()
                for pipeline in workspace.pipelines():
                    deliver_events(pipeline)
                write_text(record, json.dumps({"api_url": server.api_url}))
                if asyncio.run(_serve(server, deployments, on_ready)):
                    return
            show(f"The Prefect server stopped, and is being started again. See {server.log}.", error=True)
    except KeyboardInterrupt:
        return
    finally:
        remove(record)
        lock.release()


def _set_run_environment(server: Server, workspace: Workspace) -> None:
    """Point runs at this server and workspace. Each run is a process that inherits this one's environment."""
    bypass_proxy()
    os.environ.update(PREFECT_API_URL=server.api_url, SLUICEGATE_WORKSPACE=workspace.root, SLUICEGATE_UP="1")
    os.environ.update(PREFECT_API_KEY="", PREFECT_RUNNER_AUTO_INSTALL_DEPENDENCIES="false")
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")


async def _serve(server: Server, deployments: list[RunnerDeployment], on_ready: Callable[[str], None]) -> bool:
    """Serve the deployments. Returns True when a person stopped it, and False when the server died."""
    from prefect.runner import Runner

    runner = Runner("sluicegate", POLL_SECONDS, prefetch_seconds=0, limit=RUNS_AT_ONCE, pause_on_shutdown=False)
    await _recover({await runner.aadd_deployment(deployment) for deployment in deployments})
    serving, stop = asyncio.create_task(runner.start()), asyncio.Event()
    while not (runner.started or serving.done()):
        await asyncio.sleep(0.05)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    on_ready(server.api_url.removesuffix("/api"))
    while not (stop.is_set() or serving.done()) and server.process.poll() is None:
        await asyncio.sleep(0.2)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(Exception):  # with no server there is nobody to tell
        await asyncio.wait_for(runner.astop(), 40 if stop.is_set() else 3)
    serving.cancel()
    await asyncio.gather(serving, return_exceptions=True)
    return stop.is_set()


async def _recover(served: set[Any]) -> None:
    """Clean up after the last `up`: end its unfinished runs, free their slots, and delete stale deployments.

    Of the scheduled runs that were missed meanwhile, only the latest of each deployment is made up for.
    """
    from prefect import get_client
    from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.client.schemas.sorting import FlowRunSort
    from prefect.states import Crashed

    from .deployments import TAG

    async with get_client() as client:
        ours = [deployment for deployment in await client.read_deployments() if TAG in deployment.tags]
        for deployment in ours:

            async def runs(*states: str, id: Any = deployment.id) -> list[Any]:
                wanted = {"deployment_id": {"any_": [id]}, "state": {"type": {"any_": states}}}
                due = FlowRunFilter.model_validate(wanted | {"expected_start_time": {"before_": datetime.now(UTC)}})
                return await client.read_flow_runs(flow_run_filter=due, sort=FlowRunSort.EXPECTED_START_TIME_DESC)

            for run in await runs("RUNNING", "PENDING", "CANCELLING"):
                await client.set_flow_run_state(run.id, Crashed(message="`sluicegate up` was killed."), force=True)
            for run in [run for run in await runs("SCHEDULED") if run.auto_scheduled][1:]:
                await client.delete_flow_run(run.id)
            if limit := deployment.global_concurrency_limit:
                await client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))
            if deployment.id not in served:
                await client.delete_deployment(deployment.id)
