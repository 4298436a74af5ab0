"""Read the source as its contract remembers, with people's decisions applied."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ..core.config.addresses import redacted
from ..core.config.pipelines import CleanConfig, PipelineConfig, RecommenderConfig
from ..core.errors import InputError, counted
from ..core.pipelines.result import RunResult
from ..core.recommend.unpivot import unpivot
from ..core.tables.options import ReadOptions
from ..core.tables.review import Review, apply_decisions
from ..core.tables.sheet import Sheet
from ..core.tables.stacking import with_absent_columns
from ..core.tables.table import Table
from ..core.validation import Contract
from ..storage.contracts import read_suite
from ..storage.decision_files import decision_files, read_decisions
from ..storage.listing import wait_until_still
from ..storage.outputs import check_destination, is_there
from ..storage.partitions import Partition, partitions_of, read_first
from ..storage.sources import read_source
from .logs import say
from .run import Run
from .step import StepOutput, load_secret, step


@dataclass(frozen=True)
class Ingested(StepOutput):
    """With `partitions`, the table is only the first of them."""

    maker = "ingest"

    review: Review
    contract: Contract
    sha256: str
    side: dict[str, pd.DataFrame] = field(default_factory=dict)
    partitions: list[Partition] = field(default_factory=list)
    decisions: list[Sheet] = field(default_factory=list)
    # Of the decisions and the suite as they were read. An edit made during the run is news to the next one.
    edits_sha256: str = ""

    @property
    def table(self) -> Table:
        return self.review.table


@step("ingest")
def ingest(run: Run[PipelineConfig]) -> Ingested:
    config, contract, digest = run.config, run.contracts.load(), hashlib.sha256()
    if out := getattr(config, "out", None):
        check_destination(out, config.source)
    edited = decision_files(run.runs, config.decisions)
    edits = _digest_of([*edited, Path(config.suite or "").expanduser()])
    if config.suite:
        contract = contract.with_terms(own_suite=read_suite(config.suite))
    wait_until_still(config.source)
    options, partitions, side = config.read.over(contract.reading.options), [], {}
    if isinstance(config, CleanConfig) and (
        partitions := partitions_of(config.source, options, config.partition_mb, run.scratch)
    ):
        table = read_first(partitions, config.read, contract.reading)
        table = with_absent_columns(table, contract.reading) if partitions[0].of_folder else table
        digest.update(" ".join(partition.identity for partition in partitions).encode())
        say(f"Cut {config.source} into {counted(len(partitions), 'partition')}.")
    else:
        table = read_source(config.source, config.read, contract.reading, load_secret, digest.update)
        say(
            f"Read {counted(len(table), 'row')} and {counted(table.values.shape[1], 'column')} from "
            f"{redacted(config.source)}."
        )
    if not len(table) and not contract.history.batches:
        raise InputError(f"{redacted(config.source)}: It has a header and no rows. Check the export that wrote it.")
    if isinstance(config, RecommenderConfig):
        table = unpivot(table) if config.matrix and not table.supplement else table
        for role, source in (("item", config.items), ("user", config.users)):
            if source:
                side[role] = read_source(source, ReadOptions(), None, load_secret, digest.update).values
    decisions = [read_decisions(path) for path in edited]
    contract = contract if table.supplement else contract.read_as(table.reading)
    return Ingested(apply_decisions(table, decisions), contract, digest.hexdigest(), side, partitions, decisions, edits)


def _digest_of(files: list[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.is_file())).hexdigest()


def fingerprint(run: Run[PipelineConfig], ingested: Ingested) -> str:
    """Of the source, the options, the contract, and the files that a person edited."""
    watched = run.registry.live().version if run.config.flow == "monitor" else None
    terms = run.contracts.path.read_bytes() if run.contracts.path.exists() else b""
    return hashlib.sha256(
        f"{ingested.sha256} {run.config.essentials} {watched} {ingested.edits_sha256}".encode() + terms
    ).hexdigest()


def unchanged_since(run: Run[PipelineConfig], ingested: Ingested) -> RunResult | None:
    """The last run's result, if this one would repeat it and what it made is still there."""
    last = run.runs.last(run.config.flow)
    ages = ingested.contract.terms.limits.max_age_days is not None
    if run.config.force or ages or last is None or last.result.status == "blocked":
        return None
    if last.fingerprint != fingerprint(run, ingested):
        return None
    output = getattr(run.config, "out", None) or last.result.output
    is_whole = not output or is_there(output, run.out_table, load_secret)
    return last.result if is_whole and run.registry.is_whole() else None
