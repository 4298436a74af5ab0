import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.validation import accept_batch, check_contract, learn_contract, update_contract
from sluicegate.core.validation.learn import blank_contract
from sluicegate.core.validation.settling import settle


def joined(*batches):
    return pd.concat(batches, ignore_index=True)


def in_cents(batch):
    return batch.assign(price=batch.price * 100)


def blocks(batch, contract):
    return [finding.check for finding in check_contract(batch, contract).blocks]


@pytest.fixture(scope="module")
def steady(contract, day):
    for number in range(1, 9):
        contract = update_contract(contract, day(number))
    return contract


def test_a_year_of_history_then_one_new_day(day):
    year = joined(*(day(number, 30) for number in range(365)))
    contract = learn_contract(year)
    outcome = check_contract(joined(year, day(365, 30)), contract)
    assert outcome.passed
    assert outcome.new_rows.sum() == 30
    assert not outcome.quarantined
    assert blocks(joined(year, in_cents(day(365, 30))), contract) == ["size"]


def test_a_first_batch_is_checked_for_what_needs_no_history(day):
    batch = day(0)
    assert blocks(batch, blank_contract()) == []
    assert blocks(joined(batch, batch), blank_contract()) == ["duplicates"]
    assert blocks(batch.assign(price=batch.price.astype(object).mask(batch.index < 40, "x")), blank_contract()) == [
        "unreadable"
    ]
    with pytest.raises(InputError, match="no rows"):
        learn_contract(batch.head(0))


def test_one_accept_recovers_from_a_first_batch_in_the_wrong_unit(day):
    contract = learn_contract(in_cents(day(0)))
    assert blocks(day(1), contract) == ["size"]
    contract = accept_batch(contract, day(1))
    assert blocks(day(2), contract) == []
    assert blocks(in_cents(day(2)), contract) == ["size"]


def test_a_slow_creep_is_followed_until_twenty_times_the_accepted_size(contract, day):
    for number in range(1, 12):
        outcome = check_contract(day(number).assign(price=lambda b, n=number: b.price * 1.6**n), contract)
        if not outcome.passed:
            break
        contract = settle(contract, outcome)
    assert number == 7  # 1.6 ** 6 is 17, and 1.6 ** 7 is 27
    assert "the last batch that was accepted" in outcome.blocks[0].message


def test_a_blocked_batch_teaches_nothing_and_no_block_heals(contract, day):
    later = contract
    for number in range(1, 5):
        later = update_contract(later, in_cents(day(number)))
    assert (later.terms, later.history) == (contract.terms, contract.history)
    assert blocks(in_cents(day(5)), later) == ["size"]


def test_bounds_tighten_after_eight_steady_batches(contract, steady, day):
    for batch, check in ((day(9).assign(price=lambda b: b.price * 10), "size"), (day(9, 100), "volume")):
        assert blocks(batch, contract) == []
        assert blocks(batch, steady) == [check]
    assert blocks(day(9), steady) == []


def test_columns_change_only_by_accepting(contract, day):
    wider = day(1).assign(note="x")
    assert "note" not in update_contract(contract, wider).terms.columns
    accepted = accept_batch(contract, wider.drop(columns="weight"))
    assert list(accepted.terms.columns) == ["order_id", "date", "price", "region", "note"]


def test_only_a_columns_first_outage_blocks(contract, day):
    assert blocks(day(1).assign(price=None), contract) == ["gaps"]
    contract = update_contract(accept_batch(contract, day(1).assign(price=None)), day(2))
    outcome = check_contract(day(3).assign(price=None), contract)
    assert outcome.passed
    assert ("gaps", ("price",)) in [(finding.check, finding.columns) for finding in outcome.findings]
    assert blocks(day(3).assign(weight=None), contract) == ["gaps"]


def test_blocked_rows_that_stay_in_a_growing_source(contract, day):
    source = joined(day(0), in_cents(day(1)))
    contract = update_contract(contract, source)
    assert blocks(source, contract) == ["held"]
    outcome = check_contract(joined(source, day(2)), contract)
    assert outcome.passed
    assert list(outcome.quarantined) == list(range(200, 400))
    contract = settle(contract, outcome)
    assert list(check_contract(joined(source, day(2), day(3)), contract).quarantined) == list(range(200, 400))
    fixed = check_contract(joined(day(0), day(1), day(2)), contract)
    assert fixed.passed
    assert not fixed.quarantined


def test_a_growing_source_that_loses_its_rows_is_blocked(contract, day):
    source = joined(day(0), day(1), day(2))
    assert blocks(source.head(250), update_contract(contract, source)) == ["lost"]


def test_a_temperature_in_another_scale_blocks_and_a_warm_spell_does_not(day):
    def warmth(number, convert):
        return day(number).assign(temp=convert(np.random.default_rng(number).normal(18, 3, 200)).round(1))

    clock = [day(number).assign(t=200 * number + np.arange(200)) for number in (0, 1)]
    assert check_contract(clock[1], learn_contract(clock[0])).passed
    contract = learn_contract(warmth(0, lambda celsius: celsius))
    for scale, convert in (
        ("Fahrenheit", lambda celsius: 1.8 * celsius + 32),
        ("Kelvin", lambda celsius: celsius + 273),
    ):
        assert f"{scale} where they were Celsius" in check_contract(warmth(1, convert), contract).blocks[0].message
    assert check_contract(warmth(1, lambda celsius: celsius + 19), contract).passed


def test_one_corrected_row_of_a_blocked_day_is_no_truncated_batch(day):
    days = [day(number) for number in range(6)]
    contract, days[4] = learn_contract(days[0]), days[4].assign(price=days[4]["price"] * 100)
    for count in range(2, 7):
        contract = update_contract(contract, source := pd.concat(days[:count], ignore_index=True))
    source.loc[800, "price"] /= 100
    outcome = check_contract(source, contract)
    assert outcome.passed and sorted(outcome.quarantined) == list(range(801, 1000))
