"""Databases and a bucket for the tests, reached through their own drivers and none of the product's code."""

import os
import secrets
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

KINDS = ("postgres", "mariadb", "sqlite", "duckdb")


def address_in(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} names no server")


@dataclass
class Warehouse:
    kind: str
    url: str
    schema: str = "main"

    def connect(self):
        if self.kind == "postgres":
            import psycopg

            return psycopg.connect(self.url)
        if self.kind == "mariadb":
            import pymysql

            place = urlsplit(self.url)
            login = {"user": place.username, "password": place.password or "", "database": place.path[1:] or None}
            return pymysql.connect(host=place.hostname, port=place.port, sql_mode="ANSI_QUOTES", **login)
        import duckdb

        return (sqlite3 if self.kind == "sqlite" else duckdb).connect(self.url.partition(":///")[2])

    def __call__(self, *statements):
        """Returns the rows of the last."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else []
            connection.commit()
        return rows

    def insert(self, table, rows):
        def literal(value):
            return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

        self(f"INSERT INTO {table} VALUES " + ", ".join(f"({', '.join(map(literal, row))})" for row in rows))

    def column(self, query):
        return [row[0] for row in self(query)]


@contextmanager
def warehouse(kind, folder):
    """An empty one: a file, or a schema of its own."""
    name = f"test_{secrets.token_hex(4)}"
    if kind in ("sqlite", "duckdb"):
        (own := Warehouse(kind, f"{kind}:///{folder}/{name}.db"))("CREATE TABLE made (n int)", "DROP TABLE made")
        yield own
        return
    server = Warehouse(kind, address_in(f"SLUICEGATE_TEST_{kind.upper()}"))
    server(f"CREATE SCHEMA {name}")
    search = f"{'&' if '?' in server.url else '?'}options=-csearch_path%3D{name}"
    try:
        yield Warehouse(kind, server.url + (search if kind == "postgres" else f"/{name}"), name)
    finally:
        server(
            *(f"DROP SCHEMA IF EXISTS {each}{' CASCADE' * (kind == 'postgres')}" for each in (name, f"{name}_other"))
        )


def new_prefix():
    return f"{address_in('SLUICEGATE_TEST_BUCKET')}/{secrets.token_hex(4)}"


def _object(address):
    from obstore.store import S3Store

    bucket, _, key = address.removeprefix("s3://").partition("/")
    return S3Store(bucket, client_options={"allow_http": True}), key


def read(address):
    """A file or an object. None if it is not there."""
    try:
        if not str(address).startswith("s3://"):
            return Path(address).read_bytes()
        store, key = _object(address)
        return bytes(store.get(key).bytes())
    except FileNotFoundError:
        return None


def write(address, content):
    if not str(address).startswith("s3://"):
        return Path(address).write_bytes(content)
    store, key = _object(address)
    return store.put(key, content)


def objects(address):
    store, key = _object(address)
    return [meta["path"][len(key) + 1 :] for meta in store.list(key).collect()]
