"""The steps of the retraining chain that follow the gate. The kind of model is the approved batch's `plan`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core.config.pipelines import RetrainConfig
from ..core.errors import InputError, counted
from ..core.model_kinds import MODEL_KINDS
from ..core.pipelines.episode_log import EpisodeLog
from ..core.pipelines.evaluation import Evaluation, evaluate_candidate
from ..core.pipelines.fitted_model import FittedModel
from ..core.pipelines.promotion import Verdict
from ..core.pipelines.recipes.base import AnyRecipe, Fitted, Recipe, Selection
from ..core.pipelines.result import ClaimCheck, RunResult
from ..core.pipelines.screening import Doubt, is_a_shift, with_outliers
from ..core.pipelines.stored_version import StoredVersion, UnreadableVersion
from ..core.pipelines.threshold_choice import for_final_fit
from ..core.pipelines.training_periods import chooses_periods, in_periods
from ..core.predict.diagnosis import Diagnosis
from ..core.report.retraining import RetrainingEvidence, promotion_section
from ..core.splitting import TEST, TRAIN, Split
from ..core.tables.encoding import SourceFormat
from ..storage.registry import Card, DamagedModel, UnreadableModel
from ..storage.state import Live
from .logs import say
from .report import RunSummary, drawn, finish, finite, quarantine_reasons, rows_of, write_quarantine
from .run import Run
from .step import step
from .validate import Approved


@dataclass(frozen=True)
class Evaluated:
    evaluation: Evaluation
    against: Live
    found_damage: bool
    notes: tuple[str, ...]
    diagnosis: Diagnosis | None
    # How the live version's claims have fared.
    claims: list[ClaimCheck]
    # The rows that the candidate was made from.
    rows: pd.DataFrame


def check_kind(run: Run[RetrainConfig]) -> None:
    if (cards := run.registry.cards()) and cards[-1].kind != run.config.kind:
        raise InputError(
            f"{run.pipeline.name} already has {cards[-1].kind} models, and a name has one kind. Choose another --name."
        )


@step("split")
def split(approved: Approved[AnyRecipe]) -> Split:
    if not isinstance(approved.plan, Recipe):
        raise TypeError(
            "To retrain, give `validate` the kind of model, as in validate(run, ingested, PredictorRecipe)."
        )
    # Earlier outliers keep their places, so that the other rows stay on their sides.
    ledger = approved.outcome.ledger
    outliers = ledger.where(
        ledger.outliers & (ledger.marks["fault"] == "") & ~ledger.in_blocks("open", "mended", "rejected")
    )
    outliers = outliers[ledger.set_aside[outliers]]
    rows = np.sort(np.append(np.flatnonzero(ledger.published), outliers))
    frame, plan, notes = approved.rows_at(rows) if len(outliers) else approved.frame, approved.plan, ()
    if chooses_periods(plan.config):
        is_chosen, notes = in_periods(plan.seconds(frame), plan.config, plan.context.now.timestamp())
        frame, outliers = frame[is_chosen], outliers[np.isin(outliers, rows[is_chosen])]
    parts = replace(plan.split(frame), removed=dict(zip(outliers.tolist(), ledger.reasons(outliers))), notes=notes)
    say(f"Held out {counted(int((parts.part == TEST).sum()), 'row')} to test on.")
    return parts


@step("clean outliers")
def clean_training_rows(approved: Approved[AnyRecipe], parts: Split) -> Split:
    """A row is screened once, when it is first among the training rows. Test rows never are."""
    cleaned, ledger = approved.plan.clean(parts), approved.outcome.ledger
    if approved.plan.screens_rows:
        training = parts.frame.index[parts.mask(TRAIN)].to_numpy()
        new = training[~ledger.rows["screened"][training]]
        found = {row: Doubt(cleaned.removed[row]) for row in new[np.isin(new, list(cleaned.removed))].tolist()}
        found = {} if len(new) < len(training) and is_a_shift(len(found), len(new)) else found
        screened = np.zeros(len(ledger), bool)
        screened[training] = True
        approved.enter(ledger := with_outliers(ledger, found, screened))
        removed = parts.removed | {row: doubt.reason for row, doubt in found.items() if ledger.barred[row]}
    else:
        kept = set(ledger.where(ledger.marks["decision"] == "keep").tolist())
        removed = {row: why for row, why in cleaned.removed.items() if row not in kept}
    cleaned = replace(cleaned, removed=removed, notes=tuple(dict.fromkeys(parts.notes + cleaned.notes)))
    say(f"Set {counted(len(cleaned.removed), 'row')} aside as outliers.")
    return cleaned


@step("select features")
def select_features(approved: Approved[AnyRecipe], parts: Split) -> Selection:
    selection = approved.plan.select(parts)
    say(f"Selected {counted(len(selection.columns), 'column')}.")
    return selection


@step("fit")
def fit(approved: Approved[AnyRecipe], parts: Split, selection: Selection) -> Fitted[FittedModel]:
    source = SourceFormat(approved.contract.missing_codes, approved.contract.date_orders)
    fitted = approved.plan.fit(parts, selection).for_source(source)
    say(" ".join(("Fitted.", *fitted.notes[:1])))
    return fitted


@step("evaluate")
def evaluate(
    run: Run[RetrainConfig],
    approved: Approved[AnyRecipe],
    parts: Split,
    selection: Selection,
    fitted: Fitted[FittedModel],
) -> Evaluated:
    live, notes = run.registry.live(), []
    earlier: dict[int | None, StoredVersion | UnreadableVersion] = {}
    for version in {live.version, live.anchor} - {None}:
        try:
            earlier[version] = run.registry.stored_version(version or 0)
        except UnreadableModel as error:
            earlier[version] = UnreadableVersion(version or 0, error.reason)
        except DamagedModel as error:
            notes.append(f"{error.what}, so it was not compared.")
    found_damage = bool(notes)
    if live.version in earlier and (
        changed := run.config.differences_from(run.registry.card(live.version or 0).config)
    ):
        notes.append(f"These options differ from those of live version {live.version}: {changed}.")
    if chosen := [f"{name} {value:.3g}" for name, value in run.chosen_goal().items() if value]:
        notes.append(f"Its threshold is set for {chosen[0]}, as that of the one that a person chose was.")
    by_hand = f"sluicegate promote {run.pipeline.name} {run.registry.next_version}"
    anchor = earlier.get(live.anchor)
    evaluation = evaluate_candidate(
        approved.plan, parts, fitted, rival := earlier.get(live.version, anchor), anchor, by_hand
    )
    claims = rival.claims.checked(evaluation.review.realised) if isinstance(rival, StoredVersion) else []
    return Evaluated(evaluation, live, found_damage, tuple(notes), fitted.diagnose(), claims, parts.frame)


@step("promote")
def promote(
    run: Run[RetrainConfig], approved: Approved[AnyRecipe], fitted: Fitted[FittedModel], evaluated: Evaluated
) -> tuple[int, Verdict]:
    verdict, assessment = evaluated.evaluation.verdict, evaluated.evaluation.assessment
    if verdict.promoted and run.registry.live().version != evaluated.against.version:
        verdict = Verdict(
            False, "Not promoted: someone changed the live version during this run, so the comparison is out of date."
        )
    lead = assessment.scores.measures[0] if assessment.scores else None
    monitor, labels = MODEL_KINDS[run.config.kind].monitor, evaluated.evaluation.review.labels
    card = Card(
        kind=run.config.kind,
        method=fitted.final.method,
        run=run.name,
        created=run.started.isoformat(timespec="seconds"),
        verdict=verdict.sentence,
        settled=fitted.settled,
        thresholds=for_final_fit(assessment.thresholds, fitted),
        goal=run.chosen_goal(),
        rejected=not verdict.promoted,
        metrics=finite(assessment.metrics),
        intervals=assessment.intervals,
        tested_on=assessment.rows_behind(lead.key) if lead else "no rows",
        labels=labels and labels.model_dump(),
        own_score=(lead.name, lead.value) if lead else None,
        own_error=lead.standard_error if lead else None,
        reading=approved.contract.reading.model_dump(mode="json"),
        config=run.anchored_config,
        reference=monitor.training_profile(fitted.final, evaluated.rows, approved.contract).model_dump(),
    )
    run.commit.version = version = run.registry.add(fitted, card)
    run.commit.waits, run.commit.episodes = verdict.waits, fitted.episodes and fitted.episodes.records
    if verdict.promoted:
        run.commit.promotion = evaluated.against.version, verdict.becomes_anchor or evaluated.found_damage
    return version, verdict


@step("report")
def report_retraining(
    run: Run[RetrainConfig],
    approved: Approved[AnyRecipe],
    parts: Split,
    selection: Selection,
    fitted: Fitted[FittedModel],
    evaluated: Evaluated,
    promoted: tuple[int, Verdict],
) -> RunResult:
    (version, verdict), name, outcome = promoted, run.pipeline.name, approved.latest
    kind, source_rows = MODEL_KINDS[run.config.kind], rows_of(outcome).take(np.arange(len(outcome.ledger)), ()).rows
    evidence = RetrainingEvidence(
        approved.plan, parts, selection, fitted, evaluated.evaluation, evaluated.diagnosis, source_rows
    )
    use = f"Use it with `{kind.usage.format(name)}`."
    overrule = f"See why with `sluicegate report {name}`. To overrule, run `sluicegate promote {name} {version}`."
    if verdict.waits:
        overrule = (
            f"See its evidence with `sluicegate report {name}`. Then run `sluicegate promote {name} {version}`, or "
            f"`sluicegate dismiss {name}`."
        )
    log, is_declared = fitted.episodes or EpisodeLog(), bool(getattr(run.config, "group_by", None))
    removed = {} if approved.plan.screens_rows else parts.removed
    told = (evaluated.diagnosis.sentence,) if evaluated.diagnosis else ()
    summary = RunSummary(
        "ok" if verdict.promoted else "rejected",
        verdict.sentence,
        use if verdict.promoted else overrule,
        write_quarantine(run, outcome, removed | quarantine_reasons(outcome)),
        evaluated.evaluation.assessment.metrics,
        approved.notes + parts.notes + selection.notes + fitted.notes + evaluated.notes + told + log.news,
        [*drawn(promotion_section, evaluated.evaluation), *drawn(kind.sections, evidence)],
        version,
        alerts=[*log.alerts(name, is_declared)],
        intervals=evaluated.evaluation.assessment.intervals,
        claims=evaluated.claims,
        rows_behind=evaluated.evaluation.assessment.rows_behind,
    )
    return finish(run, approved.ingested, outcome, summary)
