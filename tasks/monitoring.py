"""The steps of the `monitor` flow that are its own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from ..core.config.checking import validated
from ..core.config.pipelines import CONFIGS, MonitorConfig, PipelineConfig
from ..core.errors import InputError, counted
from ..core.model_kinds import MODEL_KINDS
from ..core.pipelines.alerts import Alert
from ..core.pipelines.episode_log import EpisodeLog
from ..core.pipelines.monitors.base import Monitor, MonitoringResult, ScoredBatch, TrainingProfile, Watched
from ..core.pipelines.monitors.rows import labelled, scorable_rows
from ..core.pipelines.result import ClaimCheck, RunResult, SegmentScore
from ..core.report.blocks import Section
from ..core.report.monitoring import monitoring_sections
from ..core.tables.table import Reading, Table
from ..core.validation.monitoring import contract_from
from ..storage.outputs import scored_rows
from ..storage.recent_rows import read_recent, write_recent
from ..storage.registry import Card, DamagedModel, UnreadableModel
from .logs import say
from .report import RunSummary, drawn, finish, quarantine_reasons, write_quarantine
from .run import Run
from .step import step
from .validate import Approved, Checked


@dataclass(frozen=True)
class LiveModel:
    card: Card
    watched: Watched
    # The candidate that waits for approval.
    shadow: Watched | None

    @property
    def monitor(self) -> Monitor[Any]:
        return MODEL_KINDS[self.card.kind].monitor


@dataclass(frozen=True)
class BatchScores:
    """What scoring adds to the run's report, whether or not the gate lets the batch pass."""

    message: str
    output: str | None = None
    metrics: dict[str, float] | None = None
    notes: tuple[str, ...] = ()
    claims: Sequence[ClaimCheck] = ()
    sections: Sequence[Section] = ()
    alerts: Sequence[Alert] = ()
    by_segment: Sequence[SegmentScore] = ()

    def added_to(self, summary: RunSummary) -> RunSummary:
        return replace(
            summary,
            message=f"{summary.message} {self.message}".strip(),
            output=self.output,
            metrics=self.metrics or {},
            notes=summary.notes + self.notes,
            claims=self.claims,
            sections=self.sections,
            alerts=self.alerts,
            by_segment=self.by_segment,
        )


@step("load the live model")
def load_live(run: Run[MonitorConfig]) -> LiveModel:
    """Each new live version starts this flow's contract afresh, from the rows that it learned."""
    registry, commit, shadow = run.registry, run.commit, None

    def watched(card: Card) -> Watched:
        return Watched(
            registry.stored_version(card.version), TrainingProfile.model_validate(card.reference), card.options
        )

    live = watched(card := registry.live_card())
    if not live.training.columns:
        raise InputError(
            f"Version {card.version} of {run.pipeline.name} reads no column, so there is nothing to watch."
        )
    if commit.stored.state.watched != card.version:
        earlier = commit.stored.contract.read_as(Reading.model_validate(card.reading))
        commit.contract = contract_from(live.training.profile, live.training.columns, earlier)
        commit.event, commit.watched = f"started from version {card.version}", card.version
    with suppress(DamagedModel, UnreadableModel):
        shadow = watched(registry.card(waiting)) if (waiting := registry.live().waiting) else None
    return LiveModel(card, live, shadow)


