"""The steps of the `clean` flow that follow the gate."""

import numpy as np
import pandas as pd

from ..core.config.pipelines import CleanConfig
from ..core.errors import counted
from ..core.outliers.cleaning import Cleaning, clean_table
from ..core.report.outliers import outlier_section
from ..core.result import RunResult
from ..core.tables.grid import cell_text
from ..core.tables.quarantine import beside, origin_of, with_cells
from ..storage.outputs import rows_for, write_rows
from .report import Ending, drawn, finish
from .run import Run
from .step import load_secret, say, step
from .validate import Approved


@step("clean outliers")
def clean_outliers(run: Run[CleanConfig], approved: Approved[list[str]]) -> Cleaning:
    if approved.ingested.table.supplement:
        return Cleaning(
            notes=("These are quarantined rows fed back in, so they were checked but not judged as outliers.",)
        )
    cleaning = clean_table(approved.frame, run.config, approved.ingested.review.kept)
    say(f"Found {counted(int(cleaning.survey.flags.sum()) if cleaning.survey else 0, 'outlier')}.")
    return cleaning


@step("write")
def write_clean(run: Run[CleanConfig], approved: Approved[list[str]], cleaning: Cleaning) -> str:
    table, out = approved.ingested.table, run.config.out or str(run.folder / "clean.csv")
    if cleaning.changes is not None:
        log = cleaning.changes
        write_rows(
            beside(log.drop(columns="row"), origin_of(table, log["row"].to_numpy(int)), {}),
            str(run.folder / "changes.csv"),
        )
        table = with_cells(
            table, {str(name): cells.set_index("row")["new"].map(cell_text) for name, cells in log.groupby("column")}
        )
    kept = np.ones(len(table), bool)
    kept[[*approved.quarantined, *cleaning.quarantined]] = False
    rows = rows_for(out, table, positions := np.flatnonzero(kept))
    if run.config.action == "flag":
        reasons = pd.Series(cleaning.flagged, dtype="str").reindex(positions).reset_index(drop=True)
        rows = beside(rows, {}, {"is_outlier": reasons.notna(), "outlier_reason": reasons})
    write_rows(rows, out, run.config.out_table or f"{run.pipeline.name}_clean", load_secret)
    return out


@step("report")
def report_clean(run: Run[CleanConfig], approved: Approved[list[str]], cleaning: Cleaning, output: str) -> RunResult:
    quarantined, total = approved.quarantined | cleaning.quarantined, len(approved.ingested.table)
    metrics = {"gate_quarantined": len(approved.quarantined), "outliers_quarantined": len(cleaning.quarantined)}
    message = (
        f"Cleaned: {total - len(quarantined):,} of {counted(total, 'row')} kept, and {len(quarantined):,} quarantined"
    )
    if run.config.action == "flag":
        message, metrics["outliers_flagged"] = f"{message}; {len(cleaning.flagged):,} flagged", len(cleaning.flagged)
    if cleaning.changes is not None:
        message += f"; {counted(len(cleaning.changes), 'cell')} changed, as {run.folder / 'changes.csv'} lists"
        metrics["cells_changed"] = len(cleaning.changes)
    review = f"Review the quarantined rows with `sluicegate report {run.pipeline.name}`, and mark any to keep."
    notes = approved.notes + cleaning.notes
    survey, found = (
        cleaning.survey,
        [*cleaning.quarantined, *cleaning.flagged, *(() if cleaning.changes is None else cleaning.changes["row"])],
    )
    sections = (
        drawn(outlier_section, approved.frame, set(found), survey.scores, survey.detector.threshold) if survey else []
    )
    ending = Ending(
        "ok", f"{message}.", review if quarantined else "", quarantined, dict(metrics), notes, sections, output=output
    )
    return finish(run, approved.ingested, approved.outcome, ending)
