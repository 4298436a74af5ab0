"""Sources that are cut into partitions, here and on a Dask cluster."""

import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.tables import keys
from sluicegate.core.tables.options import ReadOptions
from sluicegate.storage import read_table
from sluicegate.storage.partitions import partitions_of

SMALL = {"partition_mb": 0.03}


def sales(start=0, rows=4000):
    rng = np.random.default_rng(start)
    table = pd.DataFrame(
        {
            "sale_id": [f"{n:07d}" for n in range(start, start + rows)],
            "shop": rng.choice(["north", "south, east"], rows),
        }
    )
    table = table.assign(
        price=rng.normal(50, 5, rows).round(2), weight=rng.normal(3, 0.3, rows).round(3), count=rng.integers(1, 9, rows)
    )
    table.loc[::997, "price"] *= 100
    return table


@given(
    st.integers(0, 1000),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["a.csv", "a.csv.gz", "a.jsonl", "a.parquet"]),
)
def test_partitions_hold_the_same_rows_and_row_numbers_as_the_whole(tmp_path_factory, seed, separator, ending, name):
    import gzip

    from sluicegate.storage.sources import read_source

    path, table = tmp_path_factory.mktemp("cut") / name, sales(seed, 600)
    table["note"] = np.random.default_rng(seed).choice(["plain", 'two\nlines, "quoted"', "é"], 600)
    text = (
        f"Sales{ending}{ending}{table.to_csv(index=False, sep=separator, lineterminator=ending)}Source: tills{ending}"
    ).encode()
    if name == "a.parquet":
        table.to_parquet(path, row_group_size=250)
    else:
        path.write_bytes(
            {
                "a.csv": text,
                "a.csv.gz": gzip.compress(text),
                "a.jsonl": table.to_json(orient="records", lines=True).encode(),
            }[name]
        )
    whole = read_source(str(path), ReadOptions())
    parts = [
        each.read(ReadOptions(), whole.reading)
        for each in partitions_of(str(path), ReadOptions(), 0.005, path.parent / "scratch")
    ]
    assert len(parts) > 2 and np.concatenate([part.rows for part in parts]).tolist() == whole.rows.tolist()
    pd.testing.assert_frame_equal(pd.concat([part.values for part in parts], ignore_index=True), whole.values)


def test_buckets_change_no_answer(monkeypatch):
    ours, theirs = keys.mix(np.random.default_rng(0).integers(300, size=(2, 500)).astype(np.uint64))
    monkeypatch.setattr(keys, "BUCKET_KEYS", 70)
    assert (keys.is_repeat(ours) == pd.Series(ours).duplicated()).all() and (
        keys.is_among(ours, theirs) == np.isin(ours, theirs)
    ).all()


@pytest.mark.parametrize(("action", "suffix"), [("quarantine", "csv"), ("flag", "parquet"), ("impute", "csv")])
def test_cleaning_in_partitions_gives_what_cleaning_whole_does(steps, saved, tmp_path, action, suffix):
    table = sales().astype({"count": object})
    table.loc[3500, "count"], table.loc[100, "count"] = "many", None
    source = saved(table)
    whole, cut = (
        steps("clean", source, name=name, action=action, out=str(tmp_path / f"{name}.{suffix}"), **size)
        for name, size in (("whole", {}), ("cut", SMALL))
    )
    assert (cut.rows_in, cut.metrics) == (4000, whole.metrics)
    pd.testing.assert_frame_equal(
        *(read_table(each.output).drop(columns="outlier_reason", errors="ignore") for each in (whole, cut)),
        check_dtype=False,
        atol=0.1,
    )
    assert pd.read_csv(cut.quarantine)["source_row"].tolist() == pd.read_csv(whole.quarantine)["source_row"].tolist()


def test_checks_across_rows_are_exact_and_a_broken_batch_is_blocked(run, saved, workspace, cli):
    assert run("clean", saved(sales()), **SMALL).status == "ok"
    path = workspace / "pipelines/table/contracts/clean/contract.json"
    terms = json.loads(path.read_text())
    terms["suite"]["expectations"] += [
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "count", "max_value": 8}},
        {"type": "expect_table_row_count_to_be_between", "kwargs": {"min_value": 3900}},
    ]
    path.write_text(json.dumps(terms))
    table = sales(4000)
    table.loc[3990, "sale_id"], table.loc[2000, "count"] = table.loc[1, "sale_id"], 9
    reasons = pd.read_csv(run("clean", saved(table), **SMALL).quarantine).set_index("source_row")["reason"]
    assert "repeats an earlier" in reasons[3992] and "count 9 fails" in reasons[2002]
    for broken, words in (
        (pd.concat([sales(8000)] * 2), "duplicates"),
        (sales(8000)[:3800], "3800"),
        (sales(8000).eval("weight = weight * 1000"), '"weight"'),
    ):
        result = run("clean", saved(broken), **SMALL)
        assert (result.status, result.rows_quarantined) == ("blocked", len(broken)) and words in result.message
    assert cli("contract", "accept", "table").code == 0 and run("clean", saved(broken), **SMALL).status == "ok"


