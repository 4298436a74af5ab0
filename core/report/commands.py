"""The commands that messages name, in backticks: as they can be pasted, and as pages of the console."""

import re
import shlex
from urllib.parse import quote

CONSOLE = "/console"
COMMAND = re.compile(r"`(sluicegate [^`]*)`")
# Those that read a workspace, with the part of a pipeline's pages that does the same, if there is one.
PAGES = {
    "status": "",
    "report": "",
    "contract": "",
    "episodes": "episodes",
    **dict.fromkeys(("promote", "dismiss", "rollback"), "models"),
    **dict.fromkeys(("score", "recommend", "demo", "up")),
}


def pipeline_page(name: str, part: str = "") -> str:
    return f"{CONSOLE}/pipelines/{quote(name)}/{part}".removesuffix("/")


def in_workspace(text: str, workspace: str | None) -> str:
    """With `--workspace` in each command that needs it."""

    def whole(found: re.Match[str]) -> str:
        is_needed = workspace and found[1].split(" ")[1] in PAGES and "--workspace" not in found[1]
        return f"`{found[1]} --workspace {shlex.quote(workspace or '')}`" if is_needed else found[0]

    return COMMAND.sub(whole, text)


def page_of(command: str, pipeline: str, run: str | None = None) -> str | None:
    """The console's page for a command that a message on this pipeline names, perhaps in one of its runs."""
    verb = command.split(" ")[1]
    if verb == "contract" and (block := re.search(r"--block (\d+)", command)):
        return pipeline_page(pipeline, f"blocks/{block[1]}")
    part = f"runs/{run}" if verb == "report" and run else PAGES.get(verb)
    return None if part is None else pipeline_page(pipeline, part)
