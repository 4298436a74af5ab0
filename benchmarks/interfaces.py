"""Every command on tables of six shapes, and every method as a flow, from the command line and over HTTP.

python benchmarks/interfaces.py [commands methods]
"""

import json
import subprocess
import sys
from functools import partial

import httpx
from methods import tables
from pipeline import by_hand
from recommenders import synthetic
from sluicegate.app.flow_runner import flow_runner
from sluicegate.core import anomaly, outliers, predict, recommend
from sluicegate.core.config.pipelines import CONFIGS
from sluicegate.storage.registry import Registry
from sluicegate.storage.workspace import Workspace
from timing import best_of, measured, run_parts, sluicegate

COMMANDS = {
    "inspect": "inspect {}.csv",
    "select": "select {}.csv --target y",
    "clean": "clean {}.csv",
    "train anomaly": "train anomaly {0}.csv --name {0}-anomaly --ignore y",
    "train predictor": "train predictor {}.csv --target y",
    "score": "score {0} {0}.csv --version 1 --out scores.csv",
    "monitor": "monitor {0} {0}.csv --no-retrain",
}


def write_tables(folder):
    for shape, (X, y) in tables().items():
        X.round(4).assign(y=y).to_csv(folder / f"{shape.split()[0]}.csv", index=False)
    return list(tables())


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def commands(folder):
    """Time every command from a cold start, with every default. A cell is seconds (peak GB)."""
    shapes = write_tables(folder)
    sluicegate("demo", cwd=folder)
    by_hand(folder)
    print_row("Command", *shapes)
    print(f"|{'---|' * (len(shapes) + 1)}")

    def row(title, run):
        print_row(title, *("{:.1f} ({:.1f})".format(*run(shape.split()[0])[:2]) for shape in shapes))

    for title, line in COMMANDS.items():
        row(f"`{title}`", lambda name, line=line: sluicegate(*line.format(name).split(), cwd=folder))
    row("peer: the predictor's chain by hand", lambda name: by_hand(folder, f"{name}.csv"))
    describe = "import sys, pandas; pandas.read_csv(sys.argv[1]).describe(include='all')"
    row("peer: pandas reads and describes", lambda name: measured("-c", describe, f"{name}.csv", cwd=folder))


def timed_flows(folder, space):
    """Seconds on the small and the large source, in a warm process. The large one's model is left live."""
    runs = [("clean", name, {}) for name in outliers.METHODS.names if name != "supervised"]
    runs += [("retrain_anomaly", name, {"ignore": ["y"]}) for name in anomaly.METHODS.summaries]
    runs += [("retrain_predictor", name, {"target": "y"}) for name in predict.METHODS.names]
    untimed = [name for name in recommend.METHODS.names if name not in ("content", "trending", "sequential")]
    runs += [("retrain_recommender", name, {}) for name in untimed]
    seconds = {}
    with flow_runner(space) as run:
        for flow, method, options in runs:
            sources = ("few", "many") if "recommender" in flow else ("small", "tall")
            for source, name in zip((sources[0], *sources), ("warm", "small", "large")):
                where = {"source": folder / f"{source}.csv", "workspace": space.root, "name": f"{name}-{flow}-{method}"}
                config = CONFIGS[flow](method=method, **where, **options)
                seconds[flow, method, name], result = best_of(partial(run, config), 1)
            if result.status == "rejected":
                Registry(space.pipeline(result.name)).promote(result.version)
    return {(flow, method): [seconds[flow, method, size] for size in ("small", "large")] for flow, method, _ in runs}


def methods(folder):
    write_tables(folder)
    for name, count in (("few", 10_000), ("many", 200_000)):
        synthetic(count).to_csv(folder / f"{name}.csv", index=False)
    seconds = timed_flows(folder, Workspace.at(folder / "sluicegate-workspace"))
    rows = tables()["small 1k x 10"][0].to_dict("records")
    print_row("Flow", "Method", "Flow, small, s", "Flow, large, s", "Command, s", "HTTP, one, ms", "HTTP, 1,000, ms")
    print(f"|{'---|' * 7}")
    serve = [sys.executable, "-m", "sluicegate.app", "serve", "--port", "0", "--json"]
    with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE) as server:
        try:
            client = httpx.Client(base_url=json.loads(server.stdout.readline())["url"], trust_env=False, timeout=60)
            for (flow, method), times in seconds.items():
                answers = (
                    ["", "", ""] if flow == "clean" else serving_latency(client, folder, f"large-{flow}-{method}", rows)
                )
                print_row(flow.removeprefix("retrain_"), method, *(f"{each:.1f}" for each in times), *answers)
        finally:
            server.terminate()


def serving_latency(client, folder, name, rows):
    """Time the command from a cold start, a request for one row or a top 10, and one for 1,000 of either."""
    verb, arguments, bodies = "score", ["small.csv"], [{"rows": rows[:1]}, {"rows": rows}]
    if "recommender" in name:
        verb, arguments, bodies = "recommend", ["--user", 1], [{"user": 1}, {"user": 1, "n": 1000}]
    requests = [
        best_of(lambda body=body: client.post(f"/models/{name}/{verb}", json=body).raise_for_status(), 10)[0]
        for body in bodies
    ]
    return f"{sluicegate(verb, name, *arguments, cwd=folder)[0]:.2f}", *(f"{1000 * each:.1f}" for each in requests)


if __name__ == "__main__":
    run_parts(commands, methods)
