"""End a run: write its quarantine file, page and manifest, and publish its artifacts."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime

from prefect.runtime import flow_run

from ..core.config.pipelines import PipelineConfig
from ..core.report import markdown
from ..core.report.page import run_page
from ..core.result import Remark, RunResult, Status
from ..core.tables.quarantine import quarantine_rows
from ..core.validation import Outcome
from ..storage.atomic import write_text
from ..storage.outputs import write_rows
from ..storage.reviews import stamp
from ..storage.runs import QUARANTINE, Manifest, library_versions
from .ingest import Ingested
from .run import Run
from .step import publish

SHOWN_ROWS = 50


@dataclass(frozen=True)
class Ending:
    status: Status
    message: str
    next_step: str
    quarantined: dict[int, str]
    metrics: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    reasons: dict[str, str] = field(default_factory=dict)
    version: int | None = None
    output: str | None = None


def finite(metrics: dict[str, float]) -> dict[str, float | None]:
    return {name: float(value) if math.isfinite(value) else None for name, value in metrics.items()}


def finish(run: Run[PipelineConfig], ingested: Ingested, outcome: Outcome, ending: Ending) -> RunResult:
    table, name, path = ingested.table, run.pipeline.name, run.folder / QUARANTINE
    quarantine = quarantine_rows(table, ending.quarantined)
    write_rows(quarantine, str(path))
    result = RunResult(
        status=ending.status,
        name=name,
        flow=run.config.flow,
        run=run.folder.name,
        message=ending.message,
        next_step=ending.next_step,
        rows_in=len(table),
        rows_out=len(table) - len(quarantine),
        rows_quarantined=len(quarantine),
        version=ending.version,
        live_version=run.registry.live().version,
        metrics=finite(ending.metrics),
        findings=[
            Remark(effect=f.effect, check=f.check, message=f.message, columns=f.columns) for f in outcome.findings
        ],
        notes=list(ending.notes),
        report=str(run.folder / "report.html"),
        output=ending.output,
        quarantine=str(path),
    )
    write_text(run.folder / "report.html", run_page(result, quarantine, ending.reasons))
    manifest = Manifest(
        started=run.started,
        finished=datetime.now(UTC),
        source_sha256=ingested.sha256,
        config=run.config.model_dump(mode="json"),
        seed=run.config.seed,
        versions=library_versions(),
        prefect_run=flow_run.id,
        contract_version=next((entry["version"] for entry in run.contracts.history(last=1)), None),
        quarantine_stamp=stamp(path),
        result=result,
    )
    run.runs.finish(run.folder, manifest)
    if len(quarantine) and ending.status != "blocked":
        shown = quarantine[["source_row", "reason"]].head(SHOWN_ROWS).to_numpy().tolist()
        publish(
            name,
            "quarantine",
            f"{markdown.table(['Source row', 'Reason'], shown)}\n\nAll {len(quarantine):,}: {markdown.escape(path)}",
        )
    publish(name, "verdict", markdown.summary(result))
    return result
