"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from ..errors import figure
from ..result import RunResult


def escape(text: object) -> str:
    """Every punctuation mark that could start markup or a link becomes a character reference."""
    return re.sub(
        r"[\\`*_\[\]<>|#!&~$@]|:(?=//)|(?<=www)\.|^[-+=]",
        lambda mark: f"&#{ord(mark[0])};",
        " ".join(str(text).split()),
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        [escape(cell) for cell in header],
        ["---"] * len(header),
        *([escape(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(result: RunResult) -> str:
    counts = [
        [f"{count:,}" for count in (result.rows_in, result.rows_out, result.rows_quarantined)]
        + [result.live_version or "none"]
    ]
    metrics = [(name, figure(value)) for name, value in result.metrics.items() if value is not None]
    parts = [
        f"## {escape(result.name)}: {result.status}",
        *(escape(line) for line in result.message.splitlines()),
        f"**Next:** {escape(result.next_step)}" if result.next_step else "",
        table(["Rows in", "Rows out", "Quarantined", "Live version"], counts),
        table(["Metric", "Value"], metrics) if metrics else "",
        "\n".join(f"- {escape(note)}" for note in result.notes),
        f"Report: {escape(result.report)}",
    ]
    return "\n\n".join(filter(None, parts))
