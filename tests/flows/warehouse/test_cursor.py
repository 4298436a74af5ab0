"""Reading only what has changed gives what reading everything does."""

from datetime import timedelta
from unittest.mock import patch

import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.storage import copies, sql_source
from sluicegate.storage.databases.reading import Selectable

CURSOR = {"cursor": "updated_at", "key": "id"}


@pytest.fixture
def fetched():
    """The number of whole rows that each run has fetched."""
    counts, sheets = [], Selectable.sheets

    def counted(relation, columns=(), **options):
        found = list(sheets(relation, columns, **options))
        counts.extend([sum(len(sheet.rows) for sheet in found)] * (not columns))
        return iter(found)

    with patch.object(Selectable, "sheets", counted):
        yield counts


def test_only_changes_are_read_and_deletes_and_late_commits_are_found(shop, fetched):
    for _ in range(3):
        last = shop.day()[-1]
        shop.night(**CURSOR)
    assert fetched == [100, 113, 113] and shop.night(**CURSOR).status == "unchanged"
    shop.db.insert("orders", [(7, "paid", "11.11", last[3] - timedelta(minutes=30))])
    shop.day(), shop.update("status = 'shipped'", "id < 1010"), shop.db("DELETE FROM orders WHERE id IN (1050, 2050)")
    assert shop.night(**CURSOR).rows_out == 399 and shop.table() == shop.table("orders") and fetched[-1] == 124
    shop.day(), shop.db.insert("orders", [(8, "paid", "11.11", last[3] - timedelta(days=2))])
    assert shop.night(**CURSOR).rows_out == 500 and shop.table() == shop.table("orders")


def test_the_cursor_advances_only_with_a_run_that_passes(shop):
    for _ in range(2):
        shop.day(), shop.night(**CURSOR)
    shop.day(unit=100)
    assert shop.night(**CURSOR).status == "blocked"
    shop.day()
    with pytest.raises(InputError, match="is the source"):
        shop.night(out_table="orders", **CURSOR)
    assert shop.night(**CURSOR).rows_held == 100 and shop.table() == shop.table("orders", "id < 3000 OR id >= 4000")
    shop.day(), shop.night(**CURSOR), shop.decide("accept"), shop.night(**CURSOR)
    assert shop.table() == shop.table("orders")


def test_a_bad_version_leaves_the_good_one_and_old_copies_are_not_read_for_a_quiet_night(pg_shop):
    shop = pg_shop
    for _ in range(3):
        shop.day(), shop.night(**CURSOR)
    good = shop.table(where="id = 1005")
    shop.day(), shop.update("price = 900000", "id = 1005")
    assert shop.night(**CURSOR).rows_retained == 1 and shop.table(where="id = 1005") == good
    shop.day(), shop.update("status = 'shipped'", "id IN (1006, 2006)")
    with patch.object(copies, "type_sheet", wraps=copies.type_sheet) as typed:
        result = shop.night(**CURSOR)
    assert sum(len(call.args[0].rows) for call in typed.call_args_list) < 5
    assert pd.read_csv(result.quarantine)["price"].tolist() == [900000]
    shop.mark(result, "keep", price="19.99"), shop.night(**CURSOR)
    assert shop.table(where="id = 1005")[0][2] == 19.99 and len(shop.table()) == 500


def test_a_time_in_the_future_or_none_hides_no_change(shop):
    shop.day(), shop.db.insert("orders", [(1, "paid", "11.11", "2099-01-01 00:00:00"), (2, "paid", "12.12", None)])
    shop.night(**CURSOR), shop.day(), shop.update("status = 'shipped'", "id = 1001")
    shop.db("UPDATE orders SET status = 'open' WHERE id = 2"), shop.night(load="accumulate", **CURSOR)
    assert shop.table() == shop.table("orders")


