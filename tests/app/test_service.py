import asyncio
import json
import re
import socket
import subprocess
import sys
import threading

import httpx
import pandas as pd
import psutil
import pytest
import uvicorn
from fastapi import Response
from sluicegate.app.service import serving
from sluicegate.storage import load_model
from sluicegate.storage.registry import Registry
from sluicegate.storage.workspace import Workspace


@pytest.fixture
def serve(background, live):
    def start(**env):
        url = json.loads(background("serve", "--port", 0, "--json", env=env).stdout.readline())["url"]
        return httpx.Client(base_url=url, trust_env=False, timeout=60)

    return start


def test_answers_are_those_of_the_stored_models_and_bad_requests_are_told_why(serve, live, examples):
    client = serve()
    for name, file in (("pumps", "pumps.csv"), ("churn", "customers.csv"), ("films", "ratings.csv")):
        rows = pd.read_csv(examples / file)[:200]
        answer = client.post(f"/models/{name}/score", json={"rows": rows.to_dict("records")}).json()
        assert (answer["version"], answer["results"]) == (1, load_model(name, live).score(rows).to_dict("records"))
    films, path = load_model("films", live), "/models/films/recommend"

    def items(response):
        return [each["item"] for each in response.json()["results"]]

    assert items(client.get(path, params={"user": 7})) == films.recommend([7])["item"].tolist()
    assert items(client.get(path, params={"item": 3})) == films.similar([3])["similar"].tolist()
    assert items(client.get(path, params={"user": 7, "item": 3})) == films.recommend([7], viewing=3)["item"].tolist()
    new = client.post(
        path, json={"history": [{"item": 3, "rating": 5}, {"item": "9"}], "shown": [{"item": 1}], "n": 3}
    ).json()
    assert not new["known_user"] and all(each["reason"].startswith("because") for each in new["results"])
    for status, words, response in (
        (404, "no live model", client.get("/models/nothing/recommend?user=1")),
        (422, "Unknown item", client.get(f"{path}?item=9999")),
        (422, "needs the columns", client.post("/models/churn/score", json={"rows": [{"plan": "yearly"}]})),
        (
            422,
            "not a number",
            client.post("/models/churn/score", json={"rows": [{"plan": "x", "months": "many", "tickets": 1}]}),
        ),
        (422, "at most 10000", client.post("/models/churn/score", json={"rows": [{}] * 10_001})),
        (413, "limit of 16 MB", client.post("/models/churn/score", json={"rows": "x" * (17 << 20)})),
        (403, "localhost", client.get("/models", headers={"host": "example.org"})),
    ):
        assert response.status_code == status and words in response.json()["detail"]
    assert 'sluicegate_live_version{model="films"} 1' in client.get("/metrics").text


def test_promotions_under_load_fail_no_request_and_a_token_is_required(serve, run, live, examples):
    run("retrain_recommender", examples / "ratings.csv", name="films", method="popular")
    client, answers, done = serve(SLUICEGATE_TOKEN="sesame"), [], threading.Event()
    assert [client.get(path).status_code for path in ("/health", "/models", "/metrics")] == [200, 401, 401]
    client.headers["Authorization"] = "Bearer sesame"

    def ask():
        answers.append(response := client.get("/models/films/recommend?user=7"))
        return response.json().get("version")

    def load():
        while not done.is_set():
            ask()

    threads, registry = (
        [threading.Thread(target=load) for _ in range(3)],
        Registry(Workspace.at(live).pipeline("films")),
    )
    for thread in threads:
        thread.start()
    try:
        for version in (2, 1, 2, 1):
            registry.promote(version) if version == 2 else registry.roll_back()
            assert any(ask() == version for _ in range(2000))
    finally:
        done.set()
        for thread in threads:
            thread.join()
    registry.promote(2)
    next(live.glob("pipelines/films/models/0002/final/0.npy")).write_bytes(b"")
    assert ask() == 1 and client.get("/health").json() == {"status": "degraded"}
    assert {response.status_code for response in answers} == {200}


def test_schemathesis_finds_no_server_error(serve, tmp_path):
    url = serve().base_url
    for name in ("films", "pumps"):
        (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.name" = "{name}"\n')
        command = (
            f"run {url}/openapi.json --checks not_a_server_error --max-examples 40 --seed 1 --phases coverage,fuzzing"
            " --exclude-path-regex /models/[a-z]+/"
        )
        done = subprocess.run(
            [sys.executable, "-m", "schemathesis.cli", *command.split()],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0 and "passed" in done.stdout, done.stdout[-3000:] + done.stderr[-1000:]


def test_the_docs_page_loads_nothing_from_outside_and_its_samples_succeed(serve, page):
    page.goto(f"{serve().base_url}/docs")
    page.locator(".opblock").first.wait_for()
    operations = page.locator(".opblock").filter(has_text=re.compile("/models/(churn|films|pumps)/")).all()
    assert len(operations) == 5
    for operation in operations:
        operation.locator(".opblock-summary-control").click()
        with page.expect_response("**/models/**") as answer:
            operation.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200 and answer.value.json()["results"]
    assert not page.outside and not page.errors


def test_workers_share_the_port_and_the_metrics_and_bad_clients_cost_little(background, live):
    service = background("serve", "--port", 0, "--workers", 2, "--json")
    url = httpx.URL(json.loads(service.stdout.readline())["url"])
    family = [psutil.Process(service.pid), *psutil.Process(service.pid).children()]
    for _ in range(20):
        httpx.get(f"{url}/models/films/recommend?user=7", trust_env=False, timeout=60).raise_for_status()
    assert len(family) == 2 and 'status="200"} 20.0' in httpx.get(f"{url}/metrics", trust_env=False, timeout=60).text
    for each in family:
        each.rlimit(psutil.RLIMIT_DATA, (each.memory_info().data + (1 << 30),) * 2)
    for route, body in [
        ("churn/score", {"rows": [{f"c{n}": [] for n in range(60)}] * 10_000}),
        ("churn/score", {f"c{n}": 1 for n in range(500_000)}),
        ("films/recommend", {"exclude": [[]] * 200_000, "in_stock": [[]] * 200_000, "history": [{}] * 10_000}),
    ]:
        assert httpx.post(f"{url}/models/{route}", json=body, trust_env=False, timeout=60).status_code == 422
    with socket.create_connection((url.host, url.port)) as stalled:
        stalled.sendall(b"POST /models/churn/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        httpx.get(f"{url}/health", trust_env=False, timeout=60)
        service.terminate()
        assert service.wait(25) == 0 and not psutil.wait_procs(family, 5)[1]


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET / HT",
        b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n1",
        b"GET / HTTP/1.1\r\nHost: a\r\n\r\n",
    ],
)
def test_a_client_that_stalls_is_dropped_and_a_slow_answer_is_not(sent, monkeypatch):
    async def slow(scope, receive, send):
        await receive(), await asyncio.sleep(0.5)
        await Response("done")(scope, receive, send)

    async def ask():
        server = uvicorn.Server(
            uvicorn.Config(slow, http=serving.ImpatientProtocol, lifespan="off", log_level="critical")
        )
        running = asyncio.create_task(server.serve([listener := socket.create_server(("127.0.0.1", 0))]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(sent)
        answer = await asyncio.wait_for(reader.read(), 4)
        server.should_exit = True
        await running
        return answer

    monkeypatch.setattr(serving, "CLIENT_SECONDS", 0.2)
    assert asyncio.run(ask()).endswith(b"done") == sent.endswith(b"\n")
