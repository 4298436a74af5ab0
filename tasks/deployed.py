"""A deployed run: its options, its workspace, and its right to commit."""

import os
from pathlib import Path
from typing import Any

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runtime import deployment, flow_run

from ..core.config.addresses import is_local
from ..core.config.form import overridden, without_blanks
from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..storage.workspace import VARIABLE, Workspace

FIX = f"Set `workspace`, or {VARIABLE} for the worker, to a bucket such as s3://team/sluicegate or a lasting folder."
FINISHED = ["Completed", "Unchanged", "Rejected", "Waiting"]
ASKED_RUNS = 20


def _is_deployed() -> bool:
    """`up` keeps its own workspace."""
    return bool(deployment.id) and "SLUICEGATE_UP" not in os.environ


def options_of_run(given: dict[str, Any]) -> dict[str, Any]:
    """Prefect lets a schedule's `config` replace its deployment's. Here it changes only the options that it gives."""
    if deployment.id and flow_run.id:
        with get_client(sync_client=True) as client:
            if client.read_flow_run(flow_run.id).auto_scheduled:  # pyright: ignore[reportArgumentType]
                given = overridden(client.read_deployment(deployment.id).parameters.get("config") or {}, given)
    return without_blanks(given)


def check_still_running() -> None:
    """Before a commit. Prefect can take a run for crashed, or cancel it, while its process goes on."""
    if flow_run.id:
        with get_client(sync_client=True) as client:
            state = client.read_flow_run(flow_run.id).state  # pyright: ignore[reportArgumentType]
        if state and not state.is_running():
            raise InputError(f"Prefect has this run as {state.name}, so it changed nothing. Run it again.")


def workspace_of_run(stated: str | None) -> Workspace:
    """On a worker that keeps nothing, every run would be a first one, and pass."""
    if _is_deployed():
        if not (stated := stated or os.environ.get(VARIABLE)):
            raise InputError(f"A deployed run must state its workspace, as a worker may keep no files. {FIX}")
        if is_local(stated) and not Path(stated).expanduser().is_absolute() and _gets_a_fresh_copy():
            raise InputError(f"The workspace {stated} is inside a copy of the code that each run makes anew. {FIX}")
    return Workspace.at(stated)


def _gets_a_fresh_copy() -> bool:
    with get_client(sync_client=True) as client:
        steps = client.read_deployment(deployment.id or "").pull_steps or []
    return any("git_clone" in name or ".pull_" in name for step in steps for name in step)


def check_nothing_was_lost(config: PipelineConfig, workspace: Workspace) -> None:
    """For a pipeline that the workspace does not know: Prefect may remember that it has run."""
    if config.force or not _is_deployed():
        return
    wanted = {"deployment_id": {"any_": [deployment.id]}, "state": {"name": {"any_": FINISHED}}}
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(wanted), sort=FlowRunSort.START_TIME_DESC, limit=ASKED_RUNS
        )
    if any(
        run.name.startswith(f"{config.pipeline} ")
        and run.parameters.get("config", {}).get("workspace") == config.workspace
        for run in runs
    ):
        raise InputError(
            f"{config.pipeline} has run before, and {workspace.root} has no trace of it, so this batch would "
            "be trusted "
            f"as a first one. {FIX} To start again on purpose, run it once with `force`."
        )
