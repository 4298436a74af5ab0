"""Purge the workspace's copies of the rows that have one key."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core.errors import InputError, listed
from ..core.tables.arrow import as_cells
from ..core.tables.identity import LITERAL, hash_table, key_kinds
from ..core.tables.names import match_names
from ..core.tables.options import ReadOptions
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Sheet
from ..core.tables.table import Reading
from ..core.tables.writing import in_standard_style, unguard_formulas
from .atomic import remove
from .contracts import ContractStore
from .copies import blanked
from .folders import PipelineFolder
from .registry import Registry
from .runs import CELLS, CHANGES, RECENT, REPAIRS, REPORT, RunStore
from .state import Pointer
from .store import Store

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
FORGOTTEN = "its values were forgotten"
PURGED_PAGE = "<!doctype html><title>Removed</title><p>This report was removed, as it may have shown a forgotten row."


@dataclass(frozen=True)
class Erasure:
    # Whether a ledger had the key; the files that had the rows, and the model versions that may have learned from them.
    is_known: bool
    files: int
    versions: list[int]
    # Tables that people saved in the workspace in a form that is not rewritten.
    left: list[str]
    # Whether an output table keeps rows that have left the source.
    accumulates: bool


@dataclass(frozen=True)
class Key:
    kinds: dict[str, str]
    reading: Reading
    values: Sequence[str]

    def hashes(self, text: pd.DataFrame) -> np.ndarray:
        cells = {
            name: unguard_formulas(as_cells(text[spelled]))
            for name, spelled in match_names(self.kinds, text.columns).items()
        }
        sheet = Sheet(
            cells, np.arange(len(text)), origins={name: "declared" for name in cells if self.kinds[name] == LITERAL}
        )
        table = type_sheet(sheet, ReadOptions(), in_standard_style(self.reading))
        return hash_table(table, self.kinds, table.reading)

    @property
    def hash(self) -> int:
        return int(self.hashes(pd.DataFrame([self.values], columns=list(self.kinds), dtype="str"))[0])


def forget(pipeline: PipelineFolder, stores: list[ContractStore], values: Sequence[str]) -> Erasure:
    """It can be run again, so a kill loses nothing. Hashes stay, and with them each verdict."""
    pointer = Pointer(pipeline)
    with pointer.held():
        keys, states, is_known = [], {}, False
        for store in stores:
            stored = store.load()
            ledger = stored.contract.ledger
            if len(ledger.book.key) != len(values):
                continue
            keys.append(
                key := Key(key_kinds(ledger.book.key, ledger.book.columns), stored.contract.terms.reading, values)
            )
            at, hashes, marks = np.flatnonzero(ledger.rows["key"] == key.hash), ledger.rows["key"].copy(), ledger.marks
            hashes[at], own = 0, marks["key"] == key.hash
            is_known |= bool(len(at) or own.any())
            ledger = ledger.with_rows(key=hashes).amended(own, corrections="", unchecked=True)
            for name in ("fault", "doubt"):
                ledger = ledger.amended(own & (marks[name] != ""), **{name: FORGOTTEN})
            copies = blanked(stored.copies, at, store.files)
            states[store.flow] = store.write(stored, replace(stored.contract, ledger=ledger), "edited", [], copies)
        if not keys:
            known = [listed(key) for store in stores if (key := store.load().contract.ledger.book.key)]
            raise InputError(
                f"Give --key once for each column of the key, {known[0]}."
                if known
                else f"{pipeline.name} has no key to find rows by. Run it once with --key COLUMN."
            )
        pointer.commit(lambda state: state.with_(flows=state.flows | states))
        for store in stores:
            store.tidy()
        remove(pipeline.folder / "partitions")
        folders = ["", *(f"runs/{run}/" for run in RunStore(pipeline).finished())]
        names = {folder: list(pipeline.store.files(folder)) for folder in folders}
        files = sum(_purge(pipeline.store, folder, names[folder], keys) for folder in folders)
        left = [pipeline.store.locate(f + name) for f in folders for name in names[f] if name.endswith(WORKBOOKS)]
    return Erasure(
        is_known,
        files,
        list(Registry(pipeline).versions()),
        left,
        any(each.accumulates for each in pointer.read().loads.values()),
    )


def _read(content: bytes) -> pd.DataFrame:
    """A spreadsheet may have saved it with semicolons."""
    separator = ";" if b";decision;" in (file := io.BytesIO(content)).readline() else ","
    file.seek(0)
    return pd.read_csv(file, sep=separator, dtype=object, keep_default_na=False, encoding_errors="surrogateescape")


def _purge(store: Store, folder: str, names: list[str], keys: list[Key]) -> int:
    """Returns how many of the folder's tables had such rows."""
    count = 0
    for name in (folder + name for name in names if name.endswith(".csv")):
        with suppress(pd.errors.EmptyDataError):
            text = _read(store.read(name) or b"")
            found = [
                key.hashes(text) == key.hash
                for key in keys
                if len(match_names(key.kinds, text.columns)) == len(key.kinds)
            ]
            if len(text) and (mask := np.any(found, axis=0)).any():
                store.write(name, text[~mask].to_csv(index=False).encode(errors="surrogateescape"))
                count += 1
    # These have no keys to go by.
    if RECENT in names:
        store.delete(folder + RECENT)
    if (count or CELLS in names) and REPORT in names:
        store.write(folder + REPORT, PURGED_PAGE.encode())
        for name in (CHANGES, CELLS, REPAIRS):
            store.delete(folder + name)
    return count
