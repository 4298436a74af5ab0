"""One store goes wrong, or a run of rows, and the rest of its batch goes on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.errors import InputError, without_values
from sluicegate.core.validation import check_contract, learn_contract, periods, rules, update_contract
from sluicegate.core.validation.rulings import accept_block
from sluicegate.core.validation.statistics import longest_runs

STORES, PRICES = ["north", "south", "east", "west"], np.random.default_rng(0).lognormal(2, 1, 40).round(2)


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(rules, "MANY_RULES", 0)


def day(number, rows=600):
    """The first is a Monday. A Sunday has a third of the rows."""
    rng, rows = np.random.default_rng(number), rows // (3 if number % 7 == 6 else 1)
    items, quantity = rng.integers(0, 40, rows), rng.integers(1, 9, rows)
    times = pd.Timestamp("2026-01-05") + pd.to_timedelta(24 * number + np.sort(rng.uniform(8, 20, rows)), "h")
    columns = {
        "time": times,
        "store": rng.choice(STORES, rows, p=[0.3, 0.3, 0.2, 0.2]),
        "item": [f"i{n}" for n in items],
    }
    columns |= {"quantity": quantity, "price": PRICES[items], "amount": (quantity * PRICES[items]).round(2)}
    return pd.DataFrame(columns | {"weight": rng.lognormal(0, 0.4, rows).round(3)})


@pytest.fixture(scope="module")
def contract():
    """From one long first table."""
    return learn_contract(pd.concat(map(day, range(16)), ignore_index=True)).with_terms(source_is="batches")


def stops(outcome):
    return [(each.effect, each.check) for each in outcome.findings if each.effect in ("block", "hold")]


def broken(batch, rows, fault):
    if fault == "duplicates":
        return pd.concat([batch, batch[rows]], ignore_index=True)
    if fault == "relation":
        return batch.assign(**{name: batch[name].mask(rows, 3 * batch[name]) for name in ("price", "amount")})
    return batch.assign(
        weight=batch["weight"].mask(rows, {"size": batch["weight"] * 1000, "gaps": np.nan, "stuck": 1.5}[fault])
    )


@pytest.mark.parametrize("fault", ["size", "gaps", "stuck", "duplicates", "relation"])
def test_a_broken_store_is_held_alone_and_teaches_nothing(contract, fault):
    batch = broken(healthy := day(16), healthy["store"] == "north", fault)
    outcome = check_contract(batch, contract)
    assert (
        outcome.passed
        and stops(outcome) == [("hold", fault)]
        and "north" not in without_values(outcome.findings[0].message)
    )
    assert sorted(outcome.quarantined) == batch.index[batch["store"] == "north"].tolist()
    after = update_contract(contract, batch).history
    assert after.recent[-1].columns["weight"].high < 10 and not after.recent[-1].columns["weight"].gaps


@pytest.mark.parametrize("fault", ["size", "gaps", "stuck"])
def test_a_broken_run_of_rows_is_held(contract, fault):
    batch = broken(healthy := day(16), healthy.index.isin(range(200, 260)), fault)
    outcome = check_contract(batch, contract)
    assert stops(outcome) == [("hold", fault)] and sorted(outcome.quarantined) == list(range(200, 260))


def test_a_day_may_follow_a_long_first_table_but_its_start_alone_is_a_truncated_export():
    contract = learn_contract(pd.concat(map(day, range(27)), ignore_index=True)).with_terms(source_is="batches")
    assert not stops(check_contract(day(28), contract))
    for short in (day(0), pd.concat(map(day, range(27))).sample(560, random_state=0)):
        assert stops(check_contract(short, contract)) == [("block", "volume")]


def test_a_column_of_stores_that_is_stuck_blocks(contract):
    assert ("block", "stuck") in stops(check_contract(day(16).assign(store="north"), contract))


def test_an_hour_with_no_rows_is_named(contract):
    batch = day(16).drop(range(200, 280))
    assert stops(check_contract(batch, contract)) == [("hold", "pause")]
    assert not update_contract(update_contract(contract, batch), day(17)).ledger.book.open_blocks


def test_an_absent_store_is_named_until_it_is_back_unless_it_is_a_holiday(contract):
    batch = day(16).query("store != 'north'")
    outcome = check_contract(batch, named := contract.with_segments(["Store"], []))
    assert outcome.passed and without_values(outcome.findings[0].message).startswith('Segment store "north" is absent.')
    lacking = update_contract(update_contract(named, batch), day(17).query("store != 'north'"))
    assert [block.runs for block in lacking.ledger.book.open_blocks] == [2]
    assert not update_contract(lacking, day(18)).ledger.book.open_blocks
    easter = batch.assign(time=batch["time"] + (pd.Timestamp("2026-04-03") - pd.Timestamp("2026-01-21")))
    for given_as, day_off in (("2026-01-21", batch), ("GB", easter)):
        assert not stops(check_contract(day_off, contract.with_segments([], [given_as])))
    with pytest.raises(InputError, match="neither a date"):
        contract.with_segments([], ["Narnia"])


def test_a_lasting_fault_is_one_block_that_never_heals_until_it_is_accepted(contract, monkeypatch):
    monkeypatch.setattr(periods, "KEPT_PERIODS", 8)

    def in_grams(number):
        return broken(batch := day(number), batch["store"] == "east", "size")

    for number in range(16, 28):
        assert stops(check_contract(in_grams(number), contract)) == [("hold", "size")]
        contract = update_contract(contract, in_grams(number))
    [block] = contract.ledger.book.open_blocks
    contract = accept_block(contract, block).contract
    for number in range(56, 61):
        outcome, contract = check_contract(in_grams(number), contract), update_contract(contract, in_grams(number))
        assert not stops(outcome) and not outcome.quarantined
    last = in_grams(61)
    assert stops(check_contract(broken(last, last["store"] == "west", "gaps"), contract)) == [("hold", "gaps")]


def test_relations_catch_what_no_column_shows(contract):
    assert [str(each) for each in contract.history.relations] == [
        '"amount" = "quantity" x "price"',
        '"price" against what is usual for its "item"',
    ]
    batch = day(16)
    for changed in (batch.assign(amount=batch["amount"] * 1.2), broken(batch, batch["price"] > 0, "relation")):
        assert stops(check_contract(changed, contract)) == [("block", "relation")]


def test_sundays_and_missing_values_that_come_by_the_invoice_are_expected(contract):
    def with_guests(number):
        batch, rng = day(number), np.random.default_rng(number)
        customers = np.where(rng.random(10) < 0.3, np.nan, rng.integers(1, 999, 10))
        return batch.assign(customer_id=customers[batch.index * 10 // len(batch)])

    contract = learn_contract(pd.concat(map(with_guests, range(16)), ignore_index=True)).with_terms(source_is="batches")
    for number in range(16, 37):
        outcome, contract = (
            check_contract(with_guests(number), contract),
            update_contract(contract, with_guests(number)),
        )
        assert not stops(outcome) and "low volume" not in [each.check for each in outcome.findings]


@given(st.lists(st.booleans(), min_size=1, max_size=25))
def test_the_longest_run_is_the_best_of_all_stretches(hits):
    def score(start, stop):
        return sum(1 if hit else -3 for hit in hits[start:stop])

    [start], [stop] = longest_runs(np.array(hits)[:, None])
    assert score(start, stop) == max(score(a, b) for a in range(len(hits) + 1) for b in range(a, len(hits) + 1))
