"""Reports as HTML pages that load nothing. The console extends their templates."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from ..errors import counted
from ..metrics.names import name_of
from ..pipelines.open_items import worst_first
from ..pipelines.result import RunResult, spelled_interval
from .blocks import Section, cell
from .charts import Chart
from .commands import COMMAND, in_workspace, page_of
from .history import Results

SECTION = re.compile(r"<section\b.*?</section>", re.DOTALL)


@pass_context
def with_commands(context: Context, text: str, pipeline: str | None = None, run: str | None = None) -> Markup:
    """Escape the text. A command in it is a link if the console has a page for it, and else can be pasted."""

    def command(words: str) -> Markup:
        if page := context.get("is_console") and pipeline and page_of(words, pipeline, run):
            return Markup('<a href="{}">{}</a>').format(page, words.removeprefix("sluicegate "))
        return Markup("<code>{}</code>").format(in_workspace(f"`{words}`", context["workspace"])[1:-1])

    return Markup("").join(command(each) if place % 2 else each for place, each in enumerate(COMMAND.split(text)))


def templates(*more: BaseLoader) -> Environment:
    loader = ChoiceLoader([*more, PackageLoader(__package__ or "", ".")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, auto_reload=False)
    pages.filters.update(
        cell=cell, with_commands=with_commands, counted=counted, metric=name_of, interval=spelled_interval
    )
    pages.filters.update(minute="{:%Y-%m-%d %H:%M}".format, thousands="{:,}".format)
    return pages


PAGES = templates()


def run_page(
    result: RunResult, sections: Sequence[Section], started: datetime, workspace: str, worked: str | None
) -> str:
    """The report of one run. For one that was skipped, `worked` is the last that was not."""
    return PAGES.get_template("run.jinja").render(
        result=result, sections=sections, started=started, workspace=workspace, worked=worked
    )


def evidence_in(report: str) -> Markup:
    """The sections of a stored report of any format, less the one that saves decisions to a file."""
    return Markup("".join(each for each in SECTION.findall(report) if "<script>" not in each))


def workspace_page(
    workspace: str, standings: Sequence[Any], histories: Mapping[str, tuple[Results, list[Chart]]], shown_runs: int
) -> str:
    """What needs a person, and each pipeline's charts and last runs."""
    items = worst_first(item for each in standings for item in each.items)
    return PAGES.get_template("workspace.jinja").render(
        workspace=workspace, standings=standings, items=items, histories=histories, shown_runs=shown_runs
    )
