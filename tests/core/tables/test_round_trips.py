from datetime import datetime

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.tables.arrow import as_cells
from sluicegate.core.tables.dates import parse_dates
from sluicegate.core.tables.numbers import parse_numbers
from sluicegate.core.tables.writing import guard_formulas, text_rows, unguard_formulas

TIMES = st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=8)
FORMS = {
    "%Y-%m-%dT%H:%M:%S": "dmy",
    "%d/%m/%Y %H:%M:%S": "dmy",
    "%m/%d/%Y %I:%M:%S %p": "mdy",
    "%d.%m.%Y %H.%M.%S": "dmy",
    "%a, %d %b %Y %H:%M:%S GMT": "dmy",
}


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,"))
def test_any_float_reads_back_exactly(numbers, mark):
    values, unreadable = parse_numbers(as_cells([repr(number).replace(".", mark) for number in numbers]), mark)
    assert values.tolist() == numbers
    assert not unreadable.any()


@given(st.lists(st.integers(-(10**13), 10**13), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amounts_with_thousands_marks_read_back(cents, marks):
    texts = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert parse_numbers(as_cells(texts), marks[1])[0].tolist() == [amount / 100 for amount in cents]


@given(TIMES, st.sampled_from(list(FORMS)))
def test_times_read_back(times, form):
    parsed, _ = parse_dates(as_cells([time.strftime(form) for time in times]), FORMS[form])
    assert parsed.tolist() == [time.replace(microsecond=0) for time in times]


def test_an_impossible_date_is_unreadable_and_not_rolled_over():
    assert parse_dates(as_cells(["30/02/2024", "29/02/2024", "2024-13-01"]))[1].tolist() == [True, False, True]


@given(st.lists(st.text("'=+-@ a1(", max_size=5), min_size=1))
def test_guarding_formulas_can_be_undone(texts):
    assert unguard_formulas(guard_formulas(as_cells(texts))).to_pylist() == texts


@given(
    st.lists(st.tuples(st.from_regex(r"[0-9]{1,22}", fullmatch=True), st.decimals(-999, 999, places=2)), min_size=1),
    st.sampled_from(";\t|"),
)
def test_digits_are_written_as_they_were_read(read, rows, separator):
    lines = [("code", "price"), *((code, str(price).replace(".", ",")) for code, price in rows)]
    table = read("".join(separator.join(line) + "\n" for line in lines))
    written = text_rows(table, np.arange(len(table)))
    assert written.to_numpy().tolist() == [[code, str(price)] for code, price in rows]


def test_a_year_with_four_digits_gets_no_century():
    assert parse_dates(as_cells(["0001-01-01", "01/01/0099", "01/01/99"]))[0].astype("datetime64[Y]").astype(
        str
    ).tolist() == ["0001", "0099", "1999"]
