"""`sluicegate up`, and a team's own server and worker."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest


def api(url, path, **body):
    return httpx.post(f"{url}/api/{path}", json=body, trust_env=False, timeout=30).raise_for_status().json()


def finished(url, name):
    wanted = {"name": {"like_": name}, "state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
    return api(url, "flow_runs/filter", flow_runs=wanted, sort="START_TIME_ASC")


def deployment(url, name):
    return httpx.get(f"{url}/api/deployments/name/{name}", trust_env=False, timeout=30).raise_for_status().json()["id"]


@pytest.fixture
def files(tmp_path, examples):
    texts = {
        "orders.yaml": f"source: {examples}/orders-2026-03-01.csv\nout: clean.csv\nschedule: 15\n",
        "prices.yaml": (
            "flow: retrain_predictor\nsource: clean.csv\nname: prices\ntarget: price\nmethod: linear\nafter: orders\n"
        ),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return list(texts)


def test_a_schedule_fires_and_chains_and_up_survives_kills_with_its_history(background, cli, files, eventually):
    up = background("up", *files, "--port", 0, "--json")
    url = json.loads(up.stdout.readline())["url"]
    assert eventually(lambda: finished(url, "orders"))[0]["auto_scheduled"]
    assert eventually(lambda: finished(url, "prices"))[0]["state"]["name"] == "Rejected"
    assert "already running" in cli("up").err

    api(url, f"deployments/{deployment(url, 'retrain_predictor/prices')}/create_flow_run")
    eventually(
        lambda: api(
            url,
            "flow_runs/filter",
            flow_runs={"state": {"type": {"any_": ["PENDING", "RUNNING"]}}},
            flows={"name": {"any_": ["retrain_predictor"]}},
        )
    )
    for process in [psutil.Process(up.pid), *psutil.Process(up.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()

    up = background("up", *files, "--port", 0, "--json")
    url = json.loads(up.stdout.readline())["url"]
    assert finished(url, "orders") and api(
        url, "flow_runs/filter", flow_runs={"state": {"type": {"any_": ["CRASHED"]}}}
    )
    again = api(url, f"deployments/{deployment(url, 'retrain_predictor/prices')}/create_flow_run")["id"]
    eventually(lambda: again in [run["id"] for run in finished(url, "prices")])

    next(p for p in psutil.Process(up.pid).children() if "--full" in (p.as_dict(["cmdline"])["cmdline"] or [])).kill()
    assert json.loads(up.stdout.readline())["url"] == url
    family = psutil.Process(up.pid).children(recursive=True)
    up.send_signal(signal.SIGTERM)
    assert up.wait(60) == 0 and not psutil.wait_procs(family, 20)[1]


def test_runs_asked_for_at_the_same_moment_are_each_made_once(prefect_url):
    url = prefect_url.removesuffix("/api")
    flow = api(url, "flows/", name="crowded")["id"]
    crowded = api(url, "deployments/", name="crowded", flow_id=flow, enforce_parameter_schema=False)["id"]
    with ThreadPoolExecutor(4) as people:
        list(people.map(lambda n: api(url, f"deployments/{crowded}/create_flow_run", parameters={"n": n}), range(40)))
    made = api(url, "flow_runs/filter", deployments={"id": {"any_": [crowded]}})
    assert sorted(run["parameters"]["n"] for run in made) == list(range(40))


def test_a_person_starts_a_flow_from_the_form_and_reads_its_artifact(background, examples, page, tmp_path, eventually):
    (tmp_path / "orders.yaml").write_text(f"source: {examples}/orders-2026-03-01.csv\n")
    url = json.loads(background("up", "orders.yaml", "--port", 0, "--json").stdout.readline())["url"]
    page.set_default_timeout(90_000)
    page.goto(f"{url}/deployments/deployment/{deployment(url, 'clean/orders')}/run")
    page.get_by_text("What to do with an outlier.").wait_for()
    page.get_by_role("combobox").or_(page.get_by_role("button")).filter(
        has_text=re.compile(r"^\s*auto\s*$")
    ).last.click()
    page.get_by_role("option", name="flag").click()
    with page.expect_response("**/create_flow_run"):
        page.get_by_role("button", name="Submit").click()
    run = eventually(lambda: finished(url, ""))[0]
    assert run["parameters"]["config"]["action"] == "flag"
    artifact = api(url, "artifacts/filter", artifacts={"key": {"any_": ["orders-verdict"]}})[0]
    page.goto(f"{url}/artifacts/artifact/{artifact['id']}")
    page.get_by_text("1 quarantined; 2 flagged").first.wait_for()
    assert not page.outside
    with pytest.raises(httpx.HTTPStatusError):
        secret = {"config": {"source": "postgresql://me:hunter2@127.0.0.1/shop"}}
        api(url, f"deployments/{deployment(url, 'clean/by-hand')}/create_flow_run", parameters=secret)
