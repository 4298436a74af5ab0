"""Check the source against its contract and its ledger, and let it through or stop the run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, NoReturn, TypeVar, cast

import numpy as np
import pandas as pd

from ..core.config.pipelines import PipelineConfig
from ..core.errors import counted, listed
from ..core.ledger.entries import Ledger
from ..core.ledger.rows import slice_rows
from ..core.model_kinds import MODEL_KINDS
from ..core.pipelines.episode_log import EpisodeLog
from ..core.pipelines.recipes.base import Recipe, RunContext
from ..core.pipelines.result import Blocked
from ..core.pipelines.screening import for_options
from ..core.validation import Contract, Outcome
from ..core.validation.contract import anomaly_labels
from ..core.validation.descriptions import SOURCES
from ..core.validation.suite import digest_of, key_of
from .ingest import Ingested
from .logs import say
from .report import RunSummary, Scoring, finish, rows_of, write_quarantine
from .run import Config, Run
from .step import StepOutput, step

Plan = TypeVar("Plan", covariant=True)


@dataclass(frozen=True)
class Checked(StepOutput, Generic[Plan]):
    """`plan` is what the flow made of its options and the batch's columns; None if the batch is blocked."""

    maker = "validate"

    ingested: Ingested
    outcome: Outcome
    plan: Plan | None
    # The options that decide which rows the plan can use.
    row_options: object = None
    # Every row, if the plan has read them.
    rows: pd.DataFrame | None = None


@dataclass(frozen=True)
class Approved(StepOutput, Generic[Plan]):
    """Only `gate` makes one. `contract` is the one that the gate would leave."""

    maker = "gate"

    run: Run[PipelineConfig]
    checked: Checked[Plan]
    outcome: Outcome
    plan: Plan
    contract: Contract
    notes: tuple[str, ...]

    @property
    def ingested(self) -> Ingested:
        return self.checked.ingested

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every row of the source that can be published. Its index is each row's position there."""
        return self.rows_at(np.flatnonzero(self.outcome.ledger.published))

    def rows_at(self, positions: np.ndarray) -> pd.DataFrame:
        if (rows := self.checked.rows) is None:
            return self.outcome.reader.frame(positions)
        return rows if len(positions) == len(rows) else rows.take(positions)

    @property
    def quarantined(self) -> dict[int, str]:
        return self.outcome.quarantined

    @property
    def latest(self) -> Outcome:
        """With the outliers that later steps have found."""
        return self.run.outcome or self.outcome

    def enter(self, ledger: Ledger) -> None:
        """Have the run commit this ledger, which has the outliers too."""
        _stage(self.run, self.checked, self.latest.screened(ledger))

    def enter_load(self, **columns: np.ndarray) -> None:
        """Have it commit what an output table will hold of each row."""
        _stage(self.run, self.checked, replace(self.latest, ledger=self.latest.ledger.with_rows(**columns)))


def _stage(run: Run[PipelineConfig], checked: Checked[object], outcome: Outcome) -> None:
    from ..core.validation.settling import kept_rows, settle

    def settled() -> None:
        contract, commit = checked.ingested.contract, run.commit
        commit.contract = settle(contract, outcome, checked.row_options)
        commit.event = commit.event if contract.history.batches else "learned"
        rows, n_source, cursor = rows_of(outcome), outcome.reconciled.n_source, checked.ingested.cursor
        terms, accumulates = commit.contract.terms, getattr(run.config, "load", None) == "accumulate"
        needs_copies = cursor or (terms.key and (terms.source_is != "batches" or accumulates))
        kept = kept_rows(outcome.ledger, n_source)
        commit.copies = rows.copied(kept) if needs_copies else []
        if cursor:
            commit.copies = rows.compacted(commit.copies, kept)
            commit.cursor = rows.with_excerpt(cursor.model_copy(update={"rows": n_source}), outcome.ledger.noted)

    run.hand_in(outcome, None if checked.ingested.is_supplement else settled)


@step("validate")
def validate(
    run: Run[Config], ingested: Ingested, make_plan: type[Plan] | Callable[[Config, pd.DataFrame], Plan] = lambda *_: ()
) -> Checked[Plan]:
    """`make_plan` is a recipe's class, or a function of the options and the columns. It refuses what does not fit."""
    from ..core.validation.judging import Occasion, judge, judge_supplement  # loads Great Expectations

    recipe = make_plan if isinstance(make_plan, type) and issubclass(make_plan, Recipe) else None
    options, contract = recipe and [getattr(run.config, name) for name in recipe.row_options], ingested.contract
    if ingested.is_supplement:
        outcome = judge_supplement(ingested.rows, contract)
    else:
        occasion = Occasion(run.started, ingested.decisions, options, bool(ingested.cursor))
        outcome = judge(ingested.rows, contract, replace(occasion, spares_values=_leaves_values_to_the_model(run)))
    if run.config.flow == "monitor":  # its contract holds only the columns that the model reads
        outcome = replace(
            outcome, findings=tuple(f for f in outcome.findings if f.check not in ("new columns", "drift"))
        )
        read = {name: terms for name, terms in outcome.observation.columns.items() if name in contract.terms.columns}
        outcome = outcome.observing(columns=read)
    # A wrong column name is the user's to fix first. A column that the export lost is the gate's to report.
    if not outcome.passed and (contract.history.batches or not outcome.case):
        return Checked(ingested, outcome, None, options)
    if recipe is None:
        columns = pd.DataFrame(columns=list(outcome.reader.contract.terms.columns))
        return Checked(ingested, outcome, cast("Callable[..., Plan]", make_plan)(run.config, columns), options)
    rows, ledger = outcome.frame, outcome.ledger
    usable = rows if ledger.published.all() else rows[ledger.published]
    labels = anomaly_labels(outcome.reader.contract.terms.columns)
    context = RunContext(run.started, ingested.side, run.registry.settled(), say, labels, ledger.rows["batch"])
    context = replace(context, episodes=EpisodeLog(tuple(run.pipeline.episodes())), load_live=run.registry.live_model)
    config = run.config.model_copy(update=(goal := run.chosen_goal()))
    plan: Any = recipe.for_batch(config, usable, replace(context, follows_a_choice=bool(goal)))
    return Checked(ingested, plan.extend_gate(outcome, usable, contract), plan, options, rows)


