"""What commands print. Users' text is never taken for markup or terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

from ..core.errors import figure
from ..core.pipelines.result import RunResult, spelled_interval
from ..core.report.commands import in_workspace

EXIT_CODES = {"ok": 0, "unchanged": 0, "blocked": 3, "rejected": 4}
SHOWN_FINDINGS = 6
# The workspace that this command was given. The commands that it suggests need it too.
stated_workspace = ContextVar[str | None]("stated_workspace", default=None)


def sanitise(text: object) -> str:
    """Replace control characters, other than tab and newline, with spaces."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", str(text))


def show(*lines: object, error: bool = False) -> None:
    text = in_workspace("\n".join(map(str, lines)), stated_workspace.get())
    print(sanitise(text), file=sys.stderr if error else sys.stdout, flush=True)


def show_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, allow_nan=False, default=str), flush=True)


def answer(as_json: bool, data: dict[str, Any], *lines: object) -> None:
    """Print a command's result: `data` as JSON, or else the lines."""
    if as_json:
        show_json({"status": "ok"} | data)
    else:
        show(*lines)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(Text(sanitise(name)), overflow="fold")
    for row in rows:
        table.add_row(
            *(
                Text(
                    "" if cell is None or cell != cell else figure(cell) if isinstance(cell, float) else sanitise(cell)
                )
                for cell in row
            )
        )
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def metrics_line(metrics: dict[str, float | None], limit: int | None = None) -> str:
    return ", ".join([f"{name} {figure(value)}" for name, value in metrics.items() if value is not None][:limit])


def intervals_line(intervals: dict[str, tuple[float, float]]) -> str:
    return ", ".join(f"{name} {spelled_interval(each)}" for name, each in intervals.items())


def sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values)
    return "".join("▁▂▃▄▅▆▇█"[round(7 * (value - low) / span) if span else 0] for value in values)


def describe(result: RunResult) -> list[str]:
    """The lines that summarise a run on the terminal."""
    findings = (
        [finding for finding in result.findings if finding.effect != "block"] if result.status != "blocked" else []
    )
    hidden = len(findings) - SHOWN_FINDINGS if len(findings) > SHOWN_FINDINGS + 1 else 0
    parts = (
        (result.rows_held, "of them held"),
        (result.rows_replaced, "replaced by a later version"),
        (result.rows_retained, "out in their last good version"),
    )
    more = "".join(f", {count:,} {words}" for count, words in parts if count)
    facts = [
        ("Rows", f"{result.rows_in:,} in, {result.rows_out:,} out, {result.rows_quarantined:,} quarantined{more}"),
        ("Batch", result.batch),
        ("Live", result.live_version and f"version {result.live_version}"),
        ("Metrics", result.flow != "clean" and result.status != "unchanged" and metrics_line(result.metrics)),
        ("Expected", result.status != "unchanged" and intervals_line(result.intervals)),
        *(("Gate", finding.message) for finding in findings[: len(findings) - hidden]),
        ("Gate", hidden and f"and {hidden} more remarks, in the report"),
        *(("Note", note) for note in result.notes),
        ("Output", result.output),
        ("Quarantine", result.rows_quarantined and result.quarantine),
        ("Report", result.report),
    ]
    return [
        f"{result.name}: {result.message}",
        *filter(None, [result.next_step]),
        *(f"Needs attention: {why}" for why in result.attention),
        *(f"  {label:<11}{text}" for label, text in facts if text),
    ]


def show_result(result: RunResult, as_json: bool) -> int:
    """Print a run's result, and return its exit code.

    With JSON, the reason for a non-zero code also goes to standard error.
    """
    if as_json:
        show_json(result.model_dump(mode="json"))
    if not as_json or EXIT_CODES[result.status]:
        show(*describe(result)[: 2 if as_json else None], error=as_json)
    return EXIT_CODES[result.status]
