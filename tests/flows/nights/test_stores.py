"""A broken store over several nights, as its people see it."""

from pathlib import Path

import numpy as np
import pandas as pd


def in_cents(day):
    return day.assign(price=day["price"].mask(day["store"] == "north", day["price"] * 100))


def test_a_broken_store_is_held_told_drawn_and_published_once_corrected(shop, webhook):
    days = shop.days(8)
    assert 'judged by "store"' in " ".join(shop.night(*days[:7]).notes)
    result = shop.night(*days[:7], in_cents(days[7]), notify=webhook[0])
    assert (result.status, result.rows_held, len(shop.published)) == ("ok", 30, 930) and result.attention
    assert webhook[1][0]["events"] == ["held"] and "north" not in str(webhook[1])
    assert "store north: price: median size" in Path(result.report).read_text()
    result = shop.night(*days)
    assert (result.rows_out, result.open_blocks) == (960, [])


def test_a_store_that_was_sent_twice_is_released_when_its_copies_go(shop):
    days = shop.days(8)
    shop.night(*days[:7])
    assert shop.night(*days, days[7].query("store == 'east'")).open_blocks
    assert (shop.night(*days).open_blocks, len(shop.published)) == ([], 960)


def test_a_correction_that_is_still_wrong_stays_held_and_stops_nothing(shop):
    days = shop.days(8)
    shop.night(*days[:7])
    shop.night(*days[:7], in_cents(days[7]))
    result = shop.night(*days[:7], in_cents(in_cents(days[7])))
    assert (result.rows_held, len(result.open_blocks), len(shop.published)) == (30, 1, 930)


def test_a_late_store_may_come_alone_and_another_that_is_absent_stays_named(shop):
    days = [shop.day(number, rows=400) for number in range(9)]
    early, north, south = (
        days[7].query(rows) for rows in ("store > 'v' or store < 'f'", "store == 'north'", "store == 'south'")
    )
    shop.night(*days[:7])
    assert len(shop.night(*days[:7], early).open_blocks) == 2
    result = shop.night(*days[:7], early, north)
    assert (result.status, len(result.open_blocks), len(shop.published)) == ("ok", 1, 3100)
    assert shop.night(*days[:7], early, north, south).open_blocks == []
    assert "west" in shop.night(*days[:7], early, north, south, days[8].query("store != 'west'")).open_blocks[0].reason


def test_a_corrected_run_of_rows_is_no_short_batch(shop):
    days = [shop.day(number, rows=800) for number in range(10)]
    for count in range(1, 10):
        shop.night(*days[:count])
    broken = days[9].assign(price=days[9]["price"].mask(days[9].index.isin(range(100, 180))))
    assert shop.night(*days[:9], broken).rows_held == 80
    result = shop.night(*days)
    assert (result.status, result.open_blocks, result.alerts, len(shop.published)) == ("ok", [], ["cleaned"], 8000)


def test_training_goes_without_a_broken_store_and_says_so(shop):
    days, options = (
        shop.days(8),
        {"flow": "retrain_predictor", "target": "count", "method": "linear", "selection": "none"},
    )
    shop.night(*days[:7], **options)
    result = shop.night(*days[:7], in_cents(days[7]), **options)
    assert result.rows_held == 30 and any(
        note.startswith("Training lacks") and "north" in note for note in result.notes
    )


def test_a_backtest_shows_what_would_have_been_held_and_stores_nothing(shop, cli, saved, workspace):
    days = shop.days(12)
    days[8], days[10] = in_cents(days[8]), days[10].assign(price=days[10]["price"] * 100)
    found = cli("backtest", saved(pd.concat(days)), "--json").json
    stopped = [(each["period"], each["status"], each["rows_held"]) for each in found["periods"] if each["reasons"]]
    assert stopped == [("2026-01-09", "held", 30), ("2026-01-11", "blocked", 120)] and not workspace.exists()
    assert "no column of dates" in cli("backtest", saved(days[0].drop(columns="day"))).err


def test_the_daily_cycle_is_no_drift_and_a_shift_still_is(steps, saved):
    rng, times = np.random.default_rng(0), pd.date_range("2026-01-01", periods=8 * 720, freq="2min")
    cycle = np.sin(2 * np.pi * np.arange(len(times)) / 720)
    table = pd.DataFrame({"time": times} | {name: 50 + 20 * cycle + rng.normal(size=len(times)) for name in "abc"})
    steps("retrain_anomaly", saved(table[:-720]), method="gaussian")
    batches = [table[-720:][start : start + 90] for start in range(0, 720, 90)]
    results = [
        steps("monitor", saved(each), retrain=False) for each in [*batches, batches[0].assign(a=batches[0]["a"] + 15)]
    ]
    assert ["retrain-needed" in each.alerts for each in results] == [False] * 8 + [True]
