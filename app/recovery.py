"""Clear up after the last `up`."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Crashed

from ..core.errors import InputError
from ..flows.definition import state_of
from ..storage.workspace import Workspace


async def recover_runs(client: PrefectClient, workspace: Workspace, ours: Iterable[DeploymentResponse]) -> None:
    """End the unfinished runs, and free their slots. Of the runs that were missed, only the latest is made up for."""
    for deployment in ours:

        async def runs(*states: str, id: Any = deployment.id) -> list[Any]:
            wanted = {"deployment_id": {"any_": [id]}, "state": {"type": {"any_": states}}}
            due = FlowRunFilter.model_validate(wanted | {"expected_start_time": {"before_": datetime.now(UTC)}})
            return await client.read_flow_runs(flow_run_filter=due, sort=FlowRunSort.EXPECTED_START_TIME_DESC)

        for run in await runs("RUNNING", "PENDING", "CANCELLING"):
            await client.set_flow_run_state(run.id, _ending(workspace, str(run.id)), force=True)
        for run in [run for run in await runs("SCHEDULED") if run.auto_scheduled][1:]:
            await client.delete_flow_run(run.id)
        if limit := deployment.global_concurrency_limit:
            await client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _ending(workspace: Workspace, prefect_run: str) -> State:
    """A run that had committed has happened, although it could not say so."""
    for pipeline in workspace.pipelines():
        with suppress(InputError):
            for manifest in pipeline.last_runs().values():
                if manifest.prefect_run == prefect_run:
                    return state_of(manifest.result, workspace.root).model_copy(update={"data": None})
    return Crashed(message="`sluicegate up` was killed. The run changed nothing.")
