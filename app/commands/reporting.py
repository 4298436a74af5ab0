"""Open a report."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InputError
from ..flags import Json, WorkspaceFolder
from ..printing import answer


def report(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Default: a page on the whole workspace.")
    ] = None,
    workspace: WorkspaceFolder = None,
    as_json: Json = False,
) -> None:
    """Print the path of a pipeline's latest report, and on a terminal open it in a browser."""
    import webbrowser

    from ...storage.overview import overview, write_workspace_page
    from ...storage.workspace import Workspace

    space = Workspace.at(workspace)
    if name is None:
        page = write_workspace_page(space)
    elif runs := [run for run in overview(space.existing(name))["runs"] if run["status"] != "unchanged"]:
        page = Path(runs[-1]["report"])
    else:
        raise InputError(f"{name} has no finished run.")
    answer(as_json, {"report": str(page)}, page)
    if sys.stdout.isatty() and not as_json:
        webbrowser.open(page.as_uri())
