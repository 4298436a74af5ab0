from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sluicegate.core.validation import check_contract, learn_contract
from sluicegate.core.validation.contract import Limits

FAULTS = {
    "column gone": (lambda b: b.drop(columns="price"), "columns", '"price" is gone'),
    "units": (lambda b: b.assign(price=b.price * 100), "size", '"price": values are about'),
    "swap": (lambda b: b.assign(price=b.weight, weight=b.price), "swap", '"price" and "weight" look swapped'),
    "nulls": (lambda b: b.assign(price=b.price.mask(b.index < 82)), "gaps", "41% of values are missing; the contract"),
    "code": (lambda b: b.assign(price=b.price.mask(b.index < 100, -999)), "gaps", 'written as "-999"'),
    "stuck": (lambda b: b.assign(weight=900.0), "stuck", '"weight" is stuck'),
    "text": (
        lambda b: b.assign(price=b.price.astype(object).mask(b.index < 20, "err")),
        "unreadable",
        "over 5% blocks",
    ),
    "recoded": (lambda b: b.replace({"north": "N"}), "recoded", "“north” had"),
    "truncated": (lambda b: b.head(4), "volume", "has 4 rows"),
    "doubled": (lambda b: pd.concat([b, b]), "duplicates", "50% of the rows are duplicates"),
    "keys": (lambda b: b.assign(order_id=b.order_id // 2 * 2), "key", "keys were unique"),
    "empty": (lambda b: b.head(0), "empty", "no rows"),
}


def effects(outcome):
    return [(finding.effect, finding.check) for finding in outcome.findings]


def test_the_learned_suite_covers_each_kind_of_rule(contract):
    labels = {rule["meta"]["learned"] for rule in contract.terms.suite.expectations}
    assert labels >= {"columns", "volume", "key:order_id", "gaps:price", "range:price", "categories:region"}
    assert "range:order_id" not in labels
    assert [terms.kind for terms in contract.terms.columns.values()] == ["number", "date", "number", "number", "text"]


def test_healthy_batches_pass_whole(contract, day):
    for number in range(1, 6):
        outcome = check_contract(day(number), contract)
        assert outcome.passed
        assert not outcome.quarantined


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_batch_is_blocked_with_its_reason_and_a_next_step(contract, day, fault):
    damage, check, words = FAULTS[fault]
    block = check_contract(damage(day(1)), contract).blocks[0]
    assert block.check == check
    assert words in block.message
    assert block.next_step("orders").startswith("Fix the export")


def test_a_swap_of_close_columns_shows_in_their_order_within_rows():
    def shops(seed):
        rng = np.random.default_rng(seed)
        cost = rng.lognormal(5, 1, 300)
        return pd.DataFrame({"cost": cost, "price": cost * rng.uniform(1.1, 1.5, 300)})

    contract, batch = learn_contract(shops(0)), shops(1)
    assert check_contract(batch * 1.5, contract).passed
    assert effects(check_contract(batch.set_axis(["price", "cost"], axis=1), contract)) == [("block", "swap")]


def test_column_order_and_letter_case_change_nothing(contract, day):
    outcome = check_contract(day(1).iloc[:, ::-1].rename(columns=str.upper), contract)
    assert outcome.passed
    pd.testing.assert_frame_equal(outcome.frame, check_contract(day(1), contract).frame)


def test_a_few_bad_rows_are_quarantined_by_label(contract, day):
    batch = day(1).astype({"weight": object}).set_axis(range(900, 700, -1))
    batch.iloc[3, 2], batch.iloc[7, 3], batch.iloc[9, 0] = 90_000, "heavy", 1000
    outcome = check_contract(batch, contract)
    assert outcome.passed
    assert list(outcome.quarantined) == [897, 893, 891]
    assert outcome.quarantined[897].startswith("price 90,000 is far outside the usual")
    assert outcome.quarantined[893] == 'weight "heavy" is not a number'
    assert outcome.quarantined[891] == "order_id 1000 repeats an earlier row's"


def test_a_shift_past_the_learned_range_is_drift_and_quarantines_nothing(contract, day):
    outcome = check_contract(day(1).assign(weight=lambda b: b.weight + 5000), contract)
    assert set(effects(outcome)) == {("drift", "range"), ("drift", "drift")}


@pytest.mark.parametrize(("rows", "shift", "drifts"), [(50_000, 0.03, False), (30, 0.3, False), (1000, 0.6, True)])
def test_drift_needs_both_significance_and_size(rows, shift, drifts):
    before, after = (
        pd.DataFrame(side, columns=["a", "b"]) for side in np.random.default_rng(0).normal(size=(2, rows, 2))
    )
    outcome = check_contract(after.assign(a=after.a + shift), learn_contract(before))
    assert [finding.columns for finding in outcome.findings if finding.check == "drift"] == [("a",)] * drifts


def test_a_missing_value_code_is_a_gap_and_quarantines_nothing(day):
    first, second = (day(n).assign(price=lambda b: b.price.mask(b.index % 4 == 0, -200)) for n in (0, 1))
    outcome = check_contract(second, learn_contract(first))
    assert outcome.passed
    assert not outcome.quarantined
    assert outcome.frame["price"].isna().sum() == (second["price"] == -200).sum() == 50


def test_new_columns_and_categories_are_reported(contract, day):
    batch = day(1).assign(note="x", region=lambda b: b.region.mask(b.index < 5, "west"))
    outcome = check_contract(batch, contract)
    assert {("drift", "new columns"), ("drift", "categories")} <= set(effects(outcome))
    assert outcome.passed
    assert "note" not in outcome.frame


def test_old_dates_are_reported_and_block_past_a_stated_age(contract, day):
    assert ("drift", "stale") in effects(check_contract(day(1).assign(date=pd.Timestamp("2024-12-01")), contract))
    strict = contract.with_terms(limits=Limits(max_age_days=2))
    assert check_contract(day(1), strict, now=datetime(2025, 1, 3, tzinfo=UTC)).passed
    assert ("block", "age") in effects(check_contract(day(1), strict, now=datetime(2025, 1, 9, tzinfo=UTC)))


def test_long_ids_stay_distinct_beside_a_gap(day):
    first, second = (day(n).assign(order_id=lambda b: (b.order_id + 2**60).astype("Int64")) for n in (0, 1))
    second.loc[5, "order_id"] = pd.NA
    outcome = check_contract(second, learn_contract(first))
    assert (outcome.passed, outcome.quarantined) == (True, {})
    assert outcome.frame["order_id"].nunique() == 199


@settings(max_examples=20)
@given(st.dictionaries(st.integers(0, 199), st.sampled_from(["err", np.inf, -np.inf]), max_size=10))
def test_exactly_the_spoilt_rows_are_quarantined_and_the_rest_are_unchanged(contract, day, spoilt):
    batch = day(1).astype({"price": object})
    batch.loc[list(spoilt), "price"] = pd.Series(spoilt, dtype=object)
    outcome = check_contract(batch, contract)
    assert outcome.passed
    assert set(outcome.quarantined) == set(spoilt)
    kept = outcome.frame.drop(index=list(outcome.quarantined))
    pd.testing.assert_frame_equal(kept, day(1).drop(index=list(spoilt)), check_dtype=False, check_exact=True)
