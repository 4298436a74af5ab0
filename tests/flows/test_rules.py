"""A rules file: in a run, in `check`, and as `contract export` drafts it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.tables.options import ReadOptions
from sluicegate.storage.checking import check_source
from sluicegate.storage.rule_files import read_rulebook

RULES = """
key: id
columns:
  id: {type: integer}
  price: {min: 0, max: 100, required: true}
  count: {type: integer}
  land: {allowed: [NO, DE, on]}
  zip: {type: text, pattern: '\\d{5}'}
  gift: {type: boolean}
  ordered: {type: date, max: 2026-01-31}
  customer: {references: {source: customers.csv, column: Number}}
  note:
    pattern: (?i)ok
compare:
  - shipped >= ordered
"""
BREAKS = {
    "price": ["-0.5", "100.01", "", "ask"],
    "count": ["1.5"],
    "land": ["False", "no"],
    "zip": ["1234", "123456"],
    "gift": ["maybe"],
    "ordered": ["2026-02-01 00:00"],
    "customer": ["51"],
    "shipped": ["2026-01-30"],
    "id": [""],
}


def orders(count=400, start=0):
    rng, n = np.random.default_rng(start), np.arange(count) + start
    columns = {
        "id": n + 1,
        "price": rng.uniform(10, 30, count).round(2),
        "count": n % 5,
        "zip": [f"{k:05d}" for k in n % 97 * 991],
    }
    columns |= {"land": rng.choice(["NO", "DE", "on"], count), "gift": n % 2, "customer": n % 50 + 1, "note": None}
    return pd.DataFrame(columns | {"ordered": "2026-01-31 09:00", "shipped": "2026-02-02"}).astype(object)


@pytest.fixture
def rules(tmp_path, saved):
    saved(pd.DataFrame({"Number": np.arange(1, 51), "name": "x"}), "customers.csv")
    (path := tmp_path / "orders.rules.yaml").write_text(RULES)
    return path


@pytest.fixture
def broken():
    frame = orders()
    for row, (name, value) in enumerate((name, value) for name, values in BREAKS.items() for value in values):
        frame.loc[10 * row, name] = value
    return frame, [10 * row for row in range(sum(map(len, BREAKS.values())))]


def checked(source, rules):
    return check_source(str(source), ReadOptions(), read_rulebook(str(rules)), 100)


def test_check_finds_each_row_that_breaks_a_rule_and_stores_nothing(cli, saved, rules, broken, workspace):
    frame, rows = broken
    assert cli("check", saved(orders(), "orders.csv")).code == 0
    done = cli("check", saved(frame, "orders.csv"), "--json")
    assert done.code == 3 and not workspace.exists()
    assert sorted({int(place) - 2 for each in done.json["findings"] for place in each["places"]}) == rows


def test_check_reports_a_missing_column_a_repeated_key_and_old_data(saved, rules):
    [gone] = checked(saved(orders().drop(columns="price")), rules).broken
    assert 'expected a column "price"' in gone.message
    [repeat] = checked(source := saved(pd.concat([orders(), orders(1)])), rules).broken
    assert repeat.places == ["2", "402"] and "versions: true" in repeat.message
    rules.write_text("key: id\nversions: true\nfreshness: {column: shipped, max_age: 36 hours}")
    assert [each.check for each in checked(source, rules).broken] == ["age"]
    assert not checked(saved(orders().assign(shipped=datetime.now(UTC) - timedelta(1))), rules).broken


def test_a_run_quarantines_the_same_rows_and_never_rewrites_the_file(steps, saved, rules, broken):
    frame, rows = broken
    frame.loc[[3, 5], ["price", "count"]] = [[99.0, 2], [20.0, 900_000]]
    frame.loc[7, "shipped"] = "2026-02-03"
    result = steps("clean", source := saved(frame), rules=str(rules))
    assert (pd.read_csv(result.quarantine)["source_row"] - 2).tolist() == sorted([*rows, 3, 5])
    result = steps("clean", source, rules_only=True)
    reasons = pd.read_csv(result.quarantine).set_index("source_row")["reason"]
    assert (reasons.index - 2).tolist() == rows and reasons[
        2
    ] == "price -0.5 fails the rule: at least 0 and at most 100"
    assert pd.read_csv(result.output, dtype=str)["zip"].str.len().eq(5).all() and rules.read_text() == RULES
    rules.write_text(RULES.replace("min: 0", "min: -1"))
    assert steps("clean", source, rules=str(rules), rules_only=True).rows_quarantined == len(rows) - 1


def test_with_rules_only_nothing_learned_removes_a_row_and_a_broken_batch_still_blocks(steps, saved):
    days = [orders(start=400 * day) for day in range(3)]
    steps("clean", saved(days[0]))
    days[1].loc[:2, ["id", "price"]] = [[1, 20.0], [9001, 1e7], [9002, "ask"]]
    assert steps("clean", saved(pd.concat(days[:2]))).rows_quarantined == 3
    assert steps("clean", saved(pd.concat(days[:2])), rules_only=True).rows_out == 800
    days[2]["price"] *= 100
    assert steps("clean", saved(pd.concat(days)), rules_only=True).status == "blocked"


@pytest.mark.parametrize("late", [3, 200])
def test_rows_wait_for_what_they_refer_to_and_outlast_it(steps, saved, rules, late):
    steps("clean", saved(orders()), rules=str(rules))
    (second := orders(start=400)).loc[: late - 1, "customer"] = 51
    result = steps("clean", source := saved(pd.concat([orders(), second])), rules=str(rules))
    assert result.rows_out == (797 if late == 3 else 0)
    saved(pd.DataFrame({"Number": np.arange(1, 52)}), "customers.csv")
    assert steps("clean", source, rules=str(rules)).rows_out == 800
    saved(pd.DataFrame({"Number": [1]}), "customers.csv")
    assert steps("clean", source, rules=str(rules)).rows_out == 800


def test_a_spelling_that_is_allowed_is_no_missing_value(saved, rules):
    rules.write_text("columns: {price: number, note: {required: true, allowed: [paid, n/a]}}")
    assert checked(saved(orders().assign(note=np.resize(["paid", "n/a", "NULL", "paid"], 400))), rules).failed == 100


def test_a_reference_to_a_table(db, saved, rules):
    db("CREATE TABLE people (customer integer, born date)"), db.insert("people", [(n, None) for n in range(2, 51)])
    rules.write_text(f"columns: {{customer: {{references: {{source: '{db.url}', table: people}}}}}}")
    assert checked(saved(orders()), rules).failed == 8


def test_an_export_holds_for_the_batch_that_it_came_from(steps, cli, saved, tmp_path):
    frame = orders().assign(**{"a: b": "#1", "1.0": np.resize(["007", "null", "x,y"], 400)})
    steps("clean", source := saved(frame), key="id")
    path = tmp_path / "table.rules.yaml"
    assert cli("contract", "export", "table", "--out", path).code == 0
    rulebook = read_rulebook(str(path))
    assert (
        rulebook.key == ["id"]
        and rulebook.columns["land"].allowed == ["DE", "NO", "on"]
        and not checked(source, path).broken
    )
    assert checked(saved(frame.assign(price=frame["price"] * 100, land="FR")), path).failed == 400


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("columns: {price: {minimum: 0}}", 'Did you mean "min"'),
        ("columns:\n  price: {min: 0}\n  price: {max: 9}", 'line 3: "price" is there twice'),
        ("columns: {price: {min: '1,5'}}", "neither a number"),
        ("columns: {price: {min: 5, max: 1}}", "min is above max"),
        ("columns: {zip: {pattern: '('}}", "no regular expression"),
        ("columns: {price: {allowed: [cheap]}}", "type: text"),
        ("compare: [price is high]", "two columns"),
        ("compare: [price > land]", "differ in type"),
        ("freshness: {column: shipped, max_age: 2}", "such as `2 days`"),
        ("columns: {customer: {references: {source: none.csv}}}", "no such file"),
        ("compare: [price > 0]", "`min` or a `max`"),
        ("key: id, zip", "in brackets"),
        ("columns: {price: {max: nan}}", "neither a number"),
        ("# nothing", "holds no rules"),
    ],
)
def test_a_mistake_in_the_file_is_named(saved, rules, text, message):
    rules.write_text(text)
    with pytest.raises(InputError, match=message):
        checked(saved(orders()), rules)
