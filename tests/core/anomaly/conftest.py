import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def machines(rng):
    """`machines(rows, faults)` gives readings whose first `faults` rows run hot and fast, and their labels."""

    def make(rows, faults=0):
        y = (np.arange(rows) < faults).astype(int)
        frame = pd.DataFrame(
            {
                "heat": rng.normal(60, 2, rows) + y * rng.uniform(20, 40, rows),
                "speed": rng.normal(900, 30, rows) + y * rng.uniform(300, 600, rows),
                "noise": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 0.5, rows)),
                "site": rng.choice(["north", "south"], rows),
            }
        )
        return frame, y

    return make
