"""A shop's log, retrained week after week."""

import numpy as np
import pandas as pd
import pytest
from simulator.businesses import Shop, ndcg_by_user
from sluicegate.app.service.answers import recommendations
from sluicegate.app.service.schemas import FullQuestion
from sluicegate.core.config.events import NOTIFIED_BY_DEFAULT
from sluicegate.storage import load_model

SHOP = Shop(1, 1)


def test_routine_weeks_go_live_quietly_and_their_claims_are_checked(run, saved, workspace):
    first = run("retrain_recommender", saved(SHOP.export(4)))
    assert all(words in " ".join(first.notes) for words in ('event "event"', 'session "session_id"', "“purchase”"))
    assert 'judged by "event",' in " ".join(first.notes)  # and not by each item
    wanted = SHOP.purchases(5)
    realised = ndcg_by_user(load_model("table", workspace).recommend(wanted["user"].unique()), wanted).mean()
    low, high = first.intervals["ndcg_at_10"]
    assert low < realised < high and first.rows_quarantined == 0
    second = run("retrain_recommender", saved(SHOP.export(5)))
    assert second.status == "ok" and not {*second.alerts} & {*NOTIFIED_BY_DEFAULT}
    assert second.claims[0].realised == pytest.approx(realised, abs=0.005)
    page = max(workspace.glob("pipelines/table/runs/*/report.html")).read_text()
    assert "Backtest" in page and "NDCG@10 of buy again" in page and "ndcg_at_10" not in page


def test_being_fresher_does_not_hide_a_worse_recipe(steps, saved):
    """Each week brings other items, so any fresh model beats the live one as it stands."""
    rng = np.random.default_rng(0)
    user, day = rng.integers(900, size=14_000), np.sort(rng.uniform(0, 84, 14_000))
    item = 100 * (day // 42).astype(int) + 10 * (user % 10) + rng.integers(10, size=len(user))
    table = pd.DataFrame({"user": user, "item": item, "time": (1.7e9 + 86_400 * day).astype(int)})
    table = table.drop_duplicates(["user", "item"])
    assert steps("retrain_recommender", saved(table[day[table.index] < 42]), method="sequential").status == "ok"
    result = steps("retrain_recommender", saved(table), method="trending")
    assert result.status == "rejected" and "worse than live version 1, fitted to the same rows" in result.message


def test_a_history_of_events_is_posted_over_http(steps, saved, workspace):
    steps("retrain_recommender", saved(log := SHOP.export(3)), method="sequential")
    model, sku = load_model("table", workspace, 1), int(log["sku"].mode()[0])
    history = [{"item": 5, "event": "purchase", "time": "2025-01-01T00:00"}, {"item": sku, "event": "view"}]
    best = recommendations(model, "table", FullQuestion(history=history), False)["results"][0]
    assert best["reason"] == f"after item {sku}, people choose item {SHOP.goes_with(sku)}"


def test_a_weight_may_be_given_for_a_type_that_only_the_last_period_has(steps, saved):
    log = SHOP.export(3)
    log.loc[log.index[-40:], "event"] = "share"
    result = steps("retrain_recommender", saved(log), method="trending", event_weights={"share": 0.5})
    assert "“share” 0.5" in " ".join(result.notes)


def test_a_recommender_that_finds_nothing_is_not_promoted(steps, saved):
    rows = np.arange(600)
    table = pd.DataFrame({"user": rows % 50, "item": rows, "time": 1_700_000_000 + 7200 * rows})
    result = steps("retrain_recommender", saved(table))
    assert result.status == "rejected" and "NDCG@10 0" in result.message
