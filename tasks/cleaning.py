"""The steps of the `clean` flow that follow the gate."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from ..core.config.pipelines import CleanConfig
from ..core.errors import InputError, counted
from ..core.pipelines.clean_output import apply_changes, change_log, with_flags
from ..core.pipelines.cleaning import Cleaning, clean_table
from ..core.pipelines.result import RunResult
from ..core.report.outliers import SHOWN_ROWS, outlier_section
from ..core.tables.quarantine import quarantine_rows
from ..core.tables.roles import ColumnRoles
from ..core.tables.table import Table
from ..core.validation.contract import anomaly_labels
from ..storage.outputs import rows_for, write_parts
from ..storage.runs import QUARANTINE
from .logs import say
from .report import Quarantine, RunSummary, drawn, finish
from .run import Run
from .step import load_secret, step
from .validate import Approved

CHANGES = "changes.csv"


@dataclass(frozen=True)
class Written:
    output: str
    quarantine: Quarantine
    counts: Counter[str]
    notes: tuple[str, ...] = ()


def sort_rows(
    config: CleanConfig, table: Table, stopped: dict[int, str], cleaning: Cleaning
) -> tuple[dict[str, pd.DataFrame], Counter[str]]:
    """The rows for the clean output, the quarantine file and the log of changes, and their counts.

    `stopped` are the rows that the gate quarantined.
    """
    quarantined = stopped | cleaning.quarantined
    after, kept = apply_changes(table, cleaning, quarantined)
    rows, changes = rows_for(config.out or ".csv", after, kept), change_log(table, cleaning)
    counts = Counter(rows=len(table), gate_quarantined=len(stopped), outliers_quarantined=len(cleaning.quarantined))
    counts.update(outliers_flagged=len(cleaning.flagged), cells_changed=len(changes))
    clean = with_flags(rows, cleaning, kept) if config.action == "flag" else rows
    return {"clean": clean, "quarantine": quarantine_rows(table, quarantined), "changes": changes}, counts


def write_files(
    run: Run[CleanConfig], parts_of: Callable[[str], Iterable[pd.DataFrame]], counts: Counter[str]
) -> Written:
    """The clean output comes last, so that nobody finds it without the rows that it lacks."""
    config, out, first = run.config, run.config.out or str(run.folder / "clean.csv"), []
    count = write_parts(parts_of("quarantine"), str(run.folder / QUARANTINE))
    for part in parts_of("quarantine"):
        first.append(part.head(SHOWN_ROWS))
        if sum(map(len, first)) >= SHOWN_ROWS:
            break
    if config.action in ("clip", "impute"):
        write_parts(parts_of("changes"), str(run.folder / CHANGES))
    write_parts(parts_of("clean"), out, run.out_table, load_secret)
    return Written(out, Quarantine(counts["rows"], count, pd.concat(first).head(SHOWN_ROWS)), counts)


@step("clean outliers")
def clean_outliers(run: Run[CleanConfig], approved: Approved[ColumnRoles]) -> Cleaning:
    if approved.ingested.table.supplement:
        return Cleaning(
            notes=("These are quarantined rows fed back in, so they were checked but not judged as outliers.",)
        )
    labels = anomaly_labels(approved.contract.terms.columns)
    if approved.ingested.partitions:  # the rows are a sample, and what counts is the detector
        return clean_table(
            approved.frame, run.config, (), flags_only=run.config.threshold is None, anomaly_labels=labels
        )
    cleaning = clean_table(approved.frame, run.config, approved.ingested.review.kept, anomaly_labels=labels)
    say(f"Found {counted(len(cleaning.outliers), 'outlier')}.")
    return cleaning


@step("write")
def write_clean(run: Run[CleanConfig], approved: Approved[ColumnRoles], cleaning: Cleaning) -> Written:
    table = approved.ingested.table
    if len(approved.frame) + len(approved.quarantined) != len(table) or set(approved.frame) - set(table.values):
        raise InputError(
            "The output holds the source's own cells, so changes to `approved.frame` would be lost. "
            "Change the source before `ingest`, or the output after this step."
        )
    frames, counts = sort_rows(run.config, table, approved.quarantined, cleaning)
    return write_files(run, lambda name: [frames[name]], counts)


@step("report")
def report_clean(
    run: Run[CleanConfig], approved: Approved[ColumnRoles], cleaning: Cleaning, written: Written
) -> RunResult:
    counts, total, count, detection = (
        written.counts,
        written.quarantine.rows_in,
        written.quarantine.count,
        cleaning.detection,
    )
    message = f"Cleaned: {total - count:,} of {counted(total, 'row')} kept, and {count:,} quarantined"
    shown = ["gate_quarantined", "outliers_quarantined"]
    if run.config.action == "flag":
        message, shown = f"{message}; {counts['outliers_flagged']:,} flagged", [*shown, "outliers_flagged"]
    elif run.config.action != "quarantine":
        message += f"; {counted(counts['cells_changed'], 'cell')} changed, as {run.folder / CHANGES} lists"
        shown.append("cells_changed")
    review = f"Review the quarantined rows with `sluicegate report {run.pipeline.name}`, and mark any to keep."
    sections = (
        drawn(outlier_section, approved.frame, cleaning.outliers, detection.scores, detection.detector.threshold)
        if detection
        else []
    )
    metrics, notes = {name: float(counts[name]) for name in shown}, approved.notes + written.notes + cleaning.notes
    summary = RunSummary(
        "ok",
        f"{message}.",
        review if count else "",
        written.quarantine,
        metrics,
        notes,
        sections,
        output=written.output,
    )
    return finish(run, approved.ingested, approved.outcome, summary)
