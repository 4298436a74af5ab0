"""What a run reports: to its caller, as JSON, and in its manifest."""

from typing import Literal

from pydantic import BaseModel

Status = Literal["ok", "blocked", "rejected", "unchanged"]


class FindingSummary(BaseModel):
    """One finding of the gate."""

    effect: str
    check: str
    message: str
    columns: tuple[str, ...] = ()


class RunResult(BaseModel):
    """The outcome of a run.

    rows_in = rows_out + rows_quarantined. A blocked run quarantines every row.
    """

    status: Status
    name: str
    flow: str
    run: str
    message: str
    next_step: str = ""
    rows_in: int
    rows_out: int
    rows_quarantined: int
    # The version that this run made, and the one that is live after it.
    version: int | None = None
    live_version: int | None = None
    metrics: dict[str, float | None] = {}
    findings: list[FindingSummary] = []
    notes: list[str] = []
    blocked_in_a_row: int = 0
    # The events that it raised, such as promoted or dead-column.
    alerts: list[str] = []
    report: str = ""
    output: str | None = None
    quarantine: str | None = None

    def followed_by(self, retraining: str | None, live_version: int | None) -> RunResult:
        """This result, with the outcome of the retraining that it triggered."""
        return self.model_copy(update={"next_step": f"Retraining: {retraining}", "live_version": live_version})


class Blocked(Exception):
    """The gate stopped the run."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.message}\n{self.result.next_step}"
