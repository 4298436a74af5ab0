"""How long a recommender on a shop's log takes through each interface, beside implicit's ALS, which ignores order.

python benchmarks/event_speed.py [--rows 20000 1000000]
"""

import argparse
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient
from recommenders import as_matrix, implicit_als, synthetic
from sluicegate.app.service.model_cache import LiveModels
from sluicegate.app.service.routes import create_service
from sluicegate.core.recommend import Recommender
from sluicegate.storage.workspace import Workspace
from timing import best_of


def command(*words):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "sluicegate.app", *map(str, words)], check=True, capture_output=True)
    return time.perf_counter() - start


def report(count, folder):
    log = synthetic(count).drop(columns="rating")
    log["time"] = pd.Timestamp("2025-01-06") + pd.to_timedelta(np.arange(len(log)) * 7_000_000 // len(log), unit="s")
    log.to_csv(source := f"{folder}/log.csv", index=False)
    fit, model = best_of(lambda: Recommender().fit(log), 1)
    lists = best_of(model.recommend, 1)[0]
    quick = best_of(lambda: Recommender("sequential").fit(log))[0]
    peer = best_of(lambda: implicit_als(as_matrix(log, np.ones(len(log)))), 1)[0]
    run = command("train", "recommender", source, "--workspace", folder)
    asked = command("recommend", "log", "--user", 1, "--workspace", folder)
    client = TestClient(create_service(LiveModels(Workspace.at(folder))), "http://localhost")
    body = {"user": 1, "history": [{"item": 1}, {"item": 2}]}
    plain = best_of(lambda: client.get("/models/log/recommend?user=1").raise_for_status(), 30)[0]
    posted = best_of(lambda: client.post("/models/log/recommend", json=body).raise_for_status(), 30)[0]
    print(
        f"{len(log):,} events, {log['item'].nunique():,} items: auto {fit:.1f} s, sequential {quick:.2f} s, "
        f"implicit {peer:.2f} s; {log['user'].nunique():,} lists {lists:.1f} s; train {run:.0f} s; "
        f"recommend {asked:.1f} s; HTTP {1000 * plain:.1f} ms, with a history {1000 * posted:.1f} ms",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 1_000_000])
    for count in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            report(count, folder)
