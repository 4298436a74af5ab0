"""A person's suite gets the verdict that plain Great Expectations gives on the table that pandas reads."""

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations
from sluicegate.core.ledger.rows import FrameRows
from sluicegate.core.tables.options import ReadOptions
from sluicegate.core.validation import check_contract, learn_contract
from sluicegate.core.validation.contract import Suite
from sluicegate.core.validation.expectations import with_parameters
from sluicegate.core.validation.judging import Occasion, judge
from sluicegate.storage import read_table
from sluicegate.storage.sources import read_source

ROWS = 120
DAYS, GERMAN_DAYS = ["2024-03-13", "2024-03-14", "2024-03-15"], ["13.03.2024", "14.03.2024", "15.03.2024"]
# Of each column: a set that holds its values, and a pattern that they match.
COLUMNS = {
    "id": (list(range(1000, 1000 + ROWS)), r"^\d{4}$"),
    "price": ([n / 4 for n in range(60)], r"^\d+\.\d+$"),
    "level": ([-200, *range(30, 50)], r"^-?\d+$"),
    "member": ([True, False], "^(True|False)$"),
    "agreed": ([True, False], "^(True|False)$"),
    "shop": (["north", "south ", "east"], "^[a-z]+ ?$"),
    "day": (DAYS, r"^\d{4}-\d\d-\d\d$"),
    "tag": (GERMAN_DAYS, r"^\d\d\.\d\d\.\d{4}$"),
}
NAMES, NUMBERS = [*COLUMNS, "copy", "facts"], ("id", "price", "level")
# They need a SQL engine, or Great Expectations lists them and has no implementation.
NOT_FOR_FRAMES = ("like_pattern", "other_table", "query_results", "unexpected_rows")


def table():
    n = np.arange(ROWS)
    columns = {"id": 1000 + n, "price": n * 7 % 60 / 4, "level": np.where(n % 9, 30 + n % 20, -200)}
    columns |= {"member": n % 3 > 0, "agreed": [None if at % 30 == 5 else at % 2 == 0 for at in range(ROWS)]}
    columns |= {name: np.array(COLUMNS[name][0])[n % 3] for name in ("shop", "day", "tag")}
    return pd.DataFrame(columns | {"copy": 1000 + n, "facts": [f'{{"n": {at}}}' for at in n]})


