"""Output to a table that others depend on."""

from contextlib import closing
from unittest.mock import patch

import pytest
from simulator import harness
from sluicegate.core.errors import InputError
from sluicegate.storage.databases import postgresql
from sluicegate.storage.state import Pointer


@pytest.mark.parametrize("key", [[], ["id"]])
def test_a_mirror_equals_the_published_rows_and_keeps_what_depends_on_it(shop, key):
    shop.day(), shop.night(key=key)
    shop.db(
        "CREATE VIEW paid AS SELECT id FROM orders_clean WHERE status = 'paid'",
        "CREATE INDEX mine ON orders_clean (price)",
    )
    shop.day()
    assert shop.night(key=key).rows_out == 200 and shop.table() == shop.table("orders")
    shop.day(), shop.update("status = 'shipped'", "id < 1010"), shop.db("DELETE FROM orders WHERE id IN (1050, 2050)")
    assert shop.night(key=key).status == "ok" and shop.table() == shop.table("orders")
    shop.day(), shop.db("UPDATE orders SET status = 'paid ' WHERE id = 1020"), shop.night(key=key)
    assert shop.table() == shop.table("orders") and shop.night(key=key).status == "unchanged"
    shop.db("DELETE FROM orders_clean WHERE id > 3000")
    assert shop.night(key=key).status == "ok" and shop.table() == shop.table("orders")
    shop.db("SELECT * FROM paid", "DROP INDEX mine" + " ON orders_clean" * (shop.db.kind == "mariadb"))


def test_a_table_has_the_types_of_its_source(shop):
    shop.day(), shop.night()
    query = "SELECT name, type FROM pragma_table_info('{}')"
    if shop.db.kind != "sqlite":
        sizes = "data_type, character_maximum_length, numeric_precision, numeric_scale"
        query = (
            f"SELECT column_name, {sizes} FROM information_schema.columns WHERE table_schema = '{shop.db.schema}' "
            f"AND table_name = '{{}}' ORDER BY 1"
        )
    assert shop.db(query.format("orders_clean")) == shop.db(query.format("orders")) != []


def test_postgres_types_pass_through_whole(pg, steps):
    columns = (
        "id int, a mood, b inet, c text[], d json, e char(3), f numeric, g timestamptz(0), h bytea, i "
        "numeric(5,2)[], j interval"
    )
    values = """'sad', '10.0.0.1', '{"a \\"b",NULL,""}', '{"z": 1,  "a": 2}', 'x',"""
    values += """ n / 8.0, '2026-01-01 10:00+02', '\\x00ff', '{1.50}', '26 hours'"""
    pg(
        "CREATE TYPE mood AS ENUM ('sad')",
        f"CREATE TABLE t ({columns})",
        f"INSERT INTO t SELECT n, {values} FROM generate_series(1, 20) n",
        "INSERT INTO t VALUES (0)",
    )
    steps("clean", pg.url, read={"table": "t"}, out=pg.url, method="none")
    types = (
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{}'::regclass AND attnum > "
        "0 ORDER BY attnum"
    )
    assert pg(types.format("t_clean")) == pg(types.format("t"))
    rows = "SELECT id, a::text, b::text, c, d::text, e, f, g, h, i, j FROM {} ORDER BY id"
    assert pg(rows.format("t_clean")) == pg(rows.format("t"))


def test_grants_policies_and_references_stay_and_only_changed_rows_are_written(pg_shop):
    shop = pg_shop
    shop.day(), shop.night(key="id")
    shop.db(
        "GRANT SELECT ON orders_clean TO PUBLIC",
        "ALTER TABLE orders_clean ENABLE ROW LEVEL SECURITY, ADD UNIQUE (id), ADD note text",
        "CREATE POLICY own ON orders_clean USING (status = 'paid')",
        "CREATE TABLE lines (id int REFERENCES orders_clean (id))",
        "INSERT INTO lines VALUES (1001)",
        "UPDATE orders_clean SET note = 'mine'",
        "COMMENT ON TABLE orders_clean IS 'Our orders'",
    )
    about = "SELECT oid, relacl::text, relrowsecurity FROM pg_class WHERE oid = 'orders_clean'::regclass"
    before, written = shop.db(about), shop.db.column("SELECT xmin::text FROM orders_clean")[0]
    shop.day(), shop.update("status = 'shipped'", "id = 1001"), shop.night()
    assert shop.db(about) == before and shop.table() == shop.table("orders")
    assert shop.db(f"SELECT count(*) FILTER (WHERE xmin::text = '{written}'), count(note) FROM orders_clean") == [
        (99, 100)
    ]


