"""A shop whose export changes from night to night, and real runs of a flow on it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sluicegate.storage.workspace import Workspace


class Shop:
    def __init__(self, run, folder, workspace):
        self.run, self.source = run, folder / "orders.csv"
        self.out, self.pipeline = folder / "clean.csv", Workspace.at(workspace).pipeline("orders")

    @staticmethod
    def day(number, rows=120, unit=1):
        rng = np.random.default_rng(number)
        return pd.DataFrame(
            {
                "order_id": 10_000 + number * 1000 + np.arange(rows),
                "day": str((pd.Timestamp("2026-01-01") + pd.Timedelta(days=number)).date()),
                "store": np.resize(["north", "south", "east", "west"], rows),
                "status": rng.choice(["paid", "open"], rows),
                "price": (rng.uniform(10, 30, rows).round(2) * unit).round(2),
                "count": rng.integers(1, 6, rows),
            }
        )

    def days(self, count):
        return [self.day(number) for number in range(count)]

    def night(self, *days, flow="clean", **options):
        pd.concat(days).to_csv(self.source, index=False)
        return self.run(flow, self.source, **({"out": str(self.out)} if flow == "clean" else {}) | options)

    @property
    def published(self):
        return pd.read_csv(self.out)

    def decide(self, action, **which):
        self.pipeline.decide.carry_out(proposal := self.pipeline.propose(action, **which))
        return " ".join(line for lines in proposal.changes.values() for line in lines)

    @staticmethod
    def mark(result, decisions, name="quarantine.csv", **cells):
        rows = pd.read_csv(result.quarantine, dtype=str, keep_default_na=False).assign(decision=decisions, **cells)
        path = Path(result.quarantine).with_name(name)
        rows.to_excel(path, index=False) if path.suffix == ".xlsx" else rows.to_csv(path, index=False)


@pytest.fixture
def shop(request, tmp_path, workspace):
    """On the Prefect server, with whole reports, for a test that also asks for that, a command or a webhook."""
    is_watched = {"on_server", "cli", "webhook"} & set(request.fixturenames)
    return Shop(request.getfixturevalue("run" if is_watched else "steps"), tmp_path, workspace)
