"""Read the source as its contract remembers, with people's decisions applied."""

import hashlib
from dataclasses import dataclass

from ..core.config.addresses import redacted
from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError, counted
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
    review = apply_decisions(table, [read_decisions(path) for path in decision_files(run.runs, config.decisions)])
    say(
        f"Read {counted(len(table), 'row')} and {counted(table.values.shape[1], 'column')} from "
        f"{redacted(config.source)}."
    )
    return Ingested(review, contract if table.supplement else contract.read_as(table.reading), digest.hexdigest())
