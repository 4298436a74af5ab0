"""Commands that keep running."""

from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InputError
from ..flags import Json, WorkspaceFolder
from ..pipeline_files import read_pipeline
from ..printing import answer

Port = Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")]


def up(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[PIPELINE.yaml ...]", help="Default: those of last time.")
    ] = None,
    port: Port = 4200,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Start the console and the Prefect UI, and run pipeline files on their schedules."""
    from urllib.parse import quote

    from ...core.report.commands import CONSOLE
    from ...storage.workspace import Workspace
    from ..scheduling import Serving, keep_up

    pipelines = {str(path): read_pipeline(path, {"workspace": workspace} if workspace else {}) for path in files or ()}
    workspaces = {Workspace.at(file.config.workspace) for file in pipelines.values()} or {Workspace.at(workspace)}
    if len(workspaces) > 1:
        raise InputError("The pipeline files name different workspaces. Give --workspace, or start one `up` for each.")
    space = workspaces.pop()

    def on_ready(serving: Serving) -> None:
        console = f"{serving.address}{CONSOLE}/"
        answer(
            as_json,
            {"url": serving.address, "console": console, "password": serving.password, "remarks": serving.remarks},
            f"Console     {console}login#{quote(serving.password, ':')}",
            f"Prefect UI  {serving.address}",
            f"Password    {serving.password}  (kept in {space.prefect / 'password'})",
            *(f"  {file.config.flow}/{file.config.pipeline}: {file.timing}" for file in serving.files.values()),
            *serving.remarks,
            "Ctrl-C stops it.",
        )

    keep_up(space, pipelines, port, on_ready)


def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs $SLUICEGATE_TOKEN.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes, each with its own copy of the models.")] = 1,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Serve the live models over HTTP. If $SLUICEGATE_TOKEN is set, requests must bear it."""
    import os
    import socket

    from ...storage.workspace import Workspace
    from ..loopback import is_loopback
    from ..service.serving import serve_models

    token = os.environ.get("SLUICEGATE_TOKEN") or None
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines could reach {host}. Set SLUICEGATE_TOKEN to a long secret, or leave --host out."
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

    def on_ready(names: list[str]) -> None:
        serving = f"Serving {', '.join(names) or 'no model yet'} at {address}. The docs are at {address}/docs"
        answer(as_json, {"url": address, "models": names}, serving)

    serve_models(Workspace.at(workspace), listener, token, workers, on_ready)
