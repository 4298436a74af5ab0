"""The `retrain_anomaly` flow, for rows that are scored alone."""

import numpy as np
import pandas as pd
import pytest
from sluicegate.data.generate import pumps
from sluicegate.storage import load_model


@pytest.fixture
def train(steps, tmp_path):
    def train_on(table, **options):
        table.to_csv(source := tmp_path / "pumps.csv", index=False)
        return steps("retrain_anomaly", source, **options)

    return train_on


def test_a_labelled_model_goes_live_and_scores_a_file_with_reasons(train, cli, tmp_path):
    result = train(pumps(), label="fault")
    assert (result.status, result.live_version) == ("ok", 1)
    assert result.metrics["f1"] > 0.8
    assert {"roc_auc", "average_precision", "precision", "recall"} <= set(result.metrics)
    assert "accuracy" not in result.metrics
    assert any("adds a classifier" in note for note in result.notes)

    (tmp_path / "new.csv").write_text("power_kw,flow_lpm,vibration,temperature\n9,225,1,55\n9,225,6,60\n9,170,1,\n")
    healthy, worn, leaking = cli("score", "pumps", "new.csv", "--json").json["results"]
    assert [row["is_anomaly"] for row in (healthy, worn, leaking)] == [False, True, True]
    assert worn["reason"].startswith("vibration 6 is ")
    assert "flow_lpm" in leaking["drivers"] and "temperature" not in leaking["reason"]


def test_a_worse_model_stays_out_and_an_equal_one_goes_live(train, workspace):
    train(pumps(), label="fault")
    worse = train(pumps(), label="fault", method="gaussian", ratios=False)
    assert (worse.status, worse.version, worse.live_version) == ("rejected", 2, 1)
    assert "worse than live version 1" in worse.message
    assert load_model("pumps", workspace).version == 1
    equal = train(pumps()[::-1], label="fault")
    assert (equal.status, equal.live_version) == ("ok", 3)


def test_labels_that_are_noise_give_no_live_model(train):
    result = train(
        pumps(1000).assign(fault=(np.random.default_rng(5).random(1000) < 0.1) * 1), label="fault", method="knn"
    )
    assert (result.status, result.live_version) == ("rejected", None)
    assert "no better than chance" in result.message


def test_without_labels_it_cleans_its_rows_and_is_tested_on_planted_anomalies(train):
    table = pumps().query("fault == 0").drop(columns="fault").reset_index(drop=True)
    table.loc[:9, "temperature"] = np.linspace(400, 600, 10).round()
    first = train(table.head(2500))
    assert first.status == "ok" and "planted anomalies" in first.message
    assert first.metrics["planted_recall"] > 0.9 and first.metrics["alarm_rate"] < 0.03
    quarantine = pd.read_csv(first.quarantine)
    assert len(quarantine) and (quarantine["temperature"] >= 400).all()

    second = train(table)
    assert (second.status, second.live_version) == ("ok", 2)
    assert "as good as live version 1 (planted ROC-AUC" in second.message and "needs-a-look" not in second.alerts
    moved = train(table.assign(flow_lpm=3 * table["flow_lpm"]))
    assert (moved.waiting, moved.live_version) == (True, 2) and "needs-a-look" in moved.alerts


def test_a_sensor_log_that_grew_by_one_percent_is_promoted(steps, datasets, tmp_path):
    lines = (datasets / "tables/skab_valve1_0.csv").read_bytes().splitlines(keepends=True)
    for version, count in enumerate((len(lines) * 99 // 100, len(lines)), 1):
        (source := tmp_path / "valve.csv").write_bytes(b"".join(lines[:count]))
        result = steps("retrain_anomaly", source, label="anomaly")
        assert (result.status, result.live_version) == ("ok", version), result.message
        assert "all test anomalies are one event" in result.message


def test_a_batch_with_no_faults_does_not_replace_a_model_that_learned_from_some(train):
    table = pumps(6000)
    train(table[:3000], label="fault")
    quiet = train(table[3000:].query("fault == 0"), label="fault")
    assert (quiet.status, quiet.live_version) == ("rejected", 1) and "no labelled anomaly" in quiet.message


def test_a_count_that_was_always_zero_is_watched_and_another_constant_is_not(train, workspace):
    table = pumps().query("fault == 0").drop(columns="fault").assign(errors=0, year=2026)
    assert 'not watched: "year"' in " ".join(train(table).notes)
    usual = table.median(numeric_only=True).to_frame().T
    rows = pd.concat([usual.assign(year=2027), usual.assign(errors=500)])
    assert load_model("pumps", workspace).score(rows)["is_anomaly"].tolist() == [False, True]


def test_the_claimed_precision_is_that_at_the_real_share_of_anomalies(train, workspace):
    table = pumps(40_000)
    result = train(table[:10_000], label="fault", method="gaussian", ratios=False)
    flagged = load_model("pumps", workspace).predict(table[10_000:]) < 0
    assert result.metrics["precision"] == pytest.approx(table["fault"][10_000:][flagged].mean(), abs=0.08)
