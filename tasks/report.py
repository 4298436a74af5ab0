"""End a run: write its quarantine file, page and manifest, commit it, and publish its artifacts and alerts."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd
from prefect.runtime import flow_run

from ..core.config.addresses import redacted
from ..core.config.pipelines import PipelineConfig
from ..core.ledger.entries import OUTLIER, RowVerdict
from ..core.pipelines.alerts import Alert, alerts_of, silence_alert
from ..core.pipelines.clean_output import orders_for
from ..core.pipelines.open_items import attention_for, open_items
from ..core.pipelines.result import ClaimCheck, FindingSummary, RunResult, SegmentScore, Status
from ..core.report import markdown
from ..core.report.blocks import DataTable, Section
from ..core.report.claims import result_tables
from ..core.report.gate import gate_section
from ..core.report.outliers import SHOWN_ROWS as REVIEWED_ROWS
from ..core.report.outliers import quarantine_section
from ..core.report.page import run_page
from ..core.tables.layout.header import SKIPPED
from ..core.validation import Outcome
from ..core.validation.monitoring import dead_columns
from ..storage.atomic import write_text
from ..storage.contracts import summaries
from ..storage.decision_files import stamp
from ..storage.inbox import open_blocks
from ..storage.outputs import write_parts
from ..storage.runs import PASSED, QUARANTINE, REPORT, Manifest, library_versions
from ..storage.source_rows import SourceRows
from ..storage.state import Pointer
from .alerts import announce
from .console_links import has_console
from .deployed import check_still_running
from .ingest import Ingested, fingerprint
from .logs import log, publish, warn
from .privacy import stand_in
from .run import Run
from .step import step

SHOWN_SKIPS = 5
UNCHANGED = "Unchanged: the source, the options and the contract are as in the last run, so nothing was done."
NOT_PROMOTED = " Its candidate was not promoted."
UNDRAWN = "Evidence that could not be drawn"


@dataclass(frozen=True)
class Quarantine:
    """What went into the quarantine file: `count` rows, which start with `first`."""

    count: int
    first: pd.DataFrame


def rows_of(outcome: Outcome) -> SourceRows:
    return cast("SourceRows", outcome.reconciled.rows)


def quarantine_reasons(outcome: Outcome) -> dict[int, str]:
    """Less those of last good versions, which are no rows of the source."""
    return {row: why for row, why in outcome.quarantined.items() if row < outcome.reconciled.n_source}


def rows_with_reasons(outcome: Outcome, reasons: dict[int, str]) -> pd.DataFrame:
    """In the form of a quarantine file."""
    [orders] = orders_for(outcome.ledger, np.array([0, len(outcome.ledger)]), reasons)
    rows = np.array(sorted(reasons), dtype=int)
    own = orders.only(rows)
    return own.quarantine(own.corrected(rows_of(outcome).take(rows)))


def write_quarantine(run: Run[PipelineConfig], outcome: Outcome, reasons: dict[int, str]) -> Quarantine:
    return write_quarantine_parts(run, [rows_with_reasons(outcome, reasons)])


def write_quarantine_parts(run: Run[PipelineConfig], parts: Iterable[pd.DataFrame]) -> Quarantine:
    first: list[pd.DataFrame] = []

    def noted(part: pd.DataFrame) -> pd.DataFrame:
        if sum(map(len, first)) < REVIEWED_ROWS:
            first.append(part.head(REVIEWED_ROWS))
        return part

    count = write_parts(map(noted, parts), str(run.folder / QUARANTINE))
    return Quarantine(count, pd.concat(first).head(REVIEWED_ROWS))


def _row_counts(outcome: Outcome, summary: RunSummary) -> dict[str, Any]:
    n_source, verdicts = outcome.reconciled.n_source, outcome.ledger.verdicts
    counts: dict[str, Any] = {"rows_in": n_source, "rows_quarantined": summary.quarantine.count}
    counts["rows_held"] = np.count_nonzero(verdicts[:n_source] == RowVerdict.HELD)
    if summary.status != "blocked":
        counts["rows_replaced"] = np.count_nonzero(verdicts[:n_source] == RowVerdict.REPLACED)
        settled = counts["rows_held"] + np.count_nonzero(verdicts[:n_source] == RowVerdict.REJECTED)
        counts["rows_to_review"] = summary.quarantine.count - settled
        counts["rows_retained"] = np.count_nonzero(verdicts[n_source:] == RowVerdict.PUBLISHED)
    out = n_source + counts.get("rows_retained", 0) - summary.quarantine.count - counts.get("rows_replaced", 0)
    return {name: int(count) for name, count in counts.items()} | {"rows_out": int(out)}


@dataclass(frozen=True)
class RunSummary:
    status: Status
    message: str
    next_step: str
    quarantine: Quarantine
    metrics: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sections: Sequence[Section] = ()
    version: int | None = None
    output: str | None = None
    blocked_in_a_row: int = 0
    alerts: Sequence[Alert] = ()
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    claims: Sequence[ClaimCheck] = ()
    by_segment: Sequence[SegmentScore] = ()
    # The rows that a metric was measured on, in words.
    rows_behind: Callable[[str], str] = lambda _: ""


class Scoring(Protocol):
    def added_to(self, summary: RunSummary) -> RunSummary: ...


def drawn(make: Callable[..., Section | list[Section]], *arguments: Any) -> list[Section]:
    """The evidence is for people, so a fault in drawing it must not cost a run its record or its alerts."""
    try:
        made = make(*arguments)
    except Exception as error:
        warn(f"A part of the report could not be drawn: {stand_in(error)}")
        return [
            Section(UNDRAWN, [f"{type(error).__name__}: {error}", "This is a bug in sluicegate. The result stands."])
        ]
    return made if isinstance(made, list) else [made]


def finite(metrics: dict[str, float]) -> dict[str, float | None]:
    return {name: float(value) if math.isfinite(value) else None for name, value in metrics.items()}


def finish(run: Run[PipelineConfig], ingested: Ingested, outcome: Outcome, summary: RunSummary) -> RunResult:
    quarantine = summary.quarantine
    result = RunResult(
        status=summary.status,
        name=run.pipeline.name,
        flow=run.config.flow,
        run=run.name,
        message=summary.message,
        next_step=summary.next_step,
        batch=outcome.batch if not ingested.is_supplement else None,
        version=summary.version,
        waiting=run.commit.waits,
        metrics=finite(summary.metrics),
        intervals=summary.intervals,
        claims=[*summary.claims],
        findings=[
            FindingSummary(effect=f.effect, check=f.check, message=f.message, columns=f.columns)
            for f in outcome.findings
        ],
        notes=[*summary.notes, *[note for note in ingested.reading_notes if note.startswith(SKIPPED)][:SHOWN_SKIPS]],
        blocked_in_a_row=summary.blocked_in_a_row,
        output=summary.output,
        quarantine=run.locate(QUARANTINE),
        **_row_counts(outcome, summary),
    )
    result = _with_attention(run, result)
    gate, reviewable = drawn(gate_section, outcome, ingested.contract), quarantine.count and summary.status != "blocked"
    sections = [*gate, *summary.sections] if outcome.findings else [*summary.sections, *gate]
    sections += [quarantine_section(quarantine.first, quarantine.count)] if reviewable else []
    alerts = [*alerts_of(result, dead_columns(outcome)), *summary.alerts]
    if any(finding.check == "no new rows" for finding in outcome.findings) and not _is_a_repeat(run):
        alerts.append(silence_alert(redacted(run.config.source)))
    return _record(
        run, ingested, result, sections, _causes(outcome, quarantine.count) if reviewable else [], alerts, summary
    )


def _causes(outcome: Outcome, count: int) -> list[list[object]]:
    """A recommender's bots are among the `count`, and have no mark."""
    causes = outcome.ledger.causes(np.flatnonzero(outcome.ledger.set_aside[: outcome.reconciled.n_source]))
    causes[OUTLIER, ()] += count - causes.total()
    return [[cause, ", ".join(columns), f"{rows:,}"] for (cause, columns), rows in causes.most_common() if rows]


