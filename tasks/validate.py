"""Check the batch against its contract, and let it through or stop the run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NoReturn, TypeVar, cast

import pandas as pd

from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError, counted
from ..core.pipelines.recipes.base import Recipe, RunContext
from ..core.pipelines.result import Blocked
from ..core.validation import Contract, Finding, Outcome, check_contract
from ..core.validation.contract import anomaly_labels
from ..core.validation.learn import follow, hold
from .ingest import Ingested
from .logs import say
from .report import RunSummary, finish, write_quarantine
from .run import Config, Run
from .step import StepOutput, step

SHOWN_BLOCKS = 5
Plan = TypeVar("Plan", covariant=True)


@dataclass(frozen=True)
class Checked(StepOutput, Generic[Plan]):
    """`plan` is what the flow made of its options and the batch's columns; None if the batch is blocked."""

    maker = "validate"

    ingested: Ingested
    outcome: Outcome
    plan: Plan | None
    quarantined: dict[int, str]
    # Set when the outcome's frame is a sample of so many rows.
    rows_in: int | None = None


@dataclass(frozen=True)
class Approved(StepOutput, Generic[Plan]):
    """Only `gate` makes one. The index of `frame` is each row's position in the source."""

    maker = "gate"

    ingested: Ingested
    outcome: Outcome
    plan: Plan
    frame: pd.DataFrame
    quarantined: dict[int, str]
    contract: Contract
    notes: tuple[str, ...]


@step("validate")
def validate(
    run: Run[Config], ingested: Ingested, make_plan: type[Plan] | Callable[[Config, pd.DataFrame], Plan] = lambda *_: ()
) -> Checked[Plan]:
    """`make_plan` is a recipe's class, or a function of the options and the batch. It refuses what does not fit."""
    if ingested.partitions:
        raise InputError("The source is cut into partitions, which only the clean flow checks. Raise partition_mb.")
    source, review = ingested.table, ingested.review
    outcome = check_contract(
        source.values,
        ingested.contract,
        now=run.started,
        malformed=source.malformed,
        vouched=review.kept,
        supplement=source.supplement,
        table=source,
    )
    if run.config.flow == "monitor":  # its contract holds only the columns that the model reads
        outcome = replace(
            outcome, findings=tuple(f for f in outcome.findings if f.check not in ("new columns", "drift"))
        )
    # A wrong column name is the user's to fix first. A column that the export lost is the gate's to report.
    plan: Any
    if not outcome.passed and ingested.contract.history.batches:
        plan = None
    elif isinstance(make_plan, type) and issubclass(make_plan, Recipe):
        labels = anomaly_labels(outcome.observation.columns)
        context = RunContext(run.started, ingested.side, run.registry.settled(), say, labels)
        plan = make_plan.for_batch(run.config, outcome.frame, context)
        outcome = plan.extend_gate(outcome, ingested.contract)
    else:
        plan = cast("Callable[..., Plan]", make_plan)(run.config, outcome.frame)
    return Checked(ingested, outcome, plan, outcome.quarantined | review.dropped)


@step("gate")
def gate(run: Run[PipelineConfig], checked: Checked[Plan]) -> Approved[Plan]:
    outcome, contract, store = checked.outcome, checked.ingested.contract, run.contracts
    supplement, first = checked.ingested.table.supplement, not contract.history.batches
    if not outcome.passed or checked.plan is None:
        _block(run, checked)
    if not supplement:
        contract = follow(contract, outcome.observation)
        store.save(contract, "learned" if first else "followed")
        added = [name for finding in outcome.findings if finding.check == "new columns" for name in finding.columns]
        store.note_new_columns({name: outcome.observation.columns[name] for name in added})
        if not contract.held:
            store.clear_block()
    drifts = sum(finding.effect == "drift" for finding in outcome.findings)
    say(
        f"The gate passed the batch: {counted(len(checked.quarantined), 'row')} quarantined, "
        f"{counted(drifts, 'remark')}."
    )
    frame = (
        outcome.frame.drop(index=list(checked.quarantined), errors="ignore") if checked.quarantined else outcome.frame
    )
    notes = (f"This first batch made the contract, {store.path}.",) if first and not supplement else ()
    return Approved(checked.ingested, outcome, checked.plan, frame, checked.quarantined, contract, notes)


def _block(run: Run[PipelineConfig], checked: Checked[object]) -> NoReturn:
    outcome, contract, store = checked.outcome, checked.ingested.contract, run.contracts
    supplement, first = checked.ingested.table.supplement, not contract.history.batches
    reason = "\n".join(_headlines(outcome.blocks))
    streak = 1 if supplement else store.note_block(outcome.observation, contract.terms.reading, reason)
    if not (first or supplement) and len(outcome.observation.held) != len(contract.held):
        store.save(hold(store.load(), outcome.observation), "blocked")
    steps = " ".join(dict.fromkeys(finding.next_step(run.pipeline.name) for finding in outcome.blocks))
    notes = (f"This is blocked run {streak} in a row.",) if streak > 1 else ()
    if checked.rows_in is None:
        everything = dict.fromkeys(range(len(outcome.frame)), f"the batch was blocked: {outcome.blocks[0].message}")
        quarantine = write_quarantine(run, checked.ingested.table, everything | checked.quarantined)
    else:
        quarantine = replace(
            write_quarantine(run, checked.ingested.table, {}), rows_in=checked.rows_in, count=checked.rows_in
        )
        notes += ("A source that is cut into partitions is not copied into the quarantine file.",)
    summary = RunSummary("blocked", f"Blocked: {reason}", steps, quarantine, notes=notes, blocked_in_a_row=streak)
    raise Blocked(finish(run, checked.ingested, outcome, summary))


def _headlines(blocks: list[Finding]) -> list[str]:
    more = [f"And {len(blocks) - SHOWN_BLOCKS} more, in the report."] if len(blocks) > SHOWN_BLOCKS else []
    return [finding.message for finding in blocks[:SHOWN_BLOCKS]] + more
