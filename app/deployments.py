"""Pipeline files as Prefect deployments. What a person changed in Prefect stays, unless the file changed too."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import PrefectClient, get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from .. import flows
from ..core.config.form import without_blanks
from ..core.config.pipelines import CONFIGS
from ..core.errors import InputError
from ..core.form_layout import shorten
from ..core.report.commands import CONSOLE, pipeline_page
from ..storage.workspace import Workspace
from ..tasks.events import resource_of
from .pipeline_files import PipelineFile
from .served_files import BY_HAND, ServedFile, last_served, merged, remember

TAG, FILE_SCHEDULE = "sluicegate", "file"


@dataclass(frozen=True)
class Wanted:
    deployment: RunnerDeployment
    file: ServedFile | None = None


def _deployment(flow: str, name: str, page: str, **options: Any) -> RunnerDeployment:
    own = getattr(flows, flow)
    description = f"{own.description}\n\n[Open the console]({page})"
    return own.to_deployment(
        name, tags=[TAG], description=description, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )


def _schedules(file: ServedFile) -> list[Any]:
    if file.schedule and file.schedule.isdecimal():
        return [Interval(timedelta(seconds=int(file.schedule)), timezone=file.timezone, slug=FILE_SCHEDULE)]
    return [Cron(file.schedule, timezone=file.timezone, slug=FILE_SCHEDULE)] if file.schedule else []


def _wanted(path: str, file: PipelineFile) -> Wanted:
    name, served, triggers = file.config.pipeline, ServedFile.of(path, file), []
    if file.after:
        match: Any = {"prefect.resource.id": resource_of(file.after)}
        triggers = [
            DeploymentEventTrigger(name=f"{name} after {file.after}", expect={"sluicegate.cleaned"}, match=match)
        ]
    try:
        options = {"parameters": {"config": served.options}, "schedules": _schedules(served), "triggers": triggers}
        deployment = _deployment(file.config.flow, name, pipeline_page(name), concurrency_limit=1, **options)
    except ValueError:
        raise InputError(
            f'{path}: the schedule must be a cron expression such as "0 2 * * *" or a number of seconds, '
            "and the timezone a name such as Europe/Paris."
        ) from None
    form = deployment._parameter_openapi_schema = deployment._parameter_openapi_schema.model_copy(deep=True)
    shorten(form.definitions[type(file.config).__name__], served.options)
    return Wanted(deployment, served)


def deployments_of(files: Mapping[str, PipelineFile]) -> list[Wanted]:
    """A deployment for each pipeline file, and one with an empty form for every flow."""
    seen: dict[tuple[str, str], str] = {}
    for path, file in files.items():
        if (first := seen.setdefault((file.config.flow, file.config.pipeline), path)) != path:
            raise InputError(f"{first} and {path} both run {file.config.flow} as {file.config.pipeline}. Rename one.")
    for path, file in files.items():
        if file.after and (("clean", file.after) not in seen or seen["clean", file.after] == path):
            raise InputError(f"{path} is to run after {file.after}, but no other file given cleans under that name.")
    return [
        *(_wanted(path, file) for path, file in files.items()),
        *(Wanted(_deployment(flow, BY_HAND, f"{CONSOLE}/")) for flow in flows.__all__),
    ]


async def deployed(client: PrefectClient) -> dict[str, DeploymentResponse]:
    """Those that `up` made, by FLOW/NAME. A person may have taken the tag off."""
    found: list[DeploymentResponse] = []
    while page := await client.read_deployments(offset=len(found)):
        found += page
    names = {flow.id: flow.name for flow in await client.read_flows()}
    ours = (each for each in found if not each.work_pool_name and (each.entrypoint or "").startswith(flows.__name__))
    return {f"{names[each.flow_id]}/{each.name}": each for each in ours}


async def deploy(workspace: Workspace, wanted: list[Wanted], leaves_others_out: bool) -> list[str]:
    """Make or update the deployments. Returns a line on each edit that was kept or overruled."""
    served, lines = last_served(workspace), []
    async with get_client() as client:
        # Where `up` kept no record, any deployment may have come from a file. Otherwise a person made the unknown ones.
        found, has_record = await deployed(client), bool(served)
        for each in wanted:
            if (now := found.pop(name := each.deployment.full_name, None)) is None:
                await each.deployment.aapply()
            else:
                lines += [f"{name}: {line}" for line in await _update(client, now, each, served.get(name))]
            if each.file:
                remember(workspace, served := served | {name: each.file})
        for name, now in found.items():
            base = served.get(name) or ServedFile(path="", options=now.parameters.get("config", {}))
            if not base.is_left_out and (base.path or (leaves_others_out and not has_record)):
                await client.update_deployment(now.id, DeploymentUpdate(paused=True))
                await client.delete_resource_owned_automations(_owner(now.id))
                remember(
                    workspace, served := served | {name: base.model_copy(update={"is_left_out": True, "after": None})}
                )
                lines.append(f"{name}: paused, as its file {'was not given' if leaves_others_out else 'is gone'}.")
    return lines


def _owner(deployment: UUID) -> str:
    return f"prefect.deployment.{deployment}"


async def _update(client: PrefectClient, now: DeploymentResponse, wanted: Wanted, base: ServedFile | None) -> list[str]:
    """With no `base`, no edit can be told from what the file said, and the file wins."""
    ours, file, kept, overruled = wanted.deployment, wanted.file, [], []
    changes: dict[str, Any] = {
        "entrypoint": ours.entrypoint,
        "parameter_openapi_schema": ours._parameter_openapi_schema.model_dump(exclude_unset=True),
    }
    if file:
        edited = _options(ours.flow_name or "", now.parameters.get("config", {}))
        options, kept, overruled = merged(base.options if base else edited, file.options, edited)
        changes |= {"parameters": {"config": options}} | ({"paused": False} if base and base.is_left_out else {})
        kept += ["the pause"] * (now.paused and "paused" not in changes)
        for part in (_update_schedules, _update_trigger):
            edit, stays = await part(client, now, wanted, base if base and base.path else None)
            (kept if stays else overruled).extend(filter(None, [edit]))
    await client.update_deployment(now.id, DeploymentUpdate(**changes))
    return [
        *[f"kept what was changed in Prefect: {', '.join(kept)}."] * bool(kept),
        *[f"its file changed too, and wins over what was changed in Prefect: {', '.join(overruled)}."]
        * bool(overruled),
    ]


def _options(flow: str, saved: dict[str, Any]) -> dict[str, Any]:
    """As a file would state them. The form saves every default too."""
    saved = without_blanks({name: value for name, value in saved.items() if name != "workspace"})
    with suppress(ValueError):
        return CONFIGS[flow].model_validate(saved).model_dump(mode="json", exclude_defaults=True)
    return saved


def _timing(schedule: Any) -> tuple[object, ...]:
    return getattr(schedule, "cron", None), getattr(schedule, "interval", None), schedule.timezone or "UTC"


async def _update_schedules(
    client: PrefectClient, now: DeploymentResponse, wanted: Wanted, base: ServedFile | None
) -> tuple[str, bool]:
    """What a person changed, if anything, and whether it stays. The schedules that they added always do."""
    file, stated = wanted.file, [_timing(each) for each in _schedules(base)] if base else []
    own = [each for each in now.schedules if not base or each.slug == FILE_SCHEDULE]
    is_edited = bool(base) and [_timing(each.schedule) for each in own if each.active] != stated
    if base and file and (base.schedule, base.timezone) == (file.schedule, file.timezone):
        return "the schedules" * (is_edited or len(own) < len(now.schedules)), True
    for each in own:
        await client.delete_deployment_schedule(now.id, each.id)
    if schedules := [each.model_dump(mode="json", exclude_unset=True) for each in wanted.deployment.schedules or ()]:
        await client.request("POST", "/deployments/{id}/schedules", path_params={"id": now.id}, json=schedules)
    return "the schedule" * is_edited, False


async def _update_trigger(
    client: PrefectClient, now: DeploymentResponse, wanted: Wanted, base: ServedFile | None
) -> tuple[str, bool]:
    automations = await client.read_resource_related_automations(_owner(now.id))
    is_off = bool(base and base.after) and not any(each.enabled for each in automations)
    if base and wanted.file and base.after == wanted.file.after:
        return "the trigger is off" * is_off, True
    await client.delete_resource_owned_automations(_owner(now.id))
    for trigger in wanted.deployment.triggers:
        trigger.set_deployment_id(now.id)
        await client.create_automation(trigger.as_automation())
    return "the trigger" * is_off, False
