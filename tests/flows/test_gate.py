"""The gate within real runs of the `clean` flow."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sluicegate.core.errors import InputError


def orders(day, unit=1):
    """A day's rows as text, so that a test can compare digits."""
    rng = np.random.default_rng(day)
    return pd.DataFrame(
        {
            "id": [f"{10**18 + day * 1000 + row}" for row in range(60)],
            "zip": rng.choice(["00123", "04567", "89012"], 60),
            "land": rng.choice(["NA", "DE", "US"], 60),
            "price": [f"{price * unit:.2f}" for price in rng.uniform(10, 30, 60)],
        }
    )


def as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def clean(run, tmp_path):
    """Save the batches as one file, and run the flow on it."""

    def save_and_run(*batches, saving=None, **options):
        pd.concat(batches).to_csv(path := tmp_path / "orders.csv", index=False, **(saving or {}))
        result = run("clean", path, **options)
        assert result.rows_in == sum(map(len, batches)) == result.rows_out + result.rows_quarantined
        return result

    return save_and_run


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.integers(0, 59), st.sampled_from(["err", "inf", "=1/0x", "9000000"]), max_size=3), st.uuids())
def test_each_row_is_kept_unchanged_or_quarantined_with_its_number(clean, spoilt, name):
    batch = orders(0)
    batch.loc[list(spoilt), "price"] = list(spoilt.values())
    result = clean(batch, name=name.hex)
    aside = as_text(result.quarantine) if result.rows_quarantined else batch.head(0).assign(source_row="", reason="")
    positions = aside["source_row"].astype(int) - 2
    assert set(positions) >= {row for row, cell in spoilt.items() if not cell.isdigit()}
    assert (aside["reason"] != "").all()
    assert aside["price"].str.removeprefix("'").tolist() == batch["price"][positions].tolist()
    assert as_text(result.output).to_numpy().tolist() == batch.drop(index=positions).to_numpy().tolist()


def test_how_a_source_was_read_is_kept_with_its_contract(clean):
    first = clean(orders(0).assign(on="01/02/2026"), read={"date_order": "mdy"})
    assert any("made the contract" in note for note in first.notes)

    result = clean(orders(1).assign(on="01/03/2026").iloc[:, ::-1].rename(columns=str.upper), saving={"sep": ";"})
    pd.testing.assert_frame_equal(as_text(result.output), orders(1).assign(on="2026-01-03"))


def test_a_block_is_shown_accepted_and_undone(clean, cli):
    clean(orders(0))
    blocked = clean(orders(1, 100))
    assert (blocked.status, blocked.output, blocked.rows_out) == ("blocked", None, 0)
    assert 'Column "price"' in blocked.message
    assert "sluicegate contract accept orders" in blocked.next_step
    assert 'Accepting it would mean:\n  The upper quartile of "price"' in cli("contract", "show", "orders").out
    assert cli("contract", "accept", "orders", "--json").json["accepted"]
    assert clean(orders(1, 100)).rows_out == 60
    assert cli("contract", "undo", "orders").code == 0
    assert clean(orders(2, 100)).status == "blocked"


def test_a_broken_first_batch_makes_no_contract(clean, workspace):
    assert clean(orders(0), orders(0)).status == "blocked"
    assert not list(workspace.rglob("contract.json"))
    assert clean(orders(0)).rows_out == 60


def test_blocked_rows_that_stay_in_a_growing_file_until_accepted(clean, cli):
    days = [orders(0), orders(1, 100), orders(2)]
    assert [clean(*days[:count]).status for count in (1, 2, 2)] == ["ok", "blocked", "blocked"]
    result = clean(*days)
    assert as_text(result.quarantine)["id"].tolist() == days[1]["id"].tolist()
    assert "60 rows that were blocked are let through" in cli("contract", "accept", "orders").out
    assert clean(*days).rows_out == 180


def test_a_suite_of_ones_own_is_kept_and_cannot_be_accepted_away(clean, cli, tmp_path):
    import great_expectations as gx

    rule = gx.expectations.ExpectColumnValuesToBeBetween(column="price", max_value=40)
    (path := tmp_path / "suite.json").write_text(json.dumps(gx.ExpectationSuite("mine", [rule]).to_json_dict()))
    assert clean(orders(0), suite=str(path)).rows_out == 60
    blocked = clean(orders(1, 2))
    assert "max_value=40" in blocked.message
    shown = cli("contract", "show", "orders")
    assert (shown.code, "a rule that a person wrote" in shown.out) == (0, True)
    assert cli("contract", "accept", "orders").code == 2


def test_a_corrected_quarantine_file_is_honoured_and_can_be_fed_back(clean, run, tmp_path):
    batch = orders(0).assign(town="Москва")
    batch.loc[[3, 5], "price"] = ["twelve", "void"]
    how = {"saving": {"encoding": "cp1251"}, "read": {"encoding": "cp1251"}}
    path = Path(clean(batch, **how).quarantine)
    as_text(path).assign(price=["12.00", "void"], decision=["keep", "drop"]).to_csv(path, index=False)
    batch.loc[3, "price"] = "12.00"
    fed = run("clean", path, name="orders")
    assert as_text(fed.output).to_numpy().tolist() == [batch.loc[3].tolist()]
    again = clean(batch.replace({"12.00": "twelve"}), **how)
    assert as_text(again.output).to_numpy().tolist() == batch.drop(index=5).to_numpy().tolist()
    assert as_text(again.quarantine)["reason"].tolist() == ["a person marked it drop"]


def test_a_database_as_source_and_output(run, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    orders(0).astype({"price": float}).to_sql("orders", url, index=False)
    assert run("clean", url, read={"table": "orders"}, out=url).name == "orders"
    pd.testing.assert_frame_equal(pd.read_sql("orders_clean", url), pd.read_sql("orders", url))


def test_a_short_night_is_told_and_a_failure_shows_until_the_next_run(run, cli, saved):
    run("clean", saved(orders(1)))
    source = saved(orders(2).head(15))
    assert "low-volume" in run("clean", source).alerts
    source.unlink()
    with pytest.raises(InputError):
        run("clean", source)
    assert "failed" in cli("status").out and "no such file" in cli("status", "table").out
    run("clean", saved(orders(3)))
    assert cli("status", "table", "--json").json["failures"] == []


def test_a_new_column_is_checked_once_it_is_accepted(clean, cli):
    def with_tax(day, unit=1):
        return orders(day).assign(tax=orders(day + 50, unit)["price"])

    clean(orders(1))
    assert "contract accept" in clean(with_tax(2)).findings[0].message
    assert cli("contract", "accept", "orders", "--json").json["changes"] == {
        "clean": ['Column "tax" is expected, as number.']
    }
    assert not [finding for finding in clean(with_tax(3)).findings if finding.check == "new columns"]
    assert cli("contract", "accept", "orders").code == 2 and clean(with_tax(4, 1000)).status == "blocked"


@pytest.mark.parametrize(("order", "odd"), [("dmy", "04/13/2026"), ("mdy", "13/04/2026")])
def test_a_date_in_the_other_order_is_quarantined(clean, order, odd):
    clean(orders(1).assign(day="04/04/2026", sent="03/04/2026"), read={"date_order": order})
    result = clean(orders(2).assign(day="05/05/2026", sent=["05/04/2026"] * 59 + [odd]))
    assert as_text(result.quarantine)["reason"].tolist() == [f'sent "{odd}" is not a date']
    assert set(as_text(result.output)["sent"]) == {"2026-04-05" if order == "dmy" else "2026-05-04"}
