import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.errors import InputError

PLAIN = "name,size,weight\nAl,1,2.5\nBo,2,3.5\nCy,3,4.5\n"
VALUES = {"name": ["Al", "Bo", "Cy"], "size": [1, 2, 3], "weight": [2.5, 3.5, 4.5]}
SAVED = {
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "a space after each comma": PLAIN.replace(",", ", "),
    "Windows line ends": PLAIN.replace("\n", "\r\n"),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "a stated separator": "sep=;\n" + PLAIN.replace(",", ";"),
    "title lines": "Stock report\nExported: today\n\n" + PLAIN,
    "padded title lines": "Stock report,,\n,,\n" + PLAIN,
    "footnotes": PLAIN + "\nSource: the stock room\n* provisional\n",
    "a total": PLAIN + "Total,6,10.5\n",
    "units": PLAIN.replace("weight\n", "weight\n,cm,kg\n"),
    "units under every name": PLAIN.replace("weight\n", "weight\nname,m/s,kg\n"),
    "a short footer": PLAIN + "Confidential report\n",
    "empty rows": PLAIN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in PLAIN.splitlines()),
    "a padded header": PLAIN.replace("name,size", " name , size "),
    "the header again": PLAIN.replace("Cy", "name,size,weight\nCy"),
    "aligned with spaces": "name  size  weight\nAl       1     2.5\nBo       2     3.5\nCy       3     4.5\n",
    "a long block of comments": '# Remark; with, marks and a " quote\n' * 400 + PLAIN,
    "a header among the comments": "# Stock\n# of today\n# " + PLAIN.replace(",", ";"),
    "more facts than rows": "".join(f"Fact {n}:,{n * 1.5}\n" for n in range(12)) + PLAIN,
    "a small table of facts": "Source,Station,Height,Version\nGRID,4011,2168,v3\n" + PLAIN,
    "facts with another separator": "Latitude:\t45.0\nLongitude:\t8.0\nHeight:\t250\n\n" + PLAIN,
    "titled sections": "North\n" + PLAIN.replace("Cy", "\nSouth\nname,size,weight\nCy"),
    "all in quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "Markdown": "|name|size|weight|\n|---|---|---|\n|Al|1|2.5|\n|Bo|2|3.5|\n|Cy|3|4.5|\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_same_table(read, form):
    assert read(SAVED[form]).values.to_dict("list") == VALUES


def test_rows_keep_their_source_numbers_and_skips_are_reported(read):
    table = read("Stock report\n\n" + PLAIN.replace("Bo", "\nBo") + "Total,6,10.5\n")
    assert table.rows.tolist() == [4, 6, 7]
    assert "Header in row 3." in table.notes
    assert any("Skipped row 8, a total" in note for note in table.notes)


@pytest.mark.parametrize("first", ["Di,err,err", "Di,#DIV/0!,#VALUE!", "Di,,", "F,,", "-,-,-"])
def test_a_poor_first_row_is_data(read, first):
    table = read(PLAIN.replace("Al", f"{first}\nAl"))
    assert table.values["name"].tolist() == [first.partition(",")[0], "Al", "Bo", "Cy"]


@pytest.mark.parametrize("last", ["Noted Ltd,,", "Sourcery,,", "Di,,", "Di,err,"])
def test_a_poor_last_row_is_data(read, last):
    assert len(read(f"{PLAIN}{last}\n")) == 4


def test_ids_that_open_like_a_comment_are_data(read):
    assert read("id,a,b\n#1,2,3\n#2,3,4\n#3,,\n").values["id"].tolist() == ["#1", "#2", "#3"]


def test_no_header(read):
    table = read("1,,,\n2,3,4,5\n3,4,5,6\n4,5,6,7\n")
    assert list(table.values) == ["col0", "col1", "col2", "col3"]
    assert table.values["col0"].tolist() == [1, 2, 3, 4]


def test_years_are_a_header(read):
    assert read("land,2020,2021\nA,1.5,2.5\nB,3.5,4.5\n").values["2021"].tolist() == [2.5, 4.5]


def test_row_names_under_no_name_do_not_shift_the_columns(read):
    assert read("a,b\nr1,1,2\nr2,4,5\n").values.to_dict("list") == {"col0": ["r1", "r2"], "a": [1, 4], "b": [2, 5]}


def test_repeated_names_are_numbered(read):
    assert read("a,a,a_2\n1,2,3\n").values.to_dict("list") == {"a": [1], "a_3": [2], "a_2": [3]}


def test_a_row_with_too_many_fields_is_marked_and_has_no_say_in_the_decimal_mark(read):
    table = read("a,b\n1,2,3\n4,5.125\n6,7.375\n8,9.625\n")
    assert table.malformed == {0: "the row has 3 fields, and the header has 2"}
    assert table.values["b"].tolist() == ["2,3", 5.125, 7.375, 9.625]


