"""Candidates that wait for a person, and the periods that a model learns from."""

import numpy as np
import pandas as pd
import pytest
from simulator.businesses import Churn
from sluicegate.core.config.checking import validated
from sluicegate.core.config.pipelines import PredictorConfig
from sluicegate.core.errors import InputError
from sluicegate.core.predict import Predictor
from sluicegate.storage.workspace import Workspace

CHURN = Churn(0, 100, time="day")
QUICK = {"target": "churned", "method": "logistic", "selection": "none", "segment_by": "none"}


def weeks(count, fault=None):
    parts = [CHURN.week(number) for number in range(count)]
    parts[-1] = CHURN.spoil(parts[-1], fault, CHURN.rng(1)) if fault else parts[-1]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture
def train(steps, saved):
    return lambda rows, **options: steps("retrain_predictor", saved(rows, "churn.csv"), **QUICK | options)


@pytest.mark.parametrize("options", [{"ignore": ["day"]}, {"time": "day"}], ids=["by hash", "in time"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [("late", "are “yes”, where"), ("category", '"contact" has begun to give'), ("zero", '"fee" has begun to give')],
)
def test_late_labels_and_leaks_do_not_go_live_and_their_correction_does(train, options, fault, words):
    train(weeks(8), **options)
    doubted = train(weeks(9, fault), **options)
    assert (doubted.status, doubted.live_version) == ("rejected", 1) and words in doubted.message
    mended = train(weeks(9), **options)
    assert (mended.live_version, mended.attention) == (3, [])


def test_a_first_model_waits_on_late_labels_unless_they_are_left_out(train):
    assert train(weeks(9, "late"), time="day").live_version is None
    result = train(weeks(9, "late"), label_delay_days=7)
    assert result.status == "ok" and "Left out 500 rows of the newest 7 days" in " ".join(result.notes)


def test_a_window_and_exclusions_choose_the_rows(train):
    from simulator import harness

    train(weeks(9), window_days=28, exclude=["2025-02-12..2025-02-14", "2025-03-01"], outliers="none")
    days = set(harness.fitted_rows[0]["day"])
    left_out = {*pd.date_range("2025-02-12", "2025-02-14"), pd.Timestamp("2025-03-01")}
    assert days == set(pd.date_range("2025-02-10", "2025-03-09")) - left_out
    with pytest.raises(InputError, match="need a column of dates"):
        train(weeks(2).drop(columns="day"), window_days=28, name="undated")
    with pytest.raises(InputError, match="a period is a day"):
        validated(PredictorConfig, {"source": "x", "target": "y", "exclude": "last week"})


def test_a_candidate_waits_in_shadow_until_a_person_decides(train, steps, saved, workspace, cli):
    train(weeks(6), time="day")
    result = train(weeks(7), time="day", approval="manual", keep_versions=1)
    assert (result.status, result.waiting, result.live_version) == ("rejected", True, 1)
    assert {"rejected", "needs-a-look"} <= set(result.alerts) and "Version 2 waits" in result.attention[0]
    watched = steps("monitor", saved(CHURN.week(7)), name="churn")
    assert "Version 2, which waits, was scored in shadow" in " ".join(watched.notes) and watched.attention
    claims = {each.version: each for each in watched.claims if each.measure == "log_loss"}
    pipeline = Workspace.at(workspace).pipeline("churn")
    for version, claim in claims.items():
        assert claim.realised == pytest.approx(CHURN.realised(pipeline.load_model(version), 7)["log_loss"], abs=0.01)
    assert claims.keys() == {1, 2} and claims[2].interval == result.intervals["log_loss"]
    assert all(word in cli("status", "churn").out for word in ("waiting", "Realised", "Needs attention"))
    assert cli("dismiss", "churn").code == 0 and pipeline.status()["attention"] == []
    train(weeks(8), time="day", approval="manual")
    pipeline.decide.promote(3)
    assert (pipeline.status()["live_version"], pipeline.status()["waiting_version"]) == (3, None)


def test_a_world_that_moved_is_followed_and_noise_in_the_labels_is_not(steps, saved):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 4000))
    rows, is_new = pd.DataFrame({"x": x, "y": 3 * x + noise}), np.arange(4000) >= 3000
    for name, y, waits in (("moved", 4 * x + noise, False), ("noisy", 3 * x + 2 * noise, True)):
        options = {"target": "y", "method": "linear", "name": name}
        steps("retrain_predictor", saved(rows[:3000]), **options)
        result = steps("retrain_predictor", saved(rows.assign(y=rows["y"].mask(is_new, y))), **options)
        assert (result.waiting, result.live_version) == (waits, 1 if waits else 2), result.message


def test_a_column_that_separates_the_classes_is_fitted(datasets):
    table = pd.read_csv(datasets / "tables/telco_churn.csv")
    table["MonthlyCharges"] *= table["Churn"] == "No"
    assert Predictor().fit(table.drop(columns="Churn"), table["Churn"]).score(table, table["Churn"]) > 0.999
