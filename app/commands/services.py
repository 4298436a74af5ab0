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
    files: Annotated[list[Path] | None, typer.Argument(metavar="[PIPELINE.yaml ...]")] = None,
    port: Port = 4200,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Start the Prefect server and UI, and run pipeline files on their schedules."""
    from ...storage.workspace import Workspace
    from ..scheduling import keep_up

    pipelines = {str(path): read_pipeline(path, {"workspace": workspace} if workspace else {}) for path in files or ()}
    homes = {Workspace.at(file.config.workspace) for file in pipelines.values()} or {Workspace.at(workspace)}
    if len(homes) > 1:
        raise InputError("The pipeline files name different workspaces. Give --workspace, or start one `up` for each.")

    def on_ready(address: str) -> None:
        lines = [
            f"  {file.config.flow}/{file.config.pipeline}: "
            + (
                ", ".join(
                    filter(
                        None,
                        [file.schedule and f"on the schedule {file.schedule}", file.after and f"after {file.after}"],
                    )
                )
                or "by hand"
            )
            for file in pipelines.values()
        ]
        answer(as_json, {"url": address}, f"The Prefect UI is at {address}", *lines, "Ctrl-C stops it.")

    keep_up(homes.pop(), pipelines, port, on_ready)