def test_quoted_separators_and_line_breaks(read):
    assert read('a,b\n1,"x, ""y""\nz"\n2,w\n').values["b"].tolist() == ['x, "y"\nz', "w"]


def test_layout_decisions_can_be_overruled(read):
    assert len(read(PLAIN + "Total,6,10.5\n", keep_footer=True)) == 4
    assert len(read(PLAIN, header_row=0)) == 4
    assert list(read(PLAIN, header_row=2).values) == ["Al", "1", "2.5"]
    assert read(PLAIN.replace(",", "~"), separator="~").values.to_dict("list") == VALUES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "It is empty"),
        ('a,b\n1,x\n2,"y\n3,z\n4,z\n', "Row 3 opens a quote"),
        ('a,b\n1,x\r2,y\n2,"y\n3,z\n', "Row 4 opens a quote"),
        ("a," * 50_000 + "a\n" + "1," * 50_000 + "1\n", "50,001 columns; the limit is 50,000"),
        ("a,b\n1," + "x" * (34 << 20), "limit of 16 MB"),
    ],
    ids=["empty", "open quote", "open quote and mixed line ends", "too wide", "too long"],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_record_with_words_for_numbers_or_one_cut_short_is_data(read):
    table = read(PLAIN.replace("Al", "Bob Smith,forty,refused\nAl") + "Ann Jon")
    assert table.values["name"].tolist() == ["Bob Smith", "Al", "Bo", "Cy", "Ann Jon"] and list(table.malformed) == [4]


def test_an_inch_mark_changes_no_other_cell(read):
    table = read('a,b,c\nx,5" nail,1\nx,"red, ""big""",2\nx, "a, b",3\n')
    assert table.values["b"].tolist() == ['5" nail', 'red, "big"', "a, b"]


@pytest.mark.parametrize(("kept", "malformed"), [((0, 1), 0), ((0, 2), 20)])
def test_many_short_rows_are_a_habit_unless_their_values_have_moved_left(read, kept, malformed):
    rows = [[f"{level + n % 7}" for level in (50, 60, 70)] for n in range(200)]
    rows = [row if n % 10 != 7 else [row[at] for at in kept] for n, row in enumerate(rows)]
    assert len(read("a,b,c\n" + "\n".join(map(",".join, rows))).malformed) == malformed


def test_keys_and_values_above_rows_with_no_header(read):
    facts = "Title,Growth\nSeries,ABCD\nPrefix,\nUnit,%\nReleased,30-09-2026\nNotes,\n"
    table = read(facts + "".join(f"{2000 + n // 4} Q{n % 4 + 1},{n / 10}\n" for n in range(20))).values
    assert (list(table), len(table)) == (["col0", "col1"], 20)


def test_aligned_numbers_under_a_line_about_their_site(read):
    rows = "".join(f" 2020{1:4}{n:3}{n / 60:7.3f}{n / 3 - 2:8.1f} 0\n" for n in range(30))
    table = read(" Hilltop\n   41.20  101.55 1203 m\n" + rows).values
    assert table.select_dtypes("number").shape == (30, 6)


def test_two_rows_of_names_are_joined(read):
    table = read("land,Yes,,No,\n,count,share,count,share\nA,1,.5,2,.5\nB,3,.5,4,.5\n")
    assert list(table.values) == ["land", "Yes count", "Yes share", "No count", "No share"]


def test_two_tables_are_refused_until_one_is_chosen(read):
    text = PLAIN + "Di,4,5.5\nEd,5,6.5\n\nshop,sales,staff\n" + "north,10,2\n" * 5
    with pytest.raises(InputError, match=r"two tables, with headers in rows 1 and 8.*--header-row"):
        read(text)
    assert [read(text, header_row=row).values.iloc[-1, 0] for row in (1, 8)] == ["Ed", "north"]


def test_rows_with_few_values_above_a_repeated_header_are_data(read):
    assert read(PLAIN + "Di,,\n" + PLAIN).values["name"].tolist() == ["Al", "Bo", "Cy", "Di", "Al", "Bo", "Cy"]


