import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.tables.encoding import learn_encoder
from sluicegate.core.tables.keys import hash_rows
from sluicegate.core.tables.missing import find_code
from sluicegate.core.tables.summary import summarise
from sluicegate.core.tables.writing import typed_rows


@pytest.fixture
def column(read):
    def read_column(cells, name="x", **options):
        text = f"{name}\tn\n" + "".join(f"{cell}\t{number}\n" for number, cell in enumerate(cells))
        return [None if pd.isna(value) else value for value in read(text, **options).values[name]]

    return read_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "7,25"], [1234.5, 7.25]),
        (["1,234.5", "1'000"], [1234.5, 1000]),
        (["1 234,5", "1\xa0000"], [1234.5, 1000]),
        (["$1,200.50", "($3.50)"], [1200.5, -3.5]),
        (["−2.5", "4.5-", "1e-3"], [-2.5, -4.5, 0.001]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["1", "NA", "n/a", "***", "-", " ", "NULL", "2"], [1, None, None, None, None, None, None, 2]),
        (["1.5", "2.5", "3.5", "broken"], [1.5, 2.5, 3.5, "broken"]),
    ],
)
def test_numbers(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120"],
        ["1234567890123456789", "1234567890123456788"],
        ["NA", "DE", "US"],
        ["NA", "DE", "US", "DE", "us."],
        ["None", "Unknown", "Some"],
        ["+4915112345678", "+4915112345679"],
        ["$5", "€5"],
        ["1.2.10", "1.2.11"],
        ["1.8", "1.9", "1.10", "2.0"],
        ["192.168.100.100", "192.168.100.101", "172.116.200.254"],
        ["1,2", "3", "2,4", "1,3"],
        ["12E3", "4711", "815"],
        ["3", "1,2,5", "4", "2,3,4", "7", "8"],
    ],
)
def test_values_that_look_like_something_else_survive(column, cells):
    assert column(cells) == cells


def test_na_among_words_is_a_gap(column):
    assert column(["red", "NA", "green"]) == ["red", None, "green"]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/24",
        "25.03.2024",
        "25-Mar-24",
        "March 25th, 2024",
        "45376",
        "20240325",
    ],
)
@pytest.mark.parametrize("name", ["date", "order_date_utc"])
def test_dates(column, cell, name):
    assert column([cell, cell], name) == [pd.Timestamp("2024-03-25")] * 2


def test_times_and_zones(column):
    times = column(["2024-03-25T10:00:00+02:00", "2024-03-25T08:00:00Z", "3/25/2024 8:00 AM"])
    assert times == [pd.Timestamp("2024-03-25 08:00")] * 3


