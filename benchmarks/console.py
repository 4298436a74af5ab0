"""The time of each page of the console, in a workspace of 50 pipelines with 100 runs each.

python benchmarks/console.py
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
PIPELINES, RUNS, COLUMNS, STORES, ROWS = 50, 100, 20, 25, 1000


def day_of_sales(day):
    rng = np.random.default_rng(day)
    frame = pd.DataFrame(rng.lognormal(3, 0.3, (ROWS, COLUMNS - 2)).round(2)).add_prefix("amount_").astype(object)
    frame.loc[:4, "amount_0"] = "tbd"
    return frame.assign(
        sale_id=day * ROWS + np.arange(ROWS),
        store=rng.integers(STORES, size=ROWS).astype(str).astype(object) + " Main St",
    )


def build(folder):
    """A cleaning pipeline that ends on a block, and a monitored model. The others are copies of those."""
    from simulator import harness
    from sluicegate.core.config.pipelines import CONFIGS

    def run(flow, source, **options):
        for path in [source, *source.glob("*")]:
            os.utime(path, (0, 0)) if path.stat().st_mtime > time.time() - 9 else None
        harness.run_flow(CONFIGS[flow](source=source, workspace=folder / "workspace", **options))

    (sales := folder / "sales").mkdir()
    customers, table = pd.read_csv(ROOT / "data/examples/customers.csv"), folder / "customers.csv"
    with harness.without_a_server(skip_plain_rules=True):
        customers[:1000].to_csv(table, index=False)
        run("retrain_predictor", table, name="churn", target="churned", method="linear")
        for day in range(RUNS):
            frame = day_of_sales(day)
            frame["amount_1"] *= 100 if day == RUNS - 1 else 1
            frame.to_csv(sales / f"{day:03}.csv", index=False)
            run("clean", sales, method="none", out=folder / "clean.parquet")
            customers[1000:].sample(300, random_state=day).to_csv(table, index=False)
            run("monitor", table, name="churn", retrain=False)
    for number in range(PIPELINES - 2):
        name = ("sales", "churn")[number % 2]
        shutil.copytree(folder / "workspace/pipelines" / name, folder / f"workspace/pipelines/{name}-{number}")
    for pipeline in (folder / "workspace/pipelines").iterdir():
        (folder / f"{pipeline.name}.yaml").write_text(f"source: sales\nname: {pipeline.name}\nschedule: 0 0 1 1 *\n")


def main(folder):
    if not (folder / "workspace").exists():
        build(folder)
    command = ["-m", "sluicegate.app", "up", *folder.glob("*.yaml"), "--workspace", folder / "workspace", "--port", "0"]
    with subprocess.Popen([sys.executable, *command, "--json"], stdout=subprocess.PIPE, text=True) as up:
        try:
            started = json.loads(up.stdout.readline())
            client = httpx.Client(base_url=started["console"], trust_env=False, follow_redirects=True, timeout=60)
            client.post("login", data={"password": started["password"]})
            run = re.findall(r'pipelines/sales/runs/[^"]+', client.get("pipelines/sales").text)[-1]
            own = [
                "",
                "/data",
                "/data?statistic=level&segment=store: 7 Main St",
                "/rows/clean?page=8",
                "/blocks/1",
                "/decisions",
            ]
            for page in [
                "",
                *(f"pipelines/sales{each}" for each in own),
                run,
                "pipelines/churn",
                "pipelines/churn/models",
            ]:
                times = [client.get(page).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(20)]
                print(f"/{page:66} first {times[0]:4.0f} ms, median {np.median(times):4.0f}, slowest {max(times):4.0f}")
        finally:
            up.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
