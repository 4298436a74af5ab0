"""Rules that people write, and each way in which Great Expectations would pass them in silence."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.validation import accept_batch, check_contract, learn_contract, update_contract
from sluicegate.core.validation.contract import Suite
from sluicegate.core.validation.expectations import run_rules


def rule(kind, severity="critical", **kwargs):
    return {"type": f"expect_{kind}", "kwargs": kwargs, "severity": severity}


def own(contract, *rules):
    return contract.with_terms(own_suite=Suite(expectations=list(rules)))


def edited(contract, label, **kwargs):
    """The contract with one learned rule changed, or deleted if nothing is given."""
    suite = contract.terms.suite.model_copy(deep=True)
    found = next(each for each in suite.expectations if each["meta"]["learned"] == label)
    found["kwargs"] |= kwargs
    if not kwargs:
        suite.expectations.remove(found)
    return contract.with_terms(suite=suite)


def learned(contract, label):
    return [each["kwargs"] for each in contract.terms.suite.expectations if each["meta"]["learned"] == label]


POSITIVE = rule("column_values_to_be_between", column="price", min_value=0)


def test_a_cross_column_rule_quarantines_a_few_rows_and_blocks_many(contract, day):
    heavier = own(contract, rule("column_pair_values_a_to_be_greater_than_b", column_A="weight", column_B="price"))
    batch = day(1)
    assert list(check_contract(batch.assign(weight=batch.weight.mask(batch.index == 4, 1)), heavier).quarantined) == [4]
    many = check_contract(batch.assign(weight=batch.weight.mask(batch.index < 40, 1)), heavier)
    assert [finding.check for finding in many.blocks] == ["rule"]


def test_a_warning_is_only_reported(contract, day):
    outcome = check_contract(
        day(1), own(contract, rule("column_mean_to_be_between", "warning", column="price", max_value=1))
    )
    assert ("drift", "rule") in [(finding.effect, finding.check) for finding in outcome.findings]
    assert outcome.passed


def test_learned_rules_follow_but_edited_and_deleted_ones_stay_so(contract, day):
    changed = edited(edited(contract, "range:price", min_value=0, max_value=500), "gaps:weight")
    for move in (update_contract, accept_batch):
        later = move(changed, day(1).assign(price=lambda b: b.price * 2, weight=lambda b: b.weight * 2))
        assert learned(later, "range:price") == [{"column": "price", "min_value": 0, "max_value": 500}]
        assert learned(later, "gaps:weight") == []
        assert learned(later, "range:weight")[0]["max_value"] > learned(contract, "range:weight")[0]["max_value"]


def test_an_edited_rule_is_enforced_as_written(contract, day):
    batch = day(1).assign(region=lambda b: b.region.mask(b.index == 2))
    assert not check_contract(batch, edited(contract, "gaps:region", mostly=1)).passed
    assert not check_contract(batch, edited(contract, "volume", min_value=201)).passed
    assert not check_contract(batch, edited(contract, "range:price", max_value=20)).passed


@pytest.mark.parametrize(
    "broken",
    [
        rule("nothing_of_the_kind", column="price"),
        rule("column_values_to_be_between", column="price", minimum=0),
        rule("column_values_to_not_be_null", column="cost"),
        rule("column_values_to_be_between", "warning", column="region", min_value=0),
        rule("column_values_to_match_regex", "warning", column="region", regex="("),
        rule("compound_columns_to_be_unique", column_list=None),
        {"kwargs": {}},
        {"type": "expect_column_values_to_not_be_null", "meta": {"learned": "gaps:price"}},
        {},
    ],
)
def test_a_rule_that_cannot_be_run_blocks_even_as_a_warning(contract, day, broken):
    added = contract.with_terms(suite=Suite(expectations=[*contract.terms.suite.expectations, broken]))
    for each in (own(contract, broken), added):
        assert "cannot be checked" in check_contract(day(1), each).blocks[0].message


def test_an_empty_suite_blocks(contract, day):
    for each in (own(contract), contract.with_terms(suite=Suite())):
        assert "no expectations" in check_contract(day(1), each).blocks[0].message


def test_an_empty_frame_blocks(contract, day):
    assert not check_contract(day(1).head(0), own(contract, POSITIVE)).passed


@pytest.mark.parametrize(
    "vacuous",
    [
        POSITIVE,
        rule("column_values_to_be_in_set", column="price", value_set=[1]),
        rule("column_values_to_be_unique", column="price"),
    ],
)
def test_a_column_with_no_values_passes_no_rule(day, vacuous):
    outcome = check_contract(day(1).assign(price=None), own(learn_contract(day(0).assign(price=None)), vacuous))
    assert "checks nothing" in outcome.blocks[0].message


def test_infinity_is_not_a_value(contract, day):
    batch = day(1).assign(price=lambda b: b.price.mask(b.index == 5, np.inf))
    outcome = check_contract(batch, own(contract, rule("column_values_to_not_be_null", column="price")))
    assert list(outcome.quarantined) == [5]


def test_a_rule_is_run_on_the_column_that_it_names():
    frame = pd.DataFrame({"x": [1], "X": [-1], "Y": [-1]})
    rules = [rule("column_values_to_be_between", column=name, min_value=0) for name in ("x", "X", "y", "z")]
    results = run_rules(rules, frame, with_rows=True)
    assert [result.success for result in results] == [True, False, False, False]
    assert [result.error for result in results] == [None, None, None, 'there is no column "z"']


def test_results_come_in_the_order_of_the_rules():
    rules = [rule("column_max_to_be_between", column="ab"[n % 2], max_value=n) for n in range(50)]
    results = run_rules(rules, pd.DataFrame({"a": [10], "b": [45]}), with_rows=False)
    assert [result.success for result in results] == [n >= (10, 45)[n % 2] for n in range(50)]


def test_more_than_200_failing_rows_are_all_quarantined_whatever_the_index(contract, day):
    batch = day(1, 10_000).assign(price=lambda b: b.price.mask(b.index % 30 == 0, b.price * -0.1))
    outcome = check_contract(batch.set_axis(["same"] * len(batch)), own(contract, POSITIVE))
    assert list(outcome.quarantined) == list(range(0, 10_000, 30))


@pytest.mark.parametrize("text", ["category", "string", "string[pyarrow]", object])
def test_rules_hold_for_any_dtype_and_time_zone(contract, day, text):
    batch = day(1).astype({"region": text, "order_id": "Int64", "price": "double[pyarrow]"})
    batch["date"] = batch["date"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    rules = [
        rule("column_values_to_be_of_type", column="region", type_="str"),
        rule("column_values_to_be_of_type", column="price", type_="float64"),
        rule("column_values_to_be_of_type", column="order_id", type_="int64"),
        rule("column_values_to_be_between", column="date", min_value="2025-01-02", max_value="2025-01-02T02:00+01:00"),
    ]
    assert check_contract(batch, own(contract, *rules)).blocks == []


def test_threads_each_get_the_verdict_on_their_own_frame():
    def failing(row):
        return run_rules([POSITIVE], pd.DataFrame({"price": np.where(np.arange(40) == row, -1, 1)}), True)[
            0
        ].rows.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(failing, range(40))) == [[row] for row in range(40)]


def test_checking_prints_nothing_and_makes_no_folder(contract, day, capfd, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert check_contract(day(1), own(contract, POSITIVE)).passed
    assert tuple(capfd.readouterr()) == ("", "")
    assert not list(tmp_path.iterdir())