def _with_attention(run: Run[PipelineConfig], result: RunResult) -> RunResult:
    """As things will stand once this run commits."""
    flow, contract, state = run.config.flow, run.settled_contract(), Pointer(run.pipeline).read()
    blocks = [block for block in open_blocks(run.pipeline, state) if block.flow != flow or not contract]
    blocks += summaries(contract, flow) if contract else []
    failed = {failure["flow"]: "" for failure in run.runs.failures() if failure["flow"] != flow}
    live = run.commit.live_after(state.live)
    attention = attention_for(
        open_items(result.name, blocks, failed, live and live.waiting, run.commit.episodes_after(state))
    )
    return result.model_copy(update={"open_blocks": blocks, "attention": attention})


def _is_a_repeat(run: Run[PipelineConfig]) -> bool:
    """Whether a person runs the same rows again, by force or after a block, and so expects no new ones."""
    last = run.runs.last(run.config.flow)
    return run.config.force or (last is not None and last.result.status == "blocked")


@step("skip")
def report_unchanged(run: Run[PipelineConfig], ingested: Ingested, last: RunResult) -> RunResult:
    changes = {
        "status": "unchanged",
        "run": run.name,
        "message": last.message
        if last.status == "unchanged"
        else UNCHANGED + NOT_PROMOTED * (last.status == "rejected"),
        "next_step": f"See the last result with `sluicegate status {last.name}`, or give --force to run anyway.",
    }
    result = last.model_copy(
        update=changes | {"version": None, "batch": None, "findings": [], "notes": [], "claims": [], "waiting": False}
    )
    return _record(run, ingested, _with_attention(run, result), [], [], [silence_alert(redacted(run.config.source))])


