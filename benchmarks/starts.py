"""A small run under `up`, from the press of Run to its end, beside a bare flow that Prefect serves."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx
import numpy as np

EXAMPLES, TRIES = Path(__file__).parents[1] / "data/examples", 7
BARE = "from prefect import flow\n@flow\ndef bare(): pass\nif __name__ == '__main__': bare.serve('bare')\n"


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **options
    ) as own:
        try:
            yield own
        finally:
            own.terminate()


def pressed(api, deployment, config=None):
    """Seconds, by the server's clock."""
    while (found := api.get(f"/deployments/name/{deployment}")).status_code == 404:
        time.sleep(1)
    parameters = {"config": config} if config else {}
    run = api.post(f"/deployments/{found.json()['id']}/create_flow_run", json={"parameters": parameters}).json()
    while run["state_type"] in ("SCHEDULED", "PENDING", "RUNNING"):
        time.sleep(0.5)
        run = api.get(f"/flow_runs/{run['id']}").json()
    assert run["state_name"] == "Completed", run["state"]
    time.sleep(1)
    return (datetime.fromisoformat(run["end_time"]) - datetime.fromisoformat(run["created"])).total_seconds()


def typed(folder, *arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "sluicegate.app", *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def show(work, times):
    print(f"{work}: median {np.median(times):.2f} s, from {min(times):.2f} to {max(times):.2f}", flush=True)


with tempfile.TemporaryDirectory() as folder:
    source = str(EXAMPLES / "orders-2026-03-01.csv")
    with running("-m", "sluicegate.app", "up", "--port", "0", "--json", cwd=folder) as up:
        started = json.loads(up.stdout.readline())
        api = httpx.Client(
            base_url=f"{started['url']}/api", auth=tuple(started["password"].split(":")), trust_env=False
        )
        show(
            "clean, pressed", [pressed(api, "clean/by-hand", {"source": source, "name": f"p{n}"}) for n in range(TRIES)]
        )
        show("clean, typed beside up", [typed(folder, "clean", source, "--name", f"t{n}") for n in range(TRIES)])
        Path(folder, "bare.py").write_text(BARE)
        server = {"PREFECT_API_URL": f"{started['url']}/api", "PREFECT_API_AUTH_STRING": started["password"]}
        quick = {
            "PREFECT_RUNNER_POLL_FREQUENCY": "3",
            "PREFECT_HOME": folder,
            "DO_NOT_TRACK": "1",
            "no_proxy": "127.0.0.1",
        }
        with running("bare.py", cwd=folder, env=os.environ | server | quick):
            show("a bare flow under serve, polling every 3 s", [pressed(api, "bare/bare") for _ in range(TRIES)])
