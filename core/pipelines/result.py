"""What a run reports: to its caller, as JSON, and in its manifest."""

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from ..errors import counted, without_values

Status = Literal["ok", "blocked", "rejected", "unchanged"]


class FindingSummary(BaseModel):
    """One finding of the gate."""

    effect: str
    check: str
    message: str
    columns: tuple[str, ...] = ()


class BlockSummary(BaseModel):
    """An open block: the rows that it holds, and the runs since it opened."""

    id: int
    flow: str
    rows: int
    runs: int
    reason: str


def attention_for(name: str, blocks: Sequence[BlockSummary], failed_flows: Sequence[str]) -> list[str]:
    """Why a pipeline needs attention, in the words that every page and message uses."""
    return [
        f"Block {block.id} of {block.flow} is open, "
        f"{f'and holds {counted(block.rows, "row")}' if block.rows else 'as rows are lacking'}: "
        f"see `sluicegate contract show {name}`."
        for block in blocks
    ] + [f"The last run of {flow} failed: see `sluicegate status {name}`." for flow in failed_flows]


class RunResult(BaseModel):
    """The outcome of a run.

    rows_in = rows_out + rows_quarantined, and a blocked run quarantines every row. Under a declared key,
    rows_in + rows_retained = rows_out + rows_quarantined + rows_replaced.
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
    # Those of the quarantined rows that wait in a block.
    rows_held: int = 0
    # Earlier versions of a row, and last good versions that are published although the source no longer has them.
    rows_replaced: int = 0
    rows_retained: int = 0
    # The number of the batch that its new rows made.
    batch: int | None = None
    open_blocks: list[BlockSummary] = []
    # Why the pipeline needs attention, if it does.
    attention: list[str] = []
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
    """The gate stopped the run. Prefect records its text, so only its `result` quotes any value."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return without_values(f"{self.result.message}\n{self.result.next_step}")

    def __repr__(self) -> str:
        return f"Blocked({str(self)!r})"
