"""The steps of the `clean` flow that follow the gate."""

from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
import pandas as pd

from ..core.config.pipelines import CleanConfig
from ..core.errors import InputError, counted
from ..core.ledger.entries import FLAG, NOTABLE, Ledger
from ..core.pipelines.alerts import Alert
from ..core.pipelines.cleaning import Cleaning, clean_table
from ..core.pipelines.held_back import held_back
from ..core.pipelines.result import RunResult
from ..core.report.cells import cells_section, describe_groups, notable_section
from ..core.report.outliers import outlier_section
from ..core.tables.repair import Repair
from ..core.tables.roles import ColumnRoles
from ..core.validation.contract import anomaly_labels
from ..storage.atomic import write_text
from ..storage.cell_lists import PROPOSED
from ..storage.outputs import write_parts
from ..storage.runs import CELLS, CHANGES, NOTABLE_ROWS, REPAIRS
from ..storage.sorting import Sorter
from .loading import stage_load
from .logs import say
from .report import (
    Quarantine,
    RunSummary,
    drawn,
    finish,
    quarantine_reasons,
    rows_of,
    rows_with_reasons,
    write_quarantine_parts,
)
from .run import Run
from .step import step
from .validate import Approved


@dataclass(frozen=True)
class Written:
    """`output` is where the rows will be once the run commits."""

    output: str
    quarantine: Quarantine
    cells_changed: int
    notable: pd.DataFrame | None = None


@step("clean outliers")
def clean_outliers(run: Run[CleanConfig], approved: Approved[ColumnRoles]) -> Cleaning:
    if approved.ingested.is_supplement:
        return Cleaning(
            notes=("These are quarantined rows fed back in, so they were checked but not judged as outliers.",)
        )
    ledger, cleaning = clean_table(approved.outcome, run.config, anomaly_labels(approved.contract.terms.columns))
    approved.enter(ledger)
    say(f"Found {counted(len(cleaning.outliers), 'outlier')}.")
    return cleaning


@step("write")
def write_clean(run: Run[CleanConfig], approved: Approved[ColumnRoles], cleaning: Cleaning) -> Written:
    outcome, frame = approved.latest, vars(approved).get("frame")
    if frame is not None and (
        len(frame) != approved.outcome.ledger.published.sum() or set(frame) - set(outcome.reader.contract.terms.columns)
    ):
        raise InputError(
            "The output holds the source's own cells, so changes to `approved.frame` would be lost. "
            "Change the source before `ingest`, or the output after the run."
        )
    config, ledger, changed = run.config, outcome.ledger, 0
    if config.load and not run.loads_a_table:
        raise InputError("The option load is for an output that is a database. A file always holds the published rows.")
    sorter = Sorter(
        rows_of(outcome), ledger, quarantine_reasons(outcome), config.out or ".csv", config.action == "flag"
    )
    if (is_a_load := run.loads_a_table) and approved.ingested.is_supplement:
        raise InputError(
            "These are quarantined rows fed back in, which would replace the table's. Write them to a file, "
            "or give their file as --decisions to a run on the source."
        )
    parts_of = sorter.pieces(with_clean=not is_a_load)
    quarantine = write_quarantine_parts(run, parts_of("quarantine"))
    edited = ledger.where((ledger.marks["corrections"] != "") | (ledger.marks["repairs"] != ""))
    if config.action in ("clip", "impute") or config.repair == "sure" or len(edited):
        changed = write_parts(parts_of("changes"), str(run.folder / CHANGES))
    out = stage_load(run, approved, sorter) if is_a_load else run.stage_output(parts_of("clean"), "clean.csv")
    return Written(out, quarantine, changed, _write_remarks(run, approved, cleaning))


def _write_remarks(run: Run[CleanConfig], approved: Approved[ColumnRoles], cleaning: Cleaning) -> pd.DataFrame | None:
    """The wrong cells, and the notable rows, which it returns."""
    if cleaning.cells is not None:
        write_parts([cleaning.cells], str(run.folder / CELLS))
        proposed = list(filter(None, map(Repair.of, cleaning.cells.to_dict("records"))))
        write_text(run.folder / REPAIRS, PROPOSED.dump_json(proposed).decode())
    if not cleaning.notable:
        return None
    rows = rows_with_reasons(approved.latest, cleaning.notable)
    write_parts([rows], str(run.folder / NOTABLE_ROWS))
    return rows


def _metrics(ledger: Ledger, config: CleanConfig, written: Written) -> dict[str, float]:
    remedies = ledger.marks["remedy"]
    removed = np.count_nonzero(ledger.set_aside[ledger.where(ledger.outliers & (remedies == ""))])
    metrics: dict[str, SupportsFloat] = {
        "gate_quarantined": written.quarantine.count - removed,
        "outliers_quarantined": removed,
    }
    if config.action == "flag":
        metrics["outliers_flagged"] = np.count_nonzero(
            ledger.published[ledger.where(ledger.outliers & (remedies == FLAG))]
        )
    if config.weighs_evidence:
        notable = ledger.where(ledger.outliers & (remedies == NOTABLE))
        metrics["outliers_notable"] = np.count_nonzero(ledger.published[notable])
    if config.action in ("clip", "impute") or written.cells_changed:
        metrics["cells_changed"] = written.cells_changed
    return {name: float(count) for name, count in metrics.items()}


@step("report")
def report_clean(
    run: Run[CleanConfig], approved: Approved[ColumnRoles], cleaning: Cleaning, written: Written
) -> RunResult:
    outcome, count, detection = approved.latest, written.quarantine.count, cleaning.detection
    metrics, kept = _metrics(outcome.ledger, run.config, written), int(outcome.ledger.published.sum())
    message = f"Cleaned: {kept:,} of {counted(outcome.reconciled.n_source, 'row')} kept, and {count:,} quarantined"
    if "outliers_flagged" in metrics:
        message += f"; {metrics['outliers_flagged']:,.0f} flagged"
    if cleaning.notable:
        message += f"; {len(cleaning.notable):,} published as notable"
    if "cells_changed" in metrics:
        message += f"; {counted(written.cells_changed, 'cell')} changed, as {run.locate(CHANGES)} lists"
    review = f"Review the quarantined rows with `sluicegate report {run.pipeline.name}`, and mark any to keep."
    sections = []
    if detection and cleaning.frame is not None:
        sections = drawn(
            outlier_section, cleaning.frame, cleaning.outliers, detection.scores, detection.detector.threshold
        )
    notes, amounts = approved.notes + cleaning.notes, list(held_back(outcome))
    if cleaning.cells is not None:
        sections += drawn(cells_section, cleaning.cells)
        if left := describe_groups(cleaning.cells):
            notes += (f"{left} All are in {run.locate(CELLS)}; give --approve ID or --repair sure to repair them.",)
    sections += drawn(notable_section, written.notable) if written.notable is not None else []
    summary = RunSummary(
        "ok",
        " ".join([f"{message}.", *amounts]),
        review if count else "",
        written.quarantine,
        metrics,
        notes,
        sections,
        output=written.output,
        alerts=[Alert("needs-a-look", " ".join(amounts))] * bool(amounts),
    )
    return finish(run, approved.ingested, outcome, summary)
