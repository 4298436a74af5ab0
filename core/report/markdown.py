"""Markdown for Prefect artifacts, with users' text escaped."""

import re
from collections.abc import Iterable, Sequence

from ..errors import figure
from ..pipelines.result import RunResult, spelled_interval
from .blocks import Section

MAX_FINDINGS = 100


def escape(text: object) -> str:
    """Every punctuation mark that could start markup or a link becomes a character reference."""
    return re.sub(
        r"[\\`*_\[\]<>|#!&~$@]|:(?=//)|(?<=www)\.|^[-+=]",
        lambda mark: f"&#{ord(mark[0])};",
        " ".join(str(text).split()),
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table with every cell escaped."""
    lines = [
        [escape(cell) for cell in header],
        ["---"] * len(header),
        *([escape(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(result: RunResult) -> str:
    """A run's verdict, row counts and notes."""
    counts = [
        [f"{count:,}" for count in (result.rows_in, result.rows_out, result.rows_quarantined)]
        + [result.live_version or "none"]
    ]
    parts = [
        f"## {escape(result.name)}: {result.status}",
        *(escape(line) for line in result.message.splitlines()),
        f"**Next:** {escape(result.next_step)}" if result.next_step else "",
        *(f"**Needs attention:** {escape(why)}" for why in result.attention),
        table(["Rows in", "Rows out", "Quarantined", "Live version"], counts),
        "\n".join(f"- {escape(note)}" for note in result.notes),
        f"Report: {escape(result.report)}",
    ]
    return "\n\n".join(filter(None, parts))


def key_pictures(sections: Iterable[Section]) -> list[str]:
    """The pictures marked `key`, as inline Markdown images."""
    pictures = [picture for section in sections for picture in section.pictures if picture.key]
    return [f"**{escape(picture.caption)}**\n\n![plot]({picture.uri})" for picture in pictures]


def artifacts(result: RunResult, sections: Sequence[Section], causes: Sequence[Sequence[object]]) -> dict[str, str]:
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
        "verdict": [summary(result)],
    }
    return {topic: "\n\n".join(pieces) for topic, pieces in parts.items() if pieces}
