"""`read_table` beside `pandas.read_csv`, on a generated CSV of 20 columns.

python benchmarks/reading.py [--rows N]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sluicegate.storage import read_table
from timing import best_of, ratio_line


def generated(rows):
    """An id, a time, twelve measurements (two with missing values), three counts and three categories."""
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(rows), "time": pd.date_range("2024-01-01", periods=rows, freq="s")}
    columns |= {f"measure{n}": rng.normal(10.0 ** (n % 4), 1 + n, rows).round(2 + n % 5) for n in range(12)}
    columns |= {f"count{n}": rng.poisson(10**n, rows) for n in range(3)}
    columns |= {f"group{n}": rng.choice([f"kind {k}" for k in range(3 * 5**n)], rows) for n in range(3)}
    for name in ("measure0", "measure1"):
        columns[name][rng.random(rows) < 0.02] = np.nan
    return pd.DataFrame(columns)


def unrounded(rows):
    """Floats with all their digits. pandas reads some of them one bit off."""
    return pd.DataFrame(np.random.default_rng(1).normal(size=(rows, 20))).add_prefix("x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    for label, frame in (("mixed", generated(rows)), ("unrounded", unrounded(rows)), ("mixed", generated(rows // 100))):
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            ours, table = best_of(lambda path=path: read_table(path))
            # pandas is not asked to parse the times, so it has less to do.
            theirs, _ = best_of(lambda path=path: pd.read_csv(path))
        pd.testing.assert_frame_equal(table, frame, check_exact=True, check_dtype=False)
        ratio_line(f"Reading {len(frame):,} x 20, {label}", ours, {"pandas.read_csv": theirs}, "1x")
