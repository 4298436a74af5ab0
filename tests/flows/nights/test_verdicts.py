"""A verdict on a row lasts until a person decides, its rule changes, or its cells do."""

import json

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.validation import check_contract, learn_contract

KEYS = pytest.mark.parametrize("columns", [{}, {"order_id": "ticket"}], ids=["inferred key", "no key"])
EVERY_STORE = {
    "type": "expect_column_distinct_values_to_contain_set",
    "kwargs": {"column": "store", "value_set": ["north", "south", "east", "west"]},
}


def in_yen(day, rows):
    return day.assign(price=day["price"].mask(day.index < rows, day["price"] * 150))


def test_another_currency_is_never_published_however_long_it_lasts(shop):
    days = shop.days(4)
    shop.night(*days)
    for number in range(4, 10):
        days.append(in_yen(shop.day(number), 18))
        assert shop.night(*days).rows_quarantined == 18 * (number - 3)
    assert shop.published["price"].max() <= 30


def test_nor_does_it_reach_a_fit(shop):
    def day(number):
        return (rows := shop.day(number)).assign(weight=2 * rows["count"] + np.random.default_rng(number).random(120))

    days, options = [day(number) for number in range(4)], {"target": "weight", "method": "linear", "selection": "none"}
    shop.night(*days, flow="retrain_predictor", **options)
    removed = set()
    for number in range(4, 9):
        days.append(in_yen(day(number), 18))
        now = set(pd.read_csv(shop.night(*days, flow="retrain_predictor", **options).quarantine)["order_id"])
        assert now > removed and len(now - removed) >= 10
        removed = now


def test_a_shift_of_a_whole_batch_is_no_batch_of_outliers(shop):
    days = shop.days(30)
    shop.night(*days)
    assert shop.night(*days, shop.day(30).eval("price = price + 55")).rows_quarantined == 0


def test_accepting_one_block_releases_no_other(shop, cli):
    days = [*shop.days(2), shop.day(2, unit=100), shop.day(3), shop.day(4).assign(count=None)]
    assert [shop.night(*days[:n]).status for n in range(2, 6)] == ["ok", "blocked", "ok", "blocked"]
    assert cli("contract", "accept", "orders", "--json").json["blocks"] == {"clean": 2}
    result = shop.night(*days)
    assert (result.status, result.rows_out, result.rows_held) == ("ok", 480, 120) and shop.published[
        "price"
    ].max() <= 30
    assert "Block 1 of clean is open" in cli("status").out and "Open block" in cli("status", "orders").out
    assert "no open block 2. The open ones are 1" in cli("contract", "reject", "orders", "--block", 2).err
    assert "dropped for good" in cli("contract", "reject", "orders", "--block", 1).out
    result = shop.night(*days)
    assert (result.rows_out, result.rows_held, result.attention) == (480, 0, [])


@KEYS
@pytest.mark.parametrize("change", ["dropped", "added"])
def test_nor_does_accepting_other_columns(shop, columns, change):
    days = [day.rename(columns=columns) for day in (*shop.days(2), shop.day(2, unit=100), shop.day(3), shop.day(4))]
    for count in (2, 3, 4):
        shop.night(*days[:count])
    days = [day.drop(columns="count") if change == "dropped" else day.assign(fee=day.index % 3) for day in days]
    shop.night(*days)
    shop.decide("accept")
    result = shop.night(*days)
    assert (result.rows_out, result.rows_held) == (480, 120) and shop.published["price"].max() <= 30


@KEYS
def test_held_and_kept_orders_stay_so_when_they_ship(shop, columns):
    days = [day.rename(columns=columns) for day in (*shop.days(2), shop.day(2, unit=100), shop.day(3))]
    days[1].loc[5, "price"] = 950
    shop.night(days[0])
    shop.mark(shop.night(*days[:2]), "keep")
    shop.night(*days[:3])
    days[1].loc[5, "status"], days[2]["status"] = "shipped", "shipped"
    result = shop.night(*days)
    assert (result.rows_out, result.rows_held, shop.published["price"].max()) == (360, 120, 950)
    days[2]["price"] = (days[2]["price"] / 100).round(2)
    result = shop.night(*days)
    assert (result.rows_out, result.open_blocks) == (480, [])


def test_under_a_key_the_latest_version_wins_and_a_bad_one_leaves_the_last_good(shop):
    days = shop.days(2)
    shop.night(*days, key="order_id")
    again = days[0].head(20).assign(status="cancelled")
    days[1] = days[1].astype({"price": object})
    good, days[1].loc[3, "price"] = days[1].loc[3, "price"], "ask"
    for extra in ([], [shop.day(3)]):
        result = shop.night(*days, shop.day(2), again, *extra)
        assert (result.rows_replaced, result.rows_retained, result.rows_quarantined) == (20, 1, 1)
        published = shop.published.set_index("order_id", drop=False)
        assert published.index.is_unique and published.loc[11_003, "price"] == good
        assert set(published.loc[again["order_id"], "status"]) == {"cancelled"}


