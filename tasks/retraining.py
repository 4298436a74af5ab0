"""The steps of the retraining chain that follow the gate. The kind of model is the approved batch's `plan`."""

from dataclasses import dataclass, replace
from typing import Any

from ..core.alerts import Alert
from ..core.config.pipelines import RetrainConfig
from ..core.errors import InputError, counted
from ..core.evaluate.judging import Contender, Judgement, judge
from ..core.evaluate.monitoring import reference_of
from ..core.evaluate.promotion import Verdict
from ..core.evaluate.recipe import Fitted, Recipe, Selection
from ..core.evaluate.splits import TEST, Parts
from ..core.report.retraining import retraining_sections
from ..core.result import RunResult
from ..core.tables.encoding import Spelling
from ..storage.registry import Card, DamagedModel, Live
from .report import Ending, drawn, finish, finite, write_quarantine
from .run import Run
from .step import step
from .telling import say
from .validate import Approved

USE = {
    "anomaly": "sluicegate score {} SOURCE",
    "predictor": "sluicegate score {} SOURCE",
    "recommender": "sluicegate recommend {} --user USER",
}


@dataclass(frozen=True)
class Evaluated:
    judgement: Judgement
    against: Live
    found_damage: bool
    notes: tuple[str, ...]
    diagnosis: Any


def check_kind(run: Run[RetrainConfig]) -> None:
    if (cards := run.registry.cards()) and cards[-1].kind != run.config.kind:
        raise InputError(
            f"{run.pipeline.name} already has {cards[-1].kind} models, and a name has one kind. Choose another --name."
        )


@step("split")
def split(approved: Approved[Recipe]) -> Parts:
    if not isinstance(approved.plan, Recipe):
        raise TypeError(
            "To retrain, give `validate` the kind of model, as in validate(run, ingested, PredictorRecipe)."
        )
    parts = approved.plan.split(approved.frame)
    say(f"Held out {counted(int((parts.part == TEST).sum()), 'row')} to test on.")
    return parts


@step("clean outliers")
def clean_training_rows(approved: Approved[Recipe], parts: Parts) -> Parts:
    cleaned = approved.plan.clean(parts)
    cleaned = replace(
        cleaned, removed={row: why for row, why in cleaned.removed.items() if row not in approved.ingested.review.kept}
    )
    say(f"Set {counted(len(cleaned.removed), 'row')} aside as outliers.")
    return cleaned


@step("select features")
def select_features(approved: Approved[Recipe], parts: Parts) -> Selection:
    selection = approved.plan.select(parts)
    say(f"Selected {counted(len(selection.columns), 'column')}.")
    return selection


@step("fit")
def fit(approved: Approved[Recipe], parts: Parts, selection: Selection) -> Fitted:
    spelling = Spelling(approved.contract.missing_codes, approved.contract.date_orders)
    fitted = approved.plan.fit(parts, selection).reading(spelling)
    say(" ".join(("Fitted.", *fitted.notes[:1])))
    return fitted


@step("evaluate")
def evaluate(
    run: Run[RetrainConfig], approved: Approved[Recipe], parts: Parts, selection: Selection, fitted: Fitted
) -> Evaluated:
    live, notes = run.registry.live(), []
    contenders: dict[int | None, Contender] = {}
    for version in {live.version, live.anchor} - {None}:
        try:
            contenders[version] = run.registry.contender(version or 0)
        except DamagedModel as error:
            notes.append(f"{error.what}, so it was not compared.")
    found_damage = bool(notes)
    if live.version in contenders and (
        changed := run.config.differences_from(run.registry.card(live.version or 0).config)
    ):
        notes.append(f"These options differ from those of live version {live.version}: {changed}.")
    by_hand = f"sluicegate promote {run.pipeline.name} {max(run.registry.versions(), default=0) + 1}"
    anchor = contenders.get(live.anchor)
    judgement = judge(approved.plan, parts, fitted, contenders.get(live.version, anchor), anchor, by_hand)
    return Evaluated(judgement, live, found_damage, tuple(notes), approved.plan.diagnose(parts, selection, fitted))


@step("promote")
def promote(
    run: Run[RetrainConfig], approved: Approved[Recipe], fitted: Fitted, evaluated: Evaluated
) -> tuple[int, Verdict]:
    verdict, assessment = evaluated.judgement.verdict, evaluated.judgement.assessment
    lead = assessment.scores.measures[0] if assessment.scores else None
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
        reading=approved.contract.reading.model_dump(mode="json"),
        config=run.anchored_config,
        reference=reference_of(fitted.final, approved.frame, approved.contract, approved.plan.named_roles).model_dump(),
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
    approved: Approved[Recipe],
    parts: Parts,
    selection: Selection,
    fitted: Fitted,
    evaluated: Evaluated,
    promoted: tuple[int, Verdict],
) -> RunResult:
    (version, verdict), name = promoted, run.pipeline.name
    use = f"Use it with `{USE[run.config.kind].format(name)}`."
    overrule = f"See why with `sluicegate report {name}`. To overrule, run `sluicegate promote {name} {version}`."
    told = (evaluated.diagnosis.sentence,) if evaluated.diagnosis else ()
    ending = Ending(
        "ok" if verdict.promoted else "rejected",
        verdict.sentence,
        use if verdict.promoted else overrule,
        write_quarantine(run, approved.ingested.table, approved.quarantined | parts.removed),
        evaluated.judgement.assessment.metrics,
        approved.notes + parts.notes + selection.notes + fitted.notes + evaluated.notes + told,
        drawn(
            retraining_sections,
            approved.plan,
            parts,
            selection,
            fitted,
            evaluated.judgement,
            evaluated.diagnosis,
            approved.ingested.table.rows,
        ),
        version,
        alerts=[Alert("needs-a-look", verdict.sentence)] if verdict.promoted and verdict.needs_a_look else [],
    )
    return finish(run, approved.ingested, approved.outcome, ending)
