"""Latency of the HTTP service, under load from this process, with promotions during it.

python benchmarks/serving.py
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import numpy as np
import pandas as pd
from pipeline import EXAMPLES
from sluicegate.storage.registry import Registry
from sluicegate.storage.workspace import Workspace
from timing import run_parts, sluicegate

ITEMS, USERS, SECONDS = 100_000, 20_000, 8


def load(address, request, clients, meanwhile=None):
    """Each client sends its next request as soon as the last is answered."""

    def client(seed):
        connection = HTTPConnection(address)
        rng = np.random.default_rng(seed)
        results = []
        end = time.perf_counter() + SECONDS
        while (start := time.perf_counter()) < end:
            path, body = request(rng)
            connection.request(
                "POST" if body else "GET",
                path,
                body and json.dumps(body).encode(),
                {"Content-Type": "application/json"},
            )
            response = connection.getresponse()
            response.read()
            results.append((1000 * (time.perf_counter() - start), response.status != 200))
        return results

    with ThreadPoolExecutor(clients + 1) as pool:
        pool.submit(meanwhile or int)
        times, failed = np.concatenate(list(pool.map(client, range(clients)))).T
    return (
        f"p50 {np.median(times):.1f} ms, p99 {np.quantile(times, 0.99):.1f} ms, {len(times) / SECONDS:.0f} a second, "
        f"{int(failed.sum())} failed"
    )


def serving(folder):
    rng = np.random.default_rng(0)
    user = rng.integers(USERS, size=800_000)
    item = (ITEMS ** rng.random(len(user))).astype(int) // 20 * 20 % ITEMS + user % 20
    item[:ITEMS] = np.arange(ITEMS)
    pd.DataFrame({"user": user, "item": item}).drop_duplicates().to_csv(folder / "shop.csv", index=False)
    sluicegate("demo", cwd=folder)
    for options in (["--method", "als"], []):
        print(
            json.loads(sluicegate("train", "recommender", "shop.csv", *options, "--json", cwd=folder, codes=(0, 4))[2])[
                "notes"
            ][-2:]
        )
    registry = Registry(Workspace.at(folder / "sluicegate-workspace").pipeline("shop"))
    command = [sys.executable, "-m", "sluicegate.app", "serve", "--port", "0", "--json"]

    def top_ten(rng):
        return f"/models/shop/recommend?user={rng.integers(USERS)}", None

    def switch():
        for version in (1, 2, 1):
            time.sleep(SECONDS / 4)
            registry.promote(version)

    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            address = json.loads(server.stdout.readline())["url"].removeprefix("http://")
            for version, method in ((1, "als"), (2, "auto")):
                registry.promote(version)
                for clients in (1, 2, 4):
                    print(
                        f"Top 10 of 100,000 items, {method}, {clients} clients: "
                        f"{load(address, top_ten, clients)} (target p99 under 10 ms)",
                        flush=True,
                    )
            print(f"The same, 2 clients, with three promotions: {load(address, top_ten, 2, switch)}")
            for name in ("pumps", "customers"):
                rows = pd.read_csv(EXAMPLES / f"{name}.csv").to_dict("records")
                one = load(
                    address,
                    lambda rng, name=name, rows=rows: (
                        f"/models/demo-{name}/score",
                        {"rows": [rows[rng.integers(len(rows))]]},
                    ),
                    1,
                )
                print(f"Score one row of {name}: {one}")
        finally:
            server.terminate()


if __name__ == "__main__":
    run_parts(serving)
