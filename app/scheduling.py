"""Keep the Prefect server up, and run the deployments' runs, until told to stop."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from ..core.errors import InputError
from ..storage.atomic import remove, write_text
from ..storage.folder_store import lock_on
from ..storage.workspace import Workspace
from ..tasks.console_links import CONSOLE_OF
from .pipeline_files import PipelineFile
from .printing import show
from .served_files import files_of_last_time
from .server import Server, address_of_up, bypass_proxy, password_of, started_server

if TYPE_CHECKING:
    from .deployments import Wanted

POLL_SECONDS, RUNS_AT_ONCE = 3, 2


@dataclass(frozen=True)
class Serving:
    address: str
    password: str
    files: Mapping[str, PipelineFile]
    # On each change made in Prefect that was kept or overruled, and each deployment that was paused.
    remarks: list[str]


def keep_up(
    workspace: Workspace, given: Mapping[str, PipelineFile], port: int, on_ready: Callable[[Serving], None]
) -> None:
    """Run the Prefect server, the console and the pipelines' deployments until Ctrl-C or SIGTERM.

    With no files `given`, it serves those of last time. A server that dies is started again on the same port.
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
        files, password = given or files_of_last_time(workspace), password_of(workspace)
        while True:
            with started_server(workspace, port, full=True, password=password) as server:
                server.open()
                port = int(server.api_url.rpartition(":")[2].removesuffix("/api"))
                _set_run_environment(server, workspace, password)
                from .deployments import deployments_of

                wanted = deployments_of(files)
                server.wait_until_ready()
                remarks, ids = asyncio.run(_prepare(workspace, wanted, bool(given)))
                write_text(record, json.dumps({"api_url": server.api_url, "deployments": ids}))
                serving = Serving(server.api_url.removesuffix("/api"), password, files, remarks)
                if asyncio.run(_serve(server, list(ids.values()), lambda serving=serving: on_ready(serving))):
                    return
            show(f"The Prefect server stopped, and is being started again. See {server.log}.", error=True)
    except KeyboardInterrupt:
        return
    finally:
        remove(record)
        lock.release()


def _set_run_environment(server: Server, workspace: Workspace, password: str) -> None:
    """Point runs at this server and workspace. Each run is a process that inherits this one's environment."""
    bypass_proxy()
    os.environ.update(PREFECT_API_URL=server.api_url, PREFECT_API_AUTH_STRING=password, PREFECT_API_KEY="")
    os.environ.update({CONSOLE_OF: workspace.root}, SLUICEGATE_WORKSPACE=workspace.root, SLUICEGATE_UP=str(os.getpid()))
    os.environ.update(PREFECT_RUNNER_AUTO_INSTALL_DEPENDENCIES="false")
    os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")


async def _prepare(workspace: Workspace, wanted: list[Wanted], are_given: bool) -> tuple[list[str], dict[str, str]]:
    """Returns the remarks, and the id of each deployment by FLOW/NAME."""
    from prefect import get_client

    from ..tasks.events import deliver_events
    from .deployments import deploy, deployed
    from .recovery import recover_runs

    remarks = await deploy(workspace, wanted, leaves_others_out=are_given)
    async with get_client() as client:
        await recover_runs(client, workspace, (found := await deployed(client)).values())
    for pipeline in workspace.pipelines():
        deliver_events(pipeline)
    return remarks, {name: str(each.id) for name, each in found.items()}


async def _serve(server: Server, ids: list[str], on_ready: Callable[[], None]) -> bool:
    """Serve the deployments. Returns True when a person stopped it, and False when the server died."""
    from uuid import UUID

    from prefect.deployments.runner import RunnerDeployment
    from prefect.runner import Runner

    class Applied(RunnerDeployment):
        """A runner applies what it is given, which would undo people's changes."""

        async def aapply(self, *_: Any, **__: Any) -> UUID:
            return UUID(self.name)

    runner = Runner("sluicegate", POLL_SECONDS, prefetch_seconds=0, limit=RUNS_AT_ONCE, pause_on_shutdown=False)
    for each in ids:
        await runner.aadd_deployment(Applied(name=each, flow_name=None))
    serving, stop = asyncio.create_task(runner.start()), asyncio.Event()
    while not (runner.started or serving.done()):
        await asyncio.sleep(0.05)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    on_ready()
    while not (stop.is_set() or serving.done()) and server.process.poll() is None:
        await asyncio.sleep(0.2)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(Exception):  # with no server there is nobody to tell
        await asyncio.wait_for(runner.astop(), 40 if stop.is_set() else 3)
    serving.cancel()
    await asyncio.gather(serving, return_exceptions=True)
    return stop.is_set()
