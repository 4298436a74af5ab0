"""What a night costs as its past grows: after 2M rows, and after 1,000 nights.

python benchmarks/nights.py [past years]
"""

import logging
import os
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import pandas as pd
from pipeline import write_table
from sluicegate.app.flow_runner import flow_runner
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.storage.workspace import Workspace
from timing import run_parts

NIGHT_ROWS, TIMED_NIGHTS = 20_000, 5


def add_file(folder, number, rows, keyed):
    folder.mkdir(exist_ok=True)
    path = write_table(folder / f"{number:04d}.csv", rows, number)
    if keyed:
        table = pd.read_csv(path)
        table.insert(0, "order_id", 10**7 + number * rows + np.arange(rows))
        table.to_csv(path, index=False)
    os.utime(path, (time.time() - 10,) * 2)


@contextmanager
def output_timed():
    """Yields a counter of the seconds that go into joining the partitions' rows and writing them to the output."""
    from sluicegate.storage import staged_output
    from sluicegate.tasks import run

    spent = Counter()

    def timed(module, name):
        function = getattr(module, name)

        def call(*arguments):
            start, result = time.perf_counter(), function(*arguments)
            spent["output"] += time.perf_counter() - start
            return result

        return patch.object(module, name, call)

    with timed(run, "stage"), timed(staged_output, "take_place"):
        yield spent


def night(run_flow, config):
    """Its seconds, and those apart from the output."""
    with output_timed() as spent:
        start, result = time.perf_counter(), run_flow(config)
        seconds = time.perf_counter() - start
    assert result.status == "ok", result.message
    return seconds, seconds - spent["output"]


def past(folder):
    """The two pipelines take turns, so that both meet the same machine."""
    with flow_runner(Workspace.at(folder / "workspace")) as run_flow:
        for keyed in (False, True):
            configs, seconds = {}, {}
            for files in (1, 100):
                name = f"past-{files}-{keyed}"
                for number in range(files):
                    add_file(folder / name, number, NIGHT_ROWS, keyed)
                options = {"workspace": folder / "workspace", "out": folder / f"{name}.parquet"}
                configs[files] = CleanConfig(source=folder / name, key=["order_id"] * keyed, **options)
                night(run_flow, configs[files])
            for number in range(100, 100 + TIMED_NIGHTS):
                for files, config in configs.items():
                    add_file(folder / config.pipeline, number, NIGHT_ROWS, keyed)
                    seconds.setdefault(files, []).append(night(run_flow, config))
            (few, few_alone), (many, many_alone) = (map(median, zip(*seconds[files])) for files in configs)
            print(
                f"20,000 x 20 new rows, {'with a' if keyed else 'with no'} key: {few_alone:.2f} s after 20,000 and "
                f"{many_alone:.2f} s after 2M = {many_alone / few_alone:.2f}x (target 1.3x); on the first such night "
                f"{seconds[100][0][1] / seconds[1][0][1]:.2f}x; with the output {few:.2f} s and {many:.2f} s",
                flush=True,
            )


def years(folder):
    """The nights before the timed ones are run with no server, to save time."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    configs, seconds = {}, {}
    with flow_runner(Workspace.at(folder / "workspace")) as run_flow:
        from simulator import harness

        logging.getLogger("sluicegate.progress").setLevel(logging.WARNING)

        for nights in (10, 1000):
            options = {"workspace": folder / "workspace", "key": ["order_id"], "out": folder / f"{nights}.parquet"}
            configs[nights] = CleanConfig(source=folder / f"nights-{nights}", method="iqr", **options)
            with harness.without_a_server(skip_plain_rules=True):
                for number in range(nights):
                    add_file(folder / f"nights-{nights}", number, 100, keyed=True)
                    harness.run_flow(configs[nights])
        for number in range(TIMED_NIGHTS):
            for nights, config in configs.items():
                add_file(folder / config.pipeline, nights + number, 100, keyed=True)
                seconds.setdefault(nights, []).append(night(run_flow, config)[1])
    early, late = map(median, seconds.values())
    files = len(list(folder.glob("workspace/pipelines/nights-1000/contracts/clean/ledger/*")))
    print(f"100 x 20 a night: {early:.2f} s after 10 nights and {late:.2f} s after 1,000, with {files} ledger files")


if __name__ == "__main__":
    run_parts(past, years)
