"""Read the source as its contract remembers, and the files in which people have decided on rows."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..core.config.addresses import redacted
from ..core.config.pipelines import CleanConfig, PipelineConfig, RecommenderConfig
from ..core.errors import InputError, quoted
from ..core.ledger.decisions import DecisionFile
from ..core.pipelines.result import RunResult
from ..core.recommend.unpivot import unpivot
from ..core.tables.names import find_column
from ..core.tables.options import ReadOptions
from ..core.tables.table import Table
from ..core.validation import Contract
from ..core.validation.contract import ColumnTerms
from ..core.validation.suite import digest_of
from ..storage.cell_lists import with_approved
from ..storage.contracts import read_suite
from ..storage.decision_files import read_edited
from ..storage.following import Following
from ..storage.load_files import SourceTypes
from ..storage.opening import Opened, SourceRequest, open_source
from ..storage.outputs import check_destination
from ..storage.proposals import numbering_after
from ..storage.replica import Cursor, Replica
from ..storage.rule_files import read_rulebook, with_references
from ..storage.source_rows import SourceRows
from ..storage.sources import read_source
from ..storage.staged_output import prepare_output, stamp_of
from ..storage.state import Pointer
from .logs import say
from .run import Run
from .step import StepOutput, load_secret, step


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
    # Of a source that is a database.
    types: SourceTypes | None = None
    cursor: Cursor | None = None

    @property
    def table(self) -> Table:
        return self.rows.take(np.arange(len(self.rows)))


@step("ingest")
def ingest(run: Run[PipelineConfig]) -> Ingested:
    config, stored, digest = run.config, run.commit.stored, hashlib.sha256()
    contract = _with_rules(numbering_after(run.commit.contract or stored.contract, run.pipeline), config)
    if isinstance(config, CleanConfig):
        contract = contract.with_terms(
            repairs=with_approved(contract.terms.repairs, config.approve, run.runs),
            spares_strays=config.finds_outliers and config.action in ("auto", "flag"),
        )
    if out := getattr(config, "out", None):
        check_destination(out, config.source)
        prepare_output(out, run.table, run.pipeline, load_secret)
    edited = read_edited(run.runs, config.flow, contract.ledger, config.decisions)
    replica = Replica(run.commit.contracts.files, contract.ledger, stored.copies, stored.cursor)
    opened = _opened(run, contract, replica)
    say(opened.said)
    sides = {"item": config.items, "user": config.users} if isinstance(config, RecommenderConfig) else {}
    side = {
        role: read_source(source, ReadOptions(), None, load_secret, digest.update).values
        for role, source in sides.items()
        if source
    }
    is_supplement = opened.first.supplement
    contract = _with_key(contract if is_supplement else contract.read_as(opened.partitions.reading), config)
    contract = contract.with_segments(config.segment_by, config.holidays)
    if config.flow == "monitor" and (rulebook := contract.terms.rulebook):  # a batch to score may well lack its labels
        contract = contract.with_terms(rulebook=rulebook.about([*opened.kinds, *contract.terms.columns]))
    kinds = {name: terms.kind for name, terms in contract.terms.columns.items()} or opened.kinds
    contract = with_references(contract, opened.kinds | kinds, load_secret, digest.update)
    rows = SourceRows(opened.partitions, kinds, run.commit.cache, replica)
    if not contract.history.batches and not len(rows):
        raise InputError(
            f"{redacted(config.source)}: It has "
            f"{'no rows' if opened.types else 'a header and no rows. Check the export that wrote it'}."
        )
    # What a cursor reads again differs from night to night, though the rows that it leaves do not.
    digest.update(
        (f"{rows.hashes(kinds).sum()} {opened.cursor.signature}" if opened.cursor else opened.digest).encode()
    )
    notes, edits = tuple(edited.passed_over), digest_of(edited.stamps)
    return Ingested(
        rows,
        is_supplement,
        opened.first.notes,
        contract,
        digest.hexdigest(),
        side,
        edited.decisions,
        notes,
        edits,
        opened.types,
        opened.cursor,
    )


def _opened(run: Run[PipelineConfig], contract: Contract, replica: Replica) -> Opened:
    config, following = run.config, None
    if config.cursor:
        if not (key := _stated_key(contract, config)):
            raise InputError("A cursor needs a key, to tell which row a changed one replaces. Give --key.")
        scans = getattr(config, "load", None) != "accumulate"
        following = Following(config.cursor, config.cursor_overlap, key, replica, scans, config.force)
    megabytes = config.partition_mb if isinstance(config, CleanConfig) else None
    opened = open_source(
        SourceRequest(
            config.source, config.read, contract, megabytes, run.scratch, run.commit.cache, load_secret, following
        )
    )
    if isinstance(config, RecommenderConfig) and config.matrix and not opened.first.supplement:
        if following:
            raise InputError("A matrix cannot be read by a cursor.")
        return Opened.whole(unpivot(opened.first), opened.digest, config.read, opened.said)
    return opened


def _with_rules(contract: Contract, config: PipelineConfig) -> Contract:
    terms = contract.terms
    return contract.with_rulebook(read_rulebook(config.rules) if config.rules else terms.rulebook).with_terms(
        own_suite=read_suite(config.suite) if config.suite else terms.own_suite,
        rules_only=getattr(config, "rules_only", False),
        source_is=config.source_is or terms.source_is,
    )


def _stated_key(contract: Contract, config: PipelineConfig) -> list[str]:
    terms = contract.terms
    return config.key or (terms.rulebook.key if terms.rulebook else []) or terms.key


def _with_key(contract: Contract, config: PipelineConfig) -> Contract:
    terms = contract.terms
    key = [find_column(name, terms.reading.columns | terms.columns, "--key") for name in _stated_key(contract, config)]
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
    return contract.with_terms(key=key, columns=terms.columns and terms.columns | added)


def fingerprint(run: Run[PipelineConfig], ingested: Ingested, contract: Contract) -> str:
    """Of the source, the options, the contract, and what a person edited or decided."""
    state, watched = Pointer(run.pipeline).read(), None
    if run.config.flow == "monitor":
        watched = run.registry.live().version, run.registry.live().waiting
    elif marked := [(each.id, each.verdict) for each in state.episodes if each.verdict != "open"]:
        watched = marked if run.config.flow == "retrain_anomaly" else None
    terms = contract.terms.model_dump(exclude={"reading"})
    return digest_of(ingested.sha256, run.config.essentials, watched, ingested.edits, terms)


def unchanged_since(run: Run[PipelineConfig], ingested: Ingested) -> RunResult | None:
    """The last run's result, if this one would repeat it and what it made is still as it was."""
    last, ages = run.runs.last(run.config.flow), bool(ingested.contract.terms.freshness)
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
    is_whole = not output or stamp_of(output, run.table, load_secret) == last.output_stamp
    return last.result if is_whole and run.registry.is_whole() else None