def test_readers_never_wait_and_a_writer_is_waited_for_only_so_long(pg_shop):
    shop, seen, commit = pg_shop, [], Pointer.commit
    shop.day(), shop.night(), shop.day(), shop.update("status = 'shipped'", "id = 1001")

    def read_meanwhile(pointer, change):
        seen.extend(shop.db("SET lock_timeout = 1", "SELECT count(*) FROM orders_clean")[0])
        return commit(pointer, change)

    with patch.object(Pointer, "commit", read_meanwhile):
        shop.night()
    assert set(seen) == {100} and len(shop.table()) == 200
    shop.day()
    with closing(shop.db.connect()) as other, patch.object(postgresql, "SETTINGS", ["SET lock_timeout = 100"]):
        other.execute("LOCK orders_clean IN SHARE MODE")
        with pytest.raises(InputError, match="Another transaction holds the table"):
            shop.night()
    assert shop.night().batch == 3 and len(shop.table()) == 300


@pytest.mark.parametrize("key", [[], ["id"]])
def test_batches_accumulate_and_a_rerun_doubles_nothing(shop, tmp_path, key):
    days, options = [shop.rows() for _ in range(3)], {"load": "accumulate", "key": key, "source_is": "batches"}
    for day in (0, 1, 1, 2, 0, 2):
        shop.night(shop.file(tmp_path, days[day]), force=True, **options)
    assert [row[0] for row in shop.table()] == [row[0] for day in days for row in day]
    days[2][5] = (days[2][5][0], "open", "12.34", days[2][5][3])
    shop.night(shop.file(tmp_path, days[2]), **options)
    assert len(shop.table()) == 300 and shop.table(where="id = 3005")[0][2] == 12.34
    shop.night(shop.file(tmp_path, [*shop.rows(), (1001, "paid", "22.22", shop.now)]), **options)
    assert [row[2] for row in shop.table(where="id = 1001")].count(22.22) == 1 and len(shop.table()) == 401 - len(key)
    with pytest.raises(InputError, match="which a mirror would delete"):
        shop.night(shop.file(tmp_path, shop.rows()))


@pytest.mark.parametrize("key", [[], ["id"]])
def test_a_window_accumulates_less_what_a_person_withdraws(shop, key):
    options = {"load": "accumulate", "key": key, "source_is": "window"}
    for day in range(5):
        shop.day(), shop.db(f"DELETE FROM orders WHERE id < {1000 * (day - 1)}")
        result = shop.night(**options)
    assert (len(shop.table("orders")), len(shop.table())) == (300, 500)
    shop.decide("reject", batch=result.batch), shop.night(**options)
    assert shop.db("SELECT count(*), max(id) FROM orders_clean") == [(400, 4099)]


def test_a_table_of_the_users_is_loaded_if_named_and_never_altered_or_emptied_unasked(shop):
    shop.day()
    shop.db(
        "CREATE TABLE mine (ID integer, status text, price numeric(9, 2), updated_at timestamp NULL, note "
        "varchar(9) DEFAULT 'new')"
    )
    shop.db("INSERT INTO mine (id, note) VALUES (1, 'old')")
    with pytest.raises(InputError, match="that sluicegate did not make, with 1 row"):
        shop.night(out_table="mine")
    shop.night(out_table="mine", load="accumulate", key="id")
    assert shop.db("SELECT note, count(*) FROM mine GROUP BY 1 ORDER BY 1") == [("new", 100), ("old", 1)]
    shop.night(out_table="mine", load="mirror")
    assert shop.table("mine") == shop.table("orders")
    for columns, message in (
        ("id integer", 'no column "status"'),
        ("id integer, status text, price integer, updated_at timestamp", "cannot hold"),
    ):
        shop.db("DROP TABLE mine", f"CREATE TABLE mine ({columns})")
        with pytest.raises(InputError, match=message):
            shop.night(out_table="mine", force=True)
        assert not shop.db("SELECT * FROM mine")


