"""The `clean` flow, run for real."""

import numpy as np
import pandas as pd
import pytest
from sluicegate.app.pipeline_files import read_pipeline


def text_of(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def source(tmp_path):
    """Rows 10 and 20, which are lines 12 and 22 of the file, have a slipped decimal point."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "order_id": [f"{number:05d}" for number in range(300)],
            "shop": rng.choice(["north", "south"], 300),
            "price": rng.normal(24, 2, 300).round(2),
            "quantity": 1 + rng.poisson(3, 300),
        }
    )
    table.loc[[10, 20], "price"] = 245.5, 231.5
    table.to_csv(path := tmp_path / "orders.csv", index=False)
    return path


def test_outliers_are_quarantined_with_their_row_and_reason_and_nothing_is_lost(steps, source):
    before, table = source.read_bytes(), text_of(source)
    result = steps("clean", source)
    assert (result.status, result.rows_in, result.rows_out, result.rows_quarantined) == ("ok", 300, 298, 2)
    quarantine = text_of(result.quarantine)
    assert quarantine["source_row"].tolist() == ["12", "22"]
    assert quarantine["reason"][0].startswith("price 245.5 looks like 24.55 with its decimal point slipped")
    assert quarantine[table.columns].equals(table.loc[[10, 20]].reset_index(drop=True))
    assert text_of(result.output).equals(table.drop([10, 20]).reset_index(drop=True))
    assert source.read_bytes() == before


def test_flag_keeps_every_row_and_marks_the_outliers(steps, source):
    output, table = text_of(steps("clean", source, action="flag", method="robust_zscore").output), text_of(source)
    assert output[table.columns].equals(table)
    assert np.flatnonzero(output["is_outlier"].str.lower() == "true").tolist() == [10, 20]
    assert np.flatnonzero(output["outlier_reason"] != "").tolist() == [10, 20]


@pytest.mark.parametrize("action", ["clip", "impute"])
def test_a_repair_changes_only_the_cells_that_it_logs(run, source, workspace, action):
    result, table = run("clean", source, action=action), text_of(source)
    output, log = text_of(result.output), pd.read_csv(next(workspace.rglob("changes.csv")))
    prices = table["price"].astype(float)
    expected = prices.drop([10, 20]).max() if action == "clip" else prices.median()
    assert np.argwhere(output != table).tolist() == [[10, 2], [20, 2]]
    assert log[["source_row", "column", "old"]].to_numpy().tolist() == [[12, "price", 245.5], [22, "price", 231.5]]
    assert (
        log["new"].tolist()
        == output["price"][[10, 20]].astype(float).tolist()
        == pytest.approx([expected] * 2, abs=0.006)
    )


def test_a_persons_keep_and_drop_are_honoured_by_later_runs(steps, source):
    path = steps("clean", source).quarantine
    text_of(path).assign(decision=["keep", "drop"]).to_csv(path, index=False)
    text_of(source)[::-1].to_csv(source, index=False)
    # A threshold that nothing passes shows that the drop is the person's.
    for options in ({}, {"threshold": 99}):
        result = steps("clean", source, **options)
        assert text_of(result.quarantine)[["order_id", "reason"]].to_numpy().tolist() == [
            ["00020", "a person marked it drop"]
        ]
        assert "00010" in set(text_of(result.output)["order_id"])


def test_an_ignored_column_makes_no_outlier(steps, source):
    assert steps("clean", source, ignore=["price"]).metrics["outliers_quarantined"] == 0


def test_group_by_and_time_find_what_the_whole_table_hides(steps, tmp_path):
    step = np.arange(600) // 2
    level = 20 + 10 * np.sin(step / 20) + np.tile([0, 100], 300) + np.random.default_rng(0).normal(0, 0.2, 600)
    level[60], level[400:460:2] = 12, level[400]
    table = pd.DataFrame({"step": step, "tank": ["a", "b"] * 300, "level": level.round(3)})
    table.to_csv(source := tmp_path / "tanks.csv", index=False)
    assert steps("clean", source, group_by="tank", time="step").rows_quarantined == 29
    result = steps("clean", source, group_by="tank", time="step", action="quarantine")
    reasons = pd.read_csv(result.quarantine, index_col="source_row")["reason"]
    assert (reasons.index - 2).tolist() == [60, *range(402, 460, 2)]
    assert "local outlier" in reasons.iloc[0]
    assert reasons.iloc[1:].str.endswith("for 30 rows (collective outlier, likely a stuck sensor)").all()


def test_a_few_rows_are_not_judged(steps, source):
    text_of(source)[5:12].to_csv(source, index=False)
    result = steps("clean", source)
    assert result.metrics["outliers_quarantined"] == 0
    assert any("under 10 rows" in note for note in result.notes)


@pytest.mark.parametrize("name", ["air_quality", "skab_valve1_0", "telco_churn"])
def test_real_tables_lose_next_to_nothing_and_nothing_for_a_missing_value_code(steps, datasets, name):
    result = steps("clean", datasets / f"tables/{name}.csv")
    assert result.status == "ok"
    assert result.rows_quarantined < 0.002 * result.rows_in
    assert not text_of(result.quarantine)["reason"].str.contains("-200").any()


def test_a_run_says_which_rows_beside_the_data_it_left_out(steps, tmp_path):
    (path := tmp_path / "t.csv").write_text("name,size\n,(cm)\nAl,1\nBo,2\nCy,3\nTotal,6\n")
    notes = " ".join(steps("clean", path).notes)
    assert "row 2, a row of units or more names: “(cm)”" in notes and "“Total 6”" in notes


def test_correcting_one_of_the_first_rows_blocks_nothing(steps, saved):
    table = pd.DataFrame({"id": range(1, 301), "price": np.random.default_rng(0).normal(50, 5, 300).round(2)})
    steps("clean", saved(table.assign(price=table["price"].mask(table["id"] == 6, 4950))))
    assert steps("clean", saved(table)).rows_out == 300


def test_a_clipped_value_stays_within_its_group(steps, saved):
    rng, moments = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200, freq="h").repeat(3)
    level = np.tile([10, 100, 1000], 200)
    values = (level * (1 + 0.2 * np.sin(np.arange(600) // 3 / 10) + rng.normal(0, 0.01, 600))).round(2)
    values[301] = -5000
    table = pd.DataFrame({"at": moments, "line": [f"L{each}" for each in level], "value": values})
    assert 75 < pd.read_csv(steps("clean", saved(table), action="clip", group_by="line").output)["value"][301] < 125


def test_a_pipeline_files_database_is_beside_it_and_is_made_again_if_it_goes(steps, examples, tmp_path):
    (path := tmp_path / "orders.yaml").write_text("source: orders.csv\nout: sqlite:///out.db\n")
    out = read_pipeline(path, {}).config.out
    statuses = [steps("clean", examples / "orders-2026-03-01.csv", out=out).status for _ in range(2)]
    (tmp_path / "out.db").unlink()
    assert [*statuses, steps("clean", examples / "orders-2026-03-01.csv", out=out).status] == ["ok", "unchanged", "ok"]
