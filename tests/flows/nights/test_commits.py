"""A run changes everything or nothing, and damage to one file is mended or named."""

import contextlib
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from prefect import flow
from simulator import harness
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.core.errors import InputError
from sluicegate.core.ledger import rows as ledger_rows
from sluicegate.data import generate
from sluicegate.storage import load_model, partitions, read_table
from sluicegate.storage.workspace import Workspace
from sluicegate.tasks import cleaning, retraining
from sluicegate.tasks.ingest import ingest
from sluicegate.tasks.run import start_run
from sluicegate.tasks.validate import gate, validate

FIXTURES = Path(__file__).parents[2] / "fixtures"
QUICK = {"name": "churn", "target": "churned", "method": "linear", "selection": "none", "force": True}
SMALL = {"partition_mb": 0.004}


def before(monkeypatch, module, name, action):
    """Have `action` happen just before the module's function is called."""
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments, **named: (action(), function(*arguments, **named))[1])


def fail():
    raise InputError("The disk is full.")


def test_a_cancelled_first_run_leaves_no_contract(shop, workspace, monkeypatch):
    def cancel():
        raise KeyboardInterrupt

    shop.day(0, unit=100).to_csv(shop.source, index=False)
    with monkeypatch.context() as patch, harness.without_a_server(), pytest.raises(KeyboardInterrupt):
        before(patch, cleaning, "finish", cancel)
        harness.run_flow(CleanConfig(source=shop.source, workspace=workspace, out=shop.out))
    assert not list(workspace.rglob("contract.json")) and not list(shop.out.parent.glob("*clean*"))
    assert shop.night(shop.day(1)).status == "ok" and not list(shop.out.parent.glob(".draft*"))


def test_a_flow_of_ones_own_commits_when_its_block_ends(shop, workspace, on_server):
    @flow
    def count(source):
        with start_run(CleanConfig(source=source, workspace=workspace, **SMALL)) as run:
            return len(gate(run, validate(run, ingest(run))).frame)

    pd.concat(shop.days(5)).to_csv(shop.source, index=False)
    assert count(str(shop.source)) == 600 and shop.night(*shop.days(5), shop.day(5, unit=100)).rows_held == 120


def test_a_run_that_fails_after_the_gate_does_not_use_up_its_batch(run, saved, live, monkeypatch):
    from sluicegate.tasks import monitoring

    later = generate.customers(3200)[2500:]
    drifted = later.assign(**{name: later[name] * 2 + 3 for name in later.select_dtypes("number").columns[1:]})
    run("monitor", saved(later[:200]), name="churn", retrain=False)
    source = saved(pd.concat([later[:200], drifted[200:]]))
    with monkeypatch.context() as patch, pytest.raises(InputError):
        before(patch, monitoring, "finish", fail)
        run("monitor", source, name="churn", retrain=False)
    for new_rows in (500, 0):
        result = run("monitor", source, name="churn", retrain=False, force=True)
        assert result.metrics["new_rows"] == new_rows and "needs retraining" in result.message


def test_a_full_disk_at_the_report_has_replaced_nothing(run, live, examples, monkeypatch):
    before(monkeypatch, retraining, "finish", fail)
    with pytest.raises(InputError):
        run("retrain_predictor", examples / "customers.csv", **QUICK | {"method": "auto", "selection": "auto"})
    status = Workspace.at(live).pipeline("churn").status()
    assert (status["live_version"], len(status["versions"]), bool(status["attention"])) == (1, 1, True)


@pytest.mark.parametrize("moment", ["evaluate_candidate", "finish"])
def test_no_card_says_promoted_if_the_live_version_moved_during_the_run(run, examples, workspace, monkeypatch, moment):
    for _ in range(2):
        run("retrain_predictor", examples / "customers.csv", **QUICK)
    pipeline = Workspace.at(workspace).pipeline("churn")
    before(monkeypatch, retraining, moment, pipeline.decide.roll_back)
    if moment == "finish":
        with pytest.raises(InputError, match="changed the live version"):
            run("retrain_predictor", examples / "customers.csv", **QUICK)
    else:
        assert run("retrain_predictor", examples / "customers.csv", **QUICK).status == "rejected"
    later = [card.verdict[:12] for card in pipeline.registry.cards()[2:]]
    assert load_model("churn", workspace).version == 1 and later == ["Not promoted"] * (moment != "finish")


