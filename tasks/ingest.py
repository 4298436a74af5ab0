"""Read the source as its contract remembers, with people's decisions applied."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..core.config.addresses import is_local, redacted
from ..core.config.pipelines import PipelineConfig, RecommenderConfig
from ..core.config.reading import ReadOptions
from ..core.errors import InputError, counted
from ..core.recommend.matrix import unpivot
from ..core.result import RunResult
from ..core.tables.quarantine import Review, apply_decisions
from ..core.tables.table import Table
from ..core.validation import Contract
from ..storage.contracts import read_suite
from ..storage.outputs import check_destination
from ..storage.reviews import decision_files, read_decisions
from ..storage.sources import read_source
from .run import Run
from .step import load_secret, say, step


@dataclass(frozen=True)
class Ingested:
    review: Review
    contract: Contract
    sha256: str
    side: dict[str, pd.DataFrame]

    @property
    def table(self) -> Table:
        return self.review.table


@step("ingest")
def ingest(run: Run[PipelineConfig]) -> Ingested:
    config, contract, digest = run.config, run.contracts.load(), hashlib.sha256()
    if out := getattr(config, "out", None):
        check_destination(out, config.source)
    if config.suite:
        contract = contract.with_terms(own_suite=read_suite(config.suite))
    table = read_source(config.source, config.read, contract.reading, load_secret, digest.update)
    if not len(table) and not contract.history.batches:
        raise InputError(f"{redacted(config.source)}: It has a header and no rows. Check the export that wrote it.")
    side = {}
    if isinstance(config, RecommenderConfig):
        table = unpivot(table) if config.matrix and not table.supplement else table
        for role, source in (("item", config.items), ("user", config.users)):
            if source:
                side[role] = read_source(source, ReadOptions(), None, load_secret, digest.update).values
    review = apply_decisions(table, [read_decisions(path) for path in decision_files(run.runs, config.decisions)])
    say(
        f"Read {counted(len(table), 'row')} and {counted(table.values.shape[1], 'column')} from "
        f"{redacted(config.source)}."
    )
    return Ingested(review, contract if table.supplement else contract.read_as(table.reading), digest.hexdigest(), side)


def fingerprint(run: Run[PipelineConfig], source_sha256: str) -> str:
    """Of the source, the options, and every file that a person may have edited."""
    config = run.config
    watched = run.registry.live().version if config.flow == "monitor" else None
    digest = hashlib.sha256(f"{source_sha256} {config.essentials} {watched}".encode())
    files = [run.contracts.path, *decision_files(run.runs, config.decisions), Path(config.suite or "").expanduser()]
    for path in filter(Path.is_file, files):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def unchanged_since(run: Run[PipelineConfig], ingested: Ingested) -> RunResult | None:
    """The last run's result, if this one would repeat it and what it made is still there."""
    last = next(reversed(run.runs.finished(run.config.flow).values()), None)
    ages = ingested.contract.terms.limits.max_age_days is not None
    if run.config.force or ages or last is None or last.result.status == "blocked":
        return None
    output = last.result.output
    is_whole = not (output and is_local(output)) or Path(output).expanduser().exists()
    is_same = last.fingerprint == fingerprint(run, ingested.sha256)
    return last.result if is_same and is_whole and run.registry.is_whole() else None
