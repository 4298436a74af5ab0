"""Find the quarantine files that people have edited."""

import zlib
from pathlib import Path

from ..core.errors import InputError
from ..core.tables.options import ReadOptions
from ..core.tables.quarantine import decisions_in
from ..core.tables.sheet import Sheet
from .fetching import fetch
from .formats import read_sheet
from .runs import QUARANTINE, Manifest, RunStore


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


def decision_files(runs: RunStore, named: str | None) -> list[Path]:
    """Those of earlier runs, oldest first, then those saved in the pipeline's own folder, then the one named."""
    edited = [folder / QUARANTINE for folder, manifest in runs.finished().items() if is_edited(folder, manifest)]
    saved = sorted(runs.pipeline.folder.glob("decisions*.csv"), key=lambda path: path.stat().st_mtime)
    return edited + saved + ([Path(named).expanduser()] if named else [])


def read_decisions(path: Path) -> Sheet:
    try:
        sheet = read_sheet(fetch(str(path)), path.name, ReadOptions(keep_footer=True))
        decisions_in(sheet)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return sheet