def test_declaring_the_key_that_was_inferred_lets_the_corrections_through(shop):
    days, first = shop.days(2), shop.night(shop.day(0))
    assert '"order_id" is taken as the key' in " ".join(first.notes)
    days.append(days[0].head(4).assign(status="cancelled"))
    assert "give --key order_id" in shop.night(*days).findings[0].message
    assert shop.night(*days, key=["order_id"]).rows_replaced == 4 == (shop.published["status"] == "cancelled").sum()


@pytest.mark.parametrize("name", ["zip", "phone", "sku", "customer_id"])
def test_a_column_that_only_happens_not_to_repeat_is_no_key(shop, name):
    first, second = (
        shop.day(n)
        .drop(columns="order_id")
        .assign(**{name: np.random.default_rng(n).choice(89_999, 120, False) + 10_000})
        for n in (0, 1)
    )
    second.loc[[10, 20], name] = second.loc[[1, 2], name].to_numpy()
    assert not check_contract(second, learn_contract(first)).quarantined


@KEYS
def test_lost_history_blocks_until_it_is_back(shop, columns):
    days = [day.rename(columns=columns) for day in shop.days(10)]
    assert "taken as growing" in " ".join([shop.night(*days[:count]) for count in (7, 8)][1].notes)
    result = shop.night(*days[3:9])
    assert result.status == "blocked" and "lost 360 of the 960 rows" in result.message and len(shop.published) == 960
    result = shop.night(*days)
    assert (result.rows_out, result.open_blocks) == (1200, [])


@pytest.mark.parametrize("fills_first", [False, True])
def test_a_window_rolls_and_blocks_only_on_a_greater_loss(shop, fills_first):
    days = shop.days(16)
    for count in (7, 8)[not fills_first :]:
        shop.night(*days[:count])
    if fills_first:
        assert shop.night(*days[1:9]).status == "blocked" and "taken as a window" in shop.decide("accept")
    assert [shop.night(*days[start : start + 8]).rows_out for start in (1, 2, 3)] == [960] * 3
    assert "lost 480" in shop.night(*days[7:12]).message


def test_a_rule_about_the_table_sees_the_new_rows_and_the_rest_of_their_day_mends_it(shop, tmp_path):
    (suite := tmp_path / "suite.json").write_text(json.dumps({"expectations": [EVERY_STORE]}))
    days = shop.days(4)
    shop.night(*days[:2], suite=str(suite))
    assert "Found no “west”" in shop.night(*days[:2], partial := days[2].query("store != 'west'")).message
    assert shop.night(*days[:2], partial, days[3]).rows_held == 90
    with pytest.raises(InputError, match="a rule that a person wrote"):
        shop.decide("accept")
    result = shop.night(*days)
    assert (result.rows_out, result.open_blocks) == (480, [])


@pytest.mark.parametrize("grows", [True, False])
@pytest.mark.parametrize("fault", ["short", "doubled"])
def test_a_batch_that_is_sent_again_whole_closes_its_block(shop, grows, fault):
    days = shop.days(4)
    for count in (1, 2, 3):
        shop.night(*days[0 if grows else count - 1 : count])
    before = days[:3] * grows
    assert shop.night(*before, *([days[3].head(3)] if fault == "short" else [days[3]] * 2)).status == "blocked"
    result = shop.night(*before, days[3])
    assert (result.status, result.rows_quarantined, result.open_blocks) == ("ok", 0, [])


def test_each_of_two_identical_rows_has_its_own_decision(shop):
    day = shop.day(0).drop(columns="order_id")
    day.loc[5, "price"] = 950
    shop.mark(shop.night(day, day.loc[[5]]), ["keep", "drop"])
    assert shop.night(day, day.loc[[5]]).rows_quarantined == 1 == (shop.published["price"] == 950).sum()


@pytest.mark.parametrize("name", ["quarantine (1).csv", "my choices.xlsx"])
def test_decisions_count_under_any_name_and_a_refusal_is_told_once(shop, name):
    day = shop.day(0).astype({"price": object})
    day.loc[[5, 6], "price"] = 950, "ask"
    shop.mark(shop.night(day), "keep", name)
    result = shop.night(day)
    assert "needs-a-look" in result.alerts and shop.published["price"].max() == 950
    assert pd.read_csv(result.quarantine)["reason"].tolist() == ['marked keep, but price "ask" is not a number']
    assert "needs-a-look" not in shop.night(day, shop.day(1)).alerts


def test_a_decision_is_taken_back_by_clearing_it_and_one_on_no_row_is_told(shop):
    day = shop.day(0)
    day.loc[5, "price"] = 950
    shop.mark(first := shop.night(day), "keep")
    assert shop.night(day).rows_out == 120
    shop.mark(first, "")
    assert shop.night(day).rows_out == 119
    shop.mark(first, "keep", quarantine_id="q0123456789abcdef")
    assert "names no row of the source" in shop.night(day).findings[0].message


