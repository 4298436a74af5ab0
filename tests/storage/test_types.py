"""Every type, from each source to each output. The files and tables are made and read back by other libraries."""

import csv
import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sluicegate.core.tables.options import ReadOptions
from sluicegate.storage import read_table
from sluicegate.storage.outputs import rows_for, write_rows
from sluicegate.storage.sources import read_source

SECONDS = st.datetimes(datetime(1, 1, 2), datetime(9999, 12, 30)).map(lambda moment: moment.replace(microsecond=0))
# Each with its Arrow type, its PostgreSQL type, its values, and one value that shows the type in a text.
TYPES = {
    "flag": (pa.bool_(), "boolean", st.booleans(), True),
    "whole": (pa.int64(), "bigint", st.integers(-(10**15) + 1, 10**15 - 1), 7),
    "long": (pa.int64(), "bigint", st.integers(-(2**63), 2**63 - 1), 2**53 + 1),
    "real": (pa.float64(), "double precision", st.floats(-1e300, 1e300, allow_subnormal=False), 0.1 + 0.2),
    "money": (pa.decimal128(9, 2), "numeric(9,2)", st.decimals(-9999, 9999, places=2), Decimal("38.50")),
    "exact": (
        pa.decimal128(38, 9),
        "numeric(38,9)",
        st.decimals(-(10**18), 10**18, places=9),
        Decimal("1234567890.123456789"),
    ),
    "day": (pa.date32(), "date", st.dates(), date(1899, 12, 31)),
    "moment": (pa.timestamp("us"), "timestamp without time zone", SECONDS, datetime(9999, 12, 31, 1)),
    "zoned": (
        pa.timestamp("us", "UTC"),
        "timestamp with time zone",
        SECONDS.map(lambda at: at.replace(tzinfo=UTC)),
        datetime(2024, 1, 1, tzinfo=UTC),
    ),
    "span": (
        pa.duration("us"),
        "interval",
        st.integers(0, 10**7).map(lambda n: timedelta(seconds=n)),
        timedelta(hours=26),
    ),
    "words": (pa.string(), "text", st.text('ab1, é"=', min_size=1, max_size=5).map("x{}x".format), "north"),
    "digits": (pa.string(), "text", st.sampled_from(["1.10", "1.1", "12", "true", "1e3"]), "1.10"),
    "raw": (pa.binary(), "bytea", st.binary(min_size=1, max_size=4), b"\0\xff"),
}
WRITTEN = ["flag", "whole", "real", "exact", "day", "moment", "zoned", "words"]
HELD = {
    "parquet": list(TYPES),
    "postgres": list(TYPES),
    "sqlite": ["flag", "whole", "long", "real", "money", "day", "moment", "words", "digits", "raw"],
    "csv": WRITTEN,
    "json": ["flag", "whole", "long", "real", "day", "moment", "zoned", "words", "digits"],
    "xlsx": ["flag", "whole", "span", "words", "digits"],
}
ROWS = st.lists(st.fixed_dictionaries({name: st.none() | kind[2] for name, kind in TYPES.items()}), max_size=4)


def write_source(form, rows, folder, postgres):
    names = list(rows[0])
    path, values = folder / f"source.{form}", [list(row.values()) for row in rows]
    path.unlink(missing_ok=True)
    if form == "parquet":
        pq.write_table(pa.Table.from_pylist(rows, pa.schema([(name, TYPES[name][0]) for name in names])), path)
    elif form == "json":
        path.write_text(json.dumps(rows, default=str))
    elif form == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(
                [names, *([f"{v:f}" if isinstance(v, Decimal) else v for v in row] for row in values)]
            )
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in [names, *values]:
            book.active.append(row)
        book.save(path)
    else:
        mark, columns = "?" if form == "sqlite" else "%s", ", ".join(f"{name} {TYPES[name][1]}" for name in names)
        with closing(sqlite3.connect(path) if form == "sqlite" else psycopg.connect(postgres)) as connection:
            connection.execute("DROP TABLE IF EXISTS source")
            connection.execute(f"CREATE TABLE source ({columns})")
            for row in values:
                sent = [str(v) if form == "sqlite" and isinstance(v, date | Decimal) else v for v in row]
                connection.execute(f"INSERT INTO source VALUES ({', '.join([mark] * len(row))})", sent)
            connection.commit()
        return f"sqlite:///{path}" if form == "sqlite" else postgres
    return str(path)


def copy(source, out, known=None, **options):
    table = read_source(source, ReadOptions(table="source", **options), known)
    write_rows(rows_for(out, table, np.arange(len(table))), out, "copy")
    return table


def as_value(cell, name):
    """A cell of a format that has fewer types, as the value that it spells."""
    if cell in (None, ""):
        return None
    text = str(cell)
    if name == "span" and not isinstance(cell, timedelta):
        return timedelta(**dict(zip(("hours", "minutes", "seconds"), map(float, text.split(":")))))
    readers = {
        "flag": lambda: {"true": True, "1": True, "false": False, "0": False}[text.lower()],
        **dict.fromkeys(("whole", "long", "money", "exact"), lambda: Decimal(text)),
        "real": lambda: float(text),
        "day": lambda: datetime.fromisoformat(text).date(),
        **dict.fromkeys(("moment", "zoned"), lambda: datetime.fromisoformat(text)),
        "raw": lambda: cell if isinstance(cell, bytes) else bytes.fromhex(text[2:]),
    }
    return readers.get(name, lambda: cell)()


def postgres_types(url):
    with psycopg.connect(url) as connection:
        query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'copy'::regclass"
        return dict(connection.execute(f"{query} AND attnum > 0").fetchall())


