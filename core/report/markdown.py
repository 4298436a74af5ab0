"""Markdown for Prefect artifacts, with users' text escaped."""

import re
from collections.abc import Iterable, Sequence

from ..errors import figure
from ..pipelines.result import RunResult, spelled_interval
from .blocks import Section
from .commands import COMMAND, in_workspace, page_of, pipeline_page

MAX_FINDINGS = 100


def _inert(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#!&~$@]|:(?=//)|(?<=www)\.|^[-+=]", lambda mark: f"&#{ord(mark[0])};", text)


def escape(text: object) -> str:
    """On one line. Every punctuation mark that could start markup or a link becomes a character reference."""
    return _inert(" ".join(str(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table with every cell escaped."""
    lines = [
        [escape(cell) for cell in header],
        ["---"] * len(header),
        *([escape(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(result: RunResult, workspace: str, has_console: bool) -> str:
    """A run's verdict, row counts and notes. A command is a link if there is a console, and else can be pasted."""

    def command(text: str) -> str:
        if page := has_console and page_of(text, result.name, result.run):
            return f"[{escape(text.removeprefix('sluicegate '))}]({page})"
        return in_workspace(f"`{text}`", workspace)

    def prose(text: str) -> str:
        pieces = enumerate(COMMAND.split(" ".join(text.split())))
        return "".join(command(each) if place % 2 else _inert(each) for place, each in pieces)

    counts = [
        [f"{count:,}" for count in (result.rows_in, result.rows_out, result.rows_quarantined)]
        + [result.live_version or "none"]
    ]
    pages = {"Open the report": f"runs/{result.run}", "All of this pipeline": ""}
    pages |= {"Review the quarantined rows": f"rows/{result.flow}"} if result.rows_to_review else {}
    parts = [
        f"## {escape(result.name)}: {result.word}",
        *map(prose, result.message.splitlines()),
        f"**Next:** {prose(result.next_step)}" if result.next_step else "",
        *(f"**Needs attention:** {prose(why)}" for why in result.attention),
        " · ".join(f"[{words}]({pipeline_page(result.name, part)})" for words, part in pages.items() if has_console),
        table(["Rows in", "Rows out", "Quarantined", "Live version"], counts),
        "\n".join(f"- {prose(note)}" for note in result.notes),
        f"Output: {escape(result.output)}" if result.output else "",
        f"Report: {escape(result.report)}",
    ]
    return "\n\n".join(filter(None, parts))


def key_pictures(sections: Iterable[Section]) -> list[str]:
    """The pictures marked `key`, as inline Markdown images."""
    pictures = [picture for section in sections for picture in section.pictures if picture.png]
    return [f"**{escape(picture.caption)}**\n\n![plot]({picture.png_uri})" for picture in pictures]


def artifacts(
    result: RunResult,
    sections: Sequence[Section],
    causes: Sequence[Sequence[object]],
    workspace: str,
    has_console: bool,
) -> dict[str, str]:
    """The Markdown of each Prefect artifact, by topic. `causes` count the quarantined rows."""

    def expected(name: str) -> str:
        return f" (next period: {spelled_interval(result.intervals[name])})" if name in result.intervals else ""

    gate = [section for section in sections if section.title == "Gate"]
    findings = [(finding.effect, finding.message) for finding in result.findings[:MAX_FINDINGS]]
    metrics = [(name, figure(value) + expected(name)) for name, value in result.metrics.items() if value is not None]
    everything = f"All {result.rows_quarantined:,}: {escape(result.quarantine)}"
    parts = {
        "gate": gate
        and [table(["Effect", "Finding"], findings or [("passed", "Every check passed.")]), *key_pictures(gate)],
        "quarantine": causes and [table(["Cause", "Columns", "Rows"], causes[:MAX_FINDINGS]), everything],
        "metrics": metrics
        and [table(["Metric", "Value"], metrics), *key_pictures(s for s in sections if s not in gate)],
        "verdict": [summary(result, workspace, has_console)],
    }
    return {topic: "\n\n".join(pieces) for topic, pieces in parts.items() if pieces}
