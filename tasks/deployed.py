"""The workspace of a deployed run. On a worker that keeps nothing, every run would be a first one, and pass."""

import os
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runtime import deployment

from ..core.config.addresses import is_local
from ..core.config.pipelines import PipelineConfig
from ..core.errors import InputError
from ..storage.workspace import VARIABLE, Workspace

FIX = f"Set `workspace`, or {VARIABLE} for the worker, to a bucket such as s3://team/sluicegate or a lasting folder."
ASKED_RUNS = 20


def _is_deployed() -> bool:
    """`up` keeps its own workspace."""
    return bool(deployment.id) and "SLUICEGATE_UP" not in os.environ


def workspace_of_run(stated: str | None) -> Workspace:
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
    wanted = {"deployment_id": {"any_": [deployment.id]}, "state": {"type": {"any_": ["COMPLETED"]}}}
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
