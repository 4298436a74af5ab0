"""`sluicegate up`, and a team's own server and worker."""

import asyncio
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from prefect import flow
from prefect.runtime import flow_run
from sluicegate.app.deployments import deploy, deployments_of
from sluicegate.app.pipeline_files import read_pipeline
from sluicegate.app.served_files import files_of_last_time
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.storage.workspace import Workspace
from sluicegate.tasks.ingest import ingest
from sluicegate.tasks.run import start_run
from sluicegate.tasks.validate import gate, validate


def api(url, path, method="POST", **body):
    """Any password is in the `url`."""
    response = httpx.request(method, f"{url}/api/{path}", json=body, trust_env=False, timeout=30).raise_for_status()
    return response.content and response.json()


def address(up):
    started = json.loads(up.stdout.readline())
    up.remarks = " ".join(started["remarks"])
    return started["url"].replace("//", f"//{started['password']}@")


def finished(url, name):
    wanted = {"name": {"like_": name}, "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
    return api(url, "flow_runs/filter", flow_runs=wanted, sort="START_TIME_ASC")


def deployment(url, name):
    return api(url, f"deployments/name/{name}", "GET")["id"]


@pytest.fixture
def files(tmp_path, examples):
    texts = {
        "orders.yaml": f"source: {examples}/orders-2026-03-01.csv\nout: clean.csv\nschedule: 8\n",
        "prices.yaml": (
            "flow: retrain_predictor\nsource: clean.csv\nname: prices\ntarget: price\nmethod: linear\nafter: orders\n"
        ),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return list(texts)


def test_a_schedule_fires_and_chains_and_up_survives_kills_with_its_history(background, files, eventually, workspace):
    url = address(up := background("up", *files, "--port", 0, "--json"))
    second = background("up")
    assert second.wait(60) == 2 and "already running" in second.log.read_text()
    assert eventually(lambda: finished(url, "orders"))[0]["auto_scheduled"]
    orders, prices = (deployment(url, name) for name in ("clean/orders", "retrain_predictor/prices"))
    [schedule] = api(url, f"deployments/{orders}/schedules", "GET")
    api(url, f"deployments/{orders}/schedules/{schedule['id']}", "PATCH", active=False)
    [trigger] = api(url, "automations/filter")
    eventually(lambda: api(url, "flow_runs/filter", deployments={"id": {"any_": [prices]}}))
    api(url, f"automations/{trigger['id']}", "PATCH", enabled=False)
    eventually((workspace / "pipelines/prices/.running").exists)
    family = psutil.Process(up.pid).children(recursive=True)
    up.kill()
    assert not psutil.wait_procs(family, 30)[1] and not list(workspace.glob("pipelines/prices/runs/*/manifest.json"))

    url = address(up := background("up", "--port", 0, "--json"))
    assert finished(url, "prices")[0]["state"]["name"] == "Crashed" and "the trigger is off" in up.remarks
    again = api(url, f"deployments/{prices}/create_flow_run")["id"]
    [run] = eventually(lambda: [run for run in finished(url, "prices") if run["id"] == again])
    assert (run["state"]["type"], run["state"]["name"]) == ("CANCELLED", "Rejected")
    logs = eventually(
        lambda: [each["message"] for each in api(url, "logs/filter", logs={"flow_run_id": {"any_": [again]}})]
    )
    assert not re.search("RunResult|Traceback|unexpected", " ".join(logs))

    next(p for p in psutil.Process(up.pid).children() if "--full" in (p.as_dict(["cmdline"])["cmdline"] or [])).kill()
    assert address(up) == url
    family = psutil.Process(up.pid).children(recursive=True)
    up.send_signal(signal.SIGTERM)
    assert up.wait(60) == 0 and not psutil.wait_procs(family, 20)[1]


def test_what_a_person_changed_stays_unless_the_file_changed_too(on_server, prefect_url, tmp_path, workspace):
    url, space = prefect_url.removesuffix("/api"), Workspace.at(workspace)
    space.prefect.mkdir(parents=True)

    def start(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.yaml").write_text(f"source: {name}.csv\n{text}")
        files = {str(path): read_pipeline(path, {}) for path in (tmp_path / f"{name}.yaml" for name in texts)}
        wanted = [each for each in deployments_of(files or files_of_last_time(space)) if each.file]
        return asyncio.run(deploy(space, wanted, bool(texts)))

    def kept():
        found = api(url, "deployments/name/clean/kept", "GET")
        options = {name: value for name, value in found["parameters"]["config"].items() if name != "source"}
        return options, sorted(each["schedule"]["cron"] for each in found["schedules"]), found["paused"]

    first = {"kept": "seed: 1\nmethod: iqr\nschedule: 0 1 * * *", "next": "after: kept"}
    assert start(**first) == start() == []
    found = api(url, "deployments/name/clean/kept", "GET")
    as_the_form_saves = found["parameters"]["config"] | {"seed": 2, "method": "lof", "force": False, "label": ""}
    api(url, f"deployments/{found['id']}", "PATCH", parameters={"config": as_the_form_saves})
    own = f"deployments/{found['id']}/schedules"
    api(url, f"{own}/{found['schedules'][0]['id']}", "PATCH", schedule={"cron": "0 2 * * *"})
    httpx.post(f"{url}/api/{own}", json=[{"schedule": {"cron": "0 3 * * *"}}], trust_env=False).raise_for_status()
    [trigger] = api(url, f"automations/related-to/prefect.deployment.{deployment(url, 'clean/next')}", "GET")
    api(url, f"automations/{trigger['id']}", "PATCH", enabled=False)

    remarks = [
        "clean/kept: kept what was changed in Prefect: seed, method, the schedules.",
        "clean/next: kept what was changed in Prefect: the trigger is off.",
    ]
    assert start(**first) == start() == remarks
    assert kept() == ({"seed": 2, "method": "lof"}, ["0 2 * * *", "0 3 * * *"], False)
    assert not api(url, f"automations/{trigger['id']}", "GET")["enabled"]
    changed = "seed: 5\nmethod: iqr\naction: flag\nschedule: 0 4 * * *"
    assert start(kept=changed)[1:] == [
        "clean/kept: its file changed too, and wins over what was changed in Prefect: seed, the schedule.",
        "clean/next: paused, as its file was not given.",
    ]
    assert kept() == ({"seed": 5, "method": "lof", "action": "flag"}, ["0 3 * * *", "0 4 * * *"], False)
    (tmp_path / "kept.yaml").unlink()
    assert start() == ["clean/kept: paused, as its file is gone."] and kept()[2]
    start(kept=changed)
    assert kept() == ({"seed": 5, "method": "lof", "action": "flag"}, ["0 3 * * *", "0 4 * * *"], False)


def test_a_run_that_prefect_has_given_up_commits_nothing(on_server, prefect_url, examples, workspace):
    @flow
    def own():
        with start_run(CleanConfig(source=examples / "orders-2026-03-01.csv", workspace=workspace)) as run:
            gate(run, validate(run, ingest(run)))
            api(
                prefect_url.removesuffix("/api"),
                f"flow_runs/{flow_run.id}/set_state",
                state={"type": "CRASHED"},
                force=True,
            )

    with suppress(BaseException):
        own()
    assert Workspace.at(workspace).names() == [] and (workspace / "pipelines/orders").exists()


def test_runs_asked_for_at_the_same_moment_are_each_made_once(prefect_url):
    url = prefect_url.removesuffix("/api")
    flow_id = api(url, "flows/", name="crowded")["id"]
    crowded = api(url, "deployments/", name="crowded", flow_id=flow_id, enforce_parameter_schema=False)["id"]
    with ThreadPoolExecutor(4) as people:
        list(people.map(lambda n: api(url, f"deployments/{crowded}/create_flow_run", parameters={"n": n}), range(40)))
    made = api(url, "flow_runs/filter", deployments={"id": {"any_": [crowded]}})
    assert sorted(run["parameters"]["n"] for run in made) == list(range(40))
