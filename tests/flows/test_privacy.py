"""Rows stay home: every cell here is marked, and no mark may reach Prefect or a webhook."""

import json
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sluicegate import flows
from sluicegate.app.flow_runner import flush_records
from sluicegate.core.config.events import Event
from sluicegate.core.errors import InputError
from sluicegate.core.report import plots
from sluicegate.storage.workspace import Workspace
from sluicegate.tasks import cleaning

MARKS = ("zqx", "7654321")
RULES = (
    "columns: {email: {pattern: '.+@.+', unique: true}, amount: {max: 5000}, plan: {allowed: [zqx-a, zqx-b, zqx-c]}}"
)


def people(day, count=200):
    rng, n = np.random.default_rng(day), np.arange(count) + count * day
    columns = {"person_id": [f"zqx{k}" for k in n], "email": [f"zqx{k}@example.test" for k in n]}
    columns |= {"plan": rng.choice(["zqx-a", "zqx-b"], count), "amount": rng.uniform(10, 30, count).round(2)}
    return pd.DataFrame(columns | {"joined": "2026-01-02"}).astype(object)


def marked_in(text):
    # Base64 can spell a mark by chance, and pictures have a test of their own.
    text = re.sub(r"data:image/png;base64,[A-Za-z0-9+/=]+", "", text)
    return [text[max(0, at - 150) : at + 30] for mark in MARKS if (at := text.find(mark)) >= 0]


@pytest.fixture
def what_left(api, webhook, eventually):
    def gathered(name):
        flush_records()
        runs = api("flow_runs/filter", flow_runs={"name": {"like_": name}})
        own, wanted = (
            {"id": {"any_": [run["id"] for run in runs]}},
            {"resource": {"id": [f"sluicegate.pipeline.{name}"]}},
        )
        eventually(
            lambda: all(
                task["state_type"] in ("COMPLETED", "FAILED") for task in api("task_runs/filter", flow_runs=own)
            )
        )
        left = [
            runs,
            api("task_runs/filter", flow_runs=own),
            webhook[1],
            eventually(lambda: api("events/filter", filter=wanted)["events"]),
        ]
        for run in runs:
            left += api("logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
            left += api("events/filter", filter={"related": {"id": [f"prefect.flow-run.{run['id']}"]}})["events"]
            left += [
                each["data"].partition("data:image")[0]
                for each in api("artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}})
            ]
        return json.dumps(left, ensure_ascii=False)

    return gathered


def test_no_cell_leaves_from_any_fault(run, saved, tmp_path, webhook, what_left, workspace):
    (rules := tmp_path / "rules.yaml").write_text(RULES)
    options, at_home = (
        {"name": "marked", "notify": webhook[0], "notify_on": list(Event.__args__), "source_is": "batches"},
        [],
    )

    def night(rows, flow="clean", **more):
        source = rows if isinstance(rows, Path) else saved(rows)
        try:
            at_home.append(run(flow, source, **options | more).model_dump_json())
        except InputError as error:
            at_home.append(str(error))

    few = people(1)
    few.loc[:5, ["person_id", "email", "amount", "plan"]] = [
        ["zqx210", "zqx-no-at", 20, "zqx-a"],
        ["zqx-1", "zqx211@example.test", 20, "zqx-a"],
        ["zqx-2", "zqx-2@example.test", 7654321, "zqx-a"],
        ["zqx-3", "zqx-3@example.test", "zqx", "zqx-a"],
        ["zqx-4", "zqx-4@example.test", 20, "zqx-d"],
        ["zqx-5", "zqx-5@example.test", 20, "zqx-c"],
    ]
    night(people(0)), night(few, rules=str(rules))
    night(people(2).assign(amount=lambda rows: rows["email"]))
    night(people(3).assign(plan="zqx-a"))
    night(people(4).assign(plan=lambda rows: rows["plan"].replace("zqx-b", "zqx-c")))
    assert "zqx-" in flows.accept_contract("marked", workspace=str(workspace))
    (headless := tmp_path / "headless.csv").write_text(people(5).to_csv(index=False, header=False))
    night(headless, read={"header_row": 1})
    (titled := tmp_path / "titled.csv").write_text(f"{people(6).to_csv(index=False)}Total for zqx,,,7654321,\n")
    night(titled, name="marked-2")
    night(people(7), "retrain_predictor", target="plan", method="linear", name="marked-3")
    night(people(7), "retrain_anomaly", label="plan", name="marked-4")
    night(people(7), "retrain_predictor", target="plan", positive="other", name="marked-5")
    left = what_left("marked")
    assert sum("zqx" in each for each in at_home) >= 8 and "is stuck" in left and "fail, such as" in left
    assert not marked_in(left)


def test_the_text_of_a_bug_or_of_a_database_error_stays_home(run, saved, webhook, what_left, workspace, pg):
    options = {"name": "buggy", "notify": webhook[0], "method": "none"}
    run("clean", source := saved(people(0)), **options)
    with patch.object(cleaning, "clean_table", lambda *_: float(MARKS[0])), pytest.raises(ValueError, match=MARKS[0]):
        run("clean", source, force=True, **options)
    assert "zqx" in Workspace.at(workspace).pipeline("buggy").status()["failures"][0]["message"]
    pg("CREATE TABLE mine (person_id text, email text, plan text UNIQUE, amount float8, joined date)")
    with pytest.raises(InputError, match="zqx"):
        run("clean", source, out=pg.url, out_table="mine", **options)
    with pytest.raises(InputError, match="zqx"):
        run("clean", pg.url, read={"query": "SELECT ('z' || 'qx' || n)::int FROM generate_series(1, 2) n"}, **options)
    left = what_left("buggy")
    assert "ValueError" in left and "The database said" in left and not marked_in(left)


def test_no_picture_that_leaves_names_a_value(run, saved):
    drawn, picture = [], plots.picture

    def spied(axes, caption, key=False):
        axes.figure.canvas.draw()
        drawn.append(
            (key, " ".join(text.get_text() for text in axes.figure.findobj(lambda each: hasattr(each, "get_text"))))
        )
        return picture(axes, caption, key)

    with patch("sluicegate.core.report.gate.picture", spied):
        run("clean", saved(people(0))), run("clean", saved(people(1).replace("zqx-b", "zqx-c")))
    assert {key for key, text in drawn if "zqx" in text} == {False}
