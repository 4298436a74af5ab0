"""Pipeline files as Prefect deployments."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from .. import flows
from ..core.errors import InputError
from ..tasks.events import resource_of
from .pipeline_files import PipelineFile

TAG, BY_HAND = "sluicegate", "by-hand"


def _deployment(flow: str, name: str, **options: Any) -> RunnerDeployment:
    return getattr(flows, flow).to_deployment(name, tags=[TAG], entrypoint_type=EntrypointType.MODULE_PATH, **options)


def _file_deployment(path: str, file: PipelineFile) -> RunnerDeployment:
    config, schedules, triggers = file.config, [], []
    try:
        if file.schedule and file.schedule.isdecimal():
            schedules = [Interval(timedelta(seconds=int(file.schedule)), timezone=file.timezone)]
        elif file.schedule:
            schedules = [Cron(file.schedule, timezone=file.timezone)]
        if file.after:
            match: Any = {"prefect.resource.id": resource_of(file.after)}
            triggers = [
                DeploymentEventTrigger(
                    name=f"{config.pipeline} after {file.after}", expect={"sluicegate.cleaned"}, match=match
                )
            ]
        parameters = {"config": config.model_dump(mode="json", exclude_defaults=True)}
        return _deployment(
            config.flow,
            config.pipeline,
            parameters=parameters,
            schedules=schedules,
            triggers=triggers,
            concurrency_limit=1,
        )
    except ValueError:
        raise InputError(
            f'{path}: the schedule must be a cron expression such as "0 2 * * *" or a number of seconds, '
            "and the timezone a name such as Europe/Paris."
        ) from None


def deployments_of(files: Mapping[str, PipelineFile]) -> list[RunnerDeployment]:
    """Build a deployment for each pipeline file, and one with an empty form for every flow."""
    seen: dict[tuple[str, str], str] = {}
    for path, file in files.items():
        if (first := seen.setdefault((file.config.flow, file.config.pipeline), path)) != path:
            raise InputError(f"{first} and {path} both run {file.config.flow} as {file.config.pipeline}. Rename one.")
    for path, file in files.items():
        if file.after and (("clean", file.after) not in seen or seen["clean", file.after] == path):
            raise InputError(f"{path} is to run after {file.after}, but no other file given cleans under that name.")
    return [
        *(_file_deployment(path, file) for path, file in files.items()),
        *(_deployment(flow, BY_HAND) for flow in flows.__all__),
    ]