def test_an_empty_table_that_was_named_stays_ours_until_someone_adds_to_it(shop):
    shop.db("CREATE TABLE mine AS SELECT * FROM orders")
    for _ in range(2):
        shop.day(), shop.night(out_table="mine")
    shop.day(), shop.db("INSERT INTO mine (id) VALUES (1)")
    with pytest.raises(InputError, match="did not make"):
        shop.night(out_table="mine")
    assert len(shop.db("SELECT * FROM mine")) == 201


def test_a_name_is_no_proof_of_ownership(shop, tmp_path):
    shop.day(), shop.night(), shop.day()
    with pytest.raises(InputError, match="loads for orders, perhaps from another workspace"):
        shop.night(workspace=str(tmp_path / "other"))
    shop.db(
        "CREATE TABLE kept AS SELECT * FROM orders_clean",
        "DROP TABLE orders_clean",
        "ALTER TABLE kept RENAME TO orders_clean",
    )
    if shop.db.kind == "mariadb":  # it tells tables apart by the second in which they were made
        shop.db("DO SLEEP(1)", "ALTER TABLE orders_clean FORCE")
    with pytest.raises(InputError, match="did not make"):
        shop.night()
    with pytest.raises(InputError, match="is the source"):
        shop.night(out_table=f"{shop.db.schema}.orders", load="mirror")
    assert (len(shop.table()), len(shop.table("orders"))) == (100, 200)


def test_a_table_that_the_first_release_made_is_taken_over(shop):
    shop.day()
    shop.db(
        "CREATE TABLE sluicegate_outputs (name varchar(255))",
        "INSERT INTO sluicegate_outputs VALUES ('orders_clean')",
        "CREATE TABLE orders_clean AS SELECT * FROM orders",
    )
    for _ in range(2):
        shop.day(), shop.night()
    assert shop.table() == shop.table("orders") and not shop.db("SELECT * FROM sluicegate_outputs")


def test_a_dot_names_a_schema(shop):
    shop.day()
    if shop.db.kind == "sqlite":
        with pytest.raises(InputError, match="has no schema"):
            shop.night(out_table="analytics.orders")
        return
    for _ in range(2):
        shop.day(), shop.night(out_table=(name := f"{shop.db.schema}_other.orders"), key="id")
    assert shop.table(name) == shop.table("orders")


def test_our_table_grows_with_its_rows(shop, tmp_path):
    whole = [(id, status, int(float(price)), time) for id, status, price, time in shop.rows()]
    shop.night(shop.file(tmp_path, whole), key="id")
    path = shop.file(tmp_path, [*whole, *(later := shop.rows())])
    path.write_text(path.read_text().replace("\n", ",a\n"))
    shop.night(path)
    assert [row[2] for row in shop.table()] == [float(row[2]) for row in [*whole, *later]]
    assert shop.db("SELECT count(a) FROM orders_clean") == [(200,)]


@pytest.mark.parametrize("options", [{}, {"load": "accumulate"}, {"load": "accumulate", "key": "id"}])
@pytest.mark.parametrize("database_commits", [False, True])
def test_a_run_that_dies_between_the_two_commits_is_completed_by_the_next(pg_shop, tmp_path, options, database_commits):
    shop, days, commit = pg_shop, [], postgresql.PostgreSql.commit

    def night():
        days.append(shop.rows(unit=100 if len(days) == 2 else 1))
        return shop.night(shop.file(tmp_path, days[-1] if options else [row for day in days for row in day]), **options)

    def die(database):
        if database_commits:
            commit(database)
        raise harness.Killed

    night()
    with patch.object(postgresql.PostgreSql, "commit", die), pytest.raises(harness.Killed):
        night()
    assert night().status == "blocked"
    assert [row[0] for row in shop.table()] == [row[0] for day in days[:2] for row in day]
    assert not shop.pipeline.store.names("loads")


