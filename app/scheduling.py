"""Keep the Prefect server up, and run the deployments' runs, until told to stop."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import UUID

from filelock import Timeout

from ..core.errors import InputError
from ..storage.atomic import remove, write_text
from ..storage.folder_store import lock_on
from ..storage.workspace import Workspace
from ..tasks.console_links import CONSOLE_OF
from .pipeline_files import PipelineFile
from .printing import show
from .served_files import BY_HAND, files_of_last_time
from .server import Server, address_of_up, bypass_proxy, password_of, started_server
from .warm import WarmProcess, setting, warm_process

if TYPE_CHECKING:
    from .deployments import Wanted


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
            with started_server(workspace, port, full=True, password=password) as server, ExitStack() as stack:
                server.open()
                port = int(server.api_url.rpartition(":")[2].removesuffix("/api"))
                _set_run_environment(server, workspace, password)
                warm = stack.enter_context(warm_process())
                from .deployments import deployments_of

                wanted = deployments_of(files)
                server.wait_until_ready()
                remarks, ids = asyncio.run(_prepare(workspace, wanted, bool(given)))
                write_text(
                    record,
                    json.dumps(
                        {"api_url": server.api_url, "deployments": ids, "warm": warm.address, "setting": setting()}
                    ),
                )
                serving = Serving(server.api_url.removesuffix("/api"), password, files, remarks)
                if asyncio.run(_serve(server, warm, ids, lambda serving=serving: on_ready(serving))):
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
    os.environ.update({CONSOLE_OF: workspace.root}, SLUICEGATE_WORKSPACE=workspace.root, SLUICEGATE_UP="1")
    os.environ.update(PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED="false")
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


async def _serve(server: Server, warm: WarmProcess, ids: Mapping[str, str], on_ready: Callable[[], None]) -> bool:
    """Serve the deployments. Returns True when a person stopped it, and False when a process of its own died."""
    from prefect import get_client

    from .runner import DeploymentRunner

    flows = {UUID(id): (name.partition("/")[0], name.endswith(f"/{BY_HAND}")) for name, id in ids.items()}
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    async with get_client() as client:
        runner = DeploymentRunner(client, flows, warm.address)
        server.on_news(lambda: loop.call_soon_threadsafe(runner.woken.set))
        serving = asyncio.create_task(runner.serve())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        on_ready()
        try:
            while not (stop.is_set() or serving.done()) and server.process.poll() is warm.process.poll() is None:
                await asyncio.sleep(0.2)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.default_int_handler)
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)
            if stop.is_set():
                await runner.stop_all()
        finally:
            runner.kill_all()
    return stop.is_set()
