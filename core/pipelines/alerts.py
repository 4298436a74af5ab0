"""The alerts that a run raises, as events for Prefect and messages for people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..config.events import Event
from ..errors import listed
from .result import RunResult


@dataclass(frozen=True)
class Alert:
    event: Event
    message: str
    details: dict[str, Any] = field(default_factory=dict)
    # It raises its event, but a person has heard it before.
    is_quiet: bool = False


def is_due(runs: int) -> bool:
    """Reminders back off: they come in the first run, the second, the fourth and so on."""
    return runs.bit_count() == 1


def alerts_of(result: RunResult, dead_columns: Sequence[str] = ()) -> Iterator[Alert]:
    own_blocks = [block for block in result.open_blocks if block.flow == result.flow]
    if result.status == "blocked":
        again = f" This is blocked run {result.blocked_in_a_row} in a row." if result.blocked_in_a_row > 1 else ""
        is_quiet = bool(own_blocks) and not any(is_due(block.runs) for block in own_blocks)
        yield Alert("blocked", result.message + again, {"in_a_row": result.blocked_in_a_row}, is_quiet)
    elif result.status == "ok" and result.flow == "clean":
        yield Alert("cleaned", result.message, {"output": result.output})
    elif result.version:
        yield Alert("promoted" if result.status == "ok" else "rejected", result.message, {"version": result.version})
        if result.waiting:
            yield Alert("needs-a-look", result.message, {"version": result.version})
    for block in own_blocks if result.status != "blocked" else ():
        if block.runs == 1:
            yield Alert("held", f"Block {block.id}: {block.reason}", {"block": block.id})
        elif is_due(block.runs):
            yield Alert("needs-a-look", f"Block {block.id} has been open for {block.runs} runs.", {"block": block.id})
    yield from (Alert("needs-a-look", each.message) for each in result.findings if each.check == "decision")
    if drifted := [name for finding in result.findings if finding.check == "drift" for name in finding.columns]:
        yield Alert("drifted", f"Drifted: {listed(drifted)}.", {"columns": drifted[:100]})
    if dead_columns:
        message = f"Empty or stuck in the new rows: {listed(dead_columns)}. Check what feeds them."
        yield Alert("dead-column", message, {"columns": list(dead_columns[:100])})
    for finding in result.findings:
        if finding.check == "low volume" and result.status != "blocked":
            yield Alert("low-volume", f"{finding.message} Check that the export is whole.")


def silence_alert(source: str) -> Alert:
    return Alert("no-new-rows", f"{source} has no new rows. Check the export that writes it.")