def test_no_load_reaches_the_table_behind_its_source(shop):
    (
        shop.day(),
        shop.db("CREATE VIEW few AS SELECT * FROM orders WHERE id < 1040", "CREATE VIEW fewer AS SELECT * FROM few"),
    )
    for reading in ({"table": "fewer"}, {"query": "SELECT o.* FROM (SELECT 1 AS n) z, orders o WHERE id < 1040"}):
        with pytest.raises(InputError, match="is the source"):
            shop.night(read=reading, out_table="orders", load="mirror")
    assert len(shop.table("orders")) == 100


def test_types_that_a_driver_would_round_or_misread(db, steps):
    kind, value, same = {
        "mariadb": ("float", "12345.67", "a.c = b.c"),
        "duckdb": ("timetz", "'01:02:03+02'", "a.c::text = b.c::text"),
        "sqlite": ("datetime", "1767225600", "a.c = b.c"),
        "postgres": ("money", "12.34", "a.c = b.c"),
    }[db.kind]
    db(f"CREATE TABLE t (id integer, c {kind})", f"INSERT INTO t VALUES (1, {value}), (2, {value})")
    steps("clean", db.url, read={"table": "t"}, out=db.url)
    assert db(f"SELECT count(*) FROM t a JOIN t_clean b ON a.id = b.id AND {same}") == [(2,)]


@pytest.mark.parametrize("key", [[], ["id"]])
def test_the_last_batch_can_be_withdrawn_from_a_table_that_accumulates(pg_shop, tmp_path, key):
    shop, options = pg_shop, {"load": "accumulate", "key": key}
    batches = [shop.night(shop.file(tmp_path, shop.rows()), **options).batch for _ in range(3)]
    assert "stay there" in shop.pipeline.propose("reject", batch=batches[1]).changes["clean"][-1]
    shop.decide("reject", batch=batches[2]), shop.night(shop.file(tmp_path, shop.rows()), **options)
    assert sorted({row[0] // 1000 for row in shop.table()}) == [1, 2, 4]


def test_declared_text_keys_differ_as_they_do_in_the_database(pg, steps):
    pg("CREATE TABLE t (code text PRIMARY KEY, n serial)"), pg.insert("t (code)", [["k1"], ["k1 "], ["NA"], ["null"]])
    for _ in range(2):
        steps("clean", pg.url, read={"table": "t"}, out=pg.url, key="code", cursor="n")
        assert pg("TABLE t EXCEPT TABLE t_clean") == [] and pg("TABLE t_clean EXCEPT TABLE t") == []
        pg("INSERT INTO t VALUES ('k' || random())")


def test_with_no_key_a_table_is_merged_by_its_own(pg_shop):
    shop = pg_shop
    shop.db(
        "CREATE TABLE mine (LIKE orders INCLUDING ALL)", "ALTER TABLE mine ALTER id ADD GENERATED ALWAYS AS IDENTITY"
    )
    shop.day(), shop.night(out_table="mine")
    shop.db("CREATE TABLE lines (id int REFERENCES mine ON DELETE CASCADE)", "INSERT INTO lines VALUES (1001), (1002)")
    shop.day(), shop.update("status = 'shipped'", "id = 1001"), shop.night(out_table="mine")
    assert shop.table("mine") == shop.table("orders") and len(shop.db("TABLE lines")) == 2


def test_a_mirror_empties_a_column_that_its_source_has_lost(pg_shop):
    shop = pg_shop
    shop.day(), shop.night(key="id"), shop.db("ALTER TABLE orders DROP status")
    assert shop.night().status == "blocked"
    shop.decide("accept"), shop.night()
    assert shop.db("SELECT count(*), count(status) FROM orders_clean") == [(100, 0)]
