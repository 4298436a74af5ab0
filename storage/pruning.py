"""Remove old runs and versions, and never one that someone may need."""

import secrets
from collections import defaultdict
from pathlib import Path

from .atomic import DRAFT, remove
from .decision_files import saved_in
from .folders import PipelineFolder, numbered
from .runs import Manifest
from .state import Live, State

KEPT_SKIPS = 5


def _needed(live: Live | None) -> set[int | None]:
    return {live.version, live.anchor, *live.earlier[-1:]} - {None} if live else set()


def spent_runs(runs: dict[Path, Manifest], live: Live | None, keep_runs: int) -> set[str]:
    """The names of those of one flow's runs that can go.

    Whatever their age, these stay: the runs of the live version, of the one before it and of the anchor, the last
    run that passed, and every run in whose folder a person saved decisions.
    """
    by_status = defaultdict(list)
    for folder, manifest in runs.items():
        by_status[manifest.result.status].append(folder)
    worked = [folder for folder, manifest in runs.items() if manifest.result.status != "unchanged"]
    old = {*worked[:-keep_runs], *by_status["unchanged"][:-KEPT_SKIPS]} - {*by_status["ok"][-1:]}
    return {
        each.name for each in old if runs[each].result.version not in _needed(live) and not saved_in(each, runs[each])
    }


def sweep(pipeline: PipelineFolder, state: State, keep_versions: int | None = None) -> None:
    """Remove the runs and versions that the state does not name, and old versions. It needs the pipeline's lock."""
    for folder in pipeline.folder.glob("runs/[0-9]*"):
        if folder.name not in state.runs:
            _discard(folder)
    versions = numbered(pipeline.folder / "models")
    committed = [version for version in versions if version <= state.last_version]
    old = set(committed[:-keep_versions] if keep_versions and state.live else ()) - _needed(state.live)
    for version in old | (versions.keys() - committed):
        _discard(versions[version])


def _discard(folder: Path) -> None:
    """Out of sight in one step, so that a kill leaves no half of it."""
    remove(folder.rename(folder.with_name(f"{DRAFT}{secrets.token_hex(4)}")))