@pytest.mark.parametrize(
    ("cells", "flag", "options", "first"),
    [
        (["01/02/2024", "03/04/2024"], "--date-order", {"date_order": "dmy"}, pd.Timestamp("2024-02-01")),
        (["01/02/2024", "03/04/2024"], "--date-order", {"date_order": "mdy"}, pd.Timestamp("2024-01-02")),
        (["24-01-15", "24-01-16"], "--date-order", {"date_order": "ymd"}, pd.Timestamp("2024-01-15")),
        (["1,234", "2,345"], "--decimal", {"decimal": ","}, 1.234),
        (["1,234", "2,345"], "--decimal", {"decimal": "."}, 1234),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(column, cells, flag, options, first):
    with pytest.raises(InputError, match=f'Column "x" is ambiguous.*{cells[0]}.*{flag}'):
        column(cells)
    assert column(cells, **options)[0] == first


def test_column_decisions_can_be_overruled(column):
    assert column(["007", "010"], types={"X": "number"}) == [7, 10]
    assert column(["7", "10"], types={"x": "text"}) == ["7", "10"]
    assert column(["7", "void"], missing=["void"]) == [7, None]


def test_an_earlier_reading_settles_names_kinds_and_styles(read):
    first = read("Order Date,Zip,Price\n01/25/2024,01234,1.5\n")
    later = read("price;zip;order_date\n2,5;56789;02/03/2024\n", known=first.reading).values
    assert list(later) == ["Order Date", "Zip", "Price"]
    assert later.iloc[0].tolist() == [pd.Timestamp("2024-02-03"), "56789", 2.5]


def test_rows_are_known_again_in_another_order_case_and_spelling(read):
    one, other = read("a,b\n1,x\n2.50,y\n"), read("B;A\nx;1,0\ny;2,5\n")
    assert hash_rows(one.values).tolist() == hash_rows(other.values).tolist()
    assert len(set(hash_rows(one.values))) == 2


def test_a_missing_value_code_is_reported_and_stays_as_written(read):
    table = read("level;n\n" + "".join(f"{-200 if n % 5 == 0 else f'{n},5'};{n}\n" for n in range(40)))
    columns, decisions = summarise(table)
    assert [column["missing_code"] for column in columns] == [-200, None]
    assert any(line.startswith("-200 is a missing-value code") for line in decisions)
    assert 'Decimal commas in "level".' in decisions
    assert (table.values["level"] == -200).sum() == 8


@pytest.mark.parametrize("values", [[-1, 0, 1] * 20, [*range(90, 100)] * 6, [*range(-200, 200, 20)] * 5])
def test_the_end_of_a_scale_is_no_code(values):
    assert find_code(np.array(values, float)) is None


def lines(header, row, count=300):
    return "\n".join([header, *map(row, range(count))]) + "\n"


def test_one_odd_cell_does_not_set_the_decimal_mark(read):
    fuel = read(lines("price,litres", lambda n: f"1.{700 + n % 99}," + ('"40,5"' if n == 150 else "40"))).values
    assert (fuel["price"][0], fuel["litres"][150]) == (1.7, 40.5)
    own = read(lines("price,n", lambda n: '"1,75",1' if n == 0 else f"1.{700 + n % 99},1")).values
    assert own["price"][:2].tolist() == ["1,75", 1.701]


@pytest.mark.parametrize(
    ("separator", "plain", "marked", "value"),
    [
        (",", (25, 50, 200), "2.259", 2.259),
        (",", (640, 870, 955), "1.046", 1046),
        (";", (640, 870, 955), "1.046", 1046),
    ],
)
def test_whole_numbers_tell_of_thousands_only_if_they_come_near_one(read, separator, plain, marked, value):
    text = lines(f"qty{separator}n", lambda n: f"{(marked, *plain)[n % 4]}{separator}1")
    assert read(text).values["qty"][0] == value


def test_a_column_keeps_its_own_decimal_mark_and_one_in_doubt_is_refused(read):
    assert read(lines("kg;price", lambda n: f"{'6.096' if n else '2.5'};40,50")).values["kg"][1] == 6.096
    with pytest.raises(InputError, match="ambiguous"):
        read("qty\tn\n120\t1\n250\t1\n90\t1\n1.046\t1\n")


def test_one_mistyped_date_does_not_change_a_known_order_but_many_dates_do(read):
    known = read("day,n\n25/03/2026,1\n").reading
    for odd, first, style in ((1, "2026-04-05", "dmy"), (100, "2026-05-04", "mdy")):
        table = read(lines("day,n", lambda n, odd=odd: "05/04/2026,1" if n < 300 - odd else "04/13/2026,1"), known)
        assert (table.values["day"][0], table.reading.columns["day"].style) == (pd.Timestamp(first), style)


def test_points_between_commas_are_decimal_whatever_earlier_batches_had(read):
    assert read("a,b\n1.737,1\n", read("a;b\n1,5;1\n").reading).values["a"][0] == 1.737


@pytest.mark.parametrize("name", ["sales_to_date", "Year to date sales", "due_date_amount"])
def test_an_amount_is_no_date_for_having_the_word_in_its_name(column, name):
    assert column(["25731.17", "31000"], name) == [25731.17, 31000]


def test_ticked_choices_beside_decimal_points_are_no_decimals(read):
    picks = ["3", "11", "4,12", "9", "1,5"]
    table = read(lines("choices,score", lambda n: f'"{picks[n % 5]}",0.{n % 90 + 10}')).values
    assert table["choices"][:5].tolist() == picks


def test_padded_months_are_numbers_and_padded_codes_are_not(column):
    assert (column(["01", "12"], "month"), column(["01", "12"], "branch")) == ([1, 12], ["01", "12"])


@pytest.mark.parametrize(
    ("first", "second", "types"),
    [
        (["1", ""], ["2", "3.0"], ["int64", "int64"]),
        (["1", "2"], ["2", "3.5"], ["int64", "double"]),
        (["1.5", "2"], ["2", "3"], ["double", "double"]),
        (["5.0", "2.0"], ["", ""], ["double", "double"]),
        (["TRUE", "false"], ["1", "no"], ["bool", "bool"]),
        (["2024-01-02", ""], ["2024-01-02 10:00", ""], ["date32", "timestamp[us]"]),
        (["2024-01-02T10:00+01:00", ""], ["", ""], ["timestamp[us, tz=UTC]"] * 2),
        (["0.1234567890123456789", "1"], ["2.5", "1"], ["decimal128(38, 19)"] * 2),
    ],
)
def test_a_type_stays_for_as_long_as_it_holds_the_values(read, first, second, types):
    one = read("n,x\n" + "".join(f"1,{cell}\n" for cell in first)).reading
    other = read("n,x\n" + "".join(f"1,{cell}\n" for cell in second), one).reading
    assert [one.columns["x"].type, other.columns["x"].type] == types


@pytest.mark.parametrize("spelling", [[1, 0], ["yes", "no"], ["TRUE", "FALSE"], [True, False]])
@pytest.mark.parametrize("learned", [bool, int])
def test_true_and_false_are_encoded_alike_in_any_spelling(spelling, learned):
    encoder, _ = learn_encoder(frame := pd.DataFrame({"member": [True, False, True]}).astype(learned))
    assert encoder.transform(pd.DataFrame({"member": spelling})).tolist() == encoder.transform(frame[:2]).tolist()


def test_codes_that_gain_a_leading_zero_keep_it_in_the_output(read):
    table = read("zip,n\n04723,1\n10115,2\n", read("zip,n\n20095,1\n10115,2\n").reading)
    assert (table.values["zip"].tolist(), typed_rows(table, np.arange(2))["zip"].tolist()) == (
        [4723, 10115],
        ["04723", "10115"],
    )


def test_half_steps_with_decimal_commas_are_no_choices(column):
    assert column(["1,5", "2,5", "5", "3,5", "2"]) == [1.5, 2.5, 5, 3.5, 2]


@pytest.mark.parametrize("name", ["Voltage (V)", "battery_v", "v"])
def test_volts_are_no_versions(column, name):
    assert column(["11.50", "12.10", "12.07"], name) == [11.5, 12.1, 12.07]
