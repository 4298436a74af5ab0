"""Purge the workspace's copies of the rows that have one key."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import InputError, listed
from ..core.tables.arrow import as_cells
from ..core.tables.identity import hash_as
from ..core.tables.names import match_names
from ..core.tables.options import ReadOptions
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import Sheet
from ..core.tables.table import Reading
from ..core.tables.writing import in_standard_style, unguard_formulas
from .atomic import published, remove, write_text
from .contracts import ContractStore
from .copies import blanked
from .folders import PipelineFolder
from .registry import Registry
from .runs import CHANGES, RunStore
from .state import Pointer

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
        table = type_sheet(Sheet(cells, np.arange(len(text))), ReadOptions(), in_standard_style(self.reading))
        return hash_as(table.values, self.kinds, table.reading)

    @property
    def hash(self) -> int:
        return int(self.hashes(pd.DataFrame([self.values], columns=list(self.kinds), dtype="str"))[0])


def forget(pipeline: PipelineFolder, stores: list[ContractStore], values: Sequence[str]) -> Erasure:
    """It can be run again, so a kill loses nothing. Hashes stay, and with them each verdict."""
    pointer = Pointer(pipeline)
    with pipeline.lock():
        pointer.commit(lambda state: state)
        keys, states, is_known = [], {}, False
        for store in stores:
            stored = store.load()
            ledger = stored.contract.ledger
            if len(ledger.book.key) != len(values):
                continue
            keys.append(
                key := Key({n: ledger.book.columns[n] for n in ledger.book.key}, stored.contract.terms.reading, values)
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
        folders = [pipeline.folder, *RunStore(pipeline).finished()]
        files = sum(_purge(folder, keys) for folder in folders)
        left = [
            str(path)
            for folder in folders
            for path in folder.iterdir()
            if path.suffix in (".xlsx", ".xlsm", ".xls", ".ods")
        ]
    return Erasure(is_known, files, list(Registry(pipeline).versions()), left)


def _read(path: Path) -> pd.DataFrame:
    """A spreadsheet may have saved it with semicolons."""
    with path.open("rb") as file:
        separator = ";" if b";decision;" in file.readline() else ","
    return pd.read_csv(path, sep=separator, dtype=object, keep_default_na=False, encoding_errors="surrogateescape")


def _purge(folder: Path, keys: list[Key]) -> int:
    """Returns how many of the folder's tables had such rows."""
    count = 0
    for path in folder.glob("*.csv"):
        with suppress(pd.errors.EmptyDataError):
            text = _read(path)
            found = [
                key.hashes(text) == key.hash
                for key in keys
                if len(match_names(key.kinds, text.columns)) == len(key.kinds)
            ]
            if len(text) and (mask := np.any(found, axis=0)).any():
                with published(path) as draft:
                    text[~mask].to_csv(draft, index=False, errors="surrogateescape")
                count += 1
    if count and (page := folder / "report.html").exists():
        write_text(page, PURGED_PAGE)
        remove(folder / CHANGES)
    return count