def cases():
    """Each kind of rule, with arguments on both sides of the truth."""
    for name, (members, pattern) in COLUMNS.items():
        for values in (members, members[1:]):
            for kind in ("values_to_be_in_set", "values_to_not_be_in_set", "most_common_value_to_be_in_set"):
                yield f"column_{kind}", {"column": name, "value_set": values}
            for kind in ("be_in", "contain", "equal"):
                yield f"column_distinct_values_to_{kind}_set", {"column": name, "value_set": values}
        for regex in (pattern, "^x"):
            for kind in ("match", "not_match"):
                yield f"column_values_to_{kind}_regex", {"column": name, "regex": regex}
                yield f"column_values_to_{kind}_regex_list", {"column": name, "regex_list": [regex]}
        for kind in ("be_null", "be_unique", *(() if name == "level" else ("not_be_null",))):
            yield f"column_values_to_{kind}", {"column": name}
        for most in (4, 10):
            yield "column_value_lengths_to_be_between", {"column": name, "max_value": most}
            yield "column_value_lengths_to_equal", {"column": name, "value": most}
            yield "column_unique_value_count_to_be_between", {"column": name, "max_value": most}
        yield "column_proportion_of_unique_values_to_be_between", {"column": name, "min_value": 0.5}
        for kind in ("int64", "float64", "bool", "str"):
            yield "column_values_to_be_of_type", {"column": name, "type_": kind}
            if kind != "str":  # which it misjudges in a list, on the text dtype of pandas 3
                yield "column_values_to_be_in_type_list", {"column": name, "type_list": [kind]}
    for name in NUMBERS:
        for least in (-1000, 0, 5, 2000):
            for kind in ("values", "max", "min", "mean", "median", "stdev", "sum"):
                yield f"column_{kind}_to_be_between", {"column": name, "min_value": least}
            ranges = {"quantiles": [0.05], "value_ranges": [[least, None]]}
            yield "column_quantile_values_to_be_between", {"column": name, "quantile_ranges": ranges}
        yield "column_value_z_scores_to_be_less_than", {"column": name, "threshold": 2, "double_sided": True}
        for kind in ("be_increasing", "be_decreasing", "not_be_outliers"):
            yield f"column_values_to_{kind}", {"column": name}
        yield "column_type_to_be", {"column": name, "type_": "int64"}
    for name in ("price", "agreed"):
        yield "column_proportion_of_non_null_values_to_be_between", {"column": name, "min_value": 0.99}
    for name in ("day", "tag", "shop"):
        yield "column_values_to_be_dateutil_parseable", {"column": name}
        for form in ("%Y-%m-%d", "%d.%m.%Y"):
            yield "column_values_to_match_strftime_format", {"column": name, "strftime_format": form}
    for name in ("facts", "shop"):
        yield "column_values_to_be_json_parseable", {"column": name}
    for kind in ("object", "array"):
        yield "column_values_to_match_json_schema", {"column": "facts", "json_schema": {"type": kind}}
    for weights in ([1 / 3, 2 / 3], [0.9, 0.1]):
        shares = {"values": [False, True], "weights": weights}
        yield "column_kl_divergence_to_be_less_than", {"column": "member", "partition_object": shares, "threshold": 0.1}
    for pair in (["id", "copy"], ["id", "price"], ["shop", "day"]):
        for kind in ("be_equal", "a_to_be_greater_than_b") if "id" in pair else ():
            yield f"column_pair_values_{'to_' * (kind == 'be_equal')}{kind}", dict(zip(("column_A", "column_B"), pair))
        for kind in ("compound_columns_to_be_unique", "select_column_values_to_be_unique_within_record"):
            yield kind, {"column_list": pair}
        yield "multicolumn_values_to_be_equal", {"column_list": pair}
    yield "multicolumn_sum_to_equal", {"column_list": ["id", "copy"], "sum_total": 2000}
    for days in (DAYS, DAYS[::-1]):
        pairs = [[n > 0, day] for n, day in enumerate(days)]
        yield "column_pair_values_to_be_in_set", {"column_A": "member", "column_B": "day", "value_pairs_set": pairs}
    for names in (NAMES, NAMES[::-1], NAMES[1:]):
        yield "table_columns_to_match_ordered_list", {"column_list": names}
        yield "table_columns_to_match_set", {"column_set": names}
        yield "table_column_count_to_equal", {"value": len(names)}
        yield "table_column_count_to_be_between", {"max_value": len(names)}
        yield "column_to_exist", {"column": names[0], "column_index": 0}
    for rows in (ROWS, ROWS + 1):
        yield "table_row_count_to_equal", {"value": rows}
        yield "table_row_count_to_be_between", {"min_value": rows}
    for condition in ("member==True", "agreed==False", "~member", 'day=="2024-03-13"', 'tag=="14.03.2024"', "level<0"):
        where = {"row_condition": condition, "condition_parser": "pandas"}
        yield "column_values_to_be_in_set", {"column": "shop", "value_set": ["north"]} | where
        yield "table_row_count_to_equal", {"value": 40} | where
    for name in ("low", "high"):
        yield "column_values_to_be_between", {"column": "price", "max_value": {"$PARAMETER": name}}


RULES = [{"type": f"expect_{kind}", "kwargs": kwargs} for kind, kwargs in cases()]
PARAMETERS = {"low": 3, "high": 300}


def as_a_flow(table, contract):
    return judge(FrameRows(table.values, table.reading, table), contract, Occasion())


def plain_verdicts(frame):
    context = gx.get_context(mode="ephemeral")
    batch = context.data_sources.add_pandas("p").read_dataframe(frame)
    numbered = [ExpectationConfiguration(**rule, meta={"n": n}).to_domain_obj() for n, rule in enumerate(RULES)]
    suite = gx.ExpectationSuite("s", numbered)
    results = batch.validate(suite, expectation_parameters=PARAMETERS).results
    return {result.expectation_config.meta["n"]: bool(result.success) for result in results}


