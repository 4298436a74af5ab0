"""Where a simulated pipeline keeps its state, and where its rows come from and go."""

import csv
import io
import json
from contextlib import ExitStack

import pandas as pd
from warehouses import new_prefix, read, warehouse, write

from .feed import COLUMNS


def rows_in(address):
    return list(csv.DictReader(io.StringIO(read(address).decode(), newline="")))


class Files:
    """Everything is in one folder."""

    # Whether the output has the rows as the source spells and orders them.
    is_verbatim = is_ordered = is_local = True

    def __init__(self, root, suffix):
        self.workspace, self.out, self.is_verbatim = str(root / "workspace"), root / f"clean.{suffix}", suffix == "csv"

    def close(self):
        pass

    def stored_output(self):
        return read(self.out)

    def output(self, path=None):
        return pd.read_parquet(path or self.out) if not self.is_verbatim else rows_in(path or self.out)

    def damage_output(self):
        self.out.write_bytes(read(self.out)[: self.out.stat().st_size // 2])

    def let_time_pass(self):
        pass


class Servers:
    """The workspace is in S3, and the output in PostgreSQL."""

    is_verbatim = is_ordered = is_local = False

    def __init__(self, root, suffix):
        self.stack = ExitStack()
        self.db, self.workspace = self.stack.enter_context(warehouse("postgres", root)), new_prefix()
        self.out = self.db.url

    def close(self):
        self.stack.close()

    def stored_output(self):
        exists = self.db("SELECT to_regclass('orders_clean')")[0][0]
        return exists and self.db("SELECT xmin::text, * FROM orders_clean ORDER BY 2")

    def output(self):
        return pd.DataFrame(self.db("SELECT * FROM orders_clean"), columns=COLUMNS)

    def damage_output(self):
        self.db("DELETE FROM orders_clean WHERE store = 'north'")

    def let_time_pass(self):
        """Until the lease of a run that died has run out."""
        if (lease := read(address := f"{self.workspace}/pipelines/orders/.lock")) and json.loads(lease)["until"]:
            write(address, b'{"until": 1}')
