"""Find the quarantine files that people have edited."""

import os
import re
import zlib
from pathlib import Path

from ..core.errors import InputError
from ..core.ledger.decisions import DecisionFile, was_read
from ..core.ledger.entries import Ledger
from ..core.tables.options import ReadOptions
from ..core.tables.quarantine import decisions_in
from ..core.tables.sheet import Sheet
from .fetching import fetch
from .formats import read_sheet
from .runs import CHANGES, QUARANTINE, Manifest, RunStore

# Less hidden files, and the lock files of spreadsheets.
SAVED = re.compile(r"[^.~].*\.(csv|tsv|txt|xlsx|xlsm|xls|ods)", re.IGNORECASE)


def stamp(path: Path) -> tuple[int, int]:
    content = path.read_bytes()
    return len(content), zlib.crc32(content)


def is_edited(folder: Path, manifest: Manifest) -> bool:
    path = folder / QUARANTINE
    if not path.exists() or manifest.quarantine_stamp is None:
        return False
    status = path.stat()
    untouched = status.st_size == manifest.quarantine_stamp[0] and status.st_mtime <= manifest.finished.timestamp()
    return not untouched and stamp(path) != manifest.quarantine_stamp


def saved_in(folder: Path, manifest: Manifest | None = None) -> list[Path]:
    """The tables that people put there, under any name, and a run's quarantine file if they edited it."""
    ours = {QUARANTINE, CHANGES, "clean.csv", "scores.csv"} if manifest else set()
    names = [entry.name for entry in os.scandir(folder) if entry.is_file()] if folder.is_dir() else []
    found = [folder / name for name in names if name not in ours and SAVED.fullmatch(name)]
    return found + [folder / QUARANTINE] * bool(manifest and is_edited(folder, manifest))


def decision_files(runs: RunStore, flow: str, ledger: Ledger, named: str | None) -> dict[Path, bool]:
    """Oldest first, and then the one named. With each, whether it belongs to a run of another flow."""
    found, finished = dict.fromkeys(saved_in(runs.pipeline.folder), False), runs.finished()
    # A quarantine file whose decisions were all cleared looks as if nobody had touched it.
    known = was_read(ledger, [f"runs/{folder.name}/{QUARANTINE}" for folder in finished])
    for (folder, manifest), is_known in zip(finished.items(), known):
        own = saved_in(folder, manifest) + [folder / QUARANTINE] * bool(is_known and (folder / QUARANTINE).exists())
        found |= dict.fromkeys(own, manifest.result.flow != flow)
    ordered = {path: found[path] for path in sorted(found, key=lambda path: (path.stat().st_mtime_ns, path))}
    return ordered | ({Path(named).expanduser(): False} if named else {})


def read_decisions(path: Path) -> Sheet:
    try:
        sheet = read_sheet(fetch(str(path)), path.name, ReadOptions(keep_footer=True))
        decisions_in(sheet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return sheet


def read_decision_files(files: dict[Path, bool], home: Path, named: str | None) -> tuple[list[DecisionFile], list[str]]:
    """Also a sentence on each table that is no decisions file. One that is called one, or was named, must be."""
    found, passed_over = [], []
    for path, is_foreign in files.items():
        try:
            name = path.relative_to(home).as_posix() if path.is_relative_to(home) else str(path.resolve())
            found.append(DecisionFile(name, read_decisions(path), is_foreign))
        except InputError as error:
            if path.name == QUARANTINE or path.name.startswith("decisions") or path == Path(named or "").expanduser():
                raise
            passed_over.append(f"No decision was taken from {error}")
    return found, passed_over