def test_withdrawing_a_wrong_first_batch_makes_the_next_one_the_first(shop):
    days = [shop.day(0, unit=100), shop.day(1)]
    assert shop.night(days[0]).batch == 1 and "makes the contract anew" in shop.decide("reject", batch=1)
    assert shop.night(*days).rows_out == 120 and shop.published["price"].max() <= 30
    assert shop.night(*days, shop.day(2, unit=100)).status == "blocked"


def test_undo_holds_the_rows_again(shop):
    days = [shop.day(0), shop.day(1, unit=100)]
    shop.night(days[0]), shop.night(*days), shop.decide("accept")
    assert shop.night(*days).rows_out == 240
    shop.decide("undo")
    assert shop.night(*days).rows_held == 120 == len(shop.published)


def test_a_snapshot_is_judged_whole_and_its_edits_alone(shop):
    table = pd.concat(shop.days(5), ignore_index=True)
    for start in (0, 30, 60):
        table.loc[start : start + 29, "status"] = "shipped"
        assert shop.night(table, source_is="snapshot").rows_out == 600
    table.loc[100:119, "price"] *= 100
    assert shop.night(table).rows_held == 20


def test_forget_purges_every_stored_copy_of_a_row(shop, cli, workspace):
    days = shop.days(2)
    days[0].loc[5, ["store", "price"]] = "Ada Lovelace", 950
    shop.night(days[0], key="order_id", out=None), shop.night(*days, out=None)
    assert cli("forget", "orders", "--key", 10_005, "--json").json["files"] == 2
    stored = shop.pipeline.contracts()[0].load()
    tables = [*workspace.rglob("*.csv"), *workspace.rglob("*.html")]
    assert not [path for path in tables if "Lovelace" in path.read_text()] and "950" not in str(
        stored.contract.ledger.marks["doubt"]
    )
    from sluicegate.storage.ledger_files import from_bytes

    stores = from_bytes(shop.pipeline.contracts()[0].files.get(stored.copies[0].file))["store"].to_pylist()
    assert stores.count(None) == 1 and "Ada Lovelace" not in stores
    assert shop.night(days[0].drop(index=5), days[1]).rows_out == 239


@KEYS
@pytest.mark.parametrize("is_rejected", [False, True])
def test_renaming_the_column_at_fault_releases_nothing(shop, columns, is_rejected):
    days = [day.rename(columns=columns) for day in (*shop.days(2), shop.day(2, unit=100), shop.day(3))]
    shop.night(*days[:2]), shop.night(*days[:3]), is_rejected and shop.decide("reject")
    days = [day.rename(columns={"price": "amount"}) for day in days]
    shop.night(*days), shop.decide("accept")
    assert shop.night(*days).rows_out == 360 and shop.published["amount"].max() <= 30
    days[2]["amount"] = (days[2]["amount"] / 100).round(2)
    assert shop.night(*days).rows_out == 480


@pytest.mark.parametrize("later", [slice(4, 8), slice(3, 4)], ids=["other days", "the last day again"])
def test_with_no_key_other_days_are_no_edits_and_a_day_sent_again_is_no_batch(shop, later):
    days = [day.drop(columns="order_id") for day in shop.days(8)]
    shop.night(*days[:3]), shop.night(*days[:4])
    result = shop.night(*days[:4] * (later.start == 3), *days[later])
    assert [finding.check for finding in result.findings][:1] == ["lost" if later.start == 4 else "duplicates"]


@pytest.mark.parametrize("fault", ["swap", "stuck"])
def test_the_new_rows_of_a_snapshot_are_not_diluted(shop, fault):
    days, new = shop.days(9), shop.day(9)
    shop.night(*days, source_is="snapshot")
    new = new.assign(price=new["count"], count=new["price"]) if fault == "swap" else new.assign(price=19.5)
    assert shop.night(*days, new).findings[0].check == fault


def test_a_clipped_row_stays_clipped_when_it_ships(shop):
    days = shop.days(2)
    days[0].loc[5, "price"] = 400
    shop.night(days[0], action="clip")
    clipped, days[0].loc[5, "status"] = shop.published["price"][5], "shipped"
    assert shop.night(*days, action="clip").rows_out == 240 and shop.published["price"][5] == clipped <= 30


def test_a_block_that_rested_on_a_withdrawn_batch_is_tried_again(shop):
    days = [shop.day(0, unit=100), shop.day(1)]
    shop.night(days[0]), shop.night(*days)
    assert "Block 1 was judged against it" in shop.decide("reject", batch=1)
    assert shop.night(*days).open_blocks == [] and shop.published["price"].max() <= 30


def test_a_key_that_gains_leading_zeros_is_refused(shop):
    shop.night(day := shop.day(0), key="order_id")
    with pytest.raises(InputError, match="leading zeros"):
        shop.night(day, shop.day(1).assign(order_id="0" + day["order_id"].astype(str)))
