"""Find the quarantine files that people have edited."""

import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from ..core.config.addresses import is_local, redacted
from ..core.errors import InputError
from ..core.ledger.decisions import DecisionFile, was_read
from ..core.ledger.entries import Ledger
from ..core.tables.arrow import as_series, pc
from ..core.tables.options import ReadOptions
from ..core.tables.quarantine import ROW_ID, decisions_in
from ..core.tables.sheet import Sheet, as_text
from ..core.tables.writing import unguard_formulas
from .fetching import fetch
from .formats import read_sheet
from .runs import CELLS, CHANGES, NOTABLE_ROWS, QUARANTINE, Manifest, RunStore
from .store import FileInfo, Store

# Less hidden files, and the lock files of spreadsheets.
SAVED = re.compile(r"[^.~][^/]*\.(csv|tsv|txt|xlsx|xlsm|xls|ods)", re.IGNORECASE)
OURS = {QUARANTINE, CHANGES, NOTABLE_ROWS, CELLS, "clean.csv", "scores.csv"}


@dataclass(frozen=True)
class Edited:
    """The decisions that people saved, a sentence on each table that holds none, and the stamps of all those files."""

    decisions: list[DecisionFile]
    passed_over: list[str]
    stamps: list[tuple[str, tuple[int, int]]]


def stamp(content: bytes) -> tuple[int, int]:
    return len(content), zlib.crc32(content)


def saved_in(store: Store, run: str, manifest: Manifest, files: Mapping[str, FileInfo]) -> list[str]:
    """Among a run's `files`, the tables that people put there, and its quarantine file if they edited it."""
    found, written = [name for name in files if name not in OURS and SAVED.fullmatch(name)], manifest.quarantine_stamp
    if not (written and (info := files.get(QUARANTINE))):
        return found
    is_untouched = (info.size, info.tag) == (written[0], manifest.quarantine_tag)
    return found + [QUARANTINE] * (not is_untouched and stamp(store.read(f"runs/{run}/{QUARANTINE}") or b"") != written)


def _saved(runs: RunStore, flow: str, ledger: Ledger) -> dict[str, bool]:
    """By name in the store, oldest first. With each, whether it belongs to a run of another flow."""
    store, finished, by_run = runs.store, runs.finished(), {}
    found = {name: (info, False) for name, info in store.files("").items() if SAVED.fullmatch(name)}
    for name, info in store.files("runs", deep=True).items():
        by_run.setdefault(name.partition("/")[0], {})[name.partition("/")[2]] = info
    # A quarantine file whose decisions were all cleared looks as if nobody had touched it.
    known = was_read(ledger, [f"runs/{run}/{QUARANTINE}" for run in finished])
    for (run, manifest), is_known in zip(finished.items(), known):
        files = by_run.get(run, {})
        own = saved_in(store, run, manifest, files) + [QUARANTINE] * bool(is_known and QUARANTINE in files)
        found |= {f"runs/{run}/{name}": (files[name], manifest.result.flow != flow) for name in own}
    return {name: found[name][1] for name in sorted(found, key=lambda name: (found[name][0].modified, name))}


def read_decisions(content: bytes, name: str) -> Sheet:
    decisions_in(sheet := read_sheet(content, Path(name).name, ReadOptions(keep_footer=True)))
    return sheet


def read_edited(runs: RunStore, flow: str, ledger: Ledger, named: str | None) -> Edited:
    """The `named` file comes last. It must hold decisions, and so must one that is called a decisions file."""
    store, edited = runs.store, Edited([], [], [])
    places = {store.locate(name): (name, is_foreign) for name, is_foreign in _saved(runs, flow, ledger).items()}
    if named:
        named = str(Path(named).expanduser().resolve()) if is_local(named) else named
        places[named] = places.pop(named, (named.removeprefix(f"{store.locate()}/"),))[0], False
    for place, (name, is_foreign) in places.items():
        try:
            content = fetch(place) if place in (name, named) else store.read(name) or b""
            edited.stamps.append((name, stamp(content)))
            edited.decisions.append(DecisionFile(name, read_decisions(content, name), is_foreign))
        except InputError as error:
            if place == named or (file := Path(name).name) == QUARANTINE or file.startswith("decisions"):
                raise InputError(f"{redacted(place)}: {error}") from None
            edited.passed_over.append(f"No decision was taken from {place}: {error}")
    return edited


def text_of(store: Store, name: str, is_as_written: bool = False, ids: Sequence[str] | None = None) -> pd.DataFrame:
    """The lines of a quarantine or decisions file, or those with these `ids`. An empty cell is empty text."""
    content = store.read(name) or b""
    if is_as_written:  # it has no layout to find, which takes most of the time
        options = {"parse_options": csv.ParseOptions(newlines_in_values=True)}
        types = dict.fromkeys(csv.open_csv(pa.py_buffer(content), **options).schema.names, pa.large_string())
        table = csv.read_csv(pa.py_buffer(content), convert_options=csv.ConvertOptions(column_types=types), **options)
    else:
        table = pa.table({column: as_text(cells) for column, cells in read_decisions(content, name).columns.items()})
    table = table if ids is None else table.filter(pc.is_in(table[ROW_ID], pa.array(ids, table[ROW_ID].type)))
    cells = map(unguard_formulas, table.columns) if is_as_written else table.columns
    return pd.DataFrame({column: as_series(own.fill_null("")) for column, own in zip(table.column_names, cells)})


def decided_in(store: Store, manifest: Manifest) -> pd.DataFrame:
    """The lines with a decision that are saved in one run's folder. The next run names any file that cannot be read."""
    run, files = manifest.result.run, [pd.DataFrame(columns=[ROW_ID, "decision"], dtype="str")]
    for name in sorted(saved_in(store, run, manifest, store.files(f"runs/{run}"))):
        with suppress(InputError):
            files.append(text_of(store, f"runs/{run}/{name}"))
    lines = pd.concat(files, ignore_index=True)
    return lines[lines["decision"].str.strip() != ""].drop_duplicates(ROW_ID, keep="last")
