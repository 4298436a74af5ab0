"""Wrong cells are found, and rare right ones are left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sluicegate.core.cells import find_errors
from sluicegate.core.errors import InputError, without_values

TOWNS = {"10115": "Berlin", "10117": "Berlin", "20095": "Hamburg", "80331": "München", "50667": "Köln"}


def customers(rows=400):
    rng = np.random.default_rng(0)
    codes = rng.choice(list(TOWNS), rows)
    return pd.DataFrame(
        {
            "postcode": codes,
            "city": [TOWNS[code] for code in codes],
            "plan": rng.choice(["Basic", "Premium", "None"], rows),
            "phone": [f"030-{number}" for number in rng.integers(1000, 9999, rows)],
        }
    )


@pytest.mark.parametrize(
    ("column", "value", "suggestion", "sure"),
    [
        ("city", "BERLIN", "Berlin", True),
        ("city", " Berlin", "Berlin", True),
        ("city", "Berln", "Berlin", True),
        ("city", "Hamburg", "Berlin", False),
        ("city", "tbd", "Berlin", False),
        ("plan", "Premum", "Premium", False),
        ("plan", "???", "", False),
        ("plan", "PrÃ¤mie", "Prämie", True),
        ("plan", "Bob''s B&amp;B", "Bob's B&B", True),
        ("phone", "030/12", None, False),
        ("phone", "unknown", "", False),
    ],
)
def test_each_kind_is_found_with_its_suggestion(column, value, suggestion, sure):
    frame = customers().set_axis(range(1000, 1400))
    row = frame["city"].tolist().index("Berlin", 100)
    frame.iloc[row, frame.columns.get_loc(column)] = value
    [found] = find_errors(frame).replace({np.nan: None}).to_dict("records")
    assert "Berlin" not in without_values(found.pop("reason"))
    assert found == {"row": row, "column": column, "value": value, "suggestion": suggestion, "sure": sure}


@pytest.mark.parametrize(
    "values",
    [
        ["male"] * 200 + ["female"] * 5,
        ["CEO"] * 200 + ["COO"],
        ["Kelly"] * 30 + ["Kelli"] + [f"{a}{b}son" for a in "BCDFGHJ" for b in ("ar", "en", "il", "os")],
        ["Mark Lane"] * 60 + ["Mary Lane"] * 50 + ["Marc Lane"],
        ["Zone 1"] * 200 + ["Zone 7"],
        [str(536000 + n) for n in range(300)] + ["C536379", "C536383"],
        ["5 mg"] * 50 + ["5 ml"] * 50,
        ["12", "7", "-3", "1.5", "1200"] * 20,
    ],
)
def test_rare_values_that_are_right_are_left_alone(values):
    assert find_errors(pd.DataFrame({"value": values})).empty


def test_a_name_that_changed_is_no_error_and_a_row_can_vouch_for_a_near_miss():
    frame = pd.DataFrame({"sku": list("abcd") * 50})
    frame["name"] = frame["sku"].map({"a": "Ireland", "b": "Spain", "c": "France", "d": "Norway"})
    frame.loc[(frame["sku"] == "b") & (frame.index > 180), "name"] = "España"
    assert find_errors(pd.concat([frame, pd.DataFrame({"sku": ["e"], "name": ["Iceland"]})])).empty


def test_units_and_lost_zeros():
    frame = pd.DataFrame({"size": ["12 oz", "16.0 ounce", "12 OZ."] * 20, "zip": ["01907", "02134", "10115"] * 20})
    frame.loc[0, "zip"] = "1907"
    found = find_errors(frame)
    assert dict(zip(found["value"], found["suggestion"])) == {
        "12 oz": "12", "16.0 ounce": "16", "12 OZ.": "12", "1907": "01907",
    }  # fmt: skip


def test_a_default_stands_out_among_ids_that_seldom_recur():
    frame = pd.DataFrame({"zip": [str(number) for number in range(20_000, 20_300)] + ["99999"] * 25})
    assert find_errors(frame)["row"].tolist() == list(range(300, 325))


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match="DataFrame"):
        find_errors([["a"]])


CELLS = st.none() | st.sampled_from(["a", "A", "Berlin", "berlin", "n/a", "", "12 oz", "3%"]) | st.text(max_size=6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELLS, CELLS, st.integers(0, 3)), max_size=15), st.sampled_from(["str", object, "category"]))
def test_each_cell_is_listed_once_as_it_stands(rows, dtype):
    frame = pd.DataFrame(rows * 8 + rows[:3], columns=["a", "b", "shop_id"]).astype({"a": dtype, "b": dtype})
    before, found = frame.copy(), find_errors(frame)
    assert list(found) == ["row", "column", "value", "suggestion", "sure", "reason"] and frame.equals(before)
    assert not found.duplicated(["row", "column"]).any() and (found["value"] != found["suggestion"]).all()
    assert all(frame[each.column].iloc[each.row] == each.value for each in found.itertuples())