def test_the_latest_version_in_a_log_is_that_with_the_highest_cursor(db, steps):
    db("CREATE TABLE log (id integer, price integer, serial integer)")
    db.insert("log", [(n, 10 + n % 7, 100 - n) for n in range(100)] + [(5, 13, 200), (5, 12, 150)])
    options = {"read": {"query": "SELECT * FROM log"}, "name": "log", "out": db.url, "cursor": "serial", "key": "id"}
    for late in ((6, 11, 201), (5, 14, 180), (7, 11, 202)):
        db.insert("log", [late]), steps("clean", db.url, cursor_overlap=60, method="none", **options)
        assert db("SELECT price FROM log_clean WHERE id = 5") == [(13,)]


def test_many_nights_keep_few_copies_and_forget_reaches_what_was_overwritten(pg_shop):
    shop = pg_shop
    shop.day(), shop.update("status = 'secret'", "id = 1003"), shop.night(**CURSOR)
    shop.day(), shop.update("status = 'paid'", "id = 1003"), shop.night(**CURSOR)
    shop.db("DELETE FROM orders WHERE id = 1003"), shop.pipeline.forget(["1003"])
    assert not [
        path
        for path in shop.pipeline.folder.glob("contracts/*/ledger/*")
        if b"secret" in path.read_bytes() and path.read_bytes().startswith(b"ARROW")
    ]
    for _ in range(10):
        shop.day(), shop.update("status = 'shipped'", f"id = {1010 + shop.today}"), shop.night(**CURSOR)
    assert len(shop.pipeline.contracts()[0].load().copies) < 8 and shop.table() == shop.table("orders")


def test_a_large_result_comes_in_pages_with_the_same_verdicts(shop, tmp_path, workspace, monkeypatch):
    for module in ("alchemy", "duckdb"):
        monkeypatch.setattr(f"sluicegate.storage.databases.{module}.FETCHED_CELLS", 200)
    results = []
    for _ in range(3):
        shop.day(), shop.update("price = 900000", f"id = {1000 * shop.today + 5}")
    for size in (48, 0.001):
        with patch.object(sql_source, "Page", wraps=sql_source.Page) as pages:
            results.append(
                shop.night(
                    partition_mb=size,
                    method="auto",
                    workspace=str(tmp_path / str(size)),
                    out_table=f"t{size:.0f}",
                    **CURSOR,
                )
            )
    assert pages.call_count > 2 * (shop.db.kind != "postgres") and shop.table("t0") == shop.table("t48")
    assert results[0].rows_out == results[1].rows_out == 297


def test_a_model_learns_from_the_whole_table_by_a_cursor(pg_shop, fetched):
    shop, options = pg_shop, {"read": {"table": "orders"}, "target": "price", "method": "linear", "selection": "none"}
    for _ in range(3):
        shop.day()
        result = shop.steps("retrain_predictor", shop.db.url, **options | CURSOR)
    assert result.rows_in == 300 and fetched[-1] == 113


def test_what_a_cursor_needs(pg_shop, tmp_path):
    pg_shop.day()
    for options, message in (
        ({"cursor": "updated_at"}, "needs a key"),
        (CURSOR | {"cursor": "update_at"}, 'Did you mean "updated_at"'),
        (CURSOR | {"cursor": "status"}, "times or numbers"),
        (CURSOR | {"source": pg_shop.file(tmp_path, pg_shop.rows())}, "needs a database"),
    ):
        with pytest.raises(InputError, match=message):
            pg_shop.night(**options)


def test_an_outlying_number_hides_no_change(pg, steps):
    pg(
        "CREATE TABLE t AS SELECT n AS id, n % 7 AS price, 1767225600::bigint + n AS stamp FROM "
        "generate_series(1, 100) n"
    )
    pg("UPDATE t SET stamp = stamp * 1000 WHERE id = 1")
    for price in (3, 4):
        pg(f"UPDATE t SET price = {price}, stamp = stamp + 86400 WHERE id = 2")
        steps("clean", pg.url, read={"table": "t"}, out=pg.url, key="id", cursor="stamp", rules_only=True)
        assert pg("SELECT price FROM t_clean WHERE id = 2") == [(price,)]
