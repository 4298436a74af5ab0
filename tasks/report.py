"""End a run: write its quarantine file, page and manifest, publish its artifacts and alerts, and prune."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from prefect import get_run_logger
from prefect.runtime import flow_run

from ..core.config.addresses import redacted
from ..core.config.pipelines import PipelineConfig
from ..core.pipelines.alerts import Alert, alerts_of, silence_alert
from ..core.pipelines.result import FindingSummary, RunResult, Status
from ..core.report import markdown
from ..core.report.blocks import DataTable, Section
from ..core.report.gate import gate_section
from ..core.report.outliers import quarantine_section
from ..core.report.page import run_page
from ..core.tables.layout.header import SKIPPED
from ..core.tables.quarantine import quarantine_rows
from ..core.tables.table import Table
from ..core.validation import Outcome
from ..core.validation.monitoring import dead_columns
from ..storage.atomic import write_text
from ..storage.decision_files import stamp
from ..storage.outputs import write_rows
from ..storage.pruning import prune
from ..storage.runs import QUARANTINE, Manifest, library_versions
from .alerts import announce
from .ingest import Ingested, fingerprint
from .logs import publish
from .run import Run
from .step import step

SHOWN_ROWS, SHOWN_SKIPS = 50, 5
UNCHANGED = "Unchanged: the source, the options and the contract are as in the last run, so nothing was done."
NOT_PROMOTED = " Its candidate was not promoted."
UNDRAWN = "Evidence that could not be drawn"


@dataclass(frozen=True)
class Quarantine:
    """What went into the quarantine file: `count` of `rows_in` rows, which start with `first`."""

    rows_in: int
    count: int
    first: pd.DataFrame


def write_quarantine(run: Run[PipelineConfig], table: Table, reasons: dict[int, str]) -> Quarantine:
    write_rows(rows := quarantine_rows(table, reasons), str(run.folder / QUARANTINE))
    return Quarantine(len(table), len(rows), rows)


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


def drawn(make: Callable[..., Section | list[Section]], *arguments: Any) -> list[Section]:
    """The evidence is for people, so a fault in drawing it must not cost a run its record or its alerts."""
    try:
        made = make(*arguments)
    except Exception as error:
        get_run_logger().exception("A part of the report could not be drawn.")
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
        run=run.folder.name,
        message=summary.message,
        next_step=summary.next_step,
        rows_in=quarantine.rows_in,
        rows_out=quarantine.rows_in - quarantine.count,
        rows_quarantined=quarantine.count,
        version=summary.version,
        metrics=finite(summary.metrics),
        findings=[
            FindingSummary(effect=f.effect, check=f.check, message=f.message, columns=f.columns)
            for f in outcome.findings
        ],
        notes=[*summary.notes, *[note for note in ingested.table.notes if note.startswith(SKIPPED)][:SHOWN_SKIPS]],
        blocked_in_a_row=summary.blocked_in_a_row,
        output=summary.output,
        quarantine=str(run.folder / QUARANTINE),
    )
    gate, reviewable = drawn(gate_section, outcome, ingested.contract), quarantine.count and summary.status != "blocked"
    sections = [*gate, *summary.sections] if outcome.findings else [*summary.sections, *gate]
    sections += [quarantine_section(quarantine.first, quarantine.count)] if reviewable else []
    shown = quarantine.first[["source_row", "reason"]].head(SHOWN_ROWS if reviewable else 0).to_numpy().tolist()
    alerts = [*alerts_of(result, dead_columns(outcome)), *summary.alerts]
    if any(finding.check == "no new rows" for finding in outcome.findings) and not _is_a_repeat(run):
        alerts.append(silence_alert(redacted(run.config.source)))
    return _record(run, ingested, result, sections, shown, alerts)


def _is_a_repeat(run: Run[PipelineConfig]) -> bool:
    """Whether a person runs the same rows again, by force or after a block, and so expects no new ones."""
    last = run.runs.last(run.config.flow)
    return run.config.force or (last is not None and last.result.status == "blocked")


@step("skip")
def report_unchanged(run: Run[PipelineConfig], ingested: Ingested, last: RunResult) -> RunResult:
    changes = {
        "status": "unchanged",
        "run": run.folder.name,
        "message": last.message
        if last.status == "unchanged"
        else UNCHANGED + NOT_PROMOTED * (last.status == "rejected"),
        "next_step": f"See the last result with `sluicegate status {last.name}`, or give --force to run anyway.",
    }
    result = last.model_copy(update=changes | {"version": None, "findings": [], "notes": []})
    return _record(run, ingested, result, [], [], [silence_alert(redacted(run.config.source))])


def _record(
    run: Run[PipelineConfig],
    ingested: Ingested,
    result: RunResult,
    sections: list[Section],
    quarantined: list[list[object]],
    alerts: list[Alert],
) -> RunResult:
    config, page, written = run.config, run.folder / "report.html", run.folder / QUARANTINE
    known = {"report": str(page), "live_version": run.registry.live().version, "alerts": [a.event for a in alerts]}
    result = result.model_copy(update=known)
    files = [("Source", config.source), ("Output", result.output), ("Quarantine", result.quarantine)]
    tables = [DataTable(["Metric", "Value"], list(result.metrics.items()))] if result.metrics else []
    about = Section(
        "This run", result.notes, (), [*tables, DataTable(["File", "Where"], [file for file in files if file[1]])]
    )
    write_text(page, run_page(result, [*sections, about], f"{run.started:%Y-%m-%d %H:%M}", str(run.pipeline.folder)))
    manifest = Manifest(
        started=run.started,
        finished=datetime.now(UTC),
        source_sha256=ingested.sha256,
        config=config.model_dump(mode="json"),
        seed=config.seed,
        versions=library_versions(),
        prefect_run=flow_run.id,
        contract_version=next((entry["version"] for entry in run.contracts.history(last=1)), None),
        fingerprint=fingerprint(run, ingested),
        quarantine_stamp=stamp(written) if written.exists() else None,
        result=result,
    )
    run.runs.finish(run.folder, manifest)
    for topic, text in markdown.artifacts(result, sections, quarantined).items():
        publish(result.name, topic, text)
    announce(config, alerts, result)
    prune(run.pipeline, config.flow, config.keep_runs, getattr(config, "keep_versions", None))
    return result
