"""What a run leaves in Prefect, and whom it tells."""

import json

import pandas as pd
import pytest
from prefect import flow
from sluicegate import flows
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.core.errors import InputError
from sluicegate.data import generate
from sluicegate.tasks.cleaning import clean_outliers, write_clean
from sluicegate.tasks.ingest import ingest
from sluicegate.tasks.run import start_run
from sluicegate.tasks.step import step
from sluicegate.tasks.validate import gate, validate


def test_a_blocked_run_fails_with_its_reason_and_is_counted_in_events_and_a_webhook(
    run, examples, api, webhook, eventually
):
    url, received = webhook
    for day in (1, 2, 2):
        run("clean", examples / f"orders-2026-03-0{day}.csv", name="My_orders", notify=url)
    runs = api("flow_runs/filter", flow_runs={"name": {"like_": "My_orders"}}, sort="START_TIME_ASC")
    assert [each["state"]["type"] for each in runs] == ["COMPLETED", "FAILED", "FAILED"] and '"price"' in runs[1][
        "state"
    ]["message"]
    assert [(each["events"], each["result"]["blocked_in_a_row"]) for each in received] == [
        (["needs-a-look"], 0),
        (["blocked"], 1),
        (["blocked"], 2),
    ]
    wanted = {"event": {"name": ["sluicegate.blocked"]}, "resource": {"id": ["sluicegate.pipeline.My_orders"]}}
    eventually(
        lambda: sorted(each["payload"]["in_a_row"] for each in api("events/filter", filter=wanted)["events"]) == [1, 2]
    )
    artifacts = {
        each["key"]: each["data"]
        for each in api("artifacts/filter", artifacts={"key": {"like_": "my-orders"}}, sort="CREATED_DESC")[::-1]
    }
    assert set(artifacts) == {f"my-orders-{topic}" for topic in ("gate", "quarantine", "metrics", "verdict")}
    assert (
        "data:image/png" in artifacts["my-orders-gate"]
        and "| outlier | price | 2 |" in artifacts["my-orders-quarantine"]
    )


def test_a_dead_column_and_a_missing_file_reach_a_block(run, saved, examples, webhook):
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    (url, received), orders = webhook, pd.read_csv(examples / "orders-2026-03-01.csv")
    CustomWebhookNotificationBlock(name="team", url=url, json_data={"title": "{{subject}}", "body": "{{body}}"}).save(
        "team", overwrite=True
    )
    source = saved(orders.rename(columns={"weight_kg": "<!channel>"}))
    run("clean", source)
    run("clean", saved(orders.drop(columns="weight_kg").assign(**{"<!channel>": None})), notify="custom-webhook/team")
    source.unlink()
    with pytest.raises(InputError):
        run("clean", source, notify="custom-webhook/team")
    assert [each["title"] for each in received] == [
        "sluicegate table: blocked, dead-column",
        "sluicegate table: failed",
    ]
    assert "&lt;!channel&gt;" in received[0]["body"] and "no such file" in received[1]["body"]


def test_a_secret_block_names_a_webhook_and_its_failure_fails_no_run(run, examples, webhook):
    from prefect.blocks.system import Secret

    Secret(value=f"{webhook[0]}/broken").save("hook", overwrite=True)
    result = run("clean", examples / "orders-2026-03-01.csv", notify="${block:hook}", notify_on=["cleaned"])
    assert result.status == "ok" and webhook[1][0]["events"] == ["cleaned"]


def test_decisions_are_flows(run, examples, live):
    from sluicegate.storage import load_model

    run(
        "retrain_predictor",
        examples / "customers.csv",
        name="churn",
        target="churned",
        method="logistic",
        ignore=["months"],
    )
    assert (
        "Version 2 of churn is live" in flows.promote("churn", 2, str(live)) and load_model("churn", live).version == 2
    )
    assert flows.rollback("churn", str(live)) and load_model("churn", live).version == 1
    assert [run("clean", examples / f"orders-2026-03-0{day}.csv").status for day in (1, 2)] == ["ok", "blocked"]
    assert '"price"' in flows.accept_contract("orders", workspace=str(live))
    assert run("clean", examples / "orders-2026-03-02.csv").status == "ok"


def test_a_password_in_a_parameter_is_refused_and_not_stored(on_server, api, caplog):
    with pytest.raises(Exception, match="holds a password") as refusal:
        flows.clean({"source": "postgresql://me:hunter2@127.0.0.1:9/shop", "name": "secretive"})
    assert "hunter2" not in json.dumps(api("flow_runs/filter")) + json.dumps(api("logs/filter")) + caplog.text + str(
        refusal.value
    )


def test_a_misspelt_parameter_is_refused(on_server):
    with pytest.raises(Exception, match='Did you mean "method"'):
        flows.clean({"source": "x.csv", "metod": "knn"})


def test_a_retraining_that_monitoring_sets_off_tells_its_own_target(run, saved, examples, webhook):
    url, received = webhook
    options = {"name": "churn", "target": "churned", "method": "logistic", "selection": "forward"}
    run("retrain_predictor", examples / "customers.csv", notify=url, notify_on=["rejected", "promoted"], **options)
    later = generate.customers(3200)[2500:]
    flipped = later.assign(churned=later["churned"].sample(frac=1, random_state=0).to_numpy())
    run("monitor", saved(flipped), name="churn", retrain_source=str(saved(generate.customers(2600), "grown.csv")))
    assert [each["result"]["version"] for each in received] == [1, 2]


def test_steps_can_be_submitted_and_none_gets_around_the_gate(on_server, examples, workspace):
    @flow
    def own():
        with start_run(CleanConfig(source=examples / "orders-2026-03-01.csv", workspace=workspace)) as run:
            checked = validate.submit(run, ingest.submit(run))
            with pytest.raises(TypeError, match="takes what `gate` returns"):
                clean_outliers(run, checked)
            approved = gate(run, checked)
            approved.frame["mine"] = 1
            with pytest.raises(InputError, match="would be lost"):
                write_clean(run, approved, clean_outliers(run, approved))
            return len(approved.frame) + len(approved.quarantined)

    assert own() == 600


def test_an_error_that_ctrl_c_causes_is_still_ctrl_c(on_server):
    @step("tidy up")
    def tidy_up():
        try:
            raise KeyboardInterrupt
        finally:
            raise ValueError("half set up")

    @flow
    def own():
        with pytest.raises(KeyboardInterrupt):
            tidy_up()

    own()
