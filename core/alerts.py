"""What a run has to tell, as events for Prefect and messages for people."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import listed
from .result import RunResult

Event = Literal[
    "blocked", "failed", "rejected", "promoted", "cleaned", "drifted", "dead-column", "no-new-rows", "retrain-needed"
]
NEED_A_PERSON: list[Event] = ["blocked", "failed", "rejected", "dead-column", "no-new-rows"]


@dataclass(frozen=True)
class Alert:
    event: Event
    message: str
    details: dict[str, Any] = field(default_factory=dict)


def alerts_of(result: RunResult, dead_columns: Sequence[str] = ()) -> list[Alert]:
    alerts, streak = [], result.blocked_in_a_row
    if result.status == "blocked":
        again = f" This is blocked run {streak} in a row." if streak > 1 else ""
        alerts.append(Alert("blocked", result.message + again, {"in_a_row": streak}))
    elif result.status == "ok" and result.flow == "clean":
        alerts.append(Alert("cleaned", result.message, {"output": result.output}))
    elif result.version:
        alerts.append(
            Alert("promoted" if result.status == "ok" else "rejected", result.message, {"version": result.version})
        )
    if drifted := [name for finding in result.findings if finding.check == "drift" for name in finding.columns]:
        alerts.append(Alert("drifted", f"Drifted: {listed(drifted)}.", {"columns": drifted[:100]}))
    if dead_columns:
        message = f"Empty or stuck in the new rows: {listed(dead_columns)}."
        alerts.append(Alert("dead-column", message, {"columns": list(dead_columns[:100])}))
    if result.status == "unchanged" or any(finding.check == "no new rows" for finding in result.findings):
        alerts.append(Alert("no-new-rows", "The source has no new rows."))
    return alerts