def test_a_kill_at_any_write_of_accept_leaves_undo_working(shop):
    days = [shop.day(0), shop.day(1, unit=100)]
    shop.night(days[0]), shop.night(*days)
    for writes in range(100):
        with harness.failing_after(writes, is_fatal=True), contextlib.suppress(harness.Killed):
            shop.decide("accept")
        if not shop.pipeline.status()["open_blocks"]:
            shop.decide("undo")
        if not harness.DISK.has_failed:
            break
    assert 8 < writes < 99 and shop.night(*days).rows_held == 120


def test_a_database_table_changes_only_with_the_commit(shop, tmp_path, monkeypatch):
    from sluicegate.storage.state import Pointer

    url = f"sqlite:///{tmp_path}/shop.db"
    shop.night(shop.day(0), out=url)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="full"):
        before(patch, cleaning, "finish", lambda: before(patch, Pointer, "commit", fail))
        shop.night(*shop.days(2), out=url)
    assert len(pd.read_sql("orders_clean", url)) == 120
    assert [shop.night(*shop.days(2), out=url).status for _ in range(2)] == ["ok", "unchanged"]


def test_a_parquet_file_that_is_replaced_after_the_gate_is_not_published(run, shop, tmp_path, monkeypatch):
    from sluicegate.storage import opening

    monkeypatch.setattr(opening, "LEAST_MB_IN_MEMORY", 0)
    (good := pd.concat(shop.days(8))).to_parquet(path := tmp_path / "orders.parquet")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="changed while it was being read"):
        before(patch, cleaning, "quarantine_reasons", lambda: good.eval("price = price * 100").to_parquet(path))
        run("clean", path, partition_mb=0.002)
    good.to_parquet(path)
    assert read_table(run("clean", path, partition_mb=0.002).output)["price"].tolist() == good["price"].tolist()


def test_partitions_follow_a_keep_on_a_held_row_and_an_edited_contract(shop):
    days = [*shop.days(5), shop.day(5, unit=100), shop.day(6)]
    shop.night(*days[:5], **SMALL), shop.night(*days[:6], **SMALL)
    shop.mark(shop.night(*days, **SMALL), ["keep"] + [""] * 119)
    assert shop.night(*days, **SMALL).rows_held == 119 and (shop.published["price"] > 30).sum() == 1
    terms = json.loads((path := Path(shop.pipeline.contracts()[0].path)).read_text())
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "price", "min_value": 10.3}}
    terms["suite"]["expectations"].append(rule)
    path.write_text(json.dumps(terms))
    assert shop.published["price"].min() < 10.3 and shop.night(*days, **SMALL).status == "ok"
    assert shop.published["price"].min() >= 10.3


def test_a_batch_of_several_slices_gets_the_same_verdicts_whole_and_in_partitions(shop, monkeypatch, tmp_path):
    from sluicegate.storage import opening

    monkeypatch.setattr(ledger_rows, "SLICE_CELLS", 0)
    monkeypatch.setattr(ledger_rows, "MIN_SLICE_ROWS", 400)
    monkeypatch.setattr(opening, "LEAST_MB_IN_MEMORY", 0)
    table = pd.concat(shop.days(14), ignore_index=True).astype({"price": object})
    table.loc[[5, 700, 1500], "price"] = "ask", 950, 1200
    results = [shop.night(table, name=name, out=None, **size) for name, size in (("whole", {}), ("cut", SMALL))]
    whole, cut = ([Path(path).read_bytes() for path in (each.output, each.quarantine)] for each in results)
    assert whole == cut and results[0].rows_quarantined == 3


