"""Open a report."""

import sys
from typing import Annotated

import typer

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

    from ...storage.workspace import Workspace

    space = Workspace.at(workspace)
    page = space.write_report() if name is None else space.latest_report(name)
    answer(as_json, {"report": str(page)}, page)
    if sys.stdout.isatty() and not as_json:
        webbrowser.open(page.as_uri())
