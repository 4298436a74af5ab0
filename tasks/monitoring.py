"""The steps of the `monitor` flow that are its own."""

from dataclasses import dataclass

import pandas as pd

from ..core.config.pipelines import CONFIGS, MonitorConfig, PipelineConfig
from ..core.config.problems import validated
from ..core.errors import InputError, counted
from ..core.evaluate.monitoring import Checkup, Reference, check_up
from ..core.evaluate.splits import row_keys
from ..core.report.monitoring import checkup_section
from ..core.result import RunResult
from ..core.tables.keys import is_among
from ..core.tables.names import match_names
from ..core.tables.table import Reading
from ..core.validation.batch import align
from ..core.validation.watching import contract_from
from ..storage.outputs import scored_rows, write_rows
from ..storage.registry import StoredModel
from .ingest import Ingested
from .report import Ending, drawn, finish, write_quarantine
from .run import Run
from .step import load_secret, step
from .telling import say
from .validate import Approved


@dataclass(frozen=True)
class Watched:
    stored: StoredModel
    reference: Reference


@step("load the live model")
def load_live(run: Run[MonitorConfig]) -> Watched:
    """Each new live version starts this flow's contract afresh, from the rows that it learned."""
    stored, store = run.registry.load(), run.contracts
    reference, event = Reference.model_validate(stored.card.reference), f"started from version {stored.version}"
    if not reference.columns:
        raise InputError(
            f"Version {stored.version} of {run.pipeline.name} reads no column, so there is nothing to watch."
        )
    starts = [entry["event"] for entry in store.history() if entry["event"].startswith("started from")]
    if starts[-1:] != [event]:
        earlier = store.load().read_as(Reading.model_validate(stored.card.reading))
        store.save(contract_from(reference.profile, reference.columns, earlier), event)
        store.clear_block()
    return Watched(stored, reference)


@step("score")
def score_batch(run: Run[MonitorConfig], approved: Approved[object], watched: Watched) -> tuple[Checkup, str]:
    table, rows, card = approved.ingested.table, approved.frame.index.to_numpy(), watched.stored.card
    new, labels = approved.outcome.new_rows[rows], _labels(run, approved.ingested, watched)
    checkup = check_up(
        watched.stored.model,
        watched.reference,
        card.own_score,
        approved.frame,
        new,
        None if labels is None else labels.iloc[rows],
    )
    out = run.config.out or str(run.folder / "scores.csv")
    write_rows(scored_rows(out, table, rows, checkup.scores), out, run.out_table, load_secret)
    say(f"Scored {counted(len(rows), 'row')} with version {card.version}.")
    return checkup, out


def _labels(run: Run[MonitorConfig], ingested: Ingested, watched: Watched) -> pd.Series | None:
    """Less those of the rows that the model learned from, which would flatter it."""
    options, values = watched.stored.card.config, ingested.table.values
    wanted = options.get("target") or options.get("label") or ""
    if not (name := match_names([wanted], values.columns).get(wanted)):
        return None
    frame, tested = align(values, ingested.contract).frame, run.registry.contender(watched.stored.version)
    known = tested.acquaintance
    learned = known.knows(frame, as_live=True) if known else is_among(row_keys(frame, [name]), tested.learned)
    codes = watched.reference.missing_codes
    return frame[name].mask(learned | frame[name].isin(codes.get(match_names([name], codes).get(name, ""), [])))


@step("report")
def report_monitoring(
    run: Run[MonitorConfig], approved: Approved[object], watched: Watched, scored: tuple[Checkup, str]
) -> RunResult:
    (checkup, out), name, version = scored, run.pipeline.name, watched.stored.version
    action = (
        f"Retraining follows; `sluicegate status {name}` shows how it ends." if run.config.retrain else "Retrain it."
    )
    sections = drawn(
        checkup_section, checkup, watched.reference, approved.outcome.observation.profile, watched.stored.model
    )
    ending = Ending(
        "ok",
        checkup.sentence(version),
        action if checkup.triggers else "",
        write_quarantine(run, approved.ingested.table, approved.quarantined),
        checkup.metrics,
        sections=sections,
        output=out,
        alerts=checkup.alerts(version),
    )
    return finish(run, approved.ingested, approved.outcome, ending)


def retraining_for(config: MonitorConfig, watched: Watched, result: RunResult) -> PipelineConfig | None:
    """The live model's own options, if the batch called for retraining."""
    if not (config.retrain and "retrain-needed" in result.alerts):
        return None
    card = watched.stored.card
    ours = {"name": config.pipeline, "workspace": config.workspace, "force": False}
    given = {"source": config.retrain_source, "notify": config.notify}
    return validated(CONFIGS[f"retrain_{card.kind}"], card.config | ours | {k: v for k, v in given.items() if v})
