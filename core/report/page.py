"""Reports as HTML pages that load nothing."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..pipelines.result import RunResult
from .blocks import Section, cell

PAGES = Environment(
    loader=PackageLoader(__package__ or "", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def with_commands(text: str) -> Markup:
    """Escape the text, and set each `sluicegate ...` in backticks as code."""
    pieces = re.split(r"`(sluicegate [^`]*)`", text)
    return Markup("").join(Markup("<code>{}</code>").format(p) if place % 2 else p for place, p in enumerate(pieces))


PAGES.filters.update(cell=cell, with_commands=with_commands)


def run_page(result: RunResult, sections: Sequence[Section], started: str, pipeline_folder: str) -> str:
    """The HTML report of one run."""
    return PAGES.get_template("run.jinja").render(
        result=result, sections=sections, started=started, folder=pipeline_folder
    )


def workspace_page(pipelines: Sequence[dict[str, Any]], sections: Sequence[Section]) -> str:
    """The HTML overview of a workspace. The last run of each flow has the `link` from the page to its report."""
    latest = [{run["flow"]: run for run in pipeline["runs"]}.values() for pipeline in pipelines]
    return PAGES.get_template("workspace.jinja").render(
        runs=[run for runs in latest for run in runs],
        sections=sections,
        attention=[(each["name"], why) for each in pipelines for why in each["attention"]],
    )
