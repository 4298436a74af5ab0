"""Reading from, and writing to, each kind of database."""

import sqlite3
import threading
from contextlib import closing
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy as sql
from sluicegate.core.errors import InputError
from sluicegate.storage import read_table
from sluicegate.storage.outputs import write_parts, write_rows
from warehouses import warehouse

VALUES = {"id": [1, 2**53 + 1], "zip": ["007", "120"], "land": ["DE", "NA"], "price": [1.125, 2.375]}
ORDERS = (
    "CREATE TABLE orders (id bigint PRIMARY KEY, zip text, land text, price numeric(9, 3))",
    f"INSERT INTO orders VALUES ({2**53 + 1}, '120', 'NA', 2.375), (1, '007', 'DE', 1.125)",
)


@pytest.fixture
def url(db):
    db(*ORDERS)
    return db.url


@pytest.fixture
def sqlite(tmp_path):
    with warehouse("sqlite", tmp_path) as db:
        db(*ORDERS)
        yield db.url


def test_a_table_is_read_in_key_order_with_its_values_whole(url):
    assert read_table(url, table="orders", decimal=",").to_dict("list") == VALUES
    assert read_table(url).to_dict("list") == VALUES


def test_a_query(url):
    assert read_table(url, query="SELECT zip FROM orders WHERE zip LIKE '0%' AND land <> ':x'")["zip"].tolist() == [
        "007"
    ]
    assert read_table(url, query="SELECT id, zip FROM orders WHERE id < 0").shape == (0, 2)


def test_a_query_cannot_change_the_source(url, db):
    for query in (
        "DELETE FROM orders",
        "DROP TABLE orders",
        "DELETE FROM orders RETURNING id",
        "commit; delete from orders; commit; select * from orders",
        "SELECT 1; SET TRANSACTION READ WRITE; DELETE FROM orders",
        "SELECT 1) AS q; COMMIT; DELETE FROM orders; COMMIT; SELECT * FROM (SELECT 1",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT * INTO copied FROM orders",
    ):
        with pytest.raises(InputError, match=r"one SELECT|The database said"):
            read_table(url, query=query)
    assert db("SELECT count(*) FROM orders") == [(2,)] and len(read_table(url)) == 2


def test_a_query_may_have_comments_semicolons_and_its_own_order(url):
    query = (
        "-- newest first; please\nWITH o AS (SELECT * FROM orders WHERE land <> ';') SELECT zip FROM o ORDER BY "
        "id DESC; -- end"
    )
    assert read_table(url, query=query)["zip"].tolist() == ["120", "007"]


def test_postgres_values_that_arrow_lacks_are_read_as_it_spells_them(pg):
    query = (
        "SELECT '10.0.0.1'::inet a, '{{1},{2}}'::int[] b, '[1,3)'::int4range c, 1.50::numeric d, '01:00+02'::timetz e"
    )
    row = read_table(pg.url, query=query).iloc[0].tolist()
    assert row == ["10.0.0.1", "[[1], [2]]", "[1,3)", Decimal("1.50"), "01:00:00+02"]
    with pytest.raises(InputError, match="infinity"):
        read_table(pg.url, query="SELECT 'infinity'::timestamptz AS until")


def test_a_wrong_table_name_gets_a_suggestion(url):
    with pytest.raises(InputError, match='Did you mean "orders"'):
        read_table(url, table="order")


def test_an_output_table_is_replaced_and_names_stay_text(url):
    name, rows = 'a "b"; drop table orders', pd.DataFrame(VALUES | {"5% :of (it)": ["x'); --", "=1"]})
    rows["on"] = pd.to_datetime(["2024-01-02 03:04:05", None]).as_unit("us")
    for _ in range(2):
        write_rows(rows, url, name)
    pd.testing.assert_frame_equal(read_table(url, table=name), rows)
    with pytest.raises(InputError, match="Give --table or --query"):
        read_table(url)


def test_someone_elses_table_is_never_replaced(url):
    with pytest.raises(InputError, match="that sluicegate did not make"):
        write_rows(pd.DataFrame({"a": [1]}), url, "orders")
    assert read_table(url).to_dict("list") == VALUES


def test_a_write_that_fails_leaves_the_old_table(url):
    write_rows(pd.DataFrame({"a": [1]}), url, "clean")

    def failing():
        yield pd.DataFrame({"a": [2]})
        raise InputError("full")

    with pytest.raises(InputError, match="full"):
        write_parts(failing(), url, "clean")
    assert read_table(url, table="clean")["a"].tolist() == [1]


def test_a_missing_sqlite_file_is_not_made(tmp_path):
    with pytest.raises(InputError, match="no such database file"):
        read_table(f"sqlite:///{tmp_path}/none.db")
    assert not list(tmp_path.iterdir())


def test_a_locked_database_is_tried_again(sqlite):
    with closing(sqlite3.connect(sqlite.removeprefix("sqlite:///"), check_same_thread=False)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        (release := threading.Timer(0.3, writer.rollback)).start()
        assert len(read_table(f"{sqlite}?timeout=0")) == 2
        release.join()


def test_a_password_is_in_no_error(postgres, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "p@ss/word")
    place = sql.make_url(postgres)
    with pytest.raises(InputError, match="The database said") as refusal:
        read_table(f"postgresql://nobody_here:${{SHOP_PASSWORD}}@{place.host}:{place.port or 5432}/none")
    assert "nobody_here" in str(refusal.value).partition("said")[2]
    assert "p@ss" not in str(refusal.value)
    assert "p%40ss" not in str(refusal.value)
