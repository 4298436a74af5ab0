"""What a night costs as its past grows: after 2M rows, and after 1,000 nights.

python benchmarks/nights.py [past years]
"""

import os
import time
from collections import Counter
from contextlib import contextmanager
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
    config, seconds = CleanConfig(source=folder / "daily", workspace=folder / "workspace", key=["order_id"]), []
    with flow_runner(Workspace.at(config.workspace)) as run_flow:
        for number in range(1000):
            add_file(folder / "daily", number, 200, keyed=True)
            seconds.append(night(run_flow, config)[1])
    early, late = median(seconds[10:60]), median(seconds[-50:])
    files = len(list(folder.glob("workspace/pipelines/*/contracts/clean/ledger/*")))
    print(f"200 x 20 a night: {early:.2f} s at first and {late:.2f} s by night 1,000, with {files} files in the ledger")


if __name__ == "__main__":
    run_parts(past, years)
