"""Remove old runs and versions, and never one that someone may need."""

from collections import defaultdict

from .decision_files import saved_in
from .folders import PipelineFolder
from .runs import Manifest
from .state import Live, State

KEPT_SKIPS = 5


def _needed(live: Live | None) -> set[int | None]:
    return {live.version, live.anchor, live.waiting, *live.earlier[-1:]} - {None} if live else set()


def spent_runs(pipeline: PipelineFolder, runs: dict[str, Manifest], live: Live | None, keep_runs: int) -> set[str]:
    """The names of those of one flow's runs that can go.

    Whatever their age, these stay: the runs of the live version, of the one before it and of the anchor, the last
    run that passed, and every run in whose folder a person saved decisions.
    """
    by_status = defaultdict(list)
    for name, manifest in runs.items():
        by_status[manifest.result.status].append(name)
    worked = [name for name, manifest in runs.items() if manifest.result.status != "unchanged"]
    old = {*worked[:-keep_runs], *by_status["unchanged"][:-KEPT_SKIPS]} - {*by_status["ok"][-1:]}
    old = {name for name in old if runs[name].result.version not in _needed(live)}
    return {
        name for name in old if not saved_in(pipeline.store, name, runs[name], pipeline.store.files(f"runs/{name}"))
    }


def sweep(pipeline: PipelineFolder, state: State, keep_versions: int | None = None) -> None:
    """Remove the runs and versions that the state does not name, and old versions. It needs the pipeline's lock."""
    for name in pipeline.store.names("runs"):
        if name[0].isdecimal() and name not in state.runs:
            pipeline.store.delete(f"runs/{name}")
    versions = pipeline.numbered("models")
    committed = [version for version in versions if version <= state.last_version]
    old = set(committed[:-keep_versions] if keep_versions and state.live else ()) - _needed(state.live)
    for version in old | (versions.keys() - committed):
        pipeline.store.delete(versions[version])