def test_a_night_reads_only_its_new_file_and_small_files_are_joined(run, shop, saved, workspace, monkeypatch):
    read = []
    function = partitions.Partition.read
    monkeypatch.setattr(partitions.Partition, "read", lambda part, *rest: (read.append(part), function(part, *rest))[1])
    monkeypatch.setattr(partitions, "JOINED", 4)
    counts = []
    for number in range(7):
        read.clear()
        path = saved(shop.day(number), f"daily/{number}.csv")
        os.utime(path, (1e9, 1e9))
        assert run("clean", str(path.parent), method="none").rows_out == 120 * (number + 1)
        counts.append([len(part.chunks) for part in read])
    assert counts == [[1], [1], [1], [4], [1], [1], [1]]


def test_an_output_that_was_cut_is_written_again(shop):
    shop.night(shop.day(0))
    whole = shop.out.read_bytes()
    shop.out.write_bytes(whole[: len(whole) // 2])
    assert shop.night(shop.day(0)).status == "ok" and shop.out.read_bytes() == whole


@pytest.mark.parametrize("spare_too", [False, True])
def test_a_damaged_pointer_is_read_from_its_spare_and_stops_no_other_pipeline(live, cli, spare_too):
    for name in ("state.json", "state.spare.json")[: 1 + spare_too]:
        (live / "pipelines/churn" / name).write_text('{"format": 2, "li')
    found = {each["name"]: each for each in cli("status", "--json").json["pipelines"]}
    assert (found["pumps"]["live_version"], found["churn"]["live_version"]) == (1, None if spare_too else 1)
    assert bool(found["churn"]["attention"]) == spare_too


def unpacked(name, folder):
    with zipfile.ZipFile(FIXTURES / name) as archive:
        archive.extractall(folder)


def test_a_truncated_live_json_of_format_1_is_named_and_promote_mends_it(tmp_path, workspace, cli, run):
    from fastapi.testclient import TestClient
    from sluicegate.app.service.model_cache import LiveModels
    from sluicegate.app.service.routes import create_service

    unpacked("format-1.zip", tmp_path)
    (workspace / "pipelines/sales-auto/models/live.json").write_text('{"format": 1, "ver')
    assert "sales-auto needs attention" in (status := cli("status")).out and status.code == 0
    client = TestClient(create_service(LiveModels(Workspace.at(workspace))), base_url="http://127.0.0.1")
    assert client.post("/models/sales-auto/score", json={"rows": [{}]}).status_code == 503
    with pytest.raises(InputError, match="sluicegate promote sales-auto"):
        run("retrain_predictor", tmp_path / "sales.csv", name="sales-auto", target="y", force=True)
    assert cli("promote", "sales-auto", 1).code == 0 and load_model("sales-auto", workspace).version == 1


def test_format_1_keeps_its_held_rows_held_and_its_decisions_in_force(tmp_path, run, shop):
    unpacked("format-1-held.zip", tmp_path)
    assert [block["id"] for block in shop.pipeline.status()["open_blocks"]] == [1, 2]
    table, published = (pd.read_csv(tmp_path / name, dtype=str) for name in ("orders.csv", "published.csv"))
    table.loc[table["day"] == "2026-01-04", "status"] = "shipped"
    later = table[360:480].assign(order_id=(6000 + np.arange(120)).astype(str), day="2026-01-07")
    result = shop.night(table, later)
    assert (result.status, result.rows_held) == ("ok", 240)
    pd.testing.assert_frame_equal(pd.read_csv(shop.out, dtype=str)[:-120], published)
    shop.decide("accept")
    assert shop.night(table, later).rows_held == 120 and shop.published["price"].max() == 190


def test_format_1_can_accept_its_last_block_and_undo_its_last_accept(tmp_path, run, cli):
    unpacked("format-1-held.zip", tmp_path)
    assert run("clean", tmp_path / "daily.csv").status == "blocked"
    assert (
        'quartile of "price" is 2,' in cli("contract", "accept", "daily").out
        and run("clean", tmp_path / "daily.csv").rows_out == 120
    )
    assert cli("contract", "undo", "accepted").code == 0 and run("clean", tmp_path / "accepted.csv").rows_held == 120