def _leaves_values_to_the_model(run: Run[PipelineConfig]) -> bool:
    card = run.pipeline.live_card() if run.config.flow == "monitor" else None
    return bool(card and MODEL_KINDS[card.kind].monitor.judges_values)


@step("gate")
def gate(run: Run[PipelineConfig], checked: Checked[Plan], scoring: Scoring | None = None) -> Approved[Plan]:
    """`scoring` is for the report, if the batch is blocked after it was scored."""
    from ..core.validation.learn import follow

    outcome, before, config = checked.outcome, checked.ingested.contract, run.config
    if not outcome.passed or checked.plan is None:
        _block(run, checked, scoring)
    screening = digest_of(config.model_dump(include=set(config.screening_options)))
    _stage(run, checked, outcome := replace(outcome, ledger=for_options(outcome.ledger, screening)))
    drifts = sum(finding.effect == "drift" for finding in outcome.findings)
    quarantined = counted(int(outcome.ledger.set_aside.sum()), "row")
    say(f"The gate passed the batch: {quarantined} quarantined, {counted(drifts, 'remark')}.")
    contract = before if checked.ingested.is_supplement else follow(before, outcome.observation)
    notes = [*checked.ingested.notes, *_inferences(before, contract, run)]
    if config.flow.startswith("retrain"):
        lacking = (block for block in outcome.ledger.book.open_blocks if block.segment)
        notes += [f"Training lacks the part in block {block.id}. {block.headline}" for block in lacking]
    return Approved(run, checked, outcome, checked.plan, contract, tuple(notes))


def _inferences(before: Contract, after: Contract, run: Run[PipelineConfig]) -> list[str]:
    """What this run inferred, which later runs take as given."""
    notes = []
    if after.history.batches and not before.history.batches:
        notes.append(f"This first batch made the contract, {run.commit.contracts.path}.")
    if (key := key_of(after.terms)) and key != key_of(before.terms):
        notes.append(
            f"Column {listed([key])} is taken as the key, so a row that repeats one is quarantined. "
            f"If a later row replaces the earlier one, give --key {key}."
        )
    if after.terms.segment_by is None and (columns := after.history.segment_columns) != before.history.segment_columns:
        notes.append(
            f"Rows are also judged by {listed(columns)}, where their values recur. To change that, give --segment-by."
        )
    if (relations := after.history.relations) and not before.history.relations:
        notes.append(f"Later batches are held to: {'; '.join(map(str, relations))}.")
    if after.terms.source_is and not before.terms.source_is:
        notes.append(f"{SOURCES[after.terms.source_is]} To change that, give --source-is.")
    return notes


def _block(run: Run[PipelineConfig], checked: Checked[object], scoring: Scoring | None) -> NoReturn:
    """The terms stay as they were stored: a suite or key that is given is kept from the first run that passes."""
    from ..core.validation.settling import describe_blocks, settle

    outcome, ingested, name = checked.outcome, checked.ingested, run.pipeline.name
    n_source, last = outcome.reconciled.n_source, run.runs.last(run.config.flow)
    ledger, notes, target = outcome.ledger, list(ingested.notes), name
    if not ingested.is_supplement:
        held, stored = (
            settle(ingested.contract, outcome, checked.row_options),
            run.commit.contract or run.commit.stored.contract,
        )
        run.commit.contract = replace(held, terms=stored.terms)
        run.commit.event, ledger = "edited", held.ledger.on(ledger.rows).with_book(batches=ledger.book.batches)
        if any(finding.check != "held" for finding in outcome.blocks):
            target = f"{name} --block {held.ledger.book.open_blocks[-1].id}"
    streak = 1 + (last.result.blocked_in_a_row if last and not ingested.is_supplement else 0)
    notes += [f"This is blocked run {streak} in a row."] * (streak > 1)
    rows, limit = np.flatnonzero(ledger.set_aside[:n_source]), slice_rows(len(ledger.book.columns))
    reasons = dict(zip(rows[:limit].tolist(), ledger.reasons(rows[:limit])))
    if n_source <= limit:
        reasons = dict.fromkeys(range(n_source), "no fault of its own, but the run was blocked") | reasons
    else:
        notes.append(f"The source is large, so the quarantine file has only {len(reasons):,} rows that are set aside.")
    quarantine = replace(write_quarantine(run, replace(outcome, ledger=ledger), reasons), count=n_source)
    steps = " ".join(dict.fromkeys(finding.next_step(name, target) for finding in outcome.blocks))
    summary = RunSummary(
        "blocked",
        f"Blocked: {describe_blocks(outcome.blocks)}",
        steps,
        quarantine,
        notes=tuple(notes),
        blocked_in_a_row=streak,
    )
    raise Blocked(
        finish(run, ingested, replace(outcome, ledger=ledger), scoring.added_to(summary) if scoring else summary)
    )
