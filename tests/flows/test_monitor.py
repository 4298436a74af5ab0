import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sluicegate.data import generate


@pytest.fixture
def later():
    """Customers that the model has not seen."""
    return generate.customers(3200)[2500:].reset_index(drop=True)


def test_a_healthy_batch_is_scored_and_its_quality_follows_once_labels_arrive(run, saved, live, later):
    first = run("monitor", saved(later.drop(columns="churned")), name="churn")
    assert (first.status, first.alerts, first.metrics) == ("ok", [], {"new_rows": 700, "drifted_columns": 0})
    assert pd.read_csv(first.output)["probability_yes"].between(0, 1).all()
    second = run("monitor", saved(later), name="churn")
    assert second.metrics["log_loss"] == pytest.approx(0.47, abs=0.06) and "still fits" in second.message


def test_a_batch_in_other_units_than_the_model_learned_is_blocked_and_scored(run, saved, live, later):
    result = run("monitor", saved(later.assign(months=later["months"] * 30.4)), name="churn")
    assert result.status == "blocked" and '"months"' in result.message
    scores = pd.read_csv(result.output)
    assert len(scores) == 700 and scores["gate"].notna().all() and "retrain-needed" not in result.alerts


def test_lost_quality_sets_off_retraining(run, saved, live, later):
    flipped = later.assign(churned=later["churned"].sample(frac=1, random_state=0).to_numpy())
    grown = saved(generate.customers(2600), "grown.csv")
    result = run("monitor", saved(flipped), name="churn", retrain_source=str(grown))
    assert "retrain-needed" in result.alerts and "in its own test" in result.message
    assert result.next_step.startswith("Retraining: ") and (live / "pipelines/churn/models/0002").exists()


def test_drift_and_a_surge_of_alarms_are_reported(run, saved, live):
    pumps = generate.pumps(800)
    result = run(
        "monitor",
        saved(pumps.drop(columns="fault").assign(flow_lpm=pumps["flow_lpm"] * 0.75)),
        name="pumps",
        retrain=False,
    )
    assert (
        result.alerts == ["anomaly", "drifted"]
        and result.metrics["drifted_columns"] == 1
        and result.metrics["alarm_rate"] > 0.5
    )


def test_a_recommender_is_measured_on_new_ratings_and_reports_unknown_ids(run, saved, live):
    ratings = generate.ratings(600)
    result = run("monitor", saved(ratings[ratings["userId"] > 200]), name="films", retrain=False)
    assert result.metrics["unknown_ids"] == pytest.approx(0.5, abs=0.1) and {"ndcg_at_10", "rmse"} <= set(
        result.metrics
    )
    assert "does not know" in result.message


def readings(rows, seed, slope=3):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(20, 5, (2, rows)).round(2)
    y = (100 + slope * (a - 20) + b + rng.normal(0, 2, rows)).round(2)
    return pd.DataFrame({"id": range(rows), "a": a, "b": b, "y": np.where(rng.random(rows) < 0.08, -200, y)})


def test_quality_is_of_rows_that_are_new_by_their_values_and_have_a_real_label(steps, saved):
    steps("retrain_predictor", saved(readings(1000, 0)), target="y", method="linear")
    options = {"name": "table", "retrain": False}
    assert steps("monitor", saved(readings(400, 1), "a.csv"), **options).metrics["rmse"] == pytest.approx(2, abs=0.3)
    assert "its RMSE is" in steps("monitor", saved(readings(400, 2, slope=-3), "b.csv"), **options).message
    assert "not judged" in steps("monitor", saved(readings(1000, 0)[:300].assign(note="x"), "c.csv"), **options).message


def test_a_model_that_was_refitted_on_its_newest_rows_is_not_judged_on_them(steps, saved):
    table = readings(1000, 0).assign(day=np.arange(1000) // 10)
    steps("retrain_predictor", saved(table), target="y", method="linear", time="day")
    assert "not judged" in steps("monitor", saved(table[-150:], "last.csv"), name="table", retrain=False).message


def test_a_changed_rate_of_labels_is_no_reason_to_retrain(steps, saved, live, later):
    result = steps("monitor", saved(later.assign(churned="no")), name="churn")
    assert result.alerts == ["needs-a-look"] and "0.0% of 700 new rows are “yes”" in result.message


def test_wild_rows_are_scored_and_labels_that_mark_only_anomalies_count(steps, saved, live):
    pumps = generate.pumps(4000)[3000:].reset_index(drop=True)
    pumps.loc[:2, ["vibration", "fault"]] = 30_000, 1
    table = pumps.assign(fault=pumps["fault"].where(pumps["fault"] == 1), flow_lpm=pumps["flow_lpm"].astype(object))
    table.loc[5, "flow_lpm"] = "broken"
    result = steps("monitor", saved(table), name="pumps")
    scores, truth = pd.read_csv(result.output), pumps["fault"].drop(5).to_numpy()
    assert len(scores) == 999 and scores["is_anomaly"][:3].all() and "1 row could not be read" in " ".join(result.notes)
    [claim] = [each for each in result.claims if each.measure == "f1"]
    assert claim.realised == result.metrics["f1"] == pytest.approx(f1_score(truth, scores["is_anomaly"]), abs=0.01)
