import os
import secrets
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sql

ORDERS = (
    "CREATE TABLE orders (id bigint PRIMARY KEY, zip text, land text, price numeric(9, 3))",
    f"INSERT INTO orders VALUES ({2**53 + 1}, '120', 'NA', 2.375), (1, '007', 'DE', 1.125)",
)


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as connection:
        connection.executescript(";".join(ORDERS))
    return f"sqlite:///{path}"


@pytest.fixture
def postgres():
    """The URL of a schema of this test's own."""
    if not (url := os.environ.get("SLUICEGATE_TEST_POSTGRES")):
        pytest.skip("SLUICEGATE_TEST_POSTGRES does not name a PostgreSQL")
    psycopg, schema = pytest.importorskip("psycopg"), f"test_{secrets.token_hex(4)}"
    url = sql.make_url(url).set(drivername="postgresql")
    with psycopg.connect(url.render_as_string(hide_password=False), autocommit=True) as connection:
        connection.execute(";".join([f"CREATE SCHEMA {schema}", f"SET search_path = {schema}", *ORDERS]))
        yield url.update_query_dict({"options": f"-csearch_path={schema}"}).render_as_string(hide_password=False)
        connection.execute(f"DROP SCHEMA {schema} CASCADE")