def test_what_only_later_partitions_show_holds_for_all(steps, saved):
    table = sales(rows=4000).assign(day=[f"3/{1 + n // 140}/2026" for n in range(4000)])
    table["late"] = [None] * 1500 + ["51.5"] * 1700 + ["#VALUE!"] * 800
    blocked = steps("clean", saved(table), **SMALL)
    assert blocked.status == "blocked" and "#VALUE!" in blocked.message
    output = read_table(steps("clean", saved(table[:3200]), name="sound", method="none", **SMALL).output)
    assert (output["day"][300], output["late"].dtype) == (pd.Timestamp("2026-03-03"), float)


def test_a_column_that_only_later_files_have_is_missing_in_the_others(steps, saved, cli):
    for day in range(5):
        folder = saved(
            sales(day * 1200, 1200).assign(**{"tax": 1.5 + np.arange(1200) % 7} if day > 2 else {}), f"days/{day}.csv"
        ).parent
    assert read_table(steps("clean", folder, method="none", **SMALL).output)["tax"].count() == 2400
    saved(sales(6000, 1200).assign(tax=1.5 + np.arange(1200) % 7, fee=np.arange(1200) % 5), "days/5.csv")
    assert steps("clean", folder, method="none", **SMALL).status == "ok" and cli("contract", "accept", "days").code == 0
    again = steps("clean", folder, method="none", action="flag", **SMALL)
    assert again.status == "ok" and read_table(again.output)["fee"].count() == 1200


def test_a_growing_folder_is_cleaned_incrementally_and_a_blocked_file_stays_out(steps, saved):
    for day in range(5):
        folder = saved(sales(day * 1200, 1200), f"days/{day}.csv").parent
    first = steps("clean", folder, **SMALL)
    saved(sales(6000, 1200), "days/5.csv")
    second = steps("clean", folder, **SMALL)
    assert second.rows_in == 7200 and Path(second.output).read_bytes().startswith(Path(first.output).read_bytes())
    saved(sales(7200, 1200).eval("weight = weight * 1000"), "days/6.csv")
    assert steps("clean", folder, **SMALL).status == "blocked"
    saved(sales(8400, 1200), "days/7.csv")
    last = steps("clean", folder, **SMALL)
    assert last.status == "ok" and read_table(last.output)["weight"].max() < 10 and last.rows_quarantined > 1200


def test_scoring_in_partitions_gives_the_same_file(cli, live, examples, tmp_path):
    for name, size in (("whole", 48), ("cut", 0.01)):
        done = cli("score", "pumps", examples / "pumps.csv", "--out", f"{name}.csv", "--partition-mb", size, "--json")
        assert done.json["rows"] == 3000 and 60 < done.json["anomalies"] < 150
    assert (tmp_path / "whole.csv").read_bytes() == (tmp_path / "cut.csv").read_bytes()


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_a_cluster_gives_the_same_output_even_with_a_worker_killed_halfway(run, saved, cluster, workspace, eventually):
    source, victim = saved(sales(rows=8000)), next(iter(cluster.workers.values())).process.process.pid
    local = run("clean", source, name="local", **SMALL)

    def kill_halfway():
        import psutil

        eventually(lambda: len(list(workspace.glob("pipelines/spread/partitions/*/clean"))) >= 1)
        psutil.Process(victim).kill()

    (killer := threading.Thread(target=kill_halfway)).start()
    spread = run("clean", source, name="spread", cluster=cluster.scheduler_address, **SMALL)
    killer.join()
    assert Path(spread.output).read_bytes() == Path(local.output).read_bytes()
    assert Path(spread.quarantine).read_bytes() == Path(local.quarantine).read_bytes()


def test_candidates_and_all_recommendations_run_on_a_cluster(run, cli, cluster, live, examples, tmp_path):
    from sluicegate.storage import load_model

    before = cluster.scheduler.n_tasks
    run(
        "retrain_predictor",
        examples / "customers.csv",
        target="churned",
        name="spread",
        cluster=cluster.scheduler_address,
    )
    assert load_model("spread", live).card.metrics == pytest.approx(load_model("churn", live).card.metrics)
    assert cluster.scheduler.n_tasks >= before + 3
    assert (
        cli(
            "recommend", "films", "--all", "--out", "there.csv", "--cluster", cluster.scheduler_address, server=True
        ).code
        == 0
    )
    assert (tmp_path / "there.csv").read_text() == cli("recommend", "films", "--all").out
