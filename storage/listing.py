"""The files that a folder or glob stands for."""

import posixpath
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec

from ..core.config.addresses import is_local
from ..core.errors import InputError, suggestion
from .delta_log import DELTA_LOG, live_files
from .fetching import explained, file_system

STILL_SECONDS, STILL_TRIES = 1.0, 6
TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zst", ".zip"),
}
# Not data: hidden files, Excel's lock files, and the folders of unfinished jobs. `_id=3` is a partition.
HIDDEN = re.compile(r"(^|/)(\.|~\$|_[^/=]*(/|$)|sluicegate-workspace/)")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
OTHER_LOGS = {"Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie/hoodie.properties"}

FolderColumns = dict[str, str | None]


def list_files(source: str) -> dict[str, FolderColumns]:
    """The files that `source` stands for, in order of name, each with the columns that its folders give it."""
    if source.startswith(("http://", "https://")):
        return {source: {}}
    try:
        system, path = file_system(source)
        if system.isfile(path):
            return {source: {}}
        is_folder = system.isdir(path)
        root = path.rstrip("/") if is_folder else posixpath.dirname(re.split(r"[*?\[]", path)[0])
        found = _in_folder(system, root) if is_folder else _matching(system, root, path)
    except InputError:
        raise
    except Exception as error:  # each file system has error types of its own
        raise explained(error) from None
    if found:
        return {system.unstrip_protocol(file) if "://" in source else file: found[file] for file in sorted(found)}
    if is_folder:
        raise InputError("The folder holds no table.")
    folder = Path(path).parent
    near = [entry.name for entry in folder.iterdir()] if "://" not in source and folder.is_dir() else []
    raise InputError(f"There is no such file.{suggestion(Path(path).name, near)}")


def _in_folder(system: Any, root: str) -> dict[str, FolderColumns]:
    for name, pattern in OTHER_LOGS.items():
        if system.glob(f"{root}/{pattern}"):
            raise InputError(f"It is an {name} table, whose folder also holds deleted rows. Export it as Parquet.")
    files = [file for file in _walk(system, root, set()) if Path(file).suffix.lower() in TABLE_SUFFIXES]
    return _current(system, root, files)


def _matching(system: Any, root: str, pattern: str) -> dict[str, FolderColumns]:
    if "**" not in pattern and "/" not in pattern[len(root) + 1 :]:
        return _current(system, root, [file for file in system.glob(pattern) if system.isfile(file)])
    wanted = re.compile(fsspec.utils.glob_translate(pattern))  # pyright: ignore[reportAttributeAccessIssue]
    return _current(system, root, [file for file in _walk(system, root, set()) if wanted.match(file)])


def _walk(system: Any, folder: str, seen: set[Path]) -> Iterator[str]:
    """Linked folders are followed, each once."""
    if "local" in system.protocol:
        if (real := Path(folder).resolve()) in seen or not real.is_dir():
            return
        seen.add(real)
    for entry in sorted(system.ls(folder, detail=True), key=lambda entry: (bool(entry.get("islink")), entry["name"])):
        path = entry["name"].rstrip("/")
        if path == folder or HIDDEN.search(posixpath.basename(path) + "/"):
            continue
        if entry["type"] == "directory" or (entry.get("islink") and system.isdir(path)):
            yield from _walk(system, path, seen)
        else:
            yield path


def _current(system: Any, root: str, files: list[str]) -> dict[str, FolderColumns]:
    """Less the files that the log of a Delta table, in or above the folder, has removed."""
    found = {file: _hive_columns(file[len(root) :]) for file in files if not HIDDEN.search(file[len(root) + 1 :])}
    folders = {str(folder) for file in found if file.endswith(".parquet") for folder in Path(file).parents}
    for table in sorted(folder for folder in folders if system.isdir(f"{folder}/{DELTA_LOG}")):
        live = live_files(system, table)
        outside = {file: columns for file, columns in found.items() if not file.startswith(f"{table}/")}
        found = outside | {file: live[file] for file in found if file in live}
        if table == root and len(files) > 1 and (lost := [file for file in live if not system.isfile(file)]):
            raise InputError(f"The Delta log lists {lost[0]}, which is not there.")
    return found


def _hive_columns(path: str) -> FolderColumns:
    pairs = (folder.split("=", 1) for folder in path.split("/")[:-1] if "=" in folder[1:])
    return {unquote(name): None if value == HIVE_NULL else unquote(value) or None for name, value in pairs}


def require_files(source: str) -> None:
    try:
        list_files(source)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def wait_until_still(source: str) -> None:
    """Refuse local files that keep changing. One that is being written looks whole between any two writes."""
    try:
        paths = [Path(file).expanduser() for file in list_files(source)] if is_local(source) else []
        for _ in range(STILL_TRIES):
            newest = max((path.stat().st_mtime for path in paths), default=0)
            if not 0 <= (age := time.time() - newest + 0.05) < STILL_SECONDS:
                return
            time.sleep(STILL_SECONDS - age + 0.01)
    except InputError, OSError:
        return  # reading it will say what is wrong
    raise InputError(f"{source} is still being written. Write to another name, and rename the file when it is whole.")
