"""The steps of the retraining chain that follow the gate. The kind of model is the approved batch's `plan`."""

from dataclasses import dataclass, replace

from ..core.config.pipelines import RetrainConfig
from ..core.errors import InputError, counted
from ..core.model_kinds import MODEL_KINDS
from ..core.pipelines.alerts import Alert
from ..core.pipelines.evaluation import Evaluation, StoredVersion, UnreadableVersion, evaluate_candidate
from ..core.pipelines.fitted_model import FittedModel
from ..core.pipelines.promotion import Verdict
from ..core.pipelines.recipes.base import AnyRecipe, Fitted, Recipe, Selection
from ..core.pipelines.result import RunResult
from ..core.predict.diagnosis import Diagnosis
from ..core.report.retraining import RetrainingEvidence, promotion_section
from ..core.splitting import TEST, Split
from ..core.tables.encoding import SourceFormat
from ..storage.registry import Card, DamagedModel, Live, UnreadableModel
from .logs import say
from .report import RunSummary, drawn, finish, finite, write_quarantine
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
    parts = approved.plan.split(approved.frame)
    say(f"Held out {counted(int((parts.part == TEST).sum()), 'row')} to test on.")
    return parts


@step("clean outliers")
def clean_training_rows(approved: Approved[AnyRecipe], parts: Split) -> Split:
    cleaned = approved.plan.clean(parts)
    cleaned = replace(
        cleaned, removed={row: why for row, why in cleaned.removed.items() if row not in approved.ingested.review.kept}
    )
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
            earlier[version] = run.registry.tested_fit(version or 0)
        except UnreadableModel as error:
            earlier[version] = UnreadableVersion(version or 0, error.reason)
        except DamagedModel as error:
            notes.append(f"{error.what}, so it was not compared.")
    found_damage = bool(notes)
    if live.version in earlier and (
        changed := run.config.differences_from(run.registry.card(live.version or 0).config)
    ):
        notes.append(f"These options differ from those of live version {live.version}: {changed}.")
    by_hand = f"sluicegate promote {run.pipeline.name} {max(run.registry.versions(), default=0) + 1}"
    anchor = earlier.get(live.anchor)
    evaluation = evaluate_candidate(approved.plan, parts, fitted, earlier.get(live.version, anchor), anchor, by_hand)
    return Evaluated(evaluation, live, found_damage, tuple(notes), fitted.diagnose())


@step("promote")
def promote(
    run: Run[RetrainConfig], approved: Approved[AnyRecipe], fitted: Fitted[FittedModel], evaluated: Evaluated
) -> tuple[int, Verdict]:
    verdict, assessment = evaluated.evaluation.verdict, evaluated.evaluation.assessment
    lead = assessment.scores.measures[0] if assessment.scores else None
    monitor = MODEL_KINDS[run.config.kind].monitor
    card = Card(
        kind=run.config.kind,
        method=fitted.final.method,
        run=run.folder.name,
        created=run.started.isoformat(timespec="seconds"),
        verdict=verdict.sentence,
        settled=fitted.settled,
        rejected=not verdict.promoted,
        metrics=finite(assessment.metrics),
        own_score=(lead.name, lead.value) if lead else None,
        own_error=lead.standard_error if lead else None,
        reading=approved.contract.reading.model_dump(mode="json"),
        config=run.anchored_config,
        reference=monitor.training_profile(fitted.final, approved.frame, approved.contract).model_dump(),
    )
    version = run.registry.add(fitted, card)
    becomes_anchor = verdict.becomes_anchor or evaluated.found_damage
    if verdict.promoted and not run.registry.promote(
        version, anchor=becomes_anchor, unless_moved_from=evaluated.against
    ):
        verdict = Verdict(
            False, "Not promoted: someone changed the live version during this run, so the comparison is out of date."
        )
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
    (version, verdict), name = promoted, run.pipeline.name
    kind, source_rows = MODEL_KINDS[run.config.kind], approved.ingested.table.rows
    evidence = RetrainingEvidence(
        approved.plan, parts, selection, fitted, evaluated.evaluation, evaluated.diagnosis, source_rows
    )
    use = f"Use it with `{kind.usage.format(name)}`."
    overrule = f"See why with `sluicegate report {name}`. To overrule, run `sluicegate promote {name} {version}`."
    told = (evaluated.diagnosis.sentence,) if evaluated.diagnosis else ()
    summary = RunSummary(
        "ok" if verdict.promoted else "rejected",
        verdict.sentence,
        use if verdict.promoted else overrule,
        write_quarantine(run, approved.ingested.table, approved.quarantined | parts.removed),
        evaluated.evaluation.assessment.metrics,
        approved.notes + parts.notes + selection.notes + fitted.notes + evaluated.notes + told,
        [*drawn(promotion_section, evaluated.evaluation), *drawn(kind.sections, evidence)],
        version,
        alerts=[Alert("needs-a-look", verdict.sentence)] if verdict.promoted and verdict.needs_a_look else [],
    )
    return finish(run, approved.ingested, approved.outcome, summary)
