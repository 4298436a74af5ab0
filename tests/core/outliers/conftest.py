import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def readings(rng):
    """Nothing in it is odd."""
    return pd.DataFrame(rng.normal(50, 2, (600, 3)).round(2), columns=["pressure", "flow", "heat"])


@pytest.fixture
def series(rng):
    step = np.arange(1000)
    return pd.DataFrame({"step": step, "level": 20 + 10 * np.sin(step / 50) + rng.normal(0, 0.2, len(step))})