@pytest.mark.parametrize("before", [10, 3000])
def test_rows_that_gain_a_last_field_gain_a_column(read, before):
    old = "order,qty\n" + "".join(f"{1000 + n},{n % 7}\n" for n in range(before))
    table = read(old + "".join(f"{9000 + n},{n % 7},shop\n" for n in range(200)))
    assert table.values.iloc[-1].tolist() == [9199, 3, "shop"] and table.values["order"][3] == 1003
    assert not table.malformed
    with pytest.raises(InputError, match=f"From row {before + 2} on, rows have 3 fields"):
        read(old + "".join(f"{9000 + n},shop,{n % 7}\n" for n in range(200)))


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", [r'"said \"fine\", twice"', '"plain"'], ['said "fine", twice', "plain"]),
        (",", [r'"C:\dir\"', '"a ""b"""'], ["C:\\dir\\", 'a "b"']),
        (",", ['"a 5" nail"', '"Best" seller'], ['a 5" nail', '"Best" seller']),
        ("\t", ['"Tall fern', '"Moss"'], ['"Tall fern', '"Moss"']),
        ("\t", ['"Tall fern', 'pot 5"'], ['"Tall fern', 'pot 5"']),
    ],
)
def test_quotes_as_files_have_them(read, separator, cells, values):
    rows = [["id", "note", "n"], *([str(n), cell, "1"] for n, cell in enumerate([cells[0], "x", "y", "z", cells[1]]))]
    assert read("".join(separator.join(row) + "\n" for row in rows)).values["note"].tolist()[::4] == values


def test_the_space_after_each_comma_is_no_part_of_a_value(read):
    table = read('n, job\n1, cook\n2, "a, b"\n')
    assert table.cells["job"].to_pylist() == ["cook", "a, b"]


@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.text('ab ,;"\n\t|', max_size=6).map("x{}x".format)), min_size=2, max_size=6
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(read, rows, separator, quoting):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows([("n", "note"), *rows])
    assert list(read(text.getvalue()).values.itertuples(index=False)) == rows


def test_spaces_and_a_tab_mixed(read):
    table = read("year day level\tflow\n" + "".join(f"2020 {n} {n / 4}\t{n * 3}\n" for n in range(9))).values
    assert (list(table), table.iloc[-1].tolist()) == (["year", "day", "level", "flow"], [2020, 8, 2, 24])


def test_early_rows_with_far_fewer_fields_are_no_titles(read):
    old = "order,qty\n" + "".join(f"{n},{n % 7}\n" for n in range(10))
    table = read(old + "".join(f"{n},{n % 7},shop,a,b\n" for n in range(10, 99))).values
    assert table["order"].tolist() == list(range(99))


def test_a_series_as_pandas_writes_it(read):
    assert list(read(",level\n2024-01-13,1.5\n2024-01-14,2.5\n").values) == ["col0", "level"]


@given(
    st.lists(
        st.tuples(*[st.sampled_from(["", "", "err", "#REF!", "pending", *"1234567"])] * 3).filter(any), max_size=8
    ),
    st.sampled_from(["", "Stock\n\n", "Site:,Hill\nHeight:,120\n\n", "# one\n# two\n"]),
)
def test_failed_and_sparse_rows_among_the_data_are_never_left_out(read, dirty, above):
    good = [(str(n), str(n * 2), "5") for n in range(30)]
    rows = [good[0], *dirty, *good[1:], *dirty]
    table = read(above + "a,b,c\n" + "".join(",".join(row) + "\n" for row in rows)).values
    assert (list(table), len(table)) == (["a", "b", "c"], len(rows))


def test_a_header_alone(read):
    assert read("a,b\n").values.to_dict("list") == {"a": [], "b": []}


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (";2021;2021;2022;2022\nLand;m;w;m;w\n", ["Land", "2021 m", "2021 w", "2022 m", "2022 w"]),
        ("Land;2020;2021;2022;2023\n", ["Land", "2020", "2021", "2022", "2023"]),
    ],
)
def test_years_as_headings(read, header, names):
    table = read(header + "".join(f"L{n};{1950 + n};{1970 + n};{1990 + n};{2030 + n}\n" for n in range(9))).values
    assert (list(table), len(table)) == (names, 9)


def test_rows_that_open_like_comments_at_the_top_are_data(read):
    assert len(read("#tag0,3,0.5\n#tag1,4,0.5\nplain,5,0.5\nplain,6,0.5\n")) == 4
    assert read("# of items,qty\n#N/A,3\n5,4\n6,4\n").values["qty"].tolist() == [3, 4, 4]


def test_the_same_names_in_another_order_are_another_table(read):
    with pytest.raises(InputError, match="two tables, with headers in rows 1 and 12"):
        read("t,a,b\n" + "1,2,3\n" * 10 + "t,b,a\n" + "1,3,2\n" * 10)


def test_prose_above_aligned_columns_with_remarks_beside_them(read):
    rows = "".join(f"   2000{n:4}    8.4    62.8{'  Provisional' * (n > 57)}\n" for n in range(60))
    table = read("Oxford\nMissing data is marked by  ---.\n   yyyy  mm   tmax    rain\n" + rows).values
    assert (list(table)[:4], len(table)) == (["yyyy", "mm", "tmax", "rain"], 60)
