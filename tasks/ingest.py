"""Read the source as its contract remembers, and the files in which people have decided on rows."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..core.config.addresses import redacted
from ..core.config.pipelines import CleanConfig, PipelineConfig, RecommenderConfig
from ..core.errors import InputError, counted, quoted
from ..core.ledger.decisions import DecisionFile
from ..core.pipelines.result import RunResult
from ..core.recommend.unpivot import unpivot
from ..core.tables.identity import kinds_of
from ..core.tables.names import find_column
from ..core.tables.options import ReadOptions
from ..core.tables.stacking import with_absent_columns
from ..core.tables.table import Reading, Table
from ..core.validation import Contract
from ..core.validation.contract import ColumnTerms
from ..core.validation.suite import digest_of, written_rules
from ..storage.contracts import read_suite
from ..storage.decision_files import decision_files, read_decision_files, stamp
from ..storage.listing import wait_until_still
from ..storage.outputs import check_destination, stamp_of
from ..storage.partition_tables import InMemory, Partitions
from ..storage.partitions import LARGE, partitions_of, read_first, read_layout, write_layout
from ..storage.proposals import numbering_after
from ..storage.source_rows import SourceRows
from ..storage.sources import read_source
from ..storage.staged_output import remove_drafts
from .logs import say
from .run import Run
from .step import StepOutput, load_secret, step

LEAST_MB_IN_MEMORY = 8


@dataclass(frozen=True)
class Ingested(StepOutput):
    maker = "ingest"

    rows: SourceRows
    # Whether it is a quarantine file that was fed back in, and what its first partition showed of how to read it.
    is_supplement: bool
    reading_notes: tuple[str, ...]
    # With this run's options for it.
    contract: Contract
    sha256: str
    side: dict[str, pd.DataFrame] = field(default_factory=dict)
    decisions: list[DecisionFile] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    # Of the decisions as they were read. An edit made during the run is news to the next one.
    edits: str = ""

    @property
    def table(self) -> Table:
        return self.rows.take(np.arange(len(self.rows)))


@step("ingest")
def ingest(run: Run[PipelineConfig]) -> Ingested:
    config, digest, side = run.config, hashlib.sha256(), {}
    contract = numbering_after(run.commit.contract or run.commit.stored.contract, run.pipeline)
    if out := getattr(config, "out", None):
        check_destination(out, config.source)
        remove_drafts(out, run.folder)
    edited = decision_files(run.runs, config.flow, contract.ledger, config.decisions)
    edits = digest_of([(str(path), stamp(path)) for path in edited if path.is_file()])
    decisions, notes = read_decision_files(edited, run.pipeline.folder, config.decisions)
    wait_until_still(config.source)
    if isinstance(config, CleanConfig) and (found := _in_partitions(run, config, contract)):
        partitions, first = found
        digest.update(" ".join(partition.identity for partition in partitions.parts).encode())
    else:
        first = read_source(config.source, config.read, contract.reading, load_secret, digest.update)
        say(
            f"Read {counted(len(first), 'row')} and {counted(first.values.shape[1], 'column')} "
            f"from {redacted(config.source)}."
        )
        first = (
            unpivot(first)
            if isinstance(config, RecommenderConfig) and config.matrix and not first.supplement
            else first
        )
        partitions = Partitions([InMemory(first, digest.hexdigest())], config.read, first.reading)
    for role, source in (
        {"item": config.items, "user": config.users}.items() if isinstance(config, RecommenderConfig) else ()
    ):
        if source:
            side[role] = read_source(source, ReadOptions(), None, load_secret, digest.update).values
    contract = _with_options(contract if first.supplement else contract.read_as(partitions.reading), config)
    first = with_absent_columns(first, partitions.reading)
    kinds = {name: terms.kind for name, terms in contract.terms.columns.items()} or _kinds(first, partitions.reading)
    rows = SourceRows(partitions, kinds, run.commit.cache, run.commit.stored.copies, run.commit.contracts.files)
    if not contract.history.batches and not len(rows):
        raise InputError(f"{redacted(config.source)}: It has a header and no rows. Check the export that wrote it.")
    return Ingested(
        rows, first.supplement, first.notes, contract, digest.hexdigest(), side, decisions, tuple(notes), edits
    )


def _kinds(first: Table, reading: Reading) -> dict[str, str]:
    found = kinds_of(first.values, reading)
    return {name: reading.columns[name].kind if kind == "empty" else kind for name, kind in found.items()}


def _with_options(contract: Contract, config: PipelineConfig) -> Contract:
    terms = contract.terms
    key = [find_column(name, terms.reading.columns | terms.columns, "--key") for name in config.key] or terms.key
    for name in key:
        if (read := terms.reading.columns.get(name)) and (read.kind, read.type) == ("number", "string"):
            raise InputError(
                f"The key {quoted(name)} was numbers, and now has leading zeros, so 0123 may or may not be 123. "
                "Correct the export, or set the column's `kind` to text in the contract."
            )
    # The contract of `monitor` has only the columns that its model reads.
    added = {
        name: ColumnTerms(kind=terms.reading.columns[name].kind)
        for name in key
        if name not in terms.columns and name in terms.reading.columns
    }
    return contract.with_terms(
        own_suite=read_suite(config.suite) if config.suite else terms.own_suite,
        key=key,
        source_is=config.source_is or terms.source_is,
        columns=terms.columns and terms.columns | added,
    )


def _in_partitions(
    run: Run[PipelineConfig], config: CleanConfig, contract: Contract
) -> tuple[Partitions, Table] | None:
    """Only the partitions that have changed are read."""
    options, known = config.read.over(contract.reading.options), contract.reading
    earlier = read_layout(
        place := run.commit.cache.place("layout", config.source, options.given(), config.partition_mb)
    )
    if not (parts := partitions_of(config.source, options, config.partition_mb, run.scratch, earlier)):
        return None
    unchanged = {chunks[0].digest: chunks for chunks in earlier if contract.history.batches}
    fresh = [at for at, part in enumerate(parts) if unchanged.get(part.chunks[0].digest) != part.chunks]
    say(f"{config.source} has {counted(len(parts), 'partition')}, of which {len(fresh):,} must be read.")
    fresh = fresh or [len(parts) - 1]
    first = read_first([parts[at] for at in fresh], config.read, known)
    reading = (with_absent_columns(first, known) if len(parts) > 1 and parts[0].folder else first).reading
    partitions = Partitions(parts, config.read, reading, max(LARGE * config.partition_mb, LEAST_MB_IN_MEMORY) * 2**20)
    if sum(parts[at].size for at in fresh) > partitions.budget:
        needs_cells = config.suite or written_rules(contract.terms)
        partitions = replace(partitions, budget=0, spool=None if needs_cells else run.scratch)
    partitions.remembered[fresh[0]] = first
    if [part.chunks for part in parts] != earlier:
        write_layout(place, parts)
    return _with_every_kind(partitions, fresh[1:], bool(parts[0].folder) and not contract.history.batches), first


def _with_every_kind(partitions: Partitions, places: list[int], may_gain_columns: bool) -> Partitions:
    """A column that is empty or absent so far takes its kind, in all, from the first partition that has values."""
    for place in places:
        known = partitions.reading.columns
        if not may_gain_columns and all(each.kind != "empty" for each in known.values()):
            break
        shown = partitions.values(place).reading.columns
        if filled := {n: each for n, each in shown.items() if n not in known or known[n].kind == "empty" != each.kind}:
            reading = partitions.reading.model_copy(update={"columns": known | filled})
            partitions = replace(partitions, reading=reading, remembered={})
    return partitions


def fingerprint(run: Run[PipelineConfig], ingested: Ingested, contract: Contract) -> str:
    """Of the source, the options, the contract, and the files that a person edited."""
    watched = run.registry.live().version if run.config.flow == "monitor" else None
    terms = contract.terms.model_dump(exclude={"reading"})
    return digest_of(ingested.sha256, run.config.essentials, watched, ingested.edits, terms)


def unchanged_since(run: Run[PipelineConfig], ingested: Ingested) -> RunResult | None:
    """The last run's result, if this one would repeat it and what it made is still as it was."""
    last, ages = run.runs.last(run.config.flow), ingested.contract.terms.limits.max_age_days is not None
    if (
        run.config.force
        or ages
        or last is None
        or last.result.status == "blocked"
        or run.runs.has_failed(run.config.flow)
    ):
        return None
    if run.commit.stored.state.fingerprint != fingerprint(run, ingested, ingested.contract):
        return None
    output = getattr(run.config, "out", None) or last.result.output
    is_whole = not output or stamp_of(output, run.out_table, load_secret) == last.output_stamp
    return last.result if is_whole and run.registry.is_whole() else None
