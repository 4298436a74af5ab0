"""What `clean` removes, lists and repairs by default, over several nights."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError


def beside(result, name):
    return pd.read_csv(Path(result.quarantine).with_name(name), dtype=str, keep_default_na=False)


def with_cell(day, row, **cells):
    day = day.copy()
    day.loc[row, list(cells)] = list(cells.values())
    return day


@pytest.mark.parametrize(("action", "count"), [("auto", 200), ("flag", 2500)])
def test_a_large_order_is_published_and_listed(shop, action, count):
    days = [
        day.assign(count=np.ceil(np.random.default_rng(n).lognormal(1, 1, 120))) for n, day in enumerate(shop.days(3))
    ]
    shop.night(*days[:2], action=action)
    result = shop.night(*days[:2], with_cell(days[2], 5, count=count), action=action)
    assert (result.rows_quarantined, shop.published["count"].max()) == (0, count)
    listed = beside(result, "notable.csv") if action == "auto" else shop.published.query("is_outlier")
    assert 12005 in listed["order_id"].astype(int).tolist()


def test_an_error_goes_and_its_share_of_the_amount_is_told(shop, webhook):
    days = [day.assign(amount=(day["price"] * day["count"]).round(2)) for day in shop.days(3)]
    shop.night(*days[:2])
    slipped = with_cell(days[2], 7, amount=days[2]["amount"][7] * 10)
    discounted = slipped.index.isin(range(20, 26))
    slipped["amount"] = slipped["amount"].mask(discounted, (slipped["amount"] * 0.8).round(2))
    result = shop.night(*days[:2], slipped, notify=webhook[0])
    [reason] = beside(result, "quarantine.csv")["reason"]
    share = slipped["amount"][7] / slipped["amount"].sum()
    assert "but price x count is" in reason and f"""{share:.1%} of their batch's "amount\"""" in result.message
    assert webhook[1][0]["events"] == ["needs-a-look"] and not result.attention


def test_a_value_that_a_person_kept_is_real_from_then_on(shop):
    days = shop.days(3)
    days[1:] = with_cell(days[1], 3, price=640.0), with_cell(days[2], 3, price=655.0)
    shop.night(days[0])
    shop.mark(shop.night(*days[:2]), ["keep"])
    shop.night(*days[:2])
    assert shop.night(*days).rows_quarantined == 0


def misspelt(shop):
    days = [day.assign(city=np.resize(["Berlin", "Hamburg", "Bremen"], 120)) for day in shop.days(3)]
    return [with_cell(with_cell(day, 0, city="Berln"), 4, city="HAMBURG") for day in days]


def test_wrong_text_is_listed_and_changed_only_when_asked(shop, on_server):
    days = misspelt(shop)
    result = shop.night(*days[:2])
    groups = beside(result, "cells.csv").set_index("value")
    assert groups[["suggestion", "rows"]].to_numpy().tolist() == [["Berlin", "2"], ["Hamburg", "2"]]
    assert "“Berln” to “Berlin”, 2 rows" in " ".join(result.notes) and "Berln" in Path(result.report).read_text()
    assert {"Berln", "HAMBURG"} <= set(shop.published["city"])
    result = shop.night(*days[:2], repair="sure")
    assert beside(result, "changes.csv")[["old", "new"]].to_numpy().tolist() == [["HAMBURG", "Hamburg"]] * 2
    assert set(shop.published["city"]) == {"Berlin", "Berln", "Hamburg", "Bremen"}
    shop.night(*days[:2], approve=groups["id"]["Berln"])
    result = shop.night(*days)
    assert beside(result, "changes.csv")[["old", "new"]].to_numpy().tolist() == [["Berln", "Berlin"]] * 3
    assert shop.published["city"].value_counts().to_dict() == {
        "Berlin": 120,
        "Bremen": 120,
        "Hamburg": 117,
        "HAMBURG": 3,
    }
    with pytest.raises(InputError, match="lists the repair"):
        shop.night(*days, approve="g0000000")


def test_approving_a_contradiction_changes_that_value_nowhere_else(shop):
    days = [
        day.assign(city=day["store"].map({"north": "Kiel", "south": "Ulm", "east": "Jena", "west": "Bonn"}))
        for day in shop.days(2)
    ]
    truth = pd.concat(days)["city"].tolist()
    days = [with_cell(day, 40, city="Ulm") for day in days]
    [group] = beside(shop.night(days[0]), "cells.csv").query("column == 'city'")["id"]
    shop.night(*days, approve=group)
    assert shop.published["city"].tolist() == truth


@pytest.mark.parametrize(("rows", "removed"), [([0, 4, 8, 12, 16, 20], 6), ([0, 1, 2, 3, 4, 5], 0)])
def test_far_values_are_real_if_they_are_spread_over_the_stores(shop, rows, removed):
    days = shop.days(3)
    shop.night(*days[:2])
    days[2].loc[rows, "price"] = [61.0, 62.5, 63.0, 67.2, 70.0, 72.5]
    assert shop.night(*days).rows_quarantined == removed


def test_a_repair_in_a_flagged_row_is_logged(shop):
    day = with_cell(shop.day(0).assign(city=np.resize(["Berlin", "Hamburg"], 120)), 0, city="Berln", price=950.0)
    [group] = beside(shop.night(day, action="flag"), "cells.csv")["id"]
    result = shop.night(day, action="flag", approve=group)
    assert shop.published["is_outlier"][0] and beside(result, "changes.csv")["new"].tolist() == ["Berlin"]
