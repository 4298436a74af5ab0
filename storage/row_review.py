"""The quarantined rows of a flow's last run, and a person's decisions on them, which are saved as any others are."""

from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from ..core.errors import InputError, listed
from ..core.ledger.reviewing import Corrections, QuarantinedRows, beside_ledger
from ..core.tables.csv_text import csv_blocks
from ..core.tables.identity import key_kinds
from ..core.tables.keys import has_twin, is_among
from ..core.tables.quarantine import ROW_ID, row_id
from ..core.validation.contract import Contract
from .contracts import ContractStore
from .decision_files import decided_in, saved_in, text_of
from .erasure import Key
from .folders import PipelineFolder
from .journal import RowDecisions, check_stamp, stamp_of
from .runs import PASSED, QUARANTINE, Manifest, RunStore
from .state import Pointer
from .store import Store


@dataclass(frozen=True)
class RowReview:
    flow: str
    run: str
    rows: QuarantinedRows
    stamp: str
    # Each run brings other rows, so a decision needs a run on the same file.
    is_replaced: bool


def _rows(store: Store, manifest: Manifest, contract: Contract, block: int | None = None) -> QuarantinedRows:
    """All that the run's file lists, or those that have been in one block."""
    run, marks = manifest.result.run, contract.ledger.marks
    is_edited = QUARANTINE in saved_in(store, run, manifest, store.files(f"runs/{run}"))
    ids = [*map(row_id, marks["label"][marks["block"] == block].tolist())] if block else None
    cells = text_of(store, f"runs/{run}/{QUARANTINE}", not is_edited, ids)
    return beside_ledger(cells, contract.ledger, contract.terms.reading, decided_in(store, manifest))


def _last_passed(pipeline: PipelineFolder, flow: str) -> tuple[Manifest, str]:
    """With a stamp of that run, its files, and the flow's contract."""
    state = Pointer(pipeline).read()
    if not (manifest := RunStore(pipeline).latest(state.runs, PASSED).get(flow)):
        raise InputError(f"No run of {flow} has passed the gate, so {pipeline.name} has no quarantine to review.")
    files = sorted((name, info.tag) for name, info in pipeline.store.files(f"runs/{manifest.result.run}").items())
    return manifest, stamp_of(manifest.result.run, files, flow in state.flows and state.flows[flow].memory)


def review_of(pipeline: PipelineFolder, flow: str) -> RowReview:
    manifest, stamp = _last_passed(pipeline, flow)
    contract = ContractStore(pipeline, flow).without_rows()
    return RowReview(
        flow,
        manifest.result.run,
        _rows(pipeline.store, manifest, contract),
        stamp,
        contract.terms.source_is == "batches",
    )


def held_rows(pipeline: PipelineFolder, flow: str, block: int, contract: Contract) -> QuarantinedRows | None:
    """From the latest run that listed any of them."""
    for manifest in reversed(RunStore(pipeline).finished(flow).values()):
        result = manifest.result
        if result.status != "unchanged" and any((each.flow, each.id) == (flow, block) for each in result.open_blocks):
            rows = _rows(pipeline.store, manifest, contract, block)
            if (held := rows.facts["block"] == block).any():
                return rows.where(held)
    return None


def _write(store: Store, name: str, lines: pd.DataFrame) -> None:
    store.write(name, b"".join(map(bytes, csv_blocks([lines], ","))))


def _check_keys(store: ContractStore, lines: pd.DataFrame, corrections: Corrections) -> None:
    """Under a declared key, a mistyped one would silently replace another row."""
    book = store.without_rows().ledger.book
    rows = [row for row, cells in corrections.items() if not set(cells).isdisjoint(book.key)]
    if rows and book.key_is_declared:
        contract = store.load().contract
        hashes = Key(key_kinds(book.key, book.columns), contract.terms.reading, ()).hashes(
            lines[lines[ROW_ID].isin(rows)]
        )
        if has_twin(hashes).any() or is_among(hashes, contract.ledger.rows["key"]).any():
            raise InputError(
                f"Another row has that {listed(book.key)}, and one would replace the other. Nothing was done."
            )


def save_decisions(
    pipeline: PipelineFolder, review: RowReview, lines: pd.DataFrame, corrections: Corrections
) -> RowDecisions:
    name = f"runs/{review.run}/decisions-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.csv"
    with Pointer(pipeline).held():
        check_stamp(review.stamp, _last_passed(pipeline, review.flow)[1], pipeline.name)
        if corrections:
            _check_keys(ContractStore(pipeline, review.flow), lines, corrections)
        _write(pipeline.store, name, lines)
    return RowDecisions(file=name)


def clear_decisions(pipeline: PipelineFolder, change: RowDecisions) -> None:
    """The file stays, as only its cleared lines tell the ledger that they were taken back."""
    with Pointer(pipeline).held():
        _write(pipeline.store, change.file, text_of(pipeline.store, change.file).assign(decision=""))