def _record(
    run: Run[PipelineConfig],
    ingested: Ingested,
    result: RunResult,
    sections: list[Section],
    causes: list[list[object]],
    alerts: list[Alert],
    summary: RunSummary | None = None,
) -> RunResult:
    config, page, written = run.config, run.folder / REPORT, run.folder / QUARANTINE
    live, contract = run.commit.live_after(Pointer(run.pipeline).read().live), run.settled_contract()
    last = run.runs.last(config.flow) if result.status == "unchanged" else None
    known = {"report": run.locate(REPORT), "live_version": live and live.version, "alerts": [a.event for a in alerts]}
    result = result.model_copy(update=known)
    files = [("Source", config.source), ("Output", result.output), ("Quarantine", result.quarantine)]
    tables = result_tables(result, summary.rows_behind if summary else lambda _: "")
    about = Section(
        "This run", result.notes, (), [*tables, DataTable(["File", "Where"], [file for file in files if file[1]])]
    )
    worked = last and run.runs.latest(run.runs.names(config.flow), PASSED).get(config.flow)
    write_text(
        page, run_page(result, [*sections, about], run.started, run.pipeline.workspace, worked and worked.result.run)
    )
    run.pipeline.store.send(f"runs/{run.name}")
    kept = run.pipeline.store.info(f"runs/{run.name}/{QUARANTINE}")
    manifest = Manifest(
        started=run.started,
        finished=datetime.now(UTC),
        source_sha256=ingested.sha256,
        config=run.anchored_config,
        seed=config.seed,
        versions=library_versions(),
        prefect_run=flow_run.id,
        output_stamp=last and last.output_stamp,
        quarantine_stamp=kept and stamp(written.read_bytes()),
        quarantine_tag=kept and kept.tag,
        result=result,
        by_segment=[*summary.by_segment] if summary else [],
    )
    check_still_running()
    run.commit.make((run.name, manifest), fingerprint(run, ingested, contract or ingested.contract))
    if result.output and not last:
        log(f"The output is {result.output}")
    workspace = run.pipeline.workspace
    for topic, text in markdown.artifacts(result, sections, causes, workspace, has_console(workspace)).items():
        publish(result.name, topic, text)
    problem = announce(config, run.pipeline, alerts, result)
    return result.model_copy(update={"attention": [*result.attention, problem]}) if problem else result
