"""A shop whose orders are in a table, and runs that load another."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sluicegate.storage.workspace import Workspace

START = datetime(2026, 1, 1)


class Store:
    def __init__(self, db, steps, workspace):
        self.db, self.steps, self.pipeline, self.today = db, steps, Workspace.at(workspace).pipeline("orders"), 0
        time = "datetime(6)" if db.kind == "mariadb" else "timestamp"
        db(f"CREATE TABLE orders (id integer PRIMARY KEY, status varchar(12), price numeric(9, 2), updated_at {time})")

    @property
    def now(self):
        return START + timedelta(self.today)

    def rows(self, count=100, unit=1):
        self.today += 1
        rng = np.random.default_rng(self.today)
        return [
            (
                1000 * self.today + n,
                rng.choice(["paid", "open"]),
                f"{unit * rng.uniform(10, 30):.2f}",
                self.now + timedelta(minutes=5 * n),
            )
            for n in range(count)
        ]

    def day(self, **options):
        self.db.insert("orders", rows := self.rows(**options))
        return rows

    def update(self, changes, where):
        self.db(f"UPDATE orders SET {changes}, updated_at = '{self.now + timedelta(hours=12)}' WHERE {where}")

    def night(self, source=None, **options):
        reading = {} if source else {"read": {"table": "orders"}}
        return self.steps(
            "clean",
            source or self.db.url,
            **{"name": "orders", "out": self.db.url, "method": "none"} | reading | options,
        )

    def file(self, folder, rows, name="batch.csv"):
        pd.DataFrame(rows, columns=["id", "status", "price", "updated_at"]).to_csv(folder / name, index=False)
        return folder / name

    def table(self, name="orders_clean", where="1 = 1"):
        rows = self.db(f"SELECT id, status, price, updated_at FROM {name} WHERE {where} ORDER BY id")
        return [(id, status, price and float(price), pd.Timestamp(time)) for id, status, price, time in rows]

    def decide(self, action, **which):
        self.pipeline.decide.carry_out(self.pipeline.propose(action, **which))

    @staticmethod
    def mark(result, decision, **cells):
        rows = pd.read_csv(result.quarantine, dtype=str, keep_default_na=False)
        rows.assign(decision=decision, **cells).to_csv(Path(result.quarantine), index=False)


@pytest.fixture
def shop(db, steps, workspace):
    return Store(db, steps, workspace)


@pytest.fixture
def pg_shop(pg, steps, workspace):
    return Store(pg, steps, workspace)
