"""The wrong cells of the `clean` flow. A row is searched once, among the published rows before it."""

import json

import numpy as np
import pandas as pd

from ..cells.finding import wrong_cells
from ..cells.repairs import approved_cells, grouped
from ..config.pipelines import CleanConfig
from ..ledger.entries import Ledger
from ..ledger.rows import slices
from ..numeric.distributed import distributed_map
from ..numeric.positions import rows_in, together
from ..tables.names import sounds_like_id
from ..tables.roles import ColumnRoles
from ..validation.batch import Reader
from ..validation.suite import digest_of
from .screening import MOST_CONTEXT, context_for


def search_cells(ledger: Ledger, reader: Reader, config: CleanConfig) -> tuple[Ledger, pd.DataFrame | None]:
    """Enter the repairs in the ledger, and give the groups of wrong cells. A key is never repaired."""
    terms, sure = reader.contract.terms, config.repair == "sure"
    digest = digest_of(sure, [each.id for each in terms.repairs])
    waiting = (~ledger.rows["screened"] | (ledger.book.repairing != digest)) & ~ledger.barred
    if ledger.book.repairing != digest:
        waiting[ledger.where(ledger.outliers)] = True
    rows, marks = rows_in(waiting), ledger.marks["at"]
    ledger = ledger.amended(np.append(waiting, False)[marks], repairs="").with_book(repairing=digest)
    ignored = ColumnRoles.named(terms.columns, config.ignore).ignored
    texts = [name for name, each in terms.columns.items() if each.kind == "text" and name not in ignored]
    if not (len(rows) and texts) or not (config.finds_outliers or sure or terms.repairs):
        return ledger, None
    names = [name for name in terms.columns if name in texts or (sounds_like_id(name) and name not in ignored)]
    context = context_for(rows, ledger.published & ~waiting, MOST_CONTEXT)

    def search(part: np.ndarray) -> pd.DataFrame:
        frame = reader.batch(both := together(context, part), names).frame
        frame = frame[[name for name in names if name in frame]]
        approved, found = approved_cells(frame, terms.repairs), wrong_cells(frame)
        cells = pd.concat([approved.assign(repaired=True), found.assign(repaired=found["sure"] & sure)])
        cells = cells.assign(row=both[cells["row"].to_numpy(int)]).drop_duplicates(["row", "column"])
        return cells[~np.isin(cells["row"], context)]

    cells = pd.concat(distributed_map("search a slice", search, slices(rows, len(names))))
    cells["repaired"] &= ~cells["column"].isin(ledger.book.key)
    repairs: dict[int, dict[str, list[str]]] = {}
    for row, name, new, why in cells.loc[cells["repaired"], ["row", "column", "suggestion", "reason"]].to_numpy():
        repairs.setdefault(row, {})[name] = [new, why]
    ledger = ledger.marked(np.array(list(repairs), int), repairs=list(map(json.dumps, repairs.values())))
    return ledger, grouped(cells) if len(cells) else None
