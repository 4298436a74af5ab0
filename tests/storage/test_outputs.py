import csv
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.errors import InputError
from sluicegate.core.tables.options import ReadOptions
from sluicegate.storage import read_table
from sluicegate.storage.outputs import SUFFIXES, check_destination, rows_for, write_parts, write_rows
from sluicegate.storage.sources import read_source

SOURCE = """id;zip;land;price;share;on;=note
1234567890123456789;007;NA;38,50;12%;25.03.2024;=1+1
1234567890123456788;120;DE;-1.200,25;7,5%;26.03.2024;"a, ""b""
c"
"""


@pytest.fixture
def copy(tmp_path):
    def copy_to(name, text=SOURCE):
        (source := tmp_path / "source.csv").write_text(text, "utf-8")
        table, out = read_source(str(source), ReadOptions()), str(tmp_path / name)
        write_rows(rows_for(out, table, np.arange(len(table))), out)
        return tmp_path / name

    return copy_to


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_output_reads_back_as_its_source(copy, tmp_path, suffix):
    pd.testing.assert_frame_equal(read_table(copy(f"out{suffix}")), read_table(tmp_path / "source.csv"))


def test_csv_has_standard_spelling_and_the_sources_digits(copy):
    assert copy("out.csv").read_text() == (
        "id,zip,land,price,share,on,'=note\n"
        "1234567890123456789,007,NA,38.50,0.12,2024-03-25,'=1+1\n"
        '1234567890123456788,120,DE,-1200.25,0.075,2024-03-26,"a, ""b""\nc"\n'
    )


def test_excel_holds_no_formula(copy):
    page = openpyxl.load_workbook(copy("out.xlsx")).active
    assert [(page[cell].value, page[cell].data_type) for cell in ("G1", "G2", "B2", "D2")] == [
        *(("=note", "s"), ("=1+1", "s"), ("007", "s"), (38.5, "n"))
    ]


def test_a_typed_output_keeps_digits_that_a_float_would_lose(copy):
    written = pd.read_parquet(copy("out.parquet", "a,b\n12345678901234567.25,1\n1.5,2\n"))
    assert written["a"].tolist() == [Decimal("12345678901234567.25"), Decimal("1.5")]


@given(st.lists(st.tuples(st.text('ab ,"\r\n\té', max_size=6), st.floats(allow_nan=False)), min_size=1))
def test_another_reader_gets_back_what_was_written(tmp_path_factory, rows):
    out = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_rows(pd.DataFrame(rows, columns=["text", "number"]), str(out))
    with out.open(newline="", encoding="utf-8") as file:
        assert [(text, float(number)) for text, number in list(csv.reader(file))[1:]] == rows


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path, suffix):
    def failing():
        yield pd.DataFrame({"a": [3]})
        raise OSError(28, "full")

    out = tmp_path / f"out{suffix}"
    assert write_parts([pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [2]})], str(out)) == 2
    with pytest.raises(InputError, match="Nothing was replaced"):
        write_parts(failing(), str(out))
    assert list(tmp_path.iterdir()) == [out]
    assert read_table(out)["a"].tolist() == [1, 2]


def test_excel_refuses_what_it_would_cut(tmp_path):
    with pytest.raises(InputError, match=r"Write \.csv or \.parquet"):
        write_rows(pd.DataFrame({"a": ["x" * 40_000]}), str(tmp_path / "out.xlsx"))


@pytest.mark.parametrize(
    ("out", "source"),
    [("in/a.csv", "in/../in/a.csv"), ("in/b.csv", "in"), ("in/b.csv", "in/*.csv"), ("in/x/b.csv", "in/**/*.csv")],
)
def test_an_output_may_not_be_part_of_the_source(tmp_path, out, source):
    with pytest.raises(InputError, match="a source is never changed"):
        check_destination(str(tmp_path / out), str(tmp_path / source))
    check_destination(str(tmp_path / "elsewhere.csv"), str(tmp_path / source))


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="ending in"):
        check_destination("out.docx")
