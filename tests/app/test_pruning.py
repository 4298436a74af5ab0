"""Nothing grows for ever, and long work is not silent."""

import sqlite3

import numpy as np
import pandas as pd
from sluicegate.app import server_pruning
from sluicegate.core.numeric.progress import now_at
from sluicegate.storage import contracts
from sluicegate.storage.workspace import Workspace
from sluicegate.tasks import logs


def test_prefect_keeps_the_last_runs_of_each_pipeline(
    run, examples, tmp_path, tmp_path_factory, monkeypatch, eventually
):
    for name in ("seldom", "often", "often", "often"):
        run("clean", examples / "orders-2026-03-01.csv", name=name, method="none")
    [database] = tmp_path_factory.getbasetemp().glob("server0/prefect/prefect.db")
    original, copy = sqlite3.connect(database), sqlite3.connect(tmp_path / "copy.db")
    [[first]] = original.execute("SELECT id FROM flow_run WHERE name LIKE 'often %' ORDER BY created LIMIT 1")
    traces = [
        f"SELECT count(*) FROM {table} WHERE flow_run_id = '{first}'" for table in ("log", "artifact", "task_run")
    ]
    traces.append(f"SELECT count(*) FROM events WHERE related_resource_ids LIKE '%{first}%'")
    eventually(lambda: all(original.execute(each).fetchone()[0] for each in traces))
    original.backup(copy)
    monkeypatch.setattr(server_pruning, "PRUNE", server_pruning.PRUNE.replace("age > 100", "age > 2"))
    server_pruning.prune(tmp_path / "copy.db")
    names = [name.split()[0] for [name] in copy.execute("SELECT name FROM flow_run")]
    assert (names.count("seldom"), names.count("often")) == (1, 2)
    assert (
        not any(copy.execute(each).fetchone()[0] for each in traces)
        and not copy.execute("PRAGMA foreign_key_check").fetchall()
    )
    original.close(), copy.close()


def test_a_contract_keeps_its_last_versions_and_those_that_people_made(steps, saved, workspace, monkeypatch):
    monkeypatch.setattr(contracts, "KEPT_VERSIONS", 2)
    pipeline = Workspace.at(workspace).pipeline("table")
    for day in range(7):
        frame = pd.DataFrame({"x": np.random.default_rng(day).normal(50, 5, 200) * (100 if day else 1)})
        if steps("clean", saved(frame), method="none", source_is="batches").status == "blocked":
            pipeline.decide.carry_out(pipeline.propose("accept"))
    assert [each["event"] for each in pipeline.contracts()[0].history()] == [
        "learned",
        "accepted",
        "followed",
        "followed",
    ]


def test_a_long_step_says_how_far_it_is(steps, monkeypatch, eventually):
    said = []
    monkeypatch.setattr(logs, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(logs, "say", said.append)
    with logs.heartbeat("fit"):
        now_at("fold 2 of 3")
        eventually(lambda: said and said[-1].endswith("s: fold 2 of 3."))