@pytest.mark.parametrize("form", HELD)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(drawn=ROWS)
def test_each_type_reaches_each_output_unchanged(tmp_path, postgres, form, drawn):
    names = HELD[form]
    shown = {name: TYPES[name][3] for name in names}
    rows = [shown, *({name: row[name] for name in names} for row in drawn), shown]
    rows = [row for row in rows if any(value is not None for value in row.values())]
    source, expected = write_source(form, rows, tmp_path, postgres), [list(row.values()) for row in rows]

    copy(source, str(out := tmp_path / "copy.parquet"))
    assert pq.read_table(out).to_pylist() == rows
    types = [str(kind).replace("large_", "") for kind in pq.read_schema(out).types]
    assert types == [str(TYPES[name][0]) for name in names]

    copy(source, postgres)
    assert postgres_types(postgres) == {name: TYPES[name][1] for name in names}
    with psycopg.connect(postgres) as connection:
        assert connection.execute("SELECT * FROM copy").fetchall() == list(map(tuple, expected))

    copy(source, f"sqlite:///{tmp_path}/copy.db")
    copy(source, str(tmp_path / "copy.xlsx"))
    copy(source, str(tmp_path / "copy.csv"))
    with (
        closing(sqlite3.connect(tmp_path / "copy.db")) as connection,
        (tmp_path / "copy.csv").open(encoding="utf-8") as file,
    ):
        cells = list(openpyxl.load_workbook(tmp_path / "copy.xlsx").active.values)
        for found in (connection.execute("SELECT * FROM copy").fetchall(), cells[1:], list(csv.reader(file))[1:]):
            assert [list(map(as_value, row, names)) for row in found] == expected


def test_opaque_and_narrow_types_pass_through(tmp_path):
    columns = {
        "tags": pa.array([["a", "b"], None]),
        "place": pa.array([{"x": 1.5, "name": "a"}, None]),
        "clock": pa.array([time(1, 2), None]),
        "small": pa.array([0.1, None], pa.float32()),
        "tiny": pa.array([1, None], pa.int8()),
        "nano": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Asia/Tokyo")),
        "serial": pa.array([Decimal(10**25 + 1), Decimal(10**25 + 2)]),
        "spaced": pa.array([" NULL", ""]),
        **{f"no_{kind}": pa.nulls(2, kind) for kind in (pa.date32(), pa.bool_(), pa.string(), pa.int32())},
    }
    pq.write_table(source := pa.table(columns), path := tmp_path / "t.parquet")
    copy(str(path), str(tmp_path / "out.parquet"))
    assert pq.read_table(tmp_path / "out.parquet").cast(source.schema).equals(source)
    assert [str(kind).replace("large_", "") for kind in pq.read_schema(tmp_path / "out.parquet").types] == [
        str(kind) for kind in pq.read_schema(path).types
    ]
    frame = read_table(path, types={"place.x": "number"})
    assert (frame["spaced"].tolist(), frame["place.x"][0], frame["no_string"].dtype) == ([" NULL", ""], 1.5, "str")


def test_postgres_keeps_its_own_types_even_with_no_values(postgres):
    types = {"a": "uuid", "b": "jsonb", "c": "integer[]", "d": "time without time zone", "e": "real", "f": "smallint"}
    types |= {"g": "date", "h": "numeric(7,3)", "i": "text"}
    row = (uuid.uuid4(), '{"n": 1.10}', [1, 2], time(1, 2), 0.5, 3, None, None, None)
    with psycopg.connect(postgres) as connection:
        connection.execute(f"CREATE TABLE source ({', '.join(map(' '.join, types.items()))})")
        connection.execute(f"INSERT INTO source VALUES ({', '.join(['%s'] * len(row))})", row)
    copy(postgres, postgres)
    assert postgres_types(postgres) == types
    with psycopg.connect(postgres) as connection:
        assert connection.execute("TABLE source EXCEPT TABLE copy").fetchall() == []


def test_far_dates_in_int96(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    pq.write_table(pa.table({"until": days}), tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert read_table(tmp_path / "t.parquet")["until"].tolist() == days


def test_a_column_has_one_type_night_after_night(run, tmp_path, postgres):
    def night(number):
        n = np.arange(200) + 200 * number
        rows = pd.DataFrame({"id": n, "member": n % 3 > 0, "price": n % 17 + (0.5, 0, 0)[number], "count": n % 5})
        rows = rows.astype(str).assign(day=f"2024-03-1{number}", price=rows["price"].map("{:g}".format))
        if number:
            rows.loc[3, "count"], rows.loc[4, "member"] = "", "maybe"
            rows["member"] = rows["member"].replace({"True": "1", "False": "0"} if number == 2 else {})
        rows.to_csv(path := tmp_path / "night.csv", index=False)
        return run("clean", path, name="night", out=postgres, out_table="copy", method="none")

    for number in range(3):
        assert night(number).metrics["gate_quarantined"] == min(number, 1)
        assert list(postgres_types(postgres).values()) == ["bigint", "boolean", "double precision", "bigint", "date"]


def test_an_outlier_with_missing_values_of_every_type_is_reported(run, tmp_path):
    columns = {name: pa.array([kind[3]] * 200 + [None], kind[0]) for name, kind in TYPES.items()}
    pq.write_table(
        pa.table(columns | {"x": [*np.random.default_rng(0).normal(size=200), 9000]}), tmp_path / "t.parquet"
    )
    assert run("clean", tmp_path / "t.parquet").metrics["outliers_quarantined"] == 1
