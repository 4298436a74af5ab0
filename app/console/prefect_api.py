"""What only Prefect knows: schedules, runs that are late, and runs that ended before they could leave a trace."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from ...core.errors import InputError
from ...core.pipelines.open_items import OpenItem, Trouble, failure_item
from ...storage.inbox import Standing
from ...storage.workspace import Pipeline, Workspace
from ..served_files import BY_HAND

# A scheduled run is overdue when it has not started so long after its time.
GRACE = timedelta(minutes=5)
ASKED_RUNS = 50


@dataclass(frozen=True)
class Deployed:
    flow: str
    id: str
    timing: str

    @property
    def page(self) -> str:
        return f"/v2/deployments/deployment/{self.id}"


def _timing(deployment: dict[str, Any]) -> str:
    def spelled(schedule: dict[str, Any]) -> str:
        if "interval" in schedule:
            return f"every {schedule['interval']:,.0f} seconds"
        return f'at "{schedule.get("cron") or schedule["rrule"]}" {schedule.get("timezone") or "UTC"}'

    active = [spelled(each["schedule"]) for each in deployment["schedules"] if each["active"]]
    return (
        "paused"
        if deployment["paused"]
        else ", and ".join(active) or ("its schedule is off" if deployment["schedules"] else "no schedule")
    )


class PrefectApi:
    def __init__(self, workspace: Workspace, api_url: str, password: str) -> None:
        self.workspace, headers = workspace, {"Authorization": f"Basic {b64encode(password.encode()).decode()}"}
        self.client = httpx.Client(base_url=api_url, headers=headers, trust_env=False, timeout=30)

    def _ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        try:
            response = self.client.get(path) if body is None else self.client.post(path, json=body)
            return None if response.status_code == 404 else response.raise_for_status().json()
        except httpx.HTTPStatusError as error:
            raise InputError(f"Prefect answered {error.response.status_code}: {error.response.text[:300]}") from None
        except httpx.HTTPError as error:
            raise InputError(f"Prefect did not answer: {error or type(error).__name__}. Try again.") from None

    def ids(self) -> dict[tuple[str, str], str]:
        """Of the deployments that `up` serves, by flow and name. There are none while it starts."""
        try:
            ids = json.loads((self.workspace.prefect / "up.json").read_bytes())["deployments"]
        except FileNotFoundError:
            return {}
        return {(key.partition("/")[0], key.partition("/")[2]): id for key, id in ids.items()}

    def names(self) -> set[str]:
        return {name for _, name in self.ids()} - {BY_HAND}

    def deployments_of(self, name: str) -> list[Deployed]:
        own = {
            flow: self._ask(f"/deployments/{id}") for (flow, each), id in self.ids().items() if each == name != BY_HAND
        }
        return [Deployed(flow, each["id"], _timing(each)) for flow, each in own.items() if each]

    def _runs(self, ids: Sequence[str], sort: str, **wanted: Any) -> list[dict[str, Any]]:
        wanted |= {"deployment_id": {"any_": list(ids)}}
        return self._ask("/flow_runs/filter", {"flow_runs": wanted, "sort": sort, "limit": ASKED_RUNS}) if ids else []

    def with_troubles(self, standings: list[Standing]) -> list[Standing]:
        """With their overdue schedules, and the failures of which the workspace has no note."""
        by_name, items = {each.name: each for each in standings}, {each.name: {} for each in standings}
        ours = {id: (flow, name) for (flow, name), id in self.ids().items() if name in by_name}
        due = {"before_": (datetime.now(UTC) - GRACE).isoformat()}
        for run in self._runs(
            list(ours), "EXPECTED_START_TIME_ASC", state={"type": {"any_": ["SCHEDULED"]}}, expected_start_time=due
        ):
            flow, name = ours[run["deployment_id"]]
            time = datetime.fromisoformat(run["expected_start_time"]).astimezone(UTC)
            headline = f"A run of {flow} was due at {time:%Y-%m-%d %H:%M} UTC, and has not started"
            detail = "Two runs work at once, and never two of one pipeline, so look for one that hangs."
            items[name].setdefault(
                (flow, "late"), OpenItem(name, Trouble.OVERDUE, headline, page=f"prefect/{run['id']}", detail=detail)
            )
        unnoted = [
            id
            for id, (flow, name) in ours.items()
            if not any(each.flow == flow and each.trouble == Trouble.FAILED for each in by_name[name].items)
        ]
        for run in self._runs(unnoted, "END_TIME_DESC", state={"name": {"any_": ["Failed", "Crashed"]}}):
            flow, name = ours[run["deployment_id"]]
            last = by_name[name].last_runs.get(flow)
            if not last or last.finished < datetime.fromisoformat(run["state"]["timestamp"]):
                items[name].setdefault(
                    (flow, "failed"), failure_item(name, flow, run["state"]["message"] or "", f"prefect/{run['id']}")
                )
        return [each.adding([*items[each.name].values()]) for each in standings]

    def start(self, pipeline: Pipeline, flow: str) -> str:
        """Run the flow's deployment, or with none its last run's options. Returns the id of the run."""
        ids, last, body = self.ids(), pipeline.runs.last_options(flow), {}
        if not (id := ids.get((flow, pipeline.name))) and last and (id := ids.get((flow, BY_HAND))):
            own = {"name": pipeline.name, "workspace": None, "force": False}
            body = {"parameters": {"config": {k: v for k, v in (last | own).items() if v is not None}}}
        if not (run := id and self._ask(f"/deployments/{id}/create_flow_run", body)):
            raise InputError(f"Prefect has no deployment to run {flow} with. Start `sluicegate up` again.")
        return run["id"]

    def run(self, id: str) -> dict[str, Any]:
        if not (run := self._ask(f"/flow_runs/{id}")):
            raise InputError("Prefect has no such run.")
        return run
