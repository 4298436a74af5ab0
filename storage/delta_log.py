"""The current files of a Delta Lake table, by replaying its log."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from ..core.errors import InputError

DELTA_LOG = "_delta_log"
ENTRY = re.compile(r"(\d{20})\.(json|checkpoint(?:\.\d+\.\d+)?\.parquet)")
READ_FEATURES = {"timestampNtz", "vacuumProtocolCheck", "deletionVectors", "columnMapping", "variantType"}


def live_files(system: Any, table: str) -> dict[str, dict[str, str | None]]:
    """Each file that is part of the latest version, with the values of its partition columns."""
    live, settings, features = {}, {}, []
    for action in _actions(system, f"{table}/{DELTA_LOG}"):
        if added := action.get("add"):
            live[added["path"]] = added
        elif removed := action.get("remove"):
            # One commit may remove a file and add it again with rows marked as deleted, in either order.
            if live.get(removed["path"], {}).get("deletionVector") == removed.get("deletionVector"):
                live.pop(removed["path"], None)
        elif facts := action.get("metaData"):
            settings = dict(facts.get("configuration") or {})
        elif protocol := action.get("protocol"):
            features = protocol.get("readerFeatures") or []
    unread = [feature for feature in features if feature not in READ_FEATURES]
    unread += ["deletion vectors"] * any(added.get("deletionVector") for added in live.values())
    unread += ["column mapping"] * (settings.get("delta.columnMapping.mode", "none") != "none")
    if unread:
        raise InputError(
            f"It is a Delta table that uses {unread[0]}, which sluicegate cannot read. Export it as Parquet."
        )
    return {f"{table}/{unquote(path)}": dict(added.get("partitionValues") or {}) for path, added in live.items()}


def _actions(system: Any, log: str) -> Iterator[dict[str, Any]]:
    """Those of the last checkpoint, and of each commit after it."""
    from pyarrow.parquet import read_table

    entries = sorted(
        (int(entry[1]), entry[2] != "json", path)
        for path in system.ls(log, detail=False)
        if (entry := ENTRY.fullmatch(posixpath.basename(path)))
    )
    last = max((version for version, is_checkpoint, _ in entries if is_checkpoint), default=-1)
    commits = {version: path for version, is_checkpoint, path in entries if version > last and not is_checkpoint}
    if not entries or list(commits) != list(range(last + 1, last + 1 + len(commits))):
        raise InputError("It is a Delta table whose log is incomplete, so its current files are not known.")
    for path in (path for version, is_checkpoint, path in entries if is_checkpoint and version == last):
        with system.open(path) as file:
            yield from read_table(file).to_pylist()
    for path in commits.values():
        yield from map(json.loads, system.cat_file(path).splitlines())
