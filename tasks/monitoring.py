"""The steps of the `monitor` flow that are its own."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from ..core.config.checking import validated
from ..core.config.pipelines import CONFIGS, MonitorConfig, PipelineConfig
from ..core.errors import InputError, counted
from ..core.model_kinds import MODEL_KINDS
from ..core.pipelines.monitors.base import Monitor, MonitoringResult, TrainingProfile
from ..core.pipelines.result import RunResult
from ..core.report.monitoring import monitoring_section
from ..core.splitting import row_keys
from ..core.tables.keys import is_among
from ..core.tables.names import match_names
from ..core.tables.table import Reading, Table
from ..core.validation import Contract
from ..core.validation.batch import align
from ..core.validation.calendars import time_column
from ..core.validation.monitoring import contract_from
from ..storage.outputs import scored_rows
from ..storage.registry import StoredModel
from .logs import say
from .report import RunSummary, drawn, finish, quarantine_reasons, write_quarantine
from .run import Run
from .step import step
from .validate import Approved


@dataclass(frozen=True)
class LiveModel:
    stored: StoredModel
    reference: TrainingProfile

    @property
    def monitor(self) -> Monitor[Any]:
        return MODEL_KINDS[self.stored.card.kind].monitor


@step("load the live model")
def load_live(run: Run[MonitorConfig]) -> LiveModel:
    """Each new live version starts this flow's contract afresh, from the rows that it learned."""
    stored, commit = run.registry.load(), run.commit
    reference = TrainingProfile.model_validate(stored.card.reference)
    if not reference.columns:
        raise InputError(
            f"Version {stored.version} of {run.pipeline.name} reads no column, so there is nothing to watch."
        )
    if commit.stored.state.watched != stored.version:
        earlier = commit.stored.contract.read_as(Reading.model_validate(stored.card.reading))
        commit.contract = contract_from(reference.profile, reference.columns, earlier)
        commit.event, commit.watched = f"started from version {stored.version}", stored.version
    return LiveModel(stored, reference)


@step("score")
def score_batch(run: Run[MonitorConfig], approved: Approved[object], live: LiveModel) -> tuple[MonitoringResult, str]:
    """With no new rows, the last batch is judged again, so a model that did not fit it is not said to fit now."""
    outcome, rows, card = approved.outcome, approved.frame.index.to_numpy(), live.stored.card
    table, batches = cast("Table", outcome.reader.take(rows)), outcome.ledger.rows["batch"][rows]
    new, labels = outcome.new_rows[rows], _labels(run, table, approved.ingested.contract, live)
    monitoring = live.monitor.check(
        live.stored.model,
        live.reference,
        card.claimed,
        approved.frame,
        new if new.any() else batches == batches.max(initial=0),
        None if labels is None else labels.set_axis(rows),
        time_column(table.values),
    )
    monitoring.signals.metrics["new_rows"] = int(new.sum())
    scored = scored_rows(run.config.out or ".csv", table, np.arange(len(rows)), monitoring.scores)
    out = run.stage_output([scored], "scores.csv")
    say(f"Scored {counted(len(rows), 'row')} with version {card.version}.")
    return monitoring, out


def _labels(run: Run[MonitorConfig], table: Table, contract: Contract, live: LiveModel) -> pd.Series | None:
    """The batch's labels, less those of rows that the model learned from; None if it has no such column."""
    options, values = live.stored.card.config, table.values
    wanted = options.get(live.monitor.label_option or "") or ""
    if not (name := match_names([wanted], values.columns).get(wanted)):
        return None
    frame, tested = align(values, contract).frame, run.registry.tested_fit(live.stored.version)
    known = tested.learned_rows
    learned = known.contains(frame, with_refit=True) if known else is_among(row_keys(frame, [name]), tested.learned)
    codes = live.reference.missing_codes
    return frame[name].mask(learned | frame[name].isin(codes.get(match_names([name], codes).get(name, ""), [])))


@step("report")
def report_monitoring(
    run: Run[MonitorConfig], approved: Approved[object], live: LiveModel, scored: tuple[MonitoringResult, str]
) -> RunResult:
    (monitoring, out), name, version = scored, run.pipeline.name, live.stored.version
    action = (
        f"Retraining follows; `sluicegate status {name}` shows how it ends." if run.config.retrain else "Retrain it."
    )
    sections = drawn(monitoring_section, monitoring, live.reference, approved.outcome.observation.profile)
    summary = RunSummary(
        "ok",
        monitoring.sentence(version),
        action if monitoring.signals.triggers else "",
        write_quarantine(run, approved.outcome, quarantine_reasons(approved.outcome)),
        monitoring.signals.metrics,
        sections=sections,
        output=out,
        alerts=monitoring.alerts(version),
    )
    return finish(run, approved.ingested, approved.outcome, summary)


def retraining_for(config: MonitorConfig, live: LiveModel, result: RunResult) -> PipelineConfig | None:
    """The live model's own options, if the batch called for retraining."""
    if not (config.retrain and "retrain-needed" in result.alerts):
        return None
    card = live.stored.card
    ours = {"name": config.pipeline, "workspace": config.workspace, "force": False}
    given = {"source": config.retrain_source, "notify": config.notify}
    return validated(CONFIGS[f"retrain_{card.kind}"], card.config | ours | {k: v for k, v in given.items() if v})
