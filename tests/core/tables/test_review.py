"""Quarantine files as they come back from a person and a spreadsheet."""

import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.tables.layout.text import text_sheet
from sluicegate.core.tables.options import ReadOptions
from sluicegate.core.tables.quarantine import REPEATS, quarantine_rows
from sluicegate.core.tables.review import apply_decisions

ROW = {"ean": "4006381333934", "account": "004912345681", "n": "4912345681", "day": "2026-03-04", "price": "1737"}


def reviewed(table, reasons, decision, separator=",", **edits):
    text = quarantine_rows(table, reasons).assign(decision=decision, **edits).to_csv(index=False, sep=separator)
    return apply_decisions(table, [text_sheet(text.encode(), ReadOptions(keep_footer=True))[0]])


@pytest.fixture
def table(read):
    return read(pd.DataFrame([ROW]).to_csv(index=False))


@pytest.mark.parametrize(
    "saved",
    [
        {"ean": "4.00638E+12"},
        {"ean": "4006380000000"},
        {"account": "4912345681"},
        {"day": "3/4/2026"},
        {"day": "04/03/2026"},
        {"price": "1737.00"},
    ],
    ids=str,
)
def test_what_a_spreadsheet_does_is_no_correction(table, saved):
    review = reviewed(table, {0: "odd"}, "keep", **saved)
    assert review.kept == {0} and review.table.values.equals(table.values)


@pytest.mark.parametrize(
    ("separator", "name", "typed", "value"),
    [
        (",", "account", "004999999999", "004999999999"),
        (",", "ean", "4006381333935", 4006381333935),
        (",", "ean", "4006381333930", 4006381333930),
        (",", "day", "2026-03-04 00:01:00", pd.Timestamp("2026-03-04 00:01")),
        (",", "n", "4912345682", 4912345682),
        (",", "price", "1.737", 1.737),
        (";", "price", "1,737", 1.737),
        (",", "day", "3/25/2026", pd.Timestamp("2026-03-25")),
    ],
)
def test_what_a_person_types_is(table, separator, name, typed, value):
    assert reviewed(table, {0: "odd"}, "keep", separator, **{name: typed}).table.values[name][0] == value


def test_a_corrected_date_that_could_be_either_is_refused(table):
    with pytest.raises(InputError, match=r"edited quarantine file.*5/6/2026.*YYYY-MM-DD"):
        reviewed(table, {0: "odd"}, "keep", day="5/6/2026")


def test_dropping_a_repeat_leaves_the_row_that_it_repeats(read):
    table = read("id,price\nA1,5\nA2,6\nA1,5\n")
    dropped = reviewed(table, {2: f"id A1 {REPEATS}"}, "drop").dropped
    assert list(dropped) == [2] == list(reviewed(table, dropped, "drop").dropped)
