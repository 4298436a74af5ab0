"""A fleet that is monitored and retrained through an outage and a lasting change."""

from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from simulator.businesses import Fleet
from sluicegate.app.service.model_cache import LiveModels
from sluicegate.app.service.routes import create_service
from sluicegate.storage import load_model
from sluicegate.storage.workspace import Workspace

FLEET = Fleet(0, 100)


def week(number, *incidents):
    return FLEET.rows(number, 0, FLEET.rng(number), list(incidents)).drop(columns="incident")


@pytest.fixture
def past(steps, saved):
    result = steps("retrain_anomaly", saved(rows := pd.concat([week(0), week(1)]), "fleet.csv"))
    assert result.status == "ok" and 'by "time", within its own "host"' in " ".join(result.notes)
    return rows


def test_an_outage_is_told_once_and_teaches_nothing_until_it_is_marked_normal(past, steps, saved, workspace, cli):
    rows, told = week(2, ("outage", range(4), 140)), []
    for _, day in list(rows.groupby(rows["time"].dt.day))[:4]:
        result = steps("monitor", saved(day, "today.csv"), name="fleet")
        assert (
            result.status == "ok" and len(pd.read_csv(result.output)) == len(day) and not result.metrics["judged_alone"]
        )
        told.append([event for event in result.alerts if event != "dead-column"])
    assert told == [[], ["anomaly"] * 4, [], []]
    assert [each["entity"] for each in cli("episodes", "fleet", "--json").json["episodes"]] == [
        f"web-{n}" for n in range(4)
    ]

    def recall(version):
        again = FLEET.rows(3, 0, FLEET.rng(3), [("outage", range(4), 140)])
        return (load_model("fleet", workspace, version).predict(again)[again["incident"] == 1] < 0).mean()

    options = {"name": "fleet", "segment_by": "none"}
    result = steps("retrain_anomaly", source := saved(pd.concat([past, rows]), "fleet.csv"), **options)
    assert result.status == "ok" and "anomaly" not in result.alerts
    pipeline = Workspace.at(workspace).pipeline("fleet")
    pipeline.decide.carry_out(pipeline.propose("accept", "retrain_anomaly"))  # the gate had held the outage too
    result = steps("retrain_anomaly", source, **options)
    assert result.live_version == 3 and recall(3) > 0.95, result.message
    assert "has no episode 9" in cli("episodes", "fleet", "--normal", 9).err
    pipeline.decide.mark_episodes(dict.fromkeys(range(1, 5), "normal"))
    assert recall(steps("retrain_anomaly", source, **options).version) < 0.8


def test_a_level_that_persists_raises_one_item(past, steps, saved, workspace):
    rows = week(2)
    rows.loc[(rows["host"] == "web-2") & (rows["time"] >= "2025-01-21"), "latency"] += 150
    results = [steps("monitor", saved(day, "today.csv"), name="fleet") for _, day in rows.groupby(rows["time"].dt.day)]
    assert [event for each in results for event in each.alerts] == ["anomaly", "needs-a-look"]
    assert "A new normal?" in results[-1].attention[0] and results[-1].metrics["alarm_rate"] < 0.05
    (pipeline := Workspace.at(workspace).pipeline("fleet")).decide.mark_episodes({1: "normal"})
    assert pipeline.status()["attention"] == []


def test_a_storm_is_notified_without_its_host_and_drawn(run, saved, webhook):
    url, received = webhook
    trained = run("retrain_anomaly", saved(pd.concat([week(0), week(1)]), "fleet.csv"))
    assert "Thresholds, on the test rows" in Path(trained.report).read_text()
    result = run("monitor", saved(week(2, ("storm", [1], 30))[:384], "today.csv"), name="fleet", notify=url)
    [message] = received
    assert message["events"] == ["anomaly"] and "Episode 1 in host" in message["text"] and "web-1" not in str(message)
    assert "of web-1" in Path(result.report).read_text() and "still fits" not in result.message


def test_score_and_serve_take_history_and_say_when_they_have_none(past, saved, cli, workspace):
    rows = week(3, ("slow", [0], 95))[:400]
    rows = rows.assign(time=rows["time"].astype(str))
    now, before = saved(rows[-4:], "now.csv"), saved(rows[:-4], "before.csv")
    alone, helped = (cli("score", "fleet", now, "--json", *more) for more in ([], ["--history", before]))
    assert (alone.json["judged_alone"], helped.json["judged_alone"]) == (4, 0) and "--history" in alone.err
    client = TestClient(create_service(LiveModels(Workspace.at(workspace))), base_url="http://localhost")
    body = {"rows": rows[-4:].to_dict("records"), "history": rows[:-4].to_dict("records")}
    results = client.post("/models/fleet/score", json=body).json()["results"]
    assert [each["is_anomaly"] for each in results] == [True, False, False, False]
    assert [each["anomaly_score"] for each in results] == pytest.approx(
        [e["anomaly_score"] for e in helped.json["results"]]
    )


def test_with_the_time_none_a_row_is_scored_alone(steps, saved, workspace):
    steps("retrain_anomaly", saved(week(0), "fleet.csv"), time="none")
    model, rows = load_model("fleet", workspace), week(1)[:50]
    assert model.anomaly_score(rows)[-1] == pytest.approx(model.anomaly_score(rows[-1:].drop(columns="time"))[0])
