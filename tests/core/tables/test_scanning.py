"""A large text is scanned and a small one is split. Both must give the same table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sluicegate.core.errors import InputError
from sluicegate.core.tables.layout import scanning, text
from sluicegate.core.tables.options import ReadOptions
from sluicegate.core.tables.writing import text_rows

ODD = [
    "",
    "NA",
    "007",
    "1e-07",
    "-0",
    "1.",
    "x",
    '"5"',
    '"a,b"',
    '"a""b"',
    '"a\nb"',
    " 4",
    "1,2",
    "\n",
    "'=1",
    "9" * 17,
]
ODD += ["0.12345678901234567", "0.123456789012345678", "1.234", "\r", "é", "12E3", "***"]


def test_numbers_are_read_to_the_last_bit():
    rng = np.random.default_rng(0)
    values = rng.normal(size=200_000) * 10.0 ** rng.integers(-9, 12, 200_000)
    values[::3] = values[::3].round(3)
    lines = [*map(repr, values.tolist()), *(f"{value:.17g}" for value in values)]
    assert scanning.scan("\n".join(lines).encode(), 0, ",", [True])[0].to_pylist() == list(map(float, lines))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 79), st.integers(0, 3), st.sampled_from(ODD)), max_size=2),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\n", "Total,1,2,", "Source: the shop\n"]),
    st.sampled_from([{}, {"types": {"n": "text"}}, {"decimal": ","}, {"missing": ["3"]}]),
)
def test_scanning_gives_the_table_that_splitting_gives(read, changes, line_end, footer, options):
    rows = [[f"shop {n % 3}", str(n), f"{n * 0.37 - 9:.2f}", f"2024-03-{13 + n % 9}"] for n in range(80)]
    for row, column, cell in changes:
        rows[row][column] = cell
    content = "".join(",".join(row) + line_end for row in [["shop", "n", "price", "day"], *rows]) + footer

    def outcome():
        try:
            table = read(content, **options)
        except InputError as error:
            return pd.DataFrame(), str(error)
        some = text_rows(table, np.array([len(table) - 1, 3, 3])).to_csv()
        cells = {name: table.cells[name].to_pylist() for name in table.cells}
        return table.values, (some, cells, table.reading, table.rows.tolist(), table.malformed)

    split = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "SCANNED_BYTES", 0)
        patch.setattr(scanning, "BLOCK_BYTES", 500)
        scanned = outcome()
        if not (changes or footer):
            assert list(text.text_sheet(content.encode(), ReadOptions())[0].plain) == ["n", "price"]
    pd.testing.assert_frame_equal(scanned[0], split[0], check_exact=True)
    assert scanned[1] == split[1]
