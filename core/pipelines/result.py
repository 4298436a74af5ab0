"""What a run reports: to its caller, as JSON, and in its manifest."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import ClassVar, Literal

from pydantic import BaseModel

from ..errors import figure, listed, private, quoted, without_values

Status = Literal["ok", "blocked", "rejected", "unchanged"]
EpisodeVerdict = Literal["open", "real", "normal"]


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


class EpisodeRecord(BaseModel):
    """An episode of anomalies, and what a person made of it. Dates are seconds since 1970."""

    HEADER: ClassVar = ("Episode", "Series", "Start", "End", "Drivers", "Peak", "Verdict")

    id: int
    # The column that names each series, and this one's name.
    column: str = ""
    entity: str = ""
    start: float
    end: float
    is_dated: bool = True
    drivers: list[str] = []
    # Its highest score, less the threshold.
    peak: float = 0.0
    # It lasted until the model began to take it as usual.
    persists: bool = False
    # It did so while it was watched, and was not merely found among old rows.
    was_asked: bool = False
    verdict: EpisodeVerdict = "open"

    @property
    def span(self) -> tuple[str, str]:
        def spelled(time: float) -> str:
            when = self.is_dated and datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)
            return f"{when:%Y-%m-%d %H:%M:%S}".removesuffix(":00") if when else f"{time:.15g}"

        return spelled(self.start), spelled(self.end)

    def sentence(self, is_declared: bool = False) -> str:
        """Its entity may leave the workspace only if a person declared its column."""
        whose = f" in {self.column} {(quoted if is_declared else private)(self.entity)}" * bool(self.column)
        start, end = self.span
        when = f"at {start}" if start == end else f"from {start} to {end}"
        return f"Episode {self.id}{whose}, {when}{f', driven by {listed(self.drivers)}' * bool(self.drivers)}."

    @property
    def asks(self) -> bool:
        """Whether it is a "new normal?" that nobody has answered."""
        return self.was_asked and self.verdict == "open"

    @property
    def cells(self) -> tuple[object, ...]:
        """Under `HEADER`."""
        verdict = "new normal?" if self.asks else self.verdict
        return self.id, self.entity, *self.span, ", ".join(self.drivers), round(self.peak, 1), verdict


class ClaimCheck(BaseModel):
    """What a version claimed for the next period, beside what it then scored on rows that were new to it."""

    HEADER: ClassVar = ("Version", "Metric", "Claimed", "Interval", "Realised", "Within")

    version: int
    measure: str
    claimed: float
    interval: tuple[float, float] | None
    realised: float

    @property
    def cells(self) -> tuple[object, ...]:
        """Under `HEADER`. Format 1 stored no interval."""
        within = self.interval and ("yes" if self.interval[0] <= self.realised <= self.interval[1] else "no")
        return self.version, self.measure, self.claimed, spelled_interval(self.interval), self.realised, within


class SegmentScore(BaseModel):
    """What a version scored on the new rows of one segment. It names a value, so it stays in the workspace."""

    segment: tuple[str, str]
    version: int
    measure: str
    realised: float


def spelled_interval(interval: Sequence[float] | None) -> str:
    return " to ".join(map(figure, interval or ()))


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
    # Those that are neither held nor dropped by a person. Format 1 did not count them.
    rows_to_review: int | None = None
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
    # Whether that version was not promoted because it waits for a person's approval.
    waiting: bool = False
    metrics: dict[str, float | None] = {}
    # For a metric, where it is expected on the next period's rows; and how earlier claims have fared.
    intervals: dict[str, tuple[float, float]] = {}
    claims: list[ClaimCheck] = []
    findings: list[FindingSummary] = []
    notes: list[str] = []
    blocked_in_a_row: int = 0
    # The events that it raised, such as promoted or dead-column.
    alerts: list[str] = []
    report: str = ""
    output: str | None = None
    quarantine: str | None = None

    @property
    def word(self) -> str:
        """Its status for a reader. Nothing that needs attention is ok."""
        if self.waiting:
            return "waiting"
        return "needs attention" if self.attention and self.status in ("ok", "unchanged") else self.status

    def followed_by(self, retraining: str | None, live_version: int | None) -> RunResult:
        """This result, with the outcome of the retraining that it triggered."""
        return self.model_copy(update={"next_step": f"Retraining: {retraining}", "live_version": live_version})


class RunEnding(Exception):
    """How Prefect is told of a run that did not succeed. It records the text, so only `result` quotes any value."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return without_values(self.result.message)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


class Blocked(RunEnding):
    """The gate stopped the run."""

    def __str__(self) -> str:
        return without_values(f"{self.result.message}\n{self.result.next_step}")


class NotPromoted(RunEnding):
    """The candidate is not live. A flow that is called returns the `result` instead."""
