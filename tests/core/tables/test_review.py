"""Quarantine files as they come back from a person and a spreadsheet."""

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.tables.layout.text import text_sheet
from sluicegate.core.tables.options import ReadOptions
from sluicegate.core.tables.quarantine import quarantine_rows, without_bookkeeping
from sluicegate.core.tables.review import corrections_in, with_cells

ROW = {"ean": "4006381333934", "account": "004912345681", "n": "4912345681", "day": "2026-03-04", "price": "1737"}


def reviewed(table, separator=",", **edits):
    """The table's values once its one row was marked keep in a quarantine file, with these edits."""
    text = quarantine_rows(table, ["odd"], np.ones(1, np.uint64)).assign(decision="keep", **edits)
    sheet = text_sheet(text.to_csv(index=False, sep=separator).encode(), ReadOptions(keep_footer=True))[0]
    return with_cells(table, corrections_in(table, without_bookkeeping(sheet), pd.Series([0]))).values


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
    assert reviewed(table, **saved).equals(table.values)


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
    assert reviewed(table, separator, **{name: typed})[name][0] == value


def test_a_corrected_date_that_could_be_either_is_refused(table):
    with pytest.raises(InputError, match=r"edited quarantine file.*5/6/2026.*YYYY-MM-DD"):
        reviewed(table, day="5/6/2026")
