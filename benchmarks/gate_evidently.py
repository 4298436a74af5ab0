"""Evidently's verdicts for gate.py. It cannot be imported beside pandas 3.1, so it runs in a Python of its own.

Each line of input names a folder with reference.csv and batch.csv. Each line of output is passed, blocked or crashed.
"""

import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
from evidently import Report
from evidently.presets import DataSummaryPreset


def verdict(folder):
    reference, batch = (
        pd.read_csv(folder / f"{side}.csv").dropna(axis=1, how="all") for side in ("reference", "batch")
    )
    try:
        tests = Report([DataSummaryPreset()], include_tests=True).run(batch, reference).dict()["tests"]
    except Exception:
        return "crashed"
    return "blocked" if any(test["status"].value in ("FAIL", "ERROR") for test in tests) else "passed"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        with redirect_stdout(sys.stderr):
            answer = verdict(Path(line.strip()))
        print(answer, flush=True)
