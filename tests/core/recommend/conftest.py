import pandas as pd
import pytest


@pytest.fixture(scope="session")
def ratings(examples):
    return pd.read_csv(examples / "ratings.csv").set_axis(["user", "item", "rating"], axis=1)


@pytest.fixture(scope="session")
def films(examples):
    return pd.read_csv(examples / "films.csv")
