from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.storage import read_table


@pytest.fixture
def workbook(tmp_path):
    def save(rows, *merged):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return save


def test_a_cell_merged_down_stands_in_each_row(workbook):
    rows = [[f"R{n // 3}" if n % 3 == 0 else None, f"s{n}", n] for n in range(6)]
    table = read_table(workbook([["Shops"], ["region", "shop", "units"], *rows], "A1:C1", "A3:A5", "A6:A8"))
    assert table["region"].tolist() == ["R0"] * 3 + ["R1"] * 3


@pytest.mark.parametrize(
    ("lower", "names"),
    [
        (["count", "share"] * 2, ["Yes count", "Yes share", "No count", "No share"]),
        (["a", "b", "c", "d"], ["Yes a", "Yes b", "No c", "No d"]),
        ([2023, 2024] * 2, ["Yes 2023", "Yes 2024", "No 2023", "No 2024"]),
    ],
)
def test_merged_headings_are_part_of_the_names(workbook, lower, names):
    rows = [[f"district {n}", 400 + n, 40.5 + n, 600 - n, 59.5 - n] for n in range(9)]
    path = workbook(
        [["Votes"], ["District", "Yes", None, "No"], [None, *lower], *rows], "A1:E1", "A2:A3", "B2:C2", "D2:E2"
    )
    assert (list(table := read_table(path)), len(table)) == (["District", *names], 9)


def test_durations_and_dates_before_1900(workbook):
    days = [date(1850, 6, 1), date(2024, 1, 2)]
    table = read_table(workbook([["spent", "on"], *zip([timedelta(hours=24, minutes=15), timedelta(hours=1)], days)]))
    assert table["spent"].tolist() == [pd.Timedelta("24h15min"), pd.Timedelta("1h")]
    assert table["on"].dt.date.tolist() == days


def test_a_formula_with_no_value_is_refused(workbook):
    with pytest.raises(InputError, match="Cell B2 holds a formula that was never calculated"):
        read_table(workbook([["n", "twice"], [1, "=A2*2"], [2, "=A3*2"]]))


@pytest.mark.parametrize("suffix", ["ods", "xlsx"])
def test_the_merged_index_that_pandas_writes(tmp_path, suffix):
    rows = pd.DataFrame({"region": ["N", "N", "S", "S"], "shop": list("abcd"), "units": [1, 2, 3, 4]})
    rows.set_index(["region", "shop"]).to_excel(path := tmp_path / f"t.{suffix}")
    assert read_table(path).to_dict("list") == rows.to_dict("list")
