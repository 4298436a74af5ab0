"""The steps of the `clean` flow that follow the gate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import SupportsFloat

import numpy as np
import pandas as pd

from ..core.config.pipelines import CleanConfig
from ..core.errors import InputError, counted
from ..core.ledger.entries import FLAG, Ledger
from ..core.numeric.distributed import distributed_map
from ..core.pipelines.clean_output import Orders, orders_for
from ..core.pipelines.cleaning import Cleaning, clean_table
from ..core.pipelines.result import RunResult
from ..core.report.outliers import outlier_section
from ..core.tables.roles import ColumnRoles
from ..core.tables.table import Table
from ..core.validation.contract import anomaly_labels
from ..storage.outputs import TEXT_SUFFIXES, rows_for, write_parts
from ..storage.partition_rows import is_whole, read_pieces, write_piece
from ..storage.partitions import Partition
from ..storage.runs import CHANGES
from ..storage.source_rows import SourceRows
from .logs import say
from .report import Quarantine, RunSummary, drawn, finish, quarantine_reasons, rows_of, write_quarantine_parts
from .run import Run
from .step import step
from .validate import Approved

PIECES = ("quarantine", "changes", "clean")


@dataclass(frozen=True)
class Written:
    """`output` is where the rows will be once the run commits."""

    output: str
    quarantine: Quarantine
    cells_changed: int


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


def _sorted(source: Table, orders: Orders, config: CleanConfig) -> dict[str, pd.DataFrame]:
    """A partition's rows for each of the three files."""
    table = orders.corrected(source)
    after, kept = orders.published(table)
    rows = rows_for(config.out or ".csv", after, kept)
    clean = orders.with_flags(rows, kept) if config.action == "flag" else rows
    return {"quarantine": orders.quarantine(table), "changes": orders.change_log(source), "clean": clean}


def _pieces(run: Run[CleanConfig], rows: SourceRows, orders: list[Orders]) -> Callable[[str], Iterable[pd.DataFrame]]:
    """What a partition gives is kept, and is made again only if the partition or its orders have changed."""
    config, partitions = run.config, rows.partitions
    if len(orders) == 1 and not isinstance(partitions.parts[0], Partition):
        frames = _sorted(partitions[0], orders[0], config)
        return lambda name: [frames[name]]
    form = (config.out or ".csv").lower().endswith(TEXT_SUFFIXES), config.action == "flag"
    places = [rows.cache.place(rows.basis(at), form, own) for at, own in enumerate(orders)]

    def sort_one(job: tuple[int, Orders, Path]) -> None:
        for name, frame in _sorted(partitions[job[0]], job[1], config).items():
            write_piece(frame, job[2] / name)

    jobs = [
        job for job in zip(range(len(orders)), orders, places) if not all(is_whole(job[2] / name) for name in PIECES)
    ]
    list(distributed_map("sort a partition", sort_one, jobs))
    return lambda name: read_pieces([place / name for place in places])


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
    rows, ledger = rows_of(outcome), outcome.ledger
    orders = orders_for(ledger, rows.edges, quarantine_reasons(outcome))
    parts_of, changed = _pieces(run, rows, orders), 0
    quarantine = write_quarantine_parts(run, parts_of("quarantine"))
    if run.config.action in ("clip", "impute") or any(own.corrections for own in orders):
        changed = write_parts(parts_of("changes"), str(run.folder / CHANGES))
    out = run.stage_output(parts_of("clean"), int(ledger.published.sum()), "clean.csv")
    return Written(out, quarantine, changed)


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
    if "cells_changed" in metrics:
        message += f"; {counted(written.cells_changed, 'cell')} changed, as {run.folder / CHANGES} lists"
    review = f"Review the quarantined rows with `sluicegate report {run.pipeline.name}`, and mark any to keep."
    sections = []
    if detection and cleaning.frame is not None:
        sections = drawn(
            outlier_section, cleaning.frame, cleaning.outliers, detection.scores, detection.detector.threshold
        )
    notes = approved.notes + cleaning.notes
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
    return finish(run, approved.ingested, outcome, summary)
