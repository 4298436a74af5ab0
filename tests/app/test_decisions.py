"""A decision has the same effect, and raises the same event, from the command line as from a flow."""

import socket

import httpx
import pytest
from sluicegate import flows
from sluicegate.storage import load_model


@pytest.fixture
def two_versions(run, examples, request):
    name = request.node.name[-40:].strip("_")
    for _ in range(2):
        run("retrain_predictor", examples / "customers.csv", name=name, target="churned", method="linear", force=True)
    return name


@pytest.fixture
def decisions(prefect_url, eventually):
    """`decisions(name, count)` is the flow and version of each promotion by hand, once there are so many."""

    def found(name):
        wanted = {"event": {"name": ["sluicegate.promoted"]}, "resource": {"id": [f"sluicegate.pipeline.{name}"]}}
        events = httpx.post(f"{prefect_url}/events/filter", json={"filter": wanted | {"order": "ASC"}}).json()["events"]
        return [(e["resource"]["sluicegate.flow"], e["payload"]["version"]) for e in events if "by hand" in str(e)]

    return lambda name, count: eventually(lambda: len(events := found(name)) >= count and events)


def test_commands_and_flows_raise_the_same_events(two_versions, decisions, cli, workspace):
    assert cli("rollback", two_versions, server=True).code == cli("promote", two_versions, 2, server=True).code == 0
    flows.rollback(two_versions, str(workspace))
    flows.promote(two_versions, 2, str(workspace))
    assert decisions(two_versions, 4) == [("rollback", 1), ("promote", 2)] * 2


def test_a_rollback_needs_no_server_and_its_event_follows(two_versions, decisions, cli, run, examples, workspace):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = cli("rollback", two_versions, env={"PREFECT_API_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/api"})
    assert (down.code, load_model(two_versions, workspace).version) == (0, 1) and "next run sends it" in down.err
    assert cli("promote", two_versions, 2).err == ""
    run("monitor", examples / "customers.csv", name=two_versions)
    assert decisions(two_versions, 2) == [("rollback", 1), ("promote", 2)]
    assert not list(workspace.glob("pipelines/*/outbox/*"))