def test_every_built_in_expectation_is_compared():
    built_in = {
        name
        for name in list_registered_expectation_implementations()
        if not any(part in name for part in NOT_FOR_FRAMES)
    }
    assert built_in == {rule["type"] for rule in RULES}


@pytest.mark.parametrize("way", ["flow", "read_table", "pandas", "parquet"])
def test_the_verdict_is_that_of_plain_great_expectations(tmp_path, monkeypatch, way):
    from sluicegate.core.validation import row_checks

    path = tmp_path / ("t.parquet" if way == "parquet" else "t.csv")
    table().to_parquet(path) if way == "parquet" else table().to_csv(path, index=False)
    by_pandas, source = (
        (pd.read_parquet if way == "parquet" else pd.read_csv)(path),
        read_source(str(path), ReadOptions()),
    )
    batch = by_pandas if way == "pandas" else read_table(path)
    contract = learn_contract(batch).with_terms(own_suite=Suite(expectations=RULES, suite_parameters=PARAMETERS))
    grade, passed = row_checks.grade, {}

    def noting(offence, group, contract):
        passed[repr(offence.rule)] = not (finding := grade(offence, group, contract))
        return finding

    monkeypatch.setattr(row_checks, "grade", noting)
    as_a_flow(source, contract) if way == "flow" else check_contract(batch, contract)
    ours = [passed[repr(with_parameters(rule, PARAMETERS))] for rule in RULES]
    theirs = plain_verdicts(by_pandas)
    differing = [(rule, ours[n]) for n, rule in enumerate(RULES) if ours[n] != theirs[n]]
    # Only the flows keep the space in "south ".
    assert [each for each in differing if way != "read_table" or each[0]["kwargs"].get("column") != "shop"] == []
    assert 0.25 < np.mean(ours) < 0.75


def verdict(batch, kind, **kwargs):
    suite = Suite(expectations=[{"type": f"expect_column_{kind}", "kwargs": kwargs}])
    outcome = check_contract(batch, learn_contract(batch).with_terms(own_suite=suite))
    return [finding.message for finding in outcome.findings if finding.check in ("rule", "suite")]


def test_one_missing_value_leaves_whole_numbers_whole(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "n,branch\n" + "".join(f"{n},{10115 + n if n != 5 else ''}\n" for n in range(50))
    )
    for batch in (read_table(path), pd.read_csv(path)):
        assert verdict(batch, "values_to_match_regex", column="branch", regex=r"^\d{5}$") == []
        assert verdict(batch, "value_lengths_to_equal", column="branch", value=5) == []
        assert verdict(batch, "values_to_be_of_type", column="branch", type_="int64") == []
        assert verdict(batch, "value_lengths_to_equal", column="branch", value=7) != []


def test_dates_are_ordered_as_times_however_they_are_written(tmp_path):
    table().to_csv(path := tmp_path / "t.csv", index=False)
    batch = read_table(path)
    assert verdict(batch, "values_to_be_between", column="tag", min_value="2024-03-13") == []
    assert "40 rows fail" in verdict(batch, "values_to_be_between", column="tag", min_value="2024-03-14")[0]
    later = {"row_condition": 'tag>="2024-03-15"', "condition_parser": "pandas"}
    assert "40 rows fail" in verdict(batch, "values_to_be_in_set", column="shop", value_set=["north"], **later)[0]


def test_where_it_fails_closed():
    assert verdict(table(), "values_to_not_be_null", column="level") != []
    assert "no value for" in verdict(table(), "max_to_be_between", column="id", max_value={"$PARAMETER": "top"})[0]


def test_rules_see_adorned_numbers_as_text_and_padded_codes_as_numbers(tmp_path):
    (path := tmp_path / "t.csv").write_text("share,zip\n" + "".join(f"{n}%,0{1000 + n}\n" for n in range(50)))
    rules = [
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "share", "regex": r"^\d+%$"}},
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "zip", "max_value": 1048}},
    ]
    source = read_source(str(path), ReadOptions())
    contract = learn_contract(source.values).with_terms(own_suite=Suite(expectations=rules))
    assert list(as_a_flow(source, contract).quarantined) == [49]
