"""Remove old runs and versions, and never one that someone may need."""

import secrets
from collections import defaultdict
from pathlib import Path

from .atomic import DRAFT, remove
from .decision_files import is_edited
from .folders import PipelineFolder
from .registry import Registry
from .runs import RunStore

KEPT_SKIPS = 5


def prune(pipeline: PipelineFolder, flow: str, keep_runs: int, keep_versions: int | None) -> None:
    """Keep the flow's latest runs and the latest versions. Call it under the pipeline's lock.

    Whatever their age, these stay: the live version, the one before it, the anchor, the runs that made them, the last
    run that passed, and every run whose quarantine file was edited.
    """
    registry, store = Registry(pipeline), RunStore(pipeline)
    with registry.lock():
        live = registry.live()
        needed = {live.version, live.anchor, *live.earlier[-1:]}
        for version, folder in list(registry.versions().items())[: -keep_versions if keep_versions else 0]:
            if version not in needed:
                _discard(folder)
    runs, by_status = store.finished(flow), defaultdict(list)
    for folder, manifest in runs.items():
        by_status[manifest.result.status].append(folder)
    worked = [folder for folder, manifest in runs.items() if manifest.result.status != "unchanged"]
    for folder in {*worked[:-keep_runs], *by_status["unchanged"][:-KEPT_SKIPS]} - {*by_status["ok"][-1:]}:
        if runs[folder].result.version not in needed - {None} and not is_edited(folder, runs[folder]):
            _discard(folder)


def _discard(folder: Path) -> None:
    """Out of sight in one step, so that a kill leaves no half of it."""
    remove(folder.rename(folder.with_name(f"{DRAFT}{secrets.token_hex(4)}")))
