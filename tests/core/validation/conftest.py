import numpy as np
import pandas as pd
import pytest
from sluicegate.core.validation import learn_contract


@pytest.fixture(scope="session")
def day():
    """`day(n)` is a healthy batch of orders for the nth day."""

    def orders(number, rows=200):
        rng = np.random.default_rng(number)
        return pd.DataFrame(
            {
                "order_id": number * 1000 + np.arange(rows),
                "date": pd.Timestamp("2025-01-01") + pd.Timedelta(days=number),
                "price": rng.lognormal(3, 0.3, rows),
                "weight": rng.normal(900, 100, rows),
                "region": rng.choice(["north", "south", "east"], rows),
            }
        )

    return orders


@pytest.fixture(scope="session")
def contract(day):
    return learn_contract(day(0))
