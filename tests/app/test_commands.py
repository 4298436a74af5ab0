import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

KEYS = {"status", "rows_in", "rows_out", "rows_quarantined", "live_version", "metrics", "report"}


def test_the_demo_runs_every_flow_with_no_set_up(cli):
    runs = cli("demo", "--json").json["runs"]
    assert [run["status"] for run in runs] == ["ok", "blocked", "ok", "ok", "ok"]
    assert all(set(run) >= KEYS and "could not be drawn" not in Path(run["report"]).read_text() for run in runs)
    assert "demo-pumps" in cli("status").out


def test_exit_codes_of_runs_and_choosing_the_live_version(cli, examples, saved):
    table, quick = (
        pd.read_csv(examples / "customers.csv"),
        ("--target", "churned", "--method", "logistic", "--selection", "forward", "--json"),
    )
    codes = []
    for frame in (
        table,
        table.assign(months=table["months"] * 100),
        table.assign(churned=table["churned"][::-1].to_numpy()),
    ):
        done = cli("train", "predictor", saved(frame), *quick, server=True)
        codes.append((done.code, done.json["status"], done.json["live_version"]))
    assert codes == [(0, "ok", 1), (3, "blocked", 1), (4, "rejected", 1)]
    assert [
        cli(*command, "--json").json["live_version"] for command in (("promote", "table", 2), ("rollback", "table"))
    ] == [2, 1]
    versions, _, trends = cli("status", "table").out.partition("Role")[2].partition("Trend")
    assert versions.count("rejected") == 1 and "log_loss" in trends and cli("rollback", "table").code == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("clean", "tabel.csv"), 'Did you mean "table.csv"'),
        (("inspect", "empty.csv"), "empty"),
        (("train", "predictor", "table.csv", "--target", "prise"), '"price"'),
        (("clean", "table.csv", "--metod", "knn"), "--method"),
        (("clean", "table.csv", "--method", "best"), "'knn'"),
        (("run", "pipeline.yaml"), 'Did you mean "method"'),
        (("score", "nothing", "table.csv"), "no pipeline"),
        (("up", "missing.yaml"), "missing.yaml"),
        (("serve", "--host", "192.0.2.1"), "SLUICEGATE_TOKEN"),
    ],
)
def test_bad_usage_gets_one_clear_message(cli, tmp_path, arguments, words):
    for name, text in {
        "table.csv": "price,size\n1,2\n3,4\n",
        "empty.csv": "",
        "pipeline.yaml": "source: table.csv\nmetod: knn\n",
    }.items():
        (tmp_path / name).write_text(text)
    done = cli(*arguments, server=True)
    assert done.code == 2 and done.err.count("Error: ") == 1 and words in done.err


def test_init_writes_a_file_that_runs(cli, examples, tmp_path):
    assert cli("init", examples / "orders-2026-03-01.csv").code == 0
    assert "# method:" in (tmp_path / "orders.yaml").read_text()
    assert cli("run", "orders.yaml", "--json", server=True).json["rows_quarantined"] == 3


def test_stored_models_score_and_recommend_in_a_new_process(cli, live, examples, tmp_path):
    def table(*arguments):
        return pd.read_csv(io.StringIO(cli(*arguments).out))

    scores = table("score", "pumps", examples / "pumps.csv")
    assert (scores["is_anomaly"] == scores["fault"]).mean() > 0.99 and scores.query("is_anomaly")[
        "reason"
    ].notna().all()
    assert set(table("score", "churn", examples / "customers.csv")["prediction"]) == {"yes", "no"}
    best = table("recommend", "films", "--user", 7)["item"].tolist()
    (tmp_path / "stock.csv").write_text("\n".join(map(str, best[:4])))
    assert table("recommend", "films", "--user", 7, "--in-stock", "stock.csv", "--exclude", best[1])[
        "item"
    ].tolist() == [best[0], *best[2:4]]
    assert cli("recommend", "films", "--user", "nobody", "--json").json["unknown_users"] == ["nobody"]
    (tmp_path / "names.csv").write_text("sku,name\n" + "".join(f"{n},film {n}\n" for n in range(1, 121)))
    related = table("recommend", "films", "--item", 3, "--items", "names.csv")
    assert (related["title"] == "film " + related["similar"].astype(str)).all()


def test_select_explains_each_column_and_stores_nothing(cli, examples, workspace):
    answer = cli("select", examples / "customers.csv", "--target", "churned", "--json").json
    assert answer["kept"] == ["plan", "months", "tickets"] and not workspace.exists()
    assert set(answer["results"][0]) == {"column", "kept", "stability", "reason"}


def test_quick_commands_import_nothing_heavy(live, examples):
    for command in (
        ["--help"],
        ["status"],
        ["inspect", examples / "films.csv"],
        ["score", "churn", examples / "customers.csv"],
        ["recommend", "films", "--user", "1"],
    ):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "sluicegate.app", *command],
            env=os.environ | {"SLUICEGATE_WORKSPACE": str(live)},
            capture_output=True,
            text=True,
            check=True,
        )
        assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {
            "prefect",
            "great_expectations",
            "sklearn",
            "matplotlib",
        }