@step("score")
def score_batch(run: Run[MonitorConfig], checked: Checked[object], live: LiveModel) -> BatchScores:
    """Every row that can be scored is, with the gate's word beside it. Scoring teaches a model nothing."""
    outcome, version, is_blocked = checked.outcome, live.card.version, not checked.outcome.passed
    rows = scorable_rows(outcome, live.watched.model.input_columns)
    if not len(rows.places):
        return BatchScores("" if is_blocked else f"Version {version} had no row to score.")
    batch = replace(rows.batch, recent=read_recent(run.runs), episodes=EpisodeLog(tuple(run.pipeline.episodes())))
    try:
        monitoring = _check(run, live, live.watched, batch)
    except InputError:
        if is_blocked:  # the gate says what the batch lacks
            return BatchScores("")
        raise
    found, log = monitoring.signals, monitoring.signals.episodes or EpisodeLog()
    scores = found.scores.assign(gate=rows.verdicts)
    scored = scored_rows(run.config.out or ".csv", cast("Table", rows.table), rows.places, scores)
    out = run.stage_output([scored], "scores.csv")
    if found.judged:
        write_recent(run.folder, found.judged.remembered())
        run.commit.episodes = log.records
    say(f"Scored {counted(len(scores), 'row')} with version {version}.")
    stated = checked.ingested.contract.terms.segment_by
    segments = [
        name for name in (outcome.observation.segment_columns if stated is None else stated) if name in batch.frame
    ]
    shadowed, claims = _in_shadow(run, live, batch)
    return BatchScores(
        monitoring.sentence(version, is_blocked),
        out,
        {"new_rows": rows.arrived} | found.metrics,
        (*log.news, *rows.notes, *shadowed),
        [*live.watched.stored.claims.checked(found.realised), *claims],
        drawn(monitoring_sections, monitoring, live.watched.training, outcome.observation.profile),
        [
            *log.alerts(run.pipeline.name, bool(live.card.config.get("group_by"))),
            *monitoring.alerts(version, is_blocked),
        ],
        [each for name in segments[:1] for each in found.by_segment(version, batch.frame[name])],
    )


def _check(
    run: Run[MonitorConfig], live: LiveModel, version: Watched, batch: ScoredBatch, *others: Watched
) -> MonitoringResult:
    """Its quality is judged on the rows that neither it nor the `others` learned from."""
    learners = [each.stored for each in (version, *others)]
    return live.monitor.check(version, labelled(batch, version, learners, live.monitor.label_option, run.started))


def _in_shadow(run: Run[MonitorConfig], live: LiveModel, batch: ScoredBatch) -> tuple[list[str], list[ClaimCheck]]:
    """A note on how the waiting candidate fares on this batch, and its claims beside that."""
    if not (shadow := live.shadow):
        return [], []
    lead = f"Version {shadow.stored.version}, which waits,"
    try:
        ours = _check(run, live, shadow, batch, live.watched).signals
    except InputError as error:
        return [f"{lead} cannot score these rows: {error}"], []
    theirs = _check(run, live, live.watched, batch, shadow).signals
    return [f"{lead} was scored in shadow: {ours.against(theirs)}."], shadow.stored.claims.checked(ours.realised)


@step("report")
def report_monitoring(run: Run[MonitorConfig], approved: Approved[object], scores: BatchScores) -> RunResult:
    name, events = run.pipeline.name, {alert.event for alert in scores.alerts}
    action = f"See them with `sluicegate episodes {name}`." if (scores.metrics or {}).get("new_episodes") else ""
    if "retrain-needed" in events:
        action = (
            f"Retraining follows; `sluicegate status {name}` shows how it ends."
            if run.config.retrain
            else "Retrain it."
        )
    quarantine = write_quarantine(run, approved.outcome, quarantine_reasons(approved.outcome))
    return finish(run, approved.ingested, approved.outcome, scores.added_to(RunSummary("ok", "", action, quarantine)))


def retraining_for(config: MonitorConfig, live: LiveModel, result: RunResult) -> PipelineConfig | None:
    """The live model's own options, if the batch called for retraining."""
    if not (config.retrain and "retrain-needed" in result.alerts):
        return None
    card = live.card
    ours = {"name": config.pipeline, "workspace": config.workspace, "force": False}
    given = {"source": config.retrain_source, "notify": config.notify}
    return validated(CONFIGS[f"retrain_{card.kind}"], card.config | ours | {k: v for k, v in given.items() if v})
